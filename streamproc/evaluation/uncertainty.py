"""95% intervals, and the verdicts that rest on them."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct
from scipy.stats import norm, t

from streamproc.jit import Array

Key = TypeVar("Key", bound=Hashable)

ENOUGH_ITEMS = 100  # to grade; with fewer, the intervals of all models overlap
_RESAMPLES = 50


class Estimate(Struct, frozen=True):
    """A measure and its 95% interval."""

    value: float
    low: float
    high: float

    def exceeds(self, other: float) -> bool | None:
        """Null if the interval holds the other value."""
        return None if self.low <= other <= self.high else self.value > other


class TooLittle(Struct, tag_field="status", tag="too little data"):
    """Stands for a result that the log cannot support."""

    reason: str


class Finding(Struct):
    """One of a paper's claims, and whether this log bears it out. `held` is null if the log leaves it unclear."""

    claim: str
    held: bool | None
    evidence: str


def bootstrap(measure: Callable[[Array], Mapping[Key, float]], items: int, largest: int = 2000) -> dict[Key, Estimate]:
    """Every value of `measure(positions)` over all items, give or take its spread over resamples. None is negative.

    Neighbours in time share voters and moods, so a resample is made of runs of items. A long log is resampled to
    `largest` items, and the spread scaled to its real one.
    """
    whole = measure(np.arange(items))
    random, size = np.random.default_rng(0), min(items, largest)
    run = math.isqrt(size)
    resamples = []
    for _ in range(_RESAMPLES):
        starts = np.sort(random.integers(items, size=math.ceil(size / run)))
        resamples.append(list(measure((starts[:, None] + np.arange(run)).ravel()[:size] % items).values()))
    spread = np.ma.masked_invalid(resamples).std(axis=0, ddof=1).filled(math.nan)
    margins = (norm.ppf(0.975) * math.sqrt(size / items) * spread).tolist()
    return {
        key: Estimate(value, max(value - margin, 0.0), value + margin)
        for (key, value), margin in zip(whole.items(), margins, strict=True)
    }


def mean_of(runs: Sequence[float] | Array) -> Estimate:
    """The mean of two or more runs, with Student's interval."""
    mean = float(np.mean(runs))
    margin = float(t.ppf(0.975, len(runs) - 1) * np.std(runs, ddof=1) / math.sqrt(len(runs)))
    return Estimate(mean, mean - margin, mean + margin)
