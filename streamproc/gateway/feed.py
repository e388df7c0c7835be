"""Reads the whole of one output topic, through outages, with no consumer group to wait for."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any, Literal, NamedTuple

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from streamproc.errors import StreamprocError
from streamproc.events import records
from streamproc.settings import Services
from streamproc.stream.kafka import asking, client_options, close_quietly

PATIENCE_SECONDS = 10
PROBE_SECONDS = 3  # an idle consumer cannot tell a quiet topic from a dead broker without asking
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
        self._options = client_options(services)
        self.positions: dict[int, int] = {}
        self.origins: dict[int, int] = {}
        self.caught_up = False
        self._saved: dict[int, int] = {}
        self._ends: dict[TopicPartition, int] = {}
        self._consumer: Any = None
        self._heard = 0.0

    async def read(self) -> list[Message]:
        """What arrives within half a second. After a StreamprocError, the next call goes on from the same place."""
        async with self._patiently():
            return await self._read()

    async def save(self) -> None:
        """Move the bookmark past all that has been read."""
        if self._bookmark and self._ends and self.positions != self._saved:
            async with self._patiently():
                await self._consumer.commit({part: self.positions[part.partition] for part in self._ends})
            self._saved = dict(self.positions)

    async def close(self) -> None:
        """Disconnect."""
        consumer, self._consumer, self._ends = self._consumer, None, {}
        if consumer:
            await close_quietly(consumer.stop)
            await close_quietly(consumer._client.close)  # in an outage, stop() can fail before it gets this far

    @asynccontextmanager
    async def _patiently(self) -> AsyncIterator[None]:
        try:
            async with asking(self._services, PATIENCE_SECONDS):
                yield
        except StreamprocError:
            await self.close()
            raise

    async def _read(self) -> list[Message]:
        if self._consumer is None:
            self._consumer = AIOKafkaConsumer(
                **self._options,
                group_id=self._bookmark,
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=200,
                metadata_max_age_ms=10_000,
            )
            await self._consumer.start()
        if not self._ends and self._topic not in await self._consumer.topics():
            self.caught_up = True
            await asyncio.sleep(0.5)
            return []
        if not self._ends or len(self._consumer.partitions_for_topic(self._topic) or ()) > len(self._ends):
            await self._assign()
        elif time.monotonic() > self._heard + PROBE_SECONDS:
            await self._consumer.end_offsets(list(self._ends))
            self._heard = time.monotonic()
        if not self.caught_up:
            self.caught_up = all([await self._consumer.position(part) >= end for part, end in self._ends.items()])
            if self.caught_up:
                return []
        messages = []
        for part, batch in (await self._consumer.getmany(timeout_ms=500, max_records=2000)).items():
            messages += [Message(part.partition, each.offset, each.value) for each in batch if each.value]
            self.positions[part.partition], self._heard = batch[-1].offset + 1, time.monotonic()
        return messages

    async def _assign(self) -> None:
        consumer = self._consumer
        # The consumer learns of a topic's partitions only once it has asked about one of them.
        await consumer.end_offsets([TopicPartition(self._topic, 0)])
        parts = [TopicPartition(self._topic, number) for number in sorted(consumer.partitions_for_topic(self._topic))]
        starts, ends = await consumer.beginning_offsets(parts), await consumer.end_offsets(parts)
        for part in parts:
            if part.partition not in self.positions:
                start = await consumer.committed(part) if self._bookmark else None
                if start is None:
                    skips = self._backlog is not None and not self.caught_up
                    start = max(starts[part], ends[part] - (self._backlog or 0) // len(parts) if skips else 0)
                self.positions[part.partition] = self.origins[part.partition] = start
        # With no pause between these, the consumer never starts to look for positions of its own.
        consumer.assign(parts)
        for part in parts:
            consumer.seek(part, self.positions[part.partition])
        self._ends, self._heard = ends, time.monotonic()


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
