"""Debezium's records, and the events that each gives."""

import json
from base64 import b64encode
from zoneinfo import ZoneInfo

import msgspec
import pytest

from streamproc.events.times import DAY, SECOND
from streamproc.events.types import Ban, Delete, Hide, Like, Post, Vote
from streamproc.sources.source import Source
from streamproc.sources.topics import TopicSource, topic_decoder

T = 1_706_709_900 * SECOND  # 2024-01-31T14:05:00Z
CHANGED, NOW = T + 60 * SECOND, T + DAY
ROW = {"person_id": 3, "post_id": 7, "score": -1, "published": "2024-01-31T14:05:00Z"}
KEY_ONLY = ROW | {"score": 0, "published": "1970-01-01T00:00:00.000000Z"}
POST = {"id": 7, "creator_id": 3, "community_id": 5, "removed": False, "deleted_at": None, "published": T}
FLAGGED = {"set": {"type": "post"}, "hide_when": ("removed", "deleted_at")}


def change(op, before=None, after=None, **origin):
    return {"before": before, "after": after, "source": {"ts_ms": CHANGED // 1000} | (origin or {"lsn": 80}), "op": op}


def decoded(*records, **options):
    messages = [None if record is None else json.dumps(record).encode() for record in records]
    return TopicSource("t", source=Source(**options)).decode(messages, NOW)


def events(*records, **options):
    table, _, refusals = decoded(*records, **options)
    assert refusals == []
    return list(table.objects())


def vote(value, ts, **fields):
    return Vote(**{"ts": ts, "user": "3", "item": "7", "value": value, "log_position": 80} | fields)


def grows(found):
    positions = [event.log_position for event in found]
    return positions == sorted(set(positions))


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("start", [None, "", "after.", "payload.after."])
def test_a_rows_life_is_a_vote_a_change_and_a_retraction(start, wrapped):
    columns = {"user": "person_id", "item": "post_id", "value": "score", "ts": "published"}
    mapping = {} if start is None else {field: start + column for field, column in columns.items()}
    flipped, moved = ROW | {"score": 1}, ROW | {"published": "2024-01-31T14:05:05Z"}
    steps = [("r", None, ROW), ("u", ROW, flipped), ("u", None, flipped), ("u", flipped, moved), ("d", KEY_ONLY, None)]
    records = [{"schema": {"type": "struct"}, "payload": change(*step)} if wrapped else change(*step) for step in steps]
    assert events(*records, None, map=mapping) == [
        vote(-1, T),
        vote(1, CHANGED, row_created=T),
        vote(1, CHANGED, row_created=T),
        vote(-1, T + 5 * SECOND),
        vote(0, CHANGED),
    ]


@pytest.mark.parametrize(
    "origins",
    [
        [{"lsn": 100}, {"lsn": 164}, {"lsn": 1 << 50}],
        [{"file": f"bin.{file:06}", "pos": pos, "row": row} for file, pos, row in [(1, 9, 0), (1, 9, 1), (2, 4, 0)]],
        [{"scn": "5"}] * 3,
    ],
    ids=["PostgreSQL", "MySQL", "another"],
)
def test_changes_at_one_time_have_positions_in_the_logs_order(origins):
    assert grows(events(*(change("u", None, ROW, **origin) for origin in origins)))


def test_a_change_under_way_during_the_snapshot_is_not_placed_before_it():
    records = [change("r", None, ROW, lsn=200), change("u", None, ROW, lsn=150), change("u", None, ROW, lsn=250)]
    assert [event.log_position for event in events(*records)] == [200, None, 250]


def test_a_change_dated_in_whole_seconds_still_comes_after_its_row():
    row = ROW | {"published": CHANGED + 700_000}
    assert [event.ts for event in events(change("u", None, row), change("d", row))] == [CHANGED + 700_001] * 2


def test_a_row_with_no_time_takes_that_of_its_change():
    row = {"user_id": 3, "post_id": 7, "vote": 1}
    for mapping in ({}, {"ts": "source.ts_ms"}):
        assert events(change("c", None, row), map=mapping, timezone=ZoneInfo("Asia/Tokyo")) == [vote(1, CHANGED)]


@pytest.mark.parametrize("before", [None, *(KEY_ONLY | {"id": 9, "person_id": n, "post_id": n} for n in (0, "", None))])
def test_a_delete_that_does_not_name_its_vote_is_rejected_with_the_remedy(before):
    unwrapped = [before | {"__deleted": "true"}] if before else []
    table, _, refusals = decoded(change("d", before), *unwrapped)
    assert (len(table.rows), len(refusals)) == (0, 1 + len(unwrapped))
    assert all("REPLICA IDENTITY FULL" in bad.reason for bad in refusals)


def test_user_0_can_take_a_vote_back():
    befores = [KEY_ONLY | {"person_id": 0}, ROW | {"person_id": 0, "id": 9}]
    assert events(*(change("d", before) for before in befores)) == [vote(0, CHANGED, user="0")] * 2


def test_a_deletes_placeholders_give_no_field_and_need_no_meaning():
    before = KEY_ONLY | {"score": "", "community_id": 0, "creator_id": 0}
    assert events(change("d", before), values={"good": "1", "*": "skip"}) == [vote(0, CHANGED)]


@pytest.mark.parametrize("wrapped", [True, False])
def test_unwrapped_rows_keep_their_order_and_their_deletes(wrapped):
    rows = [ROW | {"__deleted": "false"}, ROW | {"score": 1, "__deleted": "false"}, KEY_ONLY | {"__deleted": "true"}]
    found = events(*({"schema": {"type": "struct"}, "payload": row} if wrapped else row for row in rows))
    assert ([(event.value, event.ts) for event in found], grows(found)) == ([(-1, T + 1), (1, T + 1), (0, T + 1)], True)


def test_unwrapped_rows_use_the_fields_that_the_connector_adds():
    added = {"__op": "u", "__lsn": 80, "__source_ts_ms": CHANGED // 1000, "__ts_ms": NOW // 1000}
    assert events(ROW | added) == [vote(-1, CHANGED, row_created=T)]


def test_a_null_vote_is_taken_back_or_never_was():
    read, voted = (ROW | {"score": score, "published": time} for score, time in ((None, None), (False, T)))
    steps = [("c", None, read), ("u", read, read), ("u", None, voted), ("u", voted, voted), ("u", None, read)]
    assert events(*(change(*step) for step in steps)) == [vote(-1, CHANGED, row_created=T), vote(0, CHANGED)]


def test_a_rating_changed_to_one_that_is_skipped_is_taken_back():
    three = ROW | {"score": 3}
    found = events(change("c", None, three), change("u", None, three), values={"3": "skip"})
    assert [event.value for event in found] == [0]


def test_a_vote_moved_to_another_item_leaves_the_first():
    found = events(change("u", ROW | {"post_id": 6}, ROW))
    assert sorted((event.item, event.value) for event in found) == [("6", 0), ("7", -1)]


def test_a_post_is_hidden_while_it_is_flagged_and_moves_with_its_row():
    def post(venue="5"):
        return Post(ts=CHANGED, item="7", author="3", venue=venue, posted=T, log_position=80)

    rows = [POST | {"removed": True}, POST | {"deleted_at": T}, POST | {"community_id": 6}]
    key = dict.fromkeys(POST, 0) | {"id": 7}
    records = [change("c", None, POST), *(change("u", None, row) for row in rows), change("u", POST, POST)]
    hide, show = (Hide(ts=CHANGED, item="7", value=value, log_position=80) for value in (1, 0))
    assert events(*records, change("d", key), **FLAGGED) == [
        msgspec.structs.replace(post(), ts=T, posted=None),
        *(hide, post(), hide, post(), show, post("6")),
        Delete(ts=CHANGED, item="7"),
    ]


def test_a_topic_of_plain_rows_hides_and_shows_in_its_own_order():
    found = events(POST, POST | {"removed": True}, POST, **FLAGGED)
    hides = [event for event in found if isinstance(event, Hide)]
    assert ([hide.value for hide in hides], grows(hides)) == ([0, 1, 0], True)


def test_text_that_an_update_left_out_is_absent():
    [post] = events(change("u", None, POST | {"body": "__debezium_unavailable_value"}))
    assert post.text is None


def test_a_banned_column_drives_bans():
    people = [{"id": 3, "name": "a", "banned": banned, "published": T} for banned in (True, False, None)]
    expected = [Ban(ts=CHANGED, user="3", value=value, log_position=80) for value in (1, 0, 0)]
    assert events(*(change("u", None, person) for person in people)) == expected
    assert events(*(change("r", None, person) for person in people)) == [Ban(ts=T, user="3", value=1, log_position=80)]


def test_where_chooses_changes_and_hide_when_takes_a_like_back():
    like = {"id": 1, "user_id": 3, "post_id": 7, "sort": 2, "deleted_at": None, "created_at": T}
    flag, options = like | {"sort": 4}, {"set": {"type": "like"}, "where": {"sort": "2"}, "hide_when": ("deleted_at",)}
    steps = [
        ("c", None, like),
        ("d", flag),
        ("u", None, flag),
        ("u", like, like | {"deleted_at": T}),
        ("u", like, flag),
    ]
    found = events(*(change(*step) for step in steps), **options)
    assert [(type(event), event.value) for event in found] == [(Like, 1), (Like, 0), (Like, 0)]


def test_several_sources_can_share_a_topic():
    sources = [Source(prefix=sign, where={f"reply{sign}": ""}) for sign in ("", "!")]
    rows = [json.dumps(change("c", None, ROW | {"reply": reply})).encode() for reply in (None, 4)]
    table, _, refusals = topic_decoder([TopicSource("t", source=source) for source in sources])(
        [*rows, b"{"], NOW, None
    )
    assert ([event.item for event in table.objects()], len(refusals)) == (["7", "!7"], 1)


def typed(row, **fields):
    after = {"field": "after", "fields": [{"field": name} | fields.get(name, {}) for name in row]}
    return {"schema": {"fields": [after]}, "payload": change("c", None, row)}


@pytest.mark.parametrize("has_schema", [True, False])
@pytest.mark.parametrize(("zone", "shift"), [(None, 0), (ZoneInfo("Europe/Paris"), 3600 * SECOND)])
@pytest.mark.parametrize(
    ("name", "number", "time"),
    [
        ("Timestamp", T // 1000, T),
        ("MicroTimestamp", T, T),
        ("NanoTimestamp", T * 1000, T),
        ("Date", T // DAY, T // DAY * DAY),
    ],
)
def test_a_time_with_no_zone_follows_the_timezone(name, number, time, zone, shift, has_schema):
    record = typed(ROW | {"published": number}, published={"name": f"io.debezium.time.{name}"})
    assert events(record if has_schema else record["payload"], timezone=zone) == [vote(-1, time - shift)]


def test_a_column_of_epoch_numbers_has_no_zone_to_follow():
    records = [typed(ROW | {"published": T // 1000}), change("c", None, ROW | {"published": T // SECOND})]
    assert events(*records, timezone=ZoneInfo("Europe/Paris")) == [vote(-1, T)] * 2


def test_decimal_ids_read_as_they_do_in_csv():
    def digits(number):
        return b64encode(number.to_bytes(number.bit_length() // 8 + 1)).decode()

    row, big = ROW | {"person_id": digits(300), "post_id": {"scale": 0, "value": digits(10**30)}}, str(10**30)
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    assert events(typed(row, person_id=decimal)) == [vote(-1, T, item=big)]
    assert events(change("c", None, row), decimals=("person_id",)) == [vote(-1, T, user="300", item=big)]
    assert "decimal.handling.mode=string" in decoded(change("c", None, row)).refusals[0].reason
