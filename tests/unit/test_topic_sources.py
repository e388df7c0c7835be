import json

from streamproc.events.times import SECOND
from streamproc.sources.topics import TopicSource

T = 1_706_709_900
NOW = (T + 1000) * SECOND
CHANGED = (T + 60) * 1000
ROW = {"person_id": 3, "post_id": 7, "score": -1, "published": T * SECOND}


def change(op, before=None, after=None, wrapped=True):
    payload = {"before": before, "after": after, "source": {"ts_ms": CHANGED}, "op": op, "ts_ms": CHANGED + 99}
    return json.dumps({"schema": {"type": "struct"}, "payload": payload} if wrapped else payload).encode()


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
