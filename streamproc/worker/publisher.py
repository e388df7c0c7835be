"""Publishing committed records, in order and at least once."""

import asyncio
from collections import deque
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from streamproc.events.records import ItemRecord, Rejection
from streamproc.kafka.connection import Kafka
from streamproc.store.commits import Commit
from streamproc.store.packing import Packer
from streamproc.worker.agents import Agents

_MOST_UNACKNOWLEDGED = 8
_encode = msgspec.json.Encoder().encode_lines
_TEXTS = Packer(dict.fromkeys(("records", "rejections"), np.dtype(np.uint8)))


class Outgoing(NamedTuple):
    """The messages of one commit. The outbox keeps these very bytes, so a repeat is identical."""

    keys: list[bytes]
    records: bytes  # both as JSON Lines
    rejections: bytes

    @staticmethod
    def of(records: list[ItemRecord], rejections: list[Rejection]) -> "Outgoing":
        keys = [record.item.encode() for record in records]
        return Outgoing(keys, _encode(records), _encode(rejections))

    @staticmethod
    def unpacked(blob: bytes) -> "Outgoing":
        texts, keys = _TEXTS.unpack(blob)
        return Outgoing(keys, **{name: text.tobytes() for name, text in texts.items()})

    def packed(self) -> bytes:
        if not (self.records or self.rejections):
            return b""
        return _TEXTS.pack({name: np.frombuffer(getattr(self, name), np.uint8) for name in _TEXTS.types}, self.keys)


class Publisher:
    """Commits' records on their way to Kafka. Those that come during one trip share the next."""

    def __init__(self, kafka: Kafka, agents: Agents) -> None:
        self._kafka, self._agents = kafka, agents
        self._sent: deque[tuple[str, asyncio.Future[None]]] = deque()
        self._waiting: list[Outgoing] = []

    async def send(self, field: str, outgoing: Outgoing) -> None:
        """Publish the records in this field of the outbox. This waits only while Kafka is several commits behind."""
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
        keys, *texts = zip(*self._waiting, strict=True)
        records, rejections = (b"".join(parts).split(b"\n")[:-1] for parts in texts)
        self._waiting, topic = [], self._kafka.services.topic
        await self._kafka.publish(topic("predictions"), list(chain(*keys)), records)
        await self._kafka.publish(topic("rejected"), [None] * len(rejections), rejections)

    async def flush(self) -> None:
        """Wait until every record is acknowledged."""
        if self._sent:
            await self._sent[-1][1]

    def add_to(self, commit: Commit) -> None:
        """Take acknowledged records out of the outbox. Raises what made one fail."""
        acknowledged = []
        while self._sent and self._sent[0][1].done():
            field, sending = self._sent.popleft()
            sending.result()
            acknowledged.append(field)
        commit.write_each("HDEL", "outbox", acknowledged)
