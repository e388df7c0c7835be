"""Publishing committed records, in order and at least once."""

import asyncio
from collections import deque
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from streamproc.events.records import ItemRecord, Rejection, Score
from streamproc.kafka.connection import Kafka
from streamproc.store.commits import Commit
from streamproc.store.packing import Packer
from streamproc.worker.agents import Agents

_MOST_UNACKNOWLEDGED = 8
_encode = msgspec.json.Encoder().encode_lines
_TEXTS = Packer(dict.fromkeys(("records", "rejections", "scores"), np.dtype(np.uint8)))


class Outgoing(NamedTuple):
    """The messages of one commit. The outbox keeps these very bytes, so a repeat is identical."""

    keys: list[bytes]  # of the records, and then of the scores
    records: bytes = b""  # each as JSON Lines
    rejections: bytes = b""
    scores: bytes = b""

    @staticmethod
    def of(records: list[ItemRecord], rejections: list[Rejection], scores: list[Score]) -> "Outgoing":
        keys = [record.item.encode() for record in records]
        keys += [orjson.dumps((score.signal, score.item)) for score in scores]
        return Outgoing(keys, _encode(records), _encode(rejections), _encode(scores))

    @staticmethod
    def unpacked(blob: bytes) -> "Outgoing":
        texts, keys = _TEXTS.unpack(blob)
        return Outgoing(keys, **{name: text.tobytes() for name, text in texts.items()})

    def packed(self) -> bytes:
        texts = {name: np.frombuffer(text, np.uint8) for name in _TEXTS.types if (text := getattr(self, name))}
        return _TEXTS.pack(texts, self.keys) if texts else b""

    def with_scores(self, scores: list[Score]) -> "Outgoing":
        """These messages, and after them scores that the outbox need not keep."""
        more = Outgoing.of([], [], scores)
        return self._replace(keys=self.keys + more.keys, scores=self.scores + more.scores)


class Publisher:
    """Commits' records on their way to Kafka. Those that come during one trip share the next."""

    def __init__(self, kafka: Kafka, agents: Agents) -> None:
        self._kafka, self._agents = kafka, agents
        self._sent: deque[tuple[str | None, asyncio.Future[None]]] = deque()
        self._waiting: list[Outgoing] = []

    async def send(self, field: str | None, outgoing: Outgoing) -> None:
        """Publish what this field of the outbox holds, if any does. It waits only while Kafka is far behind."""
        if len(self._sent) >= _MOST_UNACKNOWLEDGED:
            await self._sent[-_MOST_UNACKNOWLEDGED][1]
        trip = self._sent[-1][1] if self._sent else None
        self._waiting.append(outgoing)
        if trip is None or len(self._waiting) == 1:
            trip = await self._agents.publish.send(self, trip)
        self._sent.append((field, trip))

    async def publish_waiting(self, before: asyncio.Future[None] | None) -> None:
        """Make one trip, once the one `before` has ended."""
        if before:
            await before  # a failure stops all that follow, so that no record overtakes another
        waiting, self._waiting = self._waiting, []
        messages: dict[str, tuple[list[Any], list[bytes]]] = {
            role: ([], []) for role in ("predictions", "scores", "rejected")
        }
        for keys, *texts in waiting:
            records, rejections, scores = (text.split(b"\n")[:-1] for text in texts)
            parts: Any = (
                (keys[: len(records)], records),
                (keys[len(records) :], scores),
                ([None] * len(rejections), rejections),
            )
            for (all_keys, all_values), (some_keys, values) in zip(messages.values(), parts, strict=True):
                all_keys += some_keys
                all_values += values
        topic = self._kafka.services.topic
        sends = [self._kafka.publish(topic(role), *held) for role, held in messages.items() if held[1]]
        for failure in filter(None, await asyncio.gather(*sends, return_exceptions=True)):
            raise failure

    async def flush(self) -> None:
        """Wait until every record is acknowledged."""
        if self._sent:
            await self._sent[-1][1]

    def add_to(self, commit: Commit) -> None:
        """Take acknowledged records out of the outbox. Raises what made one fail."""
        acknowledged: list[str] = []
        while self._sent and self._sent[0][1].done():
            field, sending = self._sent.popleft()
            sending.result()
            acknowledged += [field] if field else []
        commit.write_each("HDEL", "outbox", acknowledged)
