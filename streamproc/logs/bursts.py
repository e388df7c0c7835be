"""Noticing that one id stands for several items, as when each thread numbers its comments from 1.

Such an id gets its votes in bursts that lie weeks apart, and a longer horizon would only merge them.
"""

from collections import defaultdict

import numpy as np

from streamproc.events.table import SIZE_BITS, SIZE_MASK, Events
from streamproc.events.times import DAY
from streamproc.events.types import VOTE

_SAMPLE = 50_000  # votes
_LEAST_SILENCE = 14 * DAY
_LEAST_BURST = 3  # votes

REMEDY = "One id may stand for several items. If so, join it with the column that tells them apart: --map item=A+B"


class Bursts:
    """The times of the votes on a sample of the items, in a log of about so many events."""

    def __init__(self, events: int) -> None:
        self._one_in, self._room = events // _SAMPLE + 1, 4 * _SAMPLE
        self._times: dict[bytes, list[int]] = defaultdict(list)

    def add(self, events: Events) -> None:
        """Take in the next events, in time order."""
        if self._room <= 0 or not (votes := events.rows["kind"] == VOTE).any():
            return
        spans, times = events.rows["item"][votes], events.rows["ts"][votes]
        sizes = spans & SIZE_MASK
        ends, mixed = (spans >> SIZE_BITS) + sizes, sizes
        for back in (1, 2, 3, 4):  # the id's last bytes choose the sample
            mixed = mixed * 263 + events.strings.take(ends - np.minimum(back, sizes))
        chosen = np.flatnonzero(mixed % self._one_in == 0)
        self._room -= len(chosen)
        for item, time in zip(events.texts(spans[chosen]), times[chosen].tolist(), strict=True):
            self._times[item].append(time)

    def explain_late_votes(self, horizon: int) -> bool:
        """Whether most votes after this horizon came in bursts, each after a silence longer than itself."""
        late = in_bursts = 0
        for held in self._times.values():
            if held[-1] - held[0] < horizon:
                continue
            times = np.array(held)
            late += int((times - times[0] >= horizon).sum())
            starts = np.flatnonzero(np.diff(times) >= max(horizon, _LEAST_SILENCE)) + 1
            ends = np.append(starts, len(times))[1:]
            is_burst = (ends - starts >= _LEAST_BURST) & (
                times[ends - 1] - times[starts] < times[starts] - times[starts - 1]
            )
            in_bursts += int((ends - starts)[is_burst].sum())
        return 2 * in_bursts > late
