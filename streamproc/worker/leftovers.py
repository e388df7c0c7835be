"""Ending the scores that an earlier state left open, as after a rebuild. A state does this once for each topic."""

from contextlib import suppress
from itertools import compress
from typing import Any
from zlib import crc32

import msgspec

from streamproc.events.records import NULL_ONCE_ENDED, LikeScore, Score, Signal, VoteScore
from streamproc.kafka.connection import Kafka
from streamproc.kafka.fetching import read_topic
from streamproc.worker.scoring import Scorer


class _Label(msgspec.Struct, gc=False):
    signal: Signal
    item: str
    state: str
    version: int


_decode_label = msgspec.json.Decoder(_Label).decode


class Leftovers:
    """The records that showed an open item when this worker began, and that it has not replaced since."""

    def __init__(self, kafka: Kafka, scorer: Scorer) -> None:
        self._kafka, self._scorer, self._topic = kafka, scorer, kafka.services.topic("scores")
        self._stamp = crc32(self._topic.encode()) + 1
        self._open: dict[tuple[Signal, str], bytes] = {}

    async def read_topic(self) -> None:
        """Find them, unless this state has done with the topic. Versions then go on from the highest there."""
        if self._scorer.checked_topic != self._stamp:
            async for message in read_topic(self._kafka, self._topic):
                with suppress(msgspec.DecodeError):  # not ours
                    label = _decode_label(message.value or b"")
                    self._scorer.engine.version = max(self._scorer.engine.version, label.version)
                    self._open[label.signal, label.item] = message.value
                    if label.state != "open":
                        del self._open[label.signal, label.item]

    def take(self, ended: list[Score], *, caught_up: bool) -> list[Score]:
        """Once the worker has caught up: a last record for each item that is not open here. Its end is not known."""
        if self._scorer.checked_topic == self._stamp:
            return []
        for score in ended:
            self._open.pop((score.signal, score.item), None)
        if self._open and not caught_up:
            return []
        engine, endings = self._scorer.engine, []
        for (signal, _), value in compress(self._open.items(), engine.are_not_open(list(self._open))):
            engine.version += 1
            record: Any = msgspec.json.decode(value, type=VoteScore if signal == "votes" else LikeScore)
            blank = dict.fromkeys(["score", *NULL_ONCE_ENDED.intersection(record.__struct_fields__)])
            endings.append(msgspec.structs.replace(record, state="withdrawn", version=engine.version, **blank))
        self._open, self._scorer.checked_topic = {}, self._stamp
        return endings
