"""Rivals that learn about voters, fitted again and again to the votes that the engine has shown so far."""

from collections.abc import Sequence
from itertools import accumulate, takewhile

import numpy as np
from scipy.special import expit, logit

from streamproc.evaluation.votes.ballots import Ballots, Moment, Poll
from streamproc.jit import Array

_ROUNDS = 2  # of each refit, which starts from the last one
_LEAST_WAIT, _WAIT_SHARE = 10, 0.04  # between refits, in first predictions and as a share of those so far
_MEMORY = 300_000  # votes


class DawidSkene:
    """One-coin Dawid-Skene: an item is good or bad, and each voter is right with a chance of their own, found by EM."""

    _USUAL, _PRIOR_VOTES = 0.8, 30

    def __init__(self, voters: int) -> None:
        self._weight = np.full(voters, logit(self._USUAL))

    def score(self, ballots: Ballots) -> Array:
        """The log odds that each item is good."""
        return np.bincount(ballots.item, self._weight[ballots.voter] * ballots.value)

    def improve(self, ballots: Ballots) -> None:
        """One round of EM."""
        right = 0.5 + ballots.value * (expit(self.score(ballots)) - 0.5)[ballots.item]
        agreed, votes = (np.bincount(ballots.voter, weights, len(self._weight)) for weights in (right, None))
        self._weight = logit((agreed + self._USUAL * self._PRIOR_VOTES) / (votes + self._PRIOR_VOTES))


class CommunityNotes:
    """vote = mean + voter's intercept + item's intercept + voter's factor * item's factor.

    An item's score is its intercept: the approval that one side's taste does not explain.
    """

    _INTERCEPT_PENALTY, _FACTOR_PENALTY = 4.0, 10.0

    def __init__(self, voters: int) -> None:
        self._mean = 0.0
        self._intercept, self._factor = np.zeros(voters), np.zeros(voters)
        self._nudge = np.random.default_rng(0).normal(0, 0.01, voters)  # all factors at zero would stay there

    def score(self, ballots: Ballots) -> Array:
        """Each item's expected vote from a voter with no leaning."""
        return self._mean + self._solve_items(ballots, self._factor)[0]

    def improve(self, ballots: Ballots) -> None:
        """One round of alternating least squares."""
        self._mean = float(ballots.value.mean())
        intercept, factor = self._solve_items(ballots, self._factor + self._nudge)
        rest = ballots.value - self._mean - intercept[ballots.item]
        self._intercept, self._factor = self._solve(ballots.voter, factor[ballots.item], rest, len(self._factor))

    def _solve_items(self, ballots: Ballots, factors: Array) -> tuple[Array, Array]:
        rest = ballots.value - self._mean - self._intercept[ballots.voter]
        return self._solve(ballots.item, factors[ballots.voter], rest, 0)

    def _solve(self, group: Array, x: Array, y: Array, groups: int) -> tuple[Array, Array]:
        """Each group's ridge regression of y on x: intercepts and slopes."""
        count, sum_x, sum_xx, sum_y, sum_xy = (np.bincount(group, each, groups) for each in (None, x, x * x, y, x * y))
        ones, squares = count + self._INTERCEPT_PENALTY, sum_xx + self._FACTOR_PENALTY
        determinant = ones * squares - sum_x**2
        return (squares * sum_y - sum_x * sum_xy) / determinant, (ones * sum_xy - sum_x * sum_y) / determinant


def refitted_scores(moments: Sequence[Moment], voters: int) -> dict[str, Array]:
    """Each rival's score at every moment, from a fit to earlier moments only."""
    rivals: dict[str, DawidSkene | CommunityNotes] = {
        "dawid-skene": DawidSkene(voters),
        "community-notes": CommunityNotes(voters),
    }
    scores = {name: np.zeros(len(moments)) for name in rivals}
    latest: dict[str, Poll] = {}  # the most recently seen item comes last
    start = 0
    for stop in _refit_points(moments):
        voted = [place for place in range(start, stop) if len(moments[place].poll.voters)]
        for moment in moments[start:stop]:
            latest.pop(moment.item, None)
            latest[moment.item] = moment.poll
        start = stop
        if voted:
            new, known = Ballots.of([moments[place].poll for place in voted]), _recent(latest)
            for name, rival in rivals.items():
                scores[name][voted] = rival.score(new)
                for _ in range(_ROUNDS if len(known.item) else 0):
                    rival.improve(known)
    return scores


def _refit_points(moments: Sequence[Moment]) -> list[int]:
    firsts = [place for place, moment in enumerate(moments) if moment.revision == 0]
    points, seen = [], _LEAST_WAIT
    while seen < len(firsts):
        points.append(firsts[seen])
        seen += max(_LEAST_WAIT, int(seen * _WAIT_SHARE))
    return [*points, len(moments)]


def _recent(latest: dict[str, Poll]) -> Ballots:
    totals = accumulate((len(poll.voters) for poll in reversed(latest.values())), initial=0)
    within = takewhile(lambda pair: pair[1] < _MEMORY, zip(reversed(latest.values()), totals, strict=False))
    return Ballots.of([poll for poll, _ in within])
