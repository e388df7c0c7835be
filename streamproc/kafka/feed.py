"""Reads the whole of one output topic, through outages, with no consumer group to wait for."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Literal, NamedTuple

import msgspec
from aiokafka import TopicPartition

from streamproc.errors import StreamprocError
from streamproc.events import records
from streamproc.kafka.connection import Kafka, asking, client_options, connect
from streamproc.kafka.fetching import Fetcher, OffsetGoneError, fetching
from streamproc.settings import Services

PATIENCE_SECONDS = 10
CHECK_SECONDS = 3  # between looks for new partitions, which also tell a quiet topic from a dead broker
REMEMBERED_IDS = 200_000
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Message(NamedTuple):
    """One record as Kafka holds it."""

    partition: int
    offset: int
    value: bytes


class Feed:
    """Starts `backlog` records from the end of the topic, or at its beginning, unless `bookmark` has a saved place.

    `positions` holds the next offset of each partition, and `origins` the first. `caught_up` turns true once all that
    the topic held at the start has been read. A topic that does not exist yet counts as empty.
    """

    def __init__(self, services: Services, role: str, backlog: int | None = None, bookmark: str | None = None) -> None:
        self._services, self._topic, self._backlog, self._bookmark = services, services.topic(role), backlog, bookmark
        client_options(services)  # refuses wrong settings now
        self.positions: dict[int, int] = {}
        self.origins: dict[int, int] = {}
        self.caught_up = False
        self._saved: dict[int, int] = {}
        self._connections, self._arrived = AsyncExitStack(), asyncio.Event()
        self._kafka: Kafka | None = None
        self._fetcher: Fetcher | None = None
        self._ends: dict[TopicPartition, int] = {}
        self._checked = 0.0

    async def read(self) -> list[Message]:
        """What arrives within half a second. After a StreamprocError, the next call goes on from the same place."""
        async with self._connected() as kafka:
            self._fetcher = fetcher = await self._fetcher_of(kafka)
            if not self.caught_up:
                self.caught_up = all(self.positions[part.partition] >= end for part, end in self._ends.items())
                if self.caught_up:
                    return []
            if fetcher:
                fetcher.fetch_on()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), 0.5)
            self._arrived.clear()
            messages = []
            for batch in await fetcher.take(lambda _: True) if fetcher else ():
                number = batch.partition.partition
                messages += [Message(number, each.offset, each.value) for each in batch.records() if each.value]
                self.positions[number] = batch.next_offset
            return messages
        return []

    async def save(self) -> None:
        """Move the bookmark past all that has been read."""
        if self._bookmark and self._ends and self.positions != self._saved:
            async with self._connected() as kafka:
                await kafka.save_offsets(self._bookmark, {part: self.positions[part.partition] for part in self._ends})
            self._saved = dict(self.positions)

    async def close(self) -> None:
        """Disconnect."""
        self._kafka, self._fetcher, self._ends = None, None, {}
        await self._connections.aclose()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Kafka]:
        try:
            async with asking(self._services, PATIENCE_SECONDS):
                self._kafka = self._kafka or await self._connections.enter_async_context(connect(self._services))
                yield self._kafka
        except StreamprocError as error:
            await self.close()
            if not isinstance(error, OffsetGoneError):  # the next read starts from what Kafka still holds
                raise

    async def _fetcher_of(self, kafka: Kafka) -> Fetcher | None:
        """A fetcher of every partition that the topic now has, or None if there is no such topic."""
        if self._fetcher and time.monotonic() < self._checked + CHECK_SECONDS:
            return self._fetcher
        parts = await kafka.partitions([self._topic]) if self._topic in await kafka.topics() else []
        self._checked = time.monotonic()
        if self._fetcher and self._fetcher.offsets.keys() != set(parts):
            raise OffsetGoneError
        if self._fetcher or not parts:
            return self._fetcher
        starts, ends = await kafka.offsets(parts, "earliest"), await kafka.offsets(parts, "latest")
        saved = await kafka.group_offsets(self._bookmark) if self._bookmark else {}
        for part in parts:
            skips = self._backlog is not None and not self.caught_up
            start = ends[part] - (self._backlog or 0) // len(parts) if skips else 0
            start = self.positions.get(part.partition, saved[part][0] if part in saved else start)
            self.positions[part.partition] = start if starts[part] <= start <= ends[part] else starts[part]
        self.origins, self._ends = self.positions | self.origins, ends
        offsets = {part: self.positions[part.partition] for part in parts}
        return await self._connections.enter_async_context(fetching(self._services, offsets, self._arrived.set))


class _Label(msgspec.Struct, gc=False):
    kind: Literal["prediction", "outcome", "withdrawal"]
    signal: records.Signal


_decode_label = msgspec.json.Decoder(_Label).decode
_DECODERS: dict[tuple[str, str], msgspec.json.Decoder[Any]] = {
    ("prediction", "votes"): msgspec.json.Decoder(records.VotePrediction),
    ("prediction", "likes"): msgspec.json.Decoder(records.LikePrediction),
    ("outcome", "votes"): msgspec.json.Decoder(records.VoteOutcome),
    ("outcome", "likes"): msgspec.json.Decoder(records.LikeOutcome),
    ("withdrawal", "votes"): msgspec.json.Decoder(records.Withdrawal),
    ("withdrawal", "likes"): msgspec.json.Decoder(records.Withdrawal),
}


def parse_record(value: bytes) -> records.ItemRecord:
    """A record of the predictions topic as its type. Anything else raises one of UNREADABLE."""
    label = _decode_label(value)
    record: records.ItemRecord = _DECODERS[label.kind, label.signal].decode(value)
    return record


class Sieve:
    """Drops what is not a record, and repeats of any of the last 200,000 ids or more."""

    def __init__(self) -> None:
        self._newer: set[str] = set()
        self._older: set[str] = set()

    def sift(self, messages: list[Message]) -> Iterator[tuple[Message, records.ItemRecord]]:
        """Each new record, beside its message."""
        for message in messages:
            try:
                record = parse_record(message.value)
            except UNREADABLE:
                continue
            if record.id not in self._newer and record.id not in self._older:
                if len(self._newer) == REMEMBERED_IDS:
                    self._newer, self._older = set(), self._newer
                self._newer.add(record.id)
                yield message, record
