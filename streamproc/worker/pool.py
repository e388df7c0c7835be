"""The log's entries, and the pool in which their events wait to be merged by time.

Every worker reads the same entries in the same order, and so lets the same events through at each.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamproc.events.table import DETAIL, ROW, Events, concatenate
from streamproc.events.times import NEVER
from streamproc.jit import Array, kernel
from streamproc.store.packing import Packer
from streamproc.worker.clock import Tick

ENTRY_ARRAYS = Packer(
    {"rows": ROW, "details": DETAIL, "strings": np.dtype(np.uint8), "merge_times": np.dtype(np.int64)}
)


_FEW = 8
NO_TICK = Tick(-NEVER - 1, -NEVER)  # unlike a tick that holds everything back, it leaves the frontier where it is


class Run(NamedTuple):
    """Events in the order of their `merge_times`.

    An event's merge time is its own time, unless that is out of step with its partition: then it takes a neighbour's.
    So the merge keeps each partition's order, and a wrong clock neither holds other events up nor pulls them ahead.
    """

    events: Events
    merge_times: Array

    def part(self, start: int, end: int | None = None) -> "Run":
        return Run(self.events.take(slice(start, end)), self.merge_times[start:end])


def run_of(events: Events, bounds: Sequence[int] = ()) -> Run:
    """The run of one partition's events, or of several partitions' that lie between these rows."""
    merge_times = events.rows["ts"].copy()
    scratch = np.empty((2, len(merge_times)), np.int64)
    for start, end in pairwise(bounds or (0, len(merge_times))):
        _put_in_step(merge_times[start:end], *scratch)
    return _in_merge_order(events, merge_times) if len(bounds) > 2 else Run(events, merge_times)


@kernel
def _put_in_step(times: Array, ends: Array, before: Array) -> None:
    """Keep the longest series of times that never goes back, and give each other event the next time in that series.

    `ends[k]` is the place at which the best series of k + 1 times so far ends, and `before` leads back along each.
    """
    longest = low = 0
    for at in range(len(times)):
        low, high = longest if longest and times[ends[longest - 1]] <= times[at] else 0, longest
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if times[ends[middle]] <= times[at] else (low, middle)
        ends[low], before[at], longest = at, ends[low - 1] if low else -1, max(longest, low + 1)
    if longest < len(times):
        # The longest series may end on a few fast clocks, so one nearly as long that ends with the fetch is preferred.
        kept = ends[low if low >= max(longest - _FEW, 1) else longest - 1]
        time = times[kept]
        for at in range(len(times) - 1, -1, -1):
            if at == kept:
                time, kept = times[at], before[at]
            times[at] = time


def clock_of(run: Run, now: int) -> Array:
    """Stream time before each event, and after all. It waits for any event of the run that is out of step."""
    times = np.append(np.minimum(run.merge_times, run.events.rows["ts"]), now)
    return np.minimum.accumulate(times[::-1])[::-1].copy()


def _in_merge_order(events: Events, merge_times: Array) -> Run:
    order = merge_times.argsort(kind="stable")
    return Run(events.take(order), merge_times[order])


def merge(runs: list[Run]) -> Run:
    """One run of all. At equal merge_times, an earlier run comes first."""
    if len(runs) <= 1:
        return runs[0] if runs else _EMPTY
    return _in_merge_order(concatenate([run.events for run in runs]), np.concatenate([run.merge_times for run in runs]))


_EMPTY = Run(concatenate([]), np.empty(0, np.int64))


class LogEntry(NamedTuple):
    """One worker's addition to the log: events for the pool, and then a tick."""

    run: Run
    tick: Tick

    def packed(self) -> bytes:
        return ENTRY_ARRAYS.pack(self.run.events._asdict() | {"merge_times": self.run.merge_times}, self.tick)

    @staticmethod
    def unpacked(blob: bytes) -> "LogEntry":
        arrays, tick = ENTRY_ARRAYS.unpack(blob)
        merge_times = arrays.pop("merge_times")
        return LogEntry(Run(Events(**arrays), merge_times), Tick(*tick))


class Pool:
    """Events that have been read from the log, and not yet let through."""

    def __init__(self, released: int) -> None:
        self.released = released  # the events let through, since the state began
        self.frontier = -NEVER  # of the last tick
        self.held: dict[int, int] = {}  # by an entry's position: how many of its events have gone
        self._runs: dict[int, Run] = {}

    def add(self, position: int, run: Run, gone: int = 0) -> None:
        """Add an entry's events."""
        if len(run.merge_times):
            self._runs[position], self.held[position] = run.part(gone), gone

    def merge_time_of(self, count: int, coming: Run) -> int:
        """Of the event that has so many before it, among these and the pool's. NEVER if there is none."""
        merge_times = np.concatenate([run.merge_times[: count + 1] for run in (coming, *self._runs.values())])
        return int(np.partition(merge_times, count)[count]) if count < len(merge_times) else NEVER

    def release(self, frontier: int) -> Run:
        """Take out the events whose merge time is up to the frontier."""
        parts, self.frontier = [], self.frontier if frontier == NO_TICK.frontier else frontier
        for position, run in list(self._runs.items()):
            count = int(run.merge_times.searchsorted(frontier, "right"))
            if count == len(run.merge_times):
                del self._runs[position], self.held[position]
            elif count:
                self._runs[position] = run.part(count)
                self.held[position] += count
            if count:
                parts.append(run.part(0, count))
                self.released += count
        return merge(parts)
