"""Turning fetched messages into events for the log, rejections, and each partition's new state."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from aiokafka import TopicPartition

from streamproc.events.decode import Decoded
from streamproc.events.records import Rejection
from streamproc.events.text_model import embedder
from streamproc.events.times import wall_clock
from streamproc.jit import Array
from streamproc.kafka.batches import Fetched
from streamproc.settings import Rules
from streamproc.store.layout import PartitionState, partition_field
from streamproc.worker.pool import Run, merge, run_of

Decoder: TypeAlias = Callable[[Sequence[bytes | None], int, tzinfo | None], Decoded]

_MOST_WAITING = 2 << 20  # bytes of one partition in the pool, beyond which it waits for the others
_LEAST_EVENT_BYTES = 128
_PROGRESS_EVENTS = 15
_GROUP_MESSAGES = 2048


class Input(NamedTuple):
    """How one topic is read."""

    decode: Decoder
    start: str | int  # "earliest", "latest" or a time, for a topic that the state has not read before


class Taken(NamedTuple):
    """What one cycle's messages came to."""

    run: Run
    rejections: list[Rejection]
    partitions: dict[str, PartitionState]  # those that moved


class PartitionDecoder:
    """Reads this worker's partitions. `partitions` is the last known state of every worker's."""

    def __init__(self, inputs: Mapping[str, Input], rules: Rules, partitions: dict[str, PartitionState]) -> None:
        self._inputs, self._timezone, self.partitions = inputs, rules.timezone, partitions
        self._text_model = rules.text_model
        self._waiting: dict[TopicPartition, list[tuple[int, int]]] = {}  # for each fetch: its time, and its size
        self._recent: dict[TopicPartition, list[int]] = {}  # the times of its latest events

    def wants(self, partition: TopicPartition, frontier: int) -> bool:
        """Whether to read more of a partition. One that is far ahead of the merge would only fill the pool."""
        waiting = self._waiting[partition] = [held for held in self._waiting.get(partition, ()) if held[0] > frontier]
        is_ahead = self.partitions[partition_field(*partition)].progress > frontier
        return not is_ahead or sum(size for _, size in waiting) < _MOST_WAITING

    async def take(self, batches: list[Fetched]) -> Taken:
        """Decode the batches."""
        runs, rejections, moved = list[Run](), list[Rejection](), dict[str, PartitionState]()
        for group in _groups(batches):
            values, firsts = list[bytes | None](), [0]
            for batch in group:
                values += batch.values()
                firsts.append(len(values))
            events, places, refusals = self._inputs[group[0].partition.topic].decode(
                values, wall_clock(), self._timezone
            )
            if self._text_model and len(events.details):  # the log then holds the embeddings, so each is made once
                events = await asyncio.to_thread(embedder(self._text_model), events)
            rows, times = places.searchsorted(firsts).tolist(), events.rows["ts"].copy()
            event_bytes = len(events.strings) // max(len(times), 1)
            for batch, (first, end), (start, stop) in zip(group, pairwise(firsts), pairwise(rows), strict=True):
                moved[partition_field(*batch.partition)] = self._advance(batch, times[start:stop], event_bytes)
                if own := [refusal for refusal in refusals if first <= refusal.message < end]:
                    (topic, number), records = batch.partition, batch.records()
                    rejections += (
                        bad.rejection(topic=topic, partition=number, offset=records[bad.message - first].offset)
                        for bad in own
                    )
            runs.append(run_of(events, rows))
        self.partitions |= moved
        return Taken(merge(runs), rejections, moved)

    def _advance(self, batch: Fetched, times: Array, event_bytes: int) -> PartitionState:
        state = self.partitions[partition_field(*batch.partition)]
        if not len(times):
            return PartitionState(batch.next_offset, state.progress, state.latest, batch.mark or state.mark)
        # Progress is a median, which one wrong clock cannot move. A very small fetch borrows from the one before.
        recent = times[-_PROGRESS_EVENTS:].tolist()
        if len(recent) < 3:
            recent = [*self._recent.get(batch.partition, ()), *recent][-3:]
        self._recent[batch.partition] = recent
        median = sorted(recent)[(len(recent) - 1) // 2]
        self._waiting.setdefault(batch.partition, []).append(
            (median, len(times) * max(event_bytes, _LEAST_EVENT_BYTES))
        )
        return PartitionState(batch.next_offset, median, max(state.latest, int(times.max())), batch.mark)


def _groups(batches: list[Fetched]) -> Iterator[list[Fetched]]:
    """Batches to decode together. Each call of the decoder costs as much as 150 events."""
    group: list[Fetched] = []
    for batch in sorted(batches, key=lambda batch: batch.partition):
        is_full = sum(member.next_offset - member.start for member in group) >= _GROUP_MESSAGES
        if group and (is_full or batch.partition.topic != group[0].partition.topic):
            yield group
            group = []
        group.append(batch)
    if group:
        yield group
