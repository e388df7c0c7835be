"""Reading the messages out of the batches that Kafka sends."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

from aiokafka import TopicPartition, errors
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.memory_records import MemoryRecords

_PIECE_BYTES = 1 << 20  # decompressed
_RECORD_BYTES = 64  # what a message costs in memory, besides its key and value

Batches: TypeAlias = tuple[bytes, Any]  # as Kafka sent them, and the aborted transactions among them
# The offset and a checksum of the last message read. If Kafka holds another there, the partition is no longer the same.
Mark: TypeAlias = tuple[int, int]


class Fetched(NamedTuple):
    """Messages of one partition. They stay packed until asked for, so that few are in memory at once."""

    partition: TopicPartition
    start: int
    next_offset: int
    values: Callable[[], list[bytes | None]]  # may be called once
    records: Callable[[], list[Any]]  # slower; each has an offset, a key and a value
    mark: Mark | None = None  # None if there are no messages


class _Reader(PartitionRecords):  # type: ignore[misc]
    """Reads a response's batches, leaving out control records and aborted transactions."""

    next_fetch_offset: int

    def __init__(self, partition: TopicPartition, batches: bytes, aborted: Any, start: int) -> None:
        super().__init__(partition, MemoryRecords(batches), aborted, start, None, None, True, READ_COMMITTED)
        self._records_iterator = None  # it would hold the response in a reference cycle

    def batches(self) -> Iterator[Any]:
        while self._records.has_next():
            batch = self._records.next_batch()
            if not batch.validate_crc():
                raise errors.CorruptRecordException(str(self._tp))
            self._consume_aborted_up_to(batch.base_offset)
            if batch.is_control_batch:
                self._aborted_producers.discard(batch.producer_id)  # either marker ends the producer's transaction
            elif not (batch.is_transactional and batch.producer_id in self._aborted_producers):
                yield batch
            self.next_fetch_offset = max(self.next_fetch_offset, batch.next_offset)


def _mark_of(record: Any) -> Mark:
    return record.offset, crc32(record.value or b"", crc32(b"%d" % (record.timestamp or 0)))


def pieces_of(partition: TopicPartition, sent: Batches, start: int) -> Iterator[tuple[Fetched, int, bool]]:
    """The messages from `start` on, in pieces. With each come the bytes decompressed, and whether it is the last."""
    reader, parts, size = _Reader(partition, *sent, start), list[Any](), 0
    for batch in reader.batches():
        if batch.compression_type:  # a few bytes may stand for any number, so these are counted as they come
            parts.append([])
            for record in (one for one in batch if one.offset >= start):
                if size >= _PIECE_BYTES:
                    yield _piece(partition, sent, start, record.offset, parts), size, False
                    parts, size, start = [[]], 0, record.offset
                parts[-1].append(record)
                size += len(record.value or b"") + len(record.key or b"") + _RECORD_BYTES
        else:
            parts.append(batch if batch.base_offset >= start else [one for one in batch if one.offset >= start])
    yield _piece(partition, sent, start, reader.next_fetch_offset, parts), size, True


def _piece(partition: TopicPartition, sent: Batches, start: int, end: int, parts: list[Any]) -> Fetched:
    def records() -> list[Any]:
        if all(isinstance(part, list) for part in parts):
            return [one for part in parts for one in part]
        batches = takewhile(lambda batch: batch.base_offset < end, _Reader(partition, *sent, start).batches())
        return [one for batch in batches if batch.next_offset > start for one in batch if start <= one.offset < end]

    if parts:  # a batch can be walked only once
        parts[-1] = list(parts[-1])
    mark = _mark_of(parts[-1][-1]) if parts and parts[-1] else None
    return Fetched(partition, start, end, lambda: [one.value for part in parts for one in part], records, mark)


def contradicts(partition: TopicPartition, sent: Batches, mark: Mark) -> bool:
    """Whether the batches hold another message at the mark's offset. Compaction may have left none there."""
    records = (one for batch in _Reader(partition, *sent, 0).batches() for one in batch)
    found = next((one for one in records if one.offset >= mark[0]), None)
    return found is not None and found.offset == mark[0] and _mark_of(found) != mark
