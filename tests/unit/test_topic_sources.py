import json

import pytest

from streamproc.events.times import MILLISECOND, SECOND
from streamproc.events.types import Delete, Post, Vote
from streamproc.sources.source import Source
from streamproc.sources.topics import TopicSource

T = 1_706_709_900
NOW = (T + 1000) * SECOND
CHANGED = (T + 60) * 1000
ROW = {"person_id": 3, "post_id": 7, "score": -1, "published": T * SECOND}


def change(op, before=None, after=None, wrapped=True):
    payload = {"before": before, "after": after, "source": {"ts_ms": CHANGED}, "op": op, "ts_ms": CHANGED + 99}
    return json.dumps({"schema": {"type": "struct"}, "payload": payload} if wrapped else payload).encode()


def events(messages, **options):
    decoded = TopicSource("t", source=Source(prefix="p", **options)).decode(messages, NOW)
    assert decoded.refusals == []
    return list(decoded.events.objects())


def vote(value, ts):
    return Vote(ts=ts, user="3", item="p7", value=value)


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("start", [None, "", "after.", "payload.after."])
def test_a_rows_life_is_a_vote_a_change_and_a_retraction(start, wrapped):
    columns = {"user": "person_id", "item": "post_id", "value": "score", "ts": "published"}
    mapping = {} if start is None else {field: start + column for field, column in columns.items()}
    flipped, moved = ROW | {"score": 1}, ROW | {"published": (T + 5) * SECOND}
    steps = [("r", None, ROW), ("u", ROW, flipped), ("u", None, flipped), ("u", flipped, moved), ("d", ROW, None)]
    assert events([*(change(*step, wrapped) for step in steps), None], map=mapping) == [
        vote(-1, T * SECOND),
        vote(1, CHANGED * MILLISECOND),
        vote(1, CHANGED * MILLISECOND),
        vote(-1, (T + 5) * SECOND),
        vote(0, CHANGED * MILLISECOND),
    ]


def test_an_edited_post_keeps_its_time_and_a_deleted_one_needs_only_its_key():
    row = {"id": 7, "creator_id": 3, "published": T}
    post = Post(ts=T * SECOND, item="p7", author="3")
    messages = [change("u", None, row), change("d", {"id": 7, "creator_id": None, "published": None})]
    assert events(messages, set={"type": "post"}) == [post, Delete(ts=CHANGED * MILLISECOND, item="p7")]


def test_a_message_reads_the_same_alone_and_in_a_batch():
    plain = {"user": 1, "item": 7, "vote": "up"}
    shapes = [
        plain | {"ts": "31/01/2024 10:00Z"},
        plain | {"ts": "01/02/2024 10:00Z"},
        [plain | {"time": T}, 5],
        {"a": 1},
    ]
    messages = [*(json.dumps(shape).encode() for shape in shapes), b"{", change("c", None, ROW), change("t")]
    topic = TopicSource("t")
    together = topic.decode(messages, NOW)
    alone = [TopicSource("t").decode([message], NOW) for message in messages]
    assert list(together.events.objects()) == [event for one in alone for event in one.events.objects()]
    assert together.messages.tolist() == [0, 2, 5]
    assert [bad.message for bad in together.refusals] == [1, 2, 3, 4, 6]
    assert "--date-order" in together.refusals[0].reason
