"""The current score's grades at each of a few tallies, from no votes to forty."""

import numpy as np
from msgspec import Struct

from streamproc.evaluation.uncertainty import ENOUGH_ITEMS
from streamproc.evaluation.votes.glimpses import Glimpsed, Glimpses, popularity_of, votes_of
from streamproc.jit import Array
from streamproc.measures import Contests, calibration_error, misordered, pages
from streamproc.settings import Rules

TOP = 10
_GRADED = (0, 1, 2, 3, 5, 10, 20, 40)


class Errors(Struct):
    """The two main errors of a ranking by final popularity."""

    misordered: float
    regret_at_10: float


class Tally(Struct):
    """The forecast beside `count`, for items as they first had this many votes."""

    votes: int
    graded: int
    forecast: Errors
    count: Errors
    calibration_error: float
    interval_coverage: float
    expected_votes_ratio: float  # summed, over the truth. Items that ended with too few votes to grade count too


def errors(score: Array, truth: Array) -> Errors:
    """Misordered pairs and regret of these scores."""
    return Errors(misordered(score, truth), Contests(pages(truth)).errors(pages(score), TOP).regret)


def graded_at(glimpsed: Glimpsed, votes: int, rules: Rules) -> Glimpses:
    """The items that ended with a popularity, at this tally, but for the first fifth."""
    items = glimpsed.at(votes)
    graded = np.flatnonzero(votes_of(items.ending) >= rules.min_votes)
    return items.where(graded[len(graded) // 5 :])


def grade_tallies(glimpsed: Glimpsed, rules: Rules) -> list[Tally]:
    """Grade each tally that enough items had."""
    tallies = []
    for votes in _GRADED:
        made, ending = graded_at(glimpsed, votes, rules)
        if len(made) >= ENOUGH_ITEMS:
            truth, every = popularity_of(ending), glimpsed.at(votes)
            every = every.where(np.arange(len(every.made) // 5, len(every.made)))
            tally = Tally(
                votes=votes,
                graded=len(made),
                forecast=errors(made["score"], truth),
                count=errors(popularity_of(made), truth),
                calibration_error=calibration_error(made["p_popular"], truth >= rules.popular),
                interval_coverage=float(np.mean((made["low"] <= truth) & (truth <= made["high"]))),
                expected_votes_ratio=float(every.made["expected_votes"].sum() / max(votes_of(every.ending).sum(), 1)),
            )
            tallies.append(tally)
    return tallies
