"""How the first predictions of recently settled items turned out, beside a plain rival's."""

import heapq
import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamproc.events.records import ItemRecord, LikeOutcome, LikePrediction, Signal, VoteOutcome, VotePrediction
from streamproc.measures import misordered
from streamproc.verdicts import verdict

KEPT = 2000
ENOUGH = 100  # for a verdict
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
    verdict: str
    items: int = 0
    forecast: Grade | None = None
    rival: Grade | None = None
    coverage: float | None = None
    calibration: list[Bin] = []
    recent: list[Result] = []


class Scorecard:
    """The 2,000 items of one signal that settled last with a popularity, in whatever order their records came."""

    def __init__(self, signal: Signal) -> None:
        self._signal: Signal = signal
        self._kept: dict[str, Result] = {}

    def note(self, first: ItemRecord | None, latest: ItemRecord) -> None:
        """Take in an item's latest record, which replaces any ending before it, and its earliest known prediction."""
        item = latest.item
        self._kept.pop(item, None)
        match first, latest:
            case VotePrediction(revision=0) as vote, VoteOutcome(popularity=float(final)):
                forecast = vote.score, vote.models.count, vote.p_popular, vote.interval
                self._kept[item] = Result(item, latest.venue, latest.ts, *forecast, final)
            case LikePrediction(revision=0) as like, LikeOutcome(likes=likes, popular=popular):
                guess = like.score, like.models.median, like.p_popular, None
                self._kept[item] = Result(item, latest.venue, latest.ts, *guess, likes, popular)
        if len(self._kept) > 4 * KEPT:
            self._kept = {each.item: each for each in self._latest(2 * KEPT)}  # some may yet be taken back

    def _latest(self, count: int) -> list[Result]:
        return heapq.nlargest(count, self._kept.values(), key=lambda each: (each.ts, each.item))

    def results(self, threshold: float) -> Results:
        """The measures, where a voted item is popular from `threshold` up."""
        rival_name = "count" if self._signal == "votes" else "median"
        kept = self._latest(KEPT)
        sentence = (
            f"There is no verdict on {self._signal} yet: it takes {ENOUGH} settled items, and {len(kept)} are in."
        )
        if not kept:
            return Results(self._signal, rival_name, sentence)
        if self._signal == "votes":
            for each in kept:
                each.popular = each.final >= threshold
        scores, rivals, chances, finals, popular = np.array(
            [(each.score, each.rival, each.p_popular, each.final, each.popular) for each in kept], float
        ).T
        covered = [each.interval[0] <= each.final <= each.interval[1] for each in kept if each.interval]
        bins = np.clip((chances * BINS).astype(int), 0, BINS - 1)
        members = [bins == number for number in np.unique(bins)]
        ours, theirs = _grade(scores, finals), _grade(rivals, finals)
        if ours.misordered is None or theirs.misordered is None:
            sentence = sentence if len(kept) < ENOUGH else "There is no verdict, as every item ended alike."
        elif len(kept) >= ENOUGH:
            margin = _margin(scores, rivals, finals)
            sentence = verdict(self._signal, len(kept), ours.misordered, theirs.misordered, margin)
        return Results(
            self._signal,
            rival_name,
            sentence,
            len(kept),
            ours,
            theirs,
            sum(covered) / len(covered) if covered else None,
            [Bin(int(own.sum()), float(chances[own].mean()), float(popular[own].mean())) for own in members],
            kept[:SHOWN],
        )


def _grade(scores: NDArray[np.float64], finals: NDArray[np.float64]) -> Grade:
    wrong = misordered(scores, finals) if finals.min() < finals.max() else None
    return Grade(wrong, float(np.abs(scores - finals).mean()))


def _margin(scores: NDArray[np.float64], rivals: NDArray[np.float64], finals: NDArray[np.float64]) -> float:
    """The 95% margin of the difference in misordered pairs, from each item's own share of it (a U-statistic's)."""

    def order(values: NDArray[np.float64]) -> NDArray[np.int8]:
        above = (values[:, None] > values).view(np.int8)
        return above - above.T

    truth, others = order(finals), len(finals) - 1
    leads = ((order(scores) - order(rivals)) * truth).sum(axis=1) / others
    untied = np.count_nonzero(truth) / (len(finals) * others)
    return 1.96 * float(leads.std(ddof=1)) / math.sqrt(len(finals) * untied)
