import json
import time
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pytest

from streamproc.events.decode import decode
from streamproc.events.encode import encode
from streamproc.events.table import concatenate
from streamproc.events.times import MINUTE, SECOND
from streamproc.events.types import Ban, Checkin, Delete, Follow, Forget, Hide, Like, Post, Vote

NOON = 1_709_294_400  # 2024-03-01T12:00:00Z
NOW = (NOON + 86_400) * SECOND


def vote(**changes):
    return json.dumps({"type": "vote", "user": "u", "item": "i", "value": 1, "ts": NOON} | changes).encode()


def events_of(*messages, timezone=None):
    decoded = decode(messages, NOW, timezone)
    assert decoded.refusals == []
    return list(decoded.events.objects())


def every_type():
    ts = NOON * SECOND
    return [
        Vote(ts=ts, user="u", item="i", value=-1, author="a", venue="v", category="c", posted=ts - 1, private=True),
        Like(ts=ts, item="é\0\n", id="7", value=0),
        Post(ts=ts, item="p", text="two\nlines", venue="v"),
        Follow(ts=ts, user="u", followee="f", value=1),
        Checkin(ts=ts, user="u", venue="w"),
        Delete(ts=ts, item="i"),
        Hide(ts=ts, item="i", value=0),
        Ban(ts=ts, user="u", value=1),
        Forget(ts=ts, user="u"),
        Vote(ts=ts, user="x", item="y", value=0),
    ]


def table_of(events):
    return decode([msgspec.json.encode(event) for event in events], NOW).events


def test_every_type_keeps_every_field():
    assert list(table_of(every_type()).objects()) == every_type()


def test_tables_can_be_joined_and_compacted():
    events = every_type()
    joined = concatenate([table_of(events[:3]), table_of([]), table_of(events[3:])])
    chosen = [9, 2, 0, 3]
    compact = joined.take(np.array(chosen)).compact()
    assert list(compact.objects()) == [events[at] for at in chosen]
    assert list(joined.objects()) == events
    assert len(compact.strings) < len(joined.strings)


@pytest.mark.parametrize("copies", [1, 300])
def test_encoded_events_decode_to_themselves_and_are_keyed_by_item_or_user(copies):
    events = every_type() * copies
    keys, values = encode(table_of(events))
    assert events_of(*values) == events
    assert keys == [getattr(event, "item", "u").encode() for event in events]


def test_a_time_too_early_for_microseconds_survives_encoding():
    table = decode([vote(ts="1970-02-01T00:00:00.000001Z", posted="1931-01-01T00:00:00Z")], NOW).events
    assert events_of(*encode(table)[1]) == list(table.objects())


def test_an_integer_id_is_its_decimal_string():
    ids = [42, "42", "042", 9007199254740993, 10**30, -1, "é" * 256]
    assert [event.user for event in events_of(*(vote(user=user) for user in ids))] == list(map(str, ids))


def test_unknown_and_null_fields_are_absent():
    assert events_of(vote(author=None, posted=None, extra={"a": [1]})) == events_of(vote())


@pytest.mark.parametrize(
    "ts",
    [
        NOON + 0.5,
        NOON * 1000 + 500,
        NOON * SECOND + 500_000,
        f"{NOON}.5",
        f"{NOON}500",
        "2024-03-01T12:00:00.5Z",
        "2024-03-01t12:00:00.500z",
        "2024-03-01 12:00:00.5+00",
        "2024-03-01T17:30:00.5+05:30",
        "2024-03-01 13:00:00.5",
    ],
)
def test_a_time_reads_the_same_alone_and_among_other_spellings(ts):
    paris = ZoneInfo("Europe/Paris")
    assert events_of(vote(ts=ts), timezone=paris)[0].ts == NOON * SECOND + 500_000
    mixed = events_of(vote(ts=ts), vote(), vote(ts=str(NOON)), timezone=paris)
    assert [event.ts - NOON * SECOND for event in mixed] == [500_000, 0, 0]


def test_the_hosts_zone_never_matters(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        naive = vote(ts="2024-03-01 12:00:00")
        refused, read = decode([naive], NOW), events_of(naive, timezone=ZoneInfo("UTC"))
    time.tzset()
    assert "--timezone" in refused.refusals[0].reason
    assert read[0].ts == NOON * SECOND


def test_five_minutes_ahead_is_allowed():
    assert events_of(vote(ts=NOW + 5 * MINUTE))[0].ts == NOW + 5 * MINUTE


BAD = {
    "broken": (b'{"type": "vote", ', "truncated"),
    "empty": (b"", "truncated"),
    "two in one": (vote() + vote(), "trailing"),
    "null message": (None, "no value"),
    "no object": (b"42", "object"),
    "not UTF-8": (vote().replace(b'"u"', b'"\xff"'), "UTF-8"),
    "half a character": (vote(user="\ud800x"), "JSON"),
    "huge": (vote(note="x" * (1 << 20)), "1 MiB"),
    "nested field": (vote()[:-1] + b',"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested"),
    "nested array": (b"[" * 100_000 + b"]" * 100_000, "nested"),
    "unknown type": (vote(type="poke"), "type"),
    "no user": (vote(user=None), "user"),
    "empty id": (vote(item=""), "item"),
    "long id": (vote(item="é" * 257), "512 bytes"),
    "long number id": (vote(item=10**600), "item"),
    "fraction id": (vote(user=1.5), "user"),
    "boolean id": (vote(user=True), "user"),
    "value 2": (vote(value=2), "value"),
    "boolean value": (vote(value=True), "value"),
    "small time": (vote(ts=99_999_999), "1e8"),
    "large time": (vote(ts=10**400), "ts"),
    "time nan": (vote(ts="nan"), "ts"),
    "no such day": (vote(ts="2024-02-30T00:00:00Z"), "ISO 8601"),
    "future": (vote(ts=NOW + 5 * MINUTE + 1), "ahead"),
    "bad posted": (vote(posted="soon"), "posted"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_message_is_refused_alone(case):
    message, reason = BAD[case]
    events, places, refusals = decode([vote(user="before"), message, vote(user="after")], NOW)
    assert [event.user for event in events.objects()] == ["before", "after"]
    assert places.tolist() == [0, 2]
    [refusal] = refusals
    assert (refusal.message, refusal.raw) == (1, (message or b"")[:4096].decode(errors="replace"))
    assert reason in refusal.reason


def test_an_array_gives_its_good_events_in_place():
    array = b" [%b,%b,7,%b,%b]" % (vote(user="b"), vote(value=3), vote(ts=1), vote(user="c"))
    events, places, refusals = decode([vote(user="a"), array, b"[]", vote(user="d")], NOW)
    assert [event.user for event in events.objects()] == list("abcd")
    assert places.tolist() == [0, 1, 1, 3]
    assert sorted((bad.message, bad.raw) for bad in refusals) == sorted(
        [(1, vote(value=3).decode()), (1, "7"), (1, vote(ts=1).decode())]
    )
