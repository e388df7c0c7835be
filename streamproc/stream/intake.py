"""Turning fetched messages into events for the log, rejections, and each partition's new state."""

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import NamedTuple, TypeAlias

from aiokafka import TopicPartition

from streamproc.events.decode import Decoded
from streamproc.events.records import Rejection
from streamproc.events.times import wall_clock
from streamproc.store.layout import PartitionState, partition_field
from streamproc.stream.fetching import Fetched
from streamproc.stream.pool import Run, merge, run_of

Decoder: TypeAlias = Callable[[Sequence[bytes | None], int, tzinfo | None], Decoded]

_MOST_WAITING = 8192  # events of one partition in the pool, beyond which it waits for the others
_PROGRESS_EVENTS = 15


class Input(NamedTuple):
    """How one topic is read."""

    decode: Decoder
    start: str | int  # "earliest", "latest" or a time, for a topic that the state has not read before


class Taken(NamedTuple):
    """What one turn's messages came to."""

    run: Run
    rejections: list[Rejection]
    partitions: dict[str, PartitionState]  # those that moved


class Intake:
    """Reads this worker's partitions. `partitions` is the last known state of every worker's."""

    def __init__(
        self, inputs: Mapping[str, Input], timezone: tzinfo | None, partitions: dict[str, PartitionState]
    ) -> None:
        self._inputs, self._timezone, self.partitions = inputs, timezone, partitions
        self._waiting: dict[TopicPartition, list[tuple[int, int]]] = {}  # for each fetch: its last turn, and its size

    def wants(self, partition: TopicPartition, frontier: int) -> bool:
        """Whether to read more of a partition. One that is far ahead of the merge would only fill the pool."""
        waiting = self._waiting[partition] = [held for held in self._waiting.get(partition, ()) if held[0] > frontier]
        is_ahead = self.partitions[partition_field(*partition)].progress > frontier
        return not is_ahead or sum(size for _, size in waiting) < _MOST_WAITING

    async def take(self, batches: list[Fetched]) -> Taken:
        """Decode the batches."""
        runs, rejections, moved, now = [], list[Rejection](), {}, wall_clock()
        for partition, values, next_offset, offsets_of in batches:
            topic, number = partition
            decoded = self._inputs[topic].decode(values, now, self._timezone)
            offsets = offsets_of() if decoded.refusals else []
            rejections += (
                Rejection(reason=reason, raw=raw, topic=topic, partition=number, offset=offsets[place])
                for place, reason, raw in decoded.refusals
            )
            name = partition_field(topic, number)
            progress, latest = self.partitions[name].progress, self.partitions[name].latest
            if len(times := decoded.events.rows["ts"]):
                runs.append(run_of(decoded.events))
                self._waiting.setdefault(partition, []).append((int(times[-1]), len(times)))
                recent = sorted(times[-_PROGRESS_EVENTS:].tolist())
                progress = recent[(len(recent) - 1) // 2]  # the median, which one wrong clock cannot move
                latest = max(latest, int(times.max()))
            moved[name] = PartitionState(next_offset, progress, latest)
        self.partitions |= moved
        return Taken(merge(runs), rejections, moved)
