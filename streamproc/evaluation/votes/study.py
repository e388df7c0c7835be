"""The study of Yin, Luo, Wang and Lee, "A Straw Shows Which Way the Wind Blows", on another log.

Unlike the rest of an evaluation it is not in time order: folds are random, and the filters know who became active.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.stats import pearsonr

from streamproc.evaluation.uncertainty import ENOUGH_ITEMS, Estimate, Finding, TooLittle, mean_of
from streamproc.evaluation.votes.ballots import Ballots, Poll, pareto_threshold
from streamproc.jit import Array
from streamproc.measures import Contests
from streamproc.votes.models.popularity import popularity

EARLY, FOLDS, TOP = 5, 5, 5  # the paper's n, N and k, while another of them varies
DEPTHS = (1, 2, 3, 5, 10, 15, 20)
BASELINES = ("ucf", "svd", "svd++")
_FOLD_COUNTS = (2, 3, 4, 5, 10)
_MOST_VOTES, _MOST_ITEMS = 400_000, 20_000
_MOST_POINTS = 1000


class Accuracy(Struct):
    """One model's mean over the folds, in the top k, from n early votes."""

    model: str
    folds: int
    n: int
    k: int
    rmse: Estimate
    ndcg: Estimate
    ndcg_by_fold: list[float]


class EarlyLevel(Struct):
    """The final popularity of the items that began with one popularity."""

    early: float
    items: int
    mean: float
    deviation: float


class VoteStudy(Struct, tag_field="status", tag="graded"):
    """What the paper's figures 2, 3 and 6 to 10 show, for this log."""

    item_threshold: int
    voter_threshold: int
    items: int
    voters: int
    votes: int
    items_by_votes: dict[int, int]
    voters_by_votes: dict[int, int]
    top_fifth_share: dict[str, float]  # of the votes, held by the top fifth of items and of voters
    early_correlation: float
    early_levels: list[EarlyLevel]
    early_against_final: list[tuple[float, float]]  # a sample
    voter_correlations: dict[str, float]  # the median, and the share above zero
    voters_by_correlation: list[tuple[float, int]]
    accuracy: list[Accuracy]
    findings: list[Finding] = []

    def at(self, model: str, *, folds: int = FOLDS, n: int = EARLY, k: int = TOP) -> Accuracy:
        """One cell of `accuracy`."""
        return next(row for row in self.accuracy if (row.model, row.folds, row.n, row.k) == (model, folds, n, k))


class _Sample(NamedTuple):
    polls: list[Poll]  # of active voters only
    popularity: Array  # from all voters
    voters: int


def study_votes(finals: Sequence[Poll], popular: float) -> VoteStudy | TooLittle:
    """Filter settled items and their voters by the Pareto rule, then cross-validate."""
    finals = [poll for poll in finals if len(poll.voters)]
    if len(finals) < ENOUGH_ITEMS:
        return TooLittle(f"{len(finals):,} items with votes settled within the log; {ENOUGH_ITEMS} are needed.")
    item_votes = np.array([len(poll.voters) for poll in finals])
    item_threshold = max(pareto_threshold(item_votes), EARLY)
    kept = [poll for poll in finals if len(poll.voters) >= item_threshold]
    votes_of = np.bincount(np.concatenate([np.empty(0, int), *(poll.voters for poll in kept)]))
    voter_votes = votes_of[votes_of > 0]
    voter_threshold = pareto_threshold(voter_votes) if kept else 0
    sample, whole = _filter(kept, votes_of >= max(voter_threshold, 1))
    if len(whole) < ENOUGH_ITEMS:
        return TooLittle(
            f"The paper keeps the fifth of items and of voters with most votes. That leaves {len(whole):,} items with "
            f"{EARLY} votes; {ENOUGH_ITEMS} are needed."
        )
    ballots = Ballots.of(sample.polls)
    early, final = np.array([popularity(*poll.first(EARLY).tally()) for poll in whole]), sample.popularity
    correlations = _voter_correlations(ballots, final)
    counts, edges = np.histogram(correlations, 20, (-1, 1))
    shown = np.random.default_rng(0).permutation(len(early))[:_MOST_POINTS]
    return VoteStudy(
        item_threshold=item_threshold,
        voter_threshold=voter_threshold,
        items=len(whole),
        voters=len(np.unique(ballots.voter)),
        votes=len(ballots.voter),
        items_by_votes=_frequencies(item_votes),
        voters_by_votes=_frequencies(voter_votes),
        top_fifth_share={"items": _top_fifth_share(item_votes), "voters": _top_fifth_share(voter_votes)},
        early_correlation=float(pearsonr(early, final).statistic) if np.ptp(early) and np.ptp(final) else np.nan,
        early_levels=[
            EarlyLevel(level, len(ends), float(ends.mean()), float(ends.std()))
            for level in np.unique(early).tolist()
            for ends in [final[early == level]]
        ],
        early_against_final=list(zip(early[shown].tolist(), final[shown].tolist(), strict=True)),
        voter_correlations={"median": float(np.median(correlations)), "positive": float(np.mean(correlations > 0))}
        if len(correlations)
        else {},
        voters_by_correlation=list(zip(((edges[1:] + edges[:-1]) / 2).tolist(), counts.tolist(), strict=True)),
        accuracy=[row for folds in _FOLD_COUNTS for row in _cross_validate(sample, folds, popular)],
    )


def _filter(polls: list[Poll], active: Array) -> tuple[_Sample, list[Poll]]:
    """The latest items with enough votes from active voters, as the study sees them and as they were."""
    number = active.cumsum() - 1
    filtered, whole, votes = [], [], 0
    for poll in reversed(polls):
        counted = active[poll.voters]
        if counted.sum() >= EARLY:
            filtered.append(Poll(number[poll.voters[counted]], poll.values[counted]))
            whole.append(poll)
            votes += counted.sum()
        if len(whole) >= _MOST_ITEMS or (votes >= _MOST_VOTES and len(whole) >= ENOUGH_ITEMS):
            break
    return _Sample(filtered, np.array([popularity(*poll.tally()) for poll in whole]), int(active.sum())), whole


def _frequencies(votes: Array) -> dict[int, int]:
    return dict(zip(*(column.tolist() for column in np.unique(votes, return_counts=True)), strict=True))


def _top_fifth_share(votes: Array) -> float:
    return float(np.sort(votes)[len(votes) * 4 // 5 :].sum() / votes.sum())


def _voter_correlations(ballots: Ballots, popularity: Array) -> Array:
    """Pearson's r of each voter's votes with their items' popularity, where both vary."""
    votes = np.bincount(ballots.voter).clip(1)
    x, y = (
        values - (np.bincount(ballots.voter, values) / votes)[ballots.voter]
        for values in (ballots.value, popularity[ballots.item])
    )
    xy, xx, yy = (np.bincount(ballots.voter, product) for product in (x * y, x * x, y * y))
    varied = xx * yy > 1e-12
    return np.asarray((xy[varied] / np.sqrt((xx * yy)[varied])).clip(-1, 1))


def _cross_validate(sample: _Sample, folds: int, popular: float) -> Iterator[Accuracy]:
    runs = defaultdict(list)
    fold_of = np.random.default_rng(0).permutation(len(sample.polls)) % folds
    for fold in range(folds):
        tested = fold_of == fold
        contest = Contests(sample.popularity[None, tested])
        for n, model, score in _test_scores(sample, tested, range(1 if folds == FOLDS else EARLY, EARLY + 1), popular):
            for k in DEPTHS if folds == FOLDS else (TOP,):
                runs[model, n, k].append(contest.errors(score.round(9)[None], k))
    for (model, n, k), errors in runs.items():
        _, rmse, ndcg = zip(*errors, strict=True)
        yield Accuracy(model, folds, n, k, mean_of(rmse), mean_of(ndcg), list(ndcg))


def _test_scores(
    sample: _Sample, tested: Array, early_votes: range, popular: float
) -> Iterator[tuple[int, str, Array]]:
    # Imported here, so that the types above can be used without the `evaluate` extra.
    from streamproc.evaluation.votes.collaborative import Factorisation, UserFilter
    from streamproc.evaluation.votes.conformers import Conformers

    training = Ballots.of([sample.polls[item] for item in np.flatnonzero(~tested)])
    conformers = Conformers(training, sample.popularity[~tested], sample.voters)
    baselines: tuple[UserFilter | Factorisation, ...] = (
        UserFilter(training, sample.voters),
        Factorisation(training, sample.voters, plus=False),
        Factorisation(training, sample.voters, plus=True),
    )
    for n in early_votes:
        early = Ballots.of([sample.polls[item].first(n) for item in np.flatnonzero(tested)])
        scores = conformers.scores(early, popular)
        scores |= {name: baseline.score(early) for name, baseline in zip(BASELINES, baselines, strict=True)}
        scores["count"] = np.bincount(early.item, early.value)
        yield from ((n, model, score) for model, score in scores.items())
