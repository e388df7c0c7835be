"""The one reader of Kafka's topics. It fetches batches at offsets that the caller keeps.

aiokafka's consumer spends about a microsecond dressing up each message, which is as much as the rest of a worker
spends on it. This uses its client and its batch reader, and takes only the values.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeAlias

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from streamproc.errors import StreamprocError
from streamproc.kafka.connection import Kafka, asking, client_options, close_quietly
from streamproc.settings import Services

_PARTITION_BYTES = 1 << 20
_RESPONSE_BYTES = 16 << 20
_WAIT_MS, _SHORT_WAIT_MS = 250, 5

# A broker and a topic. Each has a connection to itself, so that a busy topic's requests need not list the quiet ones.
_Lane: TypeAlias = tuple[int | None, str]


class Fetched(NamedTuple):
    """Messages of one partition. They stay packed until asked for, so that few are in memory at once."""

    partition: TopicPartition
    start: int
    next_offset: int
    values: Callable[[], list[bytes | None]]  # may be called once
    records: Callable[[], list[Any]]  # slower; each has an offset, a key and a value


class OffsetGoneError(StreamprocError):
    """Kafka does not hold the offset that was asked for."""


class _Reader(PartitionRecords):  # type: ignore[misc]
    """Reads a response's batches, leaving out control records and aborted transactions."""

    next_fetch_offset: int

    def __init__(self, partition: TopicPartition, batches: bytes, aborted: Any, start: int) -> None:
        super().__init__(partition, MemoryRecords(batches), aborted, start, None, None, True, READ_COMMITTED)
        self._records_iterator = None  # it would hold the response in a reference cycle

    def batches(self) -> Iterator[Iterable[Any]]:
        while self._records.has_next():
            batch, start = self._records.next_batch(), self.next_fetch_offset
            if not batch.validate_crc():
                raise errors.CorruptRecordException(str(self._tp))
            self._consume_aborted_up_to(batch.base_offset)
            if batch.is_control_batch:
                self._aborted_producers.discard(batch.producer_id)  # either marker ends the producer's transaction
            elif not (batch.is_transactional and batch.producer_id in self._aborted_producers):
                yield batch if batch.base_offset >= start else [one for one in batch if one.offset >= start]
            self.next_fetch_offset = max(start, batch.next_offset)


def _read(partition: TopicPartition, batches: bytes, aborted: Any, start: int) -> Fetched:
    def records() -> list[Any]:
        return [one for batch in _Reader(partition, batches, aborted, start).batches() for one in batch]

    reader = _Reader(partition, batches, aborted, start)
    kept = list(reader.batches())
    return Fetched(
        partition, start, reader.next_fetch_offset, lambda: [one.value for batch in kept for one in batch], records
    )


class Fetcher:
    """Keeps one response ready for each partition. `wake` is called when one arrives, or when fetching fails."""

    def __init__(
        self, services: Services, client: Any, offsets: Mapping[TopicPartition, int], wake: Callable[[], None]
    ) -> None:
        self._services, self._client, self._wake = services, client, wake
        self.offsets = dict(offsets)  # the next to take
        self.ready: dict[TopicPartition, tuple[bytes, Any]] = {}  # batches, and the aborted transactions among them
        self.requests: dict[_Lane, asyncio.Task[None]] = {}
        self._failure: BaseException | None = None

    async def take(self, wanted: Callable[[TopicPartition], bool]) -> list[Fetched]:
        """Take what is ready on the wanted partitions. Raises what made fetching fail."""
        if self._failure:
            raise self._failure
        taken = []
        if chosen := list(filter(wanted, self.ready)):
            async with asking(self._services, None):
                taken = [_read(partition, *self.ready.pop(partition), self.offsets[partition]) for partition in chosen]
            self.offsets.update((batch.partition, batch.next_offset) for batch in taken)
        return taken

    def fetch_on(self) -> None:
        """Ask for more of every partition that has nothing ready."""
        lanes = defaultdict(list)
        for partition in self.offsets.keys() - self.ready.keys():
            lanes[self._client.cluster.leader_for_partition(partition), partition.topic].append(partition)
        for lane in lanes.keys() - self.requests.keys():
            self.requests[lane] = asyncio.create_task(self._fetch(lane, lanes[lane]))

    def _is_ready(self, topic: str) -> bool:
        return any(partition.topic == topic for partition in self.ready)

    async def _fetch(self, lane: _Lane, partitions: list[TopicPartition]) -> None:
        try:
            async with asking(self._services):
                if not await self._ask(*lane, partitions):  # a leader is moving
                    await asyncio.sleep(0.1)
                    await self._client.force_metadata_update()
        except Exception as error:
            self._failure = error
        del self.requests[lane]
        if self._failure or any(partition in self.ready for partition in partitions):
            self._wake()
        elif not self._is_ready(lane[1]):  # or else the caller is busy with a backlog, and will soon fetch on
            self.fetch_on()

    async def _ask(self, broker: int | None, topic: str, partitions: list[TopicPartition]) -> bool:
        if broker is None or broker < 0:
            return False
        asked = {part: self.offsets[part] for part in partitions if part not in self.ready}
        order = sorted(asked, key=asked.__getitem__)  # a full response leaves out the last
        wanted = [(partition.partition, asked[partition], _PARTITION_BYTES) for partition in order]
        # While this request waits, a partition that is ready now cannot be fetched again.
        wait = _SHORT_WAIT_MS if self._is_ready(topic) else _WAIT_MS
        try:
            request = FetchRequest(wait, 1, _RESPONSE_BYTES, READ_COMMITTED, [(topic, wanted)])
            response = await self._client.send(broker, request, group=topic)
        except errors.KafkaError as error:
            if not error.retriable:
                raise
            return False
        answered = True
        for _, parts in response.topics:
            for number, code, *_, aborted, _replica, batches in parts:
                partition, failure = TopicPartition(topic, number), errors.for_code(code)
                if failure is errors.OffsetOutOfRangeError:
                    raise OffsetGoneError(f"Kafka no longer has offset {asked[partition]} of {topic}/{number}")
                if code and not failure.retriable:
                    raise failure(topic)
                answered &= not code
                if batches and asked[partition] == self.offsets[partition]:
                    self.ready[partition] = batches, aborted
        return answered


@asynccontextmanager
async def fetching(
    services: Services, offsets: Mapping[TopicPartition, int], wake: Callable[[], None]
) -> AsyncIterator[Fetcher]:
    """A fetcher of these partitions from these offsets, on connections of its own."""
    client = AIOKafkaClient(**client_options(services))
    fetcher = Fetcher(services, client, offsets, wake)
    try:
        async with asking(services):
            await client.bootstrap()
            await client.set_topics({partition.topic for partition in offsets})
        yield fetcher
    finally:
        for request in fetcher.requests.values():
            request.cancel()
        await close_quietly(client.close)


async def read_spans(kafka: Kafka, spans: Mapping[TopicPartition, range]) -> AsyncIterator[Any]:
    """The records at these offsets, each partition's in order."""
    arrived, starts = asyncio.Event(), {partition: span.start for partition, span in spans.items() if span}
    async with fetching(kafka.services, starts, arrived.set) as fetcher:
        while any(offset < spans[partition].stop for partition, offset in fetcher.offsets.items()):
            fetcher.fetch_on()
            await arrived.wait()
            arrived.clear()
            for batch in await fetcher.take(lambda part: fetcher.offsets[part] < spans[part].stop):
                for record in batch.records():
                    if record.offset in spans[batch.partition]:
                        yield record


async def read_topic(kafka: Kafka, topic: str) -> AsyncIterator[Any]:
    """Every record that the topic holds now."""
    partitions = await kafka.partitions([topic])
    starts, ends = await kafka.offsets(partitions, "earliest"), await kafka.offsets(partitions, "latest")
    async for record in read_spans(kafka, {part: range(starts[part], ends[part]) for part in partitions}):
        yield record
