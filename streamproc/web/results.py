"""How the first predictions of recently settled items turned out, beside a plain rival's."""

from collections import deque

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamproc.events.records import ItemRecord, LikeOutcome, LikePrediction, Signal, VoteOutcome, VotePrediction
from streamproc.measures import misordered

KEPT = 2000
SHOWN = 25
BINS = 10


class Result(Struct, gc=False):
    """One settled item: its first prediction, the rival's, and its final popularity or likes."""

    item: str
    venue: str | None
    ts: int
    score: float
    rival: float
    p_popular: float
    interval: tuple[float, float] | None
    final: float
    popular: bool | None = None


class Grade(Struct):
    """The share of pairs of items put in the wrong order, as `evaluate` counts it, and the mean absolute error."""

    misordered: float | None
    error: float


class Bin(Struct):
    """Items given about the same chance: how many, their mean chance, and the share that ended popular."""

    items: int
    predicted: float
    observed: float


class Results(Struct):
    """Measures over the last `items` settled items. `coverage` is the share that ended inside their interval."""

    signal: Signal
    rival_name: str
    items: int = 0
    forecast: Grade | None = None
    rival: Grade | None = None
    coverage: float | None = None
    calibration: list[Bin] = []
    recent: list[Result] = []


class Scorecard:
    """The last 2,000 items of one signal that settled with a popularity."""

    def __init__(self, signal: Signal) -> None:
        self._signal: Signal = signal
        self._kept: deque[Result] = deque(maxlen=KEPT)

    def note(self, first: ItemRecord, end: ItemRecord) -> None:
        """Take in an item's earliest known prediction and the record that ended it."""
        match first, end:
            case VotePrediction(revision=0) as vote, VoteOutcome(popularity=float(final)):
                forecast = vote.score, vote.models.count, vote.p_popular, vote.interval
                self._kept.append(Result(end.item, end.venue, end.ts, *forecast, final))
            case LikePrediction(revision=0) as like, LikeOutcome(likes=likes, popular=popular):
                guess = like.score, like.models.median, like.p_popular, None
                self._kept.append(Result(end.item, end.venue, end.ts, *guess, likes, popular))

    def results(self, threshold: float) -> Results:
        """The measures, where a voted item is popular from `threshold` up."""
        rival_name = "count" if self._signal == "votes" else "median"
        kept = sorted(self._kept, key=lambda each: -each.ts)
        if not kept:
            return Results(self._signal, rival_name)
        if self._signal == "votes":
            for each in kept:
                each.popular = each.final >= threshold
        scores, rivals, chances, finals, popular = np.array(
            [(each.score, each.rival, each.p_popular, each.final, each.popular) for each in kept], float
        ).T
        covered = [each.interval[0] <= each.final <= each.interval[1] for each in kept if each.interval]
        bins = np.clip((chances * BINS).astype(int), 0, BINS - 1)
        members = [bins == number for number in np.unique(bins)]
        return Results(
            self._signal,
            rival_name,
            len(kept),
            _grade(scores, finals),
            _grade(rivals, finals),
            sum(covered) / len(covered) if covered else None,
            [Bin(int(own.sum()), float(chances[own].mean()), float(popular[own].mean())) for own in members],
            kept[:SHOWN],
        )


def _grade(scores: NDArray[np.float64], finals: NDArray[np.float64]) -> Grade:
    wrong = misordered(scores, finals) if finals.min() < finals.max() else None
    return Grade(wrong, float(np.abs(scores - finals).mean()))
