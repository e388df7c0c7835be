"""Publishing committed records, in order and at least once."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec

from streamproc.events.records import ItemRecord, Rejection
from streamproc.store.commits import Commit
from streamproc.store.packing import pack, unpack
from streamproc.stream.agents import Agents
from streamproc.stream.kafka import Kafka

_MOST_UNACKNOWLEDGED = 3
_encode = msgspec.json.Encoder().encode


class Parcel(NamedTuple):
    """The messages of one commit. The outbox keeps these very bytes, so a repeat is identical."""

    keys: list[bytes]
    records: list[bytes]
    rejections: list[bytes]

    @staticmethod
    def of(records: list[ItemRecord], rejections: list[Rejection]) -> "Parcel":
        keys = [record.item.encode() for record in records]
        return Parcel(keys, list(map(_encode, records)), list(map(_encode, rejections)))

    @staticmethod
    def unpacked(blob: bytes) -> "Parcel":
        return Parcel(*unpack(blob, {})[1])

    def packed(self) -> bytes:
        return pack({}, self, tight=True) if self.records or self.rejections else b""


class Outlet:
    """Parcels on their way to Kafka."""

    def __init__(self, kafka: Kafka, agents: Agents) -> None:
        self._kafka, self._agents = kafka, agents
        self._sent: deque[tuple[str, asyncio.Future[None]]] = deque()

    async def send(self, field: str, parcel: Parcel) -> None:
        """Publish the parcel in this field of the outbox. This waits only while Kafka is several parcels behind."""
        if len(self._sent) >= _MOST_UNACKNOWLEDGED:
            await self._sent[-_MOST_UNACKNOWLEDGED][1]
        before = self._sent[-1][1] if self._sent else None
        self._sent.append((field, await self._agents.publish.send(self._publisher(parcel, before))))

    def _publisher(self, parcel: Parcel, before: asyncio.Future[None] | None) -> Callable[[], Awaitable[None]]:
        async def publish() -> None:
            if before:
                await before  # a failure stops all that follow, so that no record overtakes another
            topic = self._kafka.services.topic
            await self._kafka.publish(topic("predictions"), parcel.keys, parcel.records)
            await self._kafka.publish(topic("rejected"), [None] * len(parcel.rejections), parcel.rejections)

        return publish

    async def flush(self) -> None:
        """Wait until every parcel is acknowledged."""
        if self._sent:
            await self._sent[-1][1]

    def add_to(self, commit: Commit) -> None:
        """Take acknowledged parcels out of the outbox. Raises what made one fail."""
        acknowledged = []
        while self._sent and self._sent[0][1].done():
            field, sending = self._sent.popleft()
            sending.result()
            acknowledged.append(field)
        commit.write_each("HDEL", "outbox", acknowledged)
