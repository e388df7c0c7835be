"""The one reader of Kafka's topics. It fetches batches at offsets that the caller keeps.

aiokafka's consumer spends about a microsecond dressing up each message, which is as much as the rest of a worker
spends on it. This uses its client and its batch reader, and takes only the values.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.protocol.fetch import FetchRequest

from streamproc.errors import StreamprocError
from streamproc.kafka.batches import Batches, Fetched, Mark, contradicts, pieces_of
from streamproc.kafka.connection import Kafka, asking, client_options, close_quietly
from streamproc.settings import Services

_PARTITION_BYTES = 1 << 20
_RESPONSE_BYTES = 16 << 20
_MOST_DECOMPRESSED = 8 << 20  # in one `take`
_WAIT_MS, _SHORT_WAIT_MS = 1000, 5
_TRUSTED_SECONDS = 3  # a partition that was not watched for longer may have been replaced meanwhile

# A broker and a topic. Each has a connection to itself, so that a busy topic's requests need not list the quiet ones.
_Lane: TypeAlias = tuple[int | None, str]


class OffsetGoneError(StreamprocError):
    """Kafka does not hold the offset that was asked for, or holds another message at the one before."""


class Fetcher:
    """Keeps one response ready for each partition. `wake` is called when one arrives, or when fetching fails."""

    def __init__(
        self, services: Services, client: Any, offsets: Mapping[TopicPartition, int], wake: Callable[[], None]
    ) -> None:
        self._services, self._client, self._wake = services, client, wake
        self.offsets = dict(offsets)  # the next to take
        self.marks: dict[TopicPartition, Mark] = {}
        self.ready: dict[TopicPartition, Iterator[tuple[Fetched, int, bool]]] = {}
        self._watched: dict[TopicPartition, float] = {}  # when each was last asked for, with no failure since
        self.requests: dict[_Lane, asyncio.Task[None]] = {}
        self._failure: BaseException | None = None

    async def take(self, wanted: Callable[[TopicPartition], bool]) -> list[Fetched]:
        """Take what is ready on the wanted partitions. Raises what made fetching fail."""
        if self._failure:
            raise self._failure
        taken, decompressed = [], 0
        if chosen := list(filter(wanted, self.ready)):
            async with asking(self._services, None):
                for partition in chosen:
                    if decompressed >= _MOST_DECOMPRESSED:
                        break
                    piece, size, is_last = next(pieces := self.ready.pop(partition))
                    if not is_last:
                        self.ready[partition] = pieces  # behind the others, which then go first
                    if piece.mark:
                        self.marks[partition] = piece.mark
                    self.offsets[partition], decompressed = piece.next_offset, decompressed + size
                    taken.append(piece)
        if len(taken) < len(chosen) or any(piece.partition in self.ready for piece in taken):
            self._wake()
        return taken

    async def find_replaced(self, partitions: Iterable[TopicPartition]) -> list[TopicPartition]:
        """Those partitions that hold another message at their mark: their topic is new, or lost its end and grew."""
        unchecked, replaced = {partition for partition in partitions if partition in self.marks}, list[TopicPartition]()
        while unchecked:
            partition = next(iter(unchecked))
            lane = {part: self.marks[part] for part in unchecked if self._lane_of(part) == self._lane_of(partition)}
            asked = {part: offset for part, (offset, _) in list(lane.items())[: _RESPONSE_BYTES // _PARTITION_BYTES]}
            answers = await self._request(*self._lane_of(partition), asked, 0)
            replaced += [part for part, sent in answers.items() if sent and contradicts(part, sent, lane[part])]
            unchecked -= answers.keys()
            if len(answers) < len(asked):
                await self._await_leaders()
        return replaced

    def _lane_of(self, partition: TopicPartition) -> _Lane:
        return self._client.cluster.leader_for_partition(partition), partition.topic

    async def _await_leaders(self) -> None:
        await asyncio.sleep(0.1)
        await self._client.force_metadata_update()

    def fetch_on(self) -> None:
        """Ask for more of every partition that has nothing ready."""
        lanes = defaultdict(list)
        for partition in self.offsets.keys() - self.ready.keys():
            lanes[self._lane_of(partition)].append(partition)
        for lane in lanes.keys() - self.requests.keys():
            self.requests[lane] = asyncio.create_task(self._fetch(lane, lanes[lane]))

    def _is_ready(self, topic: str) -> bool:
        return any(partition.topic == topic for partition in self.ready)

    async def _fetch(self, lane: _Lane, partitions: list[TopicPartition]) -> None:
        try:
            async with asking(self._services):
                if not await self._ask(*lane, partitions):  # a leader is moving
                    await self._await_leaders()
        except Exception as error:
            self._failure = error
        del self.requests[lane]
        if self._failure or any(partition in self.ready for partition in partitions):
            self._wake()
        elif not self._is_ready(lane[1]):  # or else the caller is busy with a backlog, and will soon fetch on
            self.fetch_on()

    async def _ask(self, broker: int | None, topic: str, partitions: list[TopicPartition]) -> bool:
        now = time.monotonic()
        unwatched = [part for part in partitions if self._watched.pop(part, -math.inf) < now - _TRUSTED_SECONDS]
        for partition in await self.find_replaced(unwatched):
            raise OffsetGoneError(f"{partition.topic}/{partition.partition} was truncated or made anew")
        asked = {part: self.offsets[part] for part in partitions if part not in self.ready}
        # While this request waits, a partition that it leaves out cannot be fetched.
        is_partial = any(self._lane_of(part) == (broker, topic) for part in self.offsets.keys() - asked.keys())
        answers = await self._request(broker, topic, asked, _SHORT_WAIT_MS if is_partial else _WAIT_MS)
        for partition, sent in answers.items():
            if sent is None:
                raise OffsetGoneError(f"Kafka no longer has offset {asked[partition]} of {topic}/{partition.partition}")
            self._watched[partition] = now
            if sent[0] and asked[partition] == self.offsets[partition]:
                self.ready[partition] = pieces_of(partition, sent, asked[partition])
        return len(answers) == len(asked)

    async def _request(
        self, broker: int | None, topic: str, asked: dict[TopicPartition, int], wait: int
    ) -> dict[TopicPartition, Batches | None]:
        """The batches at these offsets, or None for one out of range. A partition that is moving is left out."""
        if broker is None or broker < 0:
            return {}
        order = sorted(asked, key=asked.__getitem__)  # a full response leaves out the last
        wanted = [(partition.partition, asked[partition], _PARTITION_BYTES) for partition in order]
        try:
            request = FetchRequest(wait, 1, _RESPONSE_BYTES, READ_COMMITTED, [(topic, wanted)])
            response = await self._client.send(broker, request, group=topic)
        except errors.KafkaError as error:
            if not error.retriable:
                raise
            return {}
        answers: dict[TopicPartition, Batches | None] = {}
        for number, code, *details, batches in (part for _, parts in response.topics for part in parts):
            failure = errors.for_code(code)
            if failure is errors.OffsetOutOfRangeError:
                answers[TopicPartition(topic, number)] = None
            elif not code:  # version 11 put the preferred replica after the aborted transactions
                answers[TopicPartition(topic, number)] = (
                    batches or b"",
                    details[-2 if response.API_VERSION >= 11 else -1],
                )
            elif not failure.retriable:
                raise failure(topic)
        return answers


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
