"""Measures of a ranking or a probability against what happened.

Tied scores get the exact average over every order they could fall in, so no measure depends on the order of the input.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.stats import kendalltau, rankdata

Array: TypeAlias = NDArray[Any]

PAGE = 100  # items that compete for a list's top places at one time
_PAGE_STEP = 10


def misordered(score: Array, truth: Array) -> float:
    """The share of pairs in the wrong order, (1 - Kendall's tau-b) / 2. A coin gets 0.5."""
    ties = np.unique(score, return_counts=True)[1]
    if len(ties) < 2 or truth.min() == truth.max():
        return 0.5
    untied = 1 - (ties * (ties - 1)).sum() / (len(score) * (len(score) - 1))
    return float(1 - kendalltau(score, truth, method="asymptotic").statistic * math.sqrt(untied)) / 2


def pages(values: Array) -> Array:
    """Each run of PAGE items in a row, ten items apart."""
    return sliding_window_view(values, min(PAGE, len(values)))[::_PAGE_STEP]


class TopErrors(NamedTuple):
    """How the first k places of a list went wrong."""

    regret: float  # the mean truth of the best k, less that of the k chosen
    rmse: float  # of each place against the true rank of the item in it
    ndcg: float  # with gain 1 - true rank / items, and discount log2(place) from the second place


class Contests:
    """Sets of items to be ranked, one set a row, with the truth about each item."""

    def __init__(self, truth: Array) -> None:
        self._truth = truth
        self._rank = rankdata(-truth, axis=1)
        self._best = -np.sort(-truth, axis=1)
        self._best_rank = np.sort(self._rank, axis=1)

    def errors(self, score: Array, k: int) -> TopErrors:
        """The errors in the top k by `score`, averaged over the rows."""
        size = score.shape[1]
        k = min(k, size)
        order = np.argsort(-score, axis=1)
        tie = _tie_groups(np.take_along_axis(score, order, axis=1))
        top, members = tie[:, :k], np.bincount(tie.ravel())
        truth, rank = (np.take_along_axis(values, order, axis=1).ravel() for values in (self._truth, self._rank))
        # What each of the top places holds on average, over the orders of its tie.
        truth, rank, square = (np.bincount(tie.ravel(), sums)[top] / members[top] for sums in (truth, rank, rank**2))
        place = np.arange(1, k + 1)
        discount = 1 / np.log2(np.maximum(place, 2))
        return TopErrors(
            regret=max(float(self._best[:, :k].mean() - truth.mean()), 0.0),
            rmse=float(np.sqrt((square - 2 * place * rank + place**2).mean(axis=1).clip(0)).mean()),
            ndcg=float((((size - rank) @ discount) / ((size - self._best_rank[:, :k]) @ discount)).mean()),
        )


def _tie_groups(ordered: Array) -> Array:
    """A number for each run of equal values in a row, counted across all rows."""
    starts = np.ones(ordered.shape, bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    return np.asarray(starts.cumsum().reshape(ordered.shape) - 1)


def average_precision(score: Array, happened: Array) -> float:
    """The mean, over the items that happened, of the precision of the list down to that item."""
    if not happened.any():
        return math.nan
    order = np.argsort(-score)
    tie = _tie_groups(score[order])
    members, hits = np.bincount(tie), np.bincount(tie, happened[order])
    ahead_in_tie = np.arange(len(tie)) - (members.cumsum() - members)[tie]
    hits_so_far = (hits.cumsum() - hits)[tie] + 1 + ahead_in_tie * ((hits - 1) / np.maximum(members - 1, 1))[tie]
    return float(((hits / members)[tie] * hits_so_far / np.arange(1, len(tie) + 1)).sum() / hits.sum())


def reliability(chance: Array, happened: Array, parts: int) -> list[tuple[float, float]]:
    """The mean chance given and the share that happened, in equal parts from the least likely to the most."""
    order = np.argsort(chance)
    tie = _tie_groups(chance[order])
    share = (np.bincount(tie, happened[order]) / np.bincount(tie))[tie]
    return [(float(a.mean()), float(b.mean())) for a, b in np.array_split(np.array([chance[order], share]), parts, 1)]


def calibration_error(chance: Array, happened: Array) -> float:
    """The mean gap between the chance given and the share that happened, over fifths."""
    return float(np.mean([abs(given - share) for given, share in reliability(chance, happened, 5)]))


class LevelScores(NamedTuple):
    """How well posts were sorted into `high` and `low`. A macro average weighs the two levels alike."""

    macro_precision: float
    macro_recall: float
    high_precision: float
    high_recall: float


def level_scores(said_high: Array, was_high: Array) -> LevelScores:
    """Precision and recall. Either is 0 for a level that was never said, or never happened."""
    counts = np.bincount(2 * was_high + said_high, minlength=4).reshape(2, 2)
    precision, recall = (counts.diagonal() / np.maximum(counts.sum(axis=axis), 1) for axis in (0, 1))
    return LevelScores(float(precision.mean()), float(recall.mean()), float(precision[1]), float(recall[1]))
