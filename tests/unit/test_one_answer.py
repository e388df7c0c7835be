"""A JSON event gets one answer from the worker, HTTP and the client, --check, replay and Python."""

import json

import pytest

import streamproc
from streamproc.errors import StreamprocError
from streamproc.events.decode import MAX_ARRAY_EVENTS
from streamproc.events.times import wall_clock
from streamproc.kafka.sender import check
from streamproc.logs.reading import read_logs
from streamproc.sources.messages import decode_events
from streamproc.sources.topics import TopicSource

T = 1_706_709_900
VOTE = {"type": "vote", "user": "u", "item": "i", "value": 1, "ts": T}
OWN = {"user_id": "u", "post_id": "i", "vote": "up", "created_at": T, "channel": "web"}
GOOD = [
    VOTE | {"value": "1", "channel": "ignored"},
    VOTE | {"value": 1.0, "venue": ""},
    OWN,
    OWN | {"type": "vote"},
    OWN | {"vote": False},
    {"type": "like", "item": "i", "user_id": "ignored", "ts": T},
    {"type": "post", "item": "i", "title": "ignored", "ts": T, "private": "true"},
    {"op": "c", "after": OWN, "source": {"lsn": 8}},
]
BAD = [VOTE | {"value": 2}, VOTE | {"value": True}, VOTE | {"value": None, "ts": None}, OWN | {"voter": "v"}, {"a": 1}]


@pytest.mark.parametrize("neighbour", [None, VOTE, OWN], ids=["alone", "among standard", "among others"])
@pytest.mark.parametrize("event", GOOD + BAD, ids=str)
def test_every_way_in_agrees(tmp_path, event, neighbour):
    around = [neighbour] * 20 if neighbour else []
    messages = [json.dumps(each).encode() for each in [*around, event, *around]]
    alone = list(decode_events([messages[len(around)]], wall_clock()).events.objects())
    assert len(alone) == (event in GOOD)
    worker = list(decode_events(messages, wall_clock()).events.objects())
    assert worker[len(around) : len(worker) - len(around)] == alone
    assert list(TopicSource("t").decode(messages, wall_clock()).events.objects()) == worker
    keys, sent, faults = check(messages, None)
    assert (keys, list(faults)) == ([b"i"] * len(worker), [] if alone else [len(around)])
    assert list(decode_events(sent, wall_clock()).events.objects()) == worker
    (path := tmp_path / "log.jsonl").write_bytes(b"\n".join(messages))
    try:
        assert [each for batch in read_logs([path]) for each in batch.objects()] == worker
        assert len(streamproc.replay([*around, event, *around]).rejected) == (not alone)
    except StreamprocError:
        assert not worker


def test_keys_that_are_data_change_no_answer():
    events = [OWN | {f"note {number}": 1} for number in range(300)] + [OWN | dict.fromkeys(map(str, range(5000)), 1)]
    found = decode_events([json.dumps(event).encode() for event in events], wall_clock()).events
    assert list(found.objects()) == list(decode_events([json.dumps(OWN).encode()], wall_clock()).events.objects()) * 301


def test_a_change_that_gives_two_events_or_none_is_sent_at_most_once():
    changes = [{"op": "u", "before": OWN | {"post_id": item}, "after": OWN, "ts_ms": T * 1000} for item in "hi"]
    messages = [json.dumps(change).encode() for change in changes]
    assert check(messages, None) == ([b"i"], messages[:1], {})


def test_an_array_has_a_limit_in_a_message_and_none_as_a_file(tmp_path):
    like = {"type": "like", "item": 1, "ts": T}
    full, over = (json.dumps([like] * (MAX_ARRAY_EVENTS + n), separators=(",", ":")).encode() for n in (0, 1))
    events, _, [refused] = decode_events([full, over], wall_clock())
    assert (len(events.rows), refused.message, "25,000" in refused.reason) == (MAX_ARRAY_EVENTS, 1, True)
    (tmp_path / "a.json").write_bytes(over)
    assert read_logs([tmp_path / "a.json"]).accepted == MAX_ARRAY_EVENTS + 1


@pytest.mark.parametrize("scrap", [0, {}, [], "a", {"type": "vote", "x": 1}], ids=str)
def test_many_scraps_share_one_rejection_and_harm_no_event_among_them(scrap):
    array = json.dumps([*[scrap] * 10_000, VOTE, *[scrap] * 10_000]).encode()
    events, _, refusals = decode_events([array], wall_clock())
    assert (len(events.rows), len(refusals)) == (1, 1)
