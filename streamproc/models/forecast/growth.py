"""Growth: how many more votes an item will get. log((later votes + 1) / votes so far) is logistic around w . x."""

import math

import numpy as np

from streamproc.jit import Array, Record, compiled
from streamproc.models.forecast import ridge
from streamproc.models.forecast.layout import MEMORY, SIZE_UNIT, SIZES, UNIT, clip, pack
from streamproc.models.forecast.records import lift

ONE, YOUTH, TIME_LEFT, PACE, REACH, APPROVAL = range(6)
_WEIGHTS = {  # feature: its default weight, and the penalty for leaving it
    ONE: (0.9, 1.5),
    YOUTH: (0.3, 20),  # how early in its horizon the item got these votes
    TIME_LEFT: (0.65, 15),
    PACE: (0.15, 100),  # of the latest half of its votes
    REACH: (0.5, 15),  # the size of its author's and its venue's items
    APPROVAL: (0.1, 60),
}
DEFAULTS, PENALTIES = np.array([_WEIGHTS[feature] for feature in range(len(_WEIGHTS))]).T.copy()

_CONCLUDED, _CREDITED = range(2)  # rows of the site's `growth_error`
_FIRST_VARIANCE = 0.5
_FIRST_ITEMS = 10  # what that is worth in concluded items, and likewise all the open ones
_SHORTFALL = 0.75
_GROUP_PRIOR = 3.0
_PAST_CREDIT = 0.15  # an open item has about this share more votes than at its latest credit


@compiled
def describe(site: Record, ballots: Array, author: Record, venue: Record, age: float, case: Record) -> None:
    """Set the case's pace, and its features but for approval."""
    last = len(ballots) - 1
    seconds_apart = abs(ballots[last].ts - ballots[last // 2].ts) / 1e6 / max(last - last // 2, 1)
    case.pace = pack(-math.log(seconds_apart + 0.1))
    usual = site.item_size / SIZE_UNIT / max(site.item_count, 1)
    reach = lift(venue.item_size / SIZE_UNIT, venue.item_count, usual, _GROUP_PRIOR)
    reach += lift(author.item_size / SIZE_UNIT, author.item_count, usual, _GROUP_PRIOR)
    age = clip(age, 0.0, 1.0)
    x = case.growth
    x[ONE] = UNIT
    x[YOUTH] = pack(math.log(0.05 / (age + 0.001)))
    x[TIME_LEFT] = pack(math.log(1.001 - age))
    x[PACE] = pack(case.pace / UNIT - site.usual_pace[case.stage]) if site.noticed[case.stage] else 0
    x[REACH] = pack(reach)


@compiled
def estimate(site: Record, case: Record, min_votes: int) -> None:
    """Set the case's growth, and the site's `sizes`: equally likely numbers of later votes, if it gets `min_votes`."""
    count, errors = int(case.up + case.down), site.growth_error[case.stage]
    case.growth[APPROVAL] = pack(math.tanh(case.z / UNIT) - site.mood)
    _doubt_strangers(site, case)
    fit = ridge.dot(DEFAULTS, case.growth) + ridge.dot(site.growth_shift[case.stage], case.growth)
    # Until items conclude, open ones are the only guide. They are still growing, so a shortfall counts only in part.
    error = errors[_CREDITED, 0] / (errors[_CREDITED, 1] + _FIRST_ITEMS / 2)
    default_share = _FIRST_ITEMS / (_FIRST_ITEMS + errors[_CONCLUDED, 1])
    fit = clip(fit + default_share * max(error, error * _SHORTFALL), -12.0, 10.0)
    variance = max(default_share * (_FIRST_VARIANCE + errors[_CONCLUDED, 0] / _FIRST_ITEMS), 0.01)
    median, scale = count * math.exp(fit), 0.6 * math.sqrt(variance)
    case.growth_fit = pack(fit)
    case.remaining = pack(max(math.log(median) + min(variance, 2.0) / 2, 0.0))

    needed = max(min_votes - count, 0)
    reached = max(1 / (1 + ((needed + 0.5) / median) ** (1 / scale)), 1e-9) if needed else 1.0
    share = 0.0
    for index in range(SIZES):
        above = reached * (index + 0.5) / SIZES
        site.sizes[index] = max(math.floor(median * (1 / above - 1) ** scale - 0.5), needed)
        share += 1 / (count + 1 + site.sizes[index])
    case.dilution = pack(math.log(max(SIZES / share - count, 1.0)))


@compiled
def notice(site: Record, case: Record) -> None:
    """Move the usual pace towards that of a prediction, which is already counted."""
    rate = 1 / min(site.noticed[case.stage], MEMORY)
    site.usual_pace[case.stage] += rate * (case.pace / UNIT - site.usual_pace[case.stage])


@compiled
def teach(site: Record, case: Record, later: int, weight: float) -> None:
    """Compare an open item's growth so far with the default."""
    growth = _growth(case, later + _PAST_CREDIT * (case.up + case.down + later))
    site.growth_error[case.stage, _CREDITED, 0] += weight * (growth - ridge.dot(DEFAULTS, case.growth))
    site.growth_error[case.stage, _CREDITED, 1] += weight


@compiled
def conclude(site: Record, case: Record, later: int, weight: float) -> None:
    """Learn from an item's final number of votes."""
    growth = _growth(case, float(later))
    ridge.observe(site.growth[case.stage], case.growth, weight, weight * (growth - ridge.dot(DEFAULTS, case.growth)))
    site.growth_error[case.stage, _CONCLUDED, 0] += weight * (growth - case.growth_fit / UNIT) ** 2
    site.growth_error[case.stage, _CONCLUDED, 1] += weight


@compiled
def _doubt_strangers(site: Record, case: Record) -> None:
    """Where voters usually have a record, take no rush of voters without one for a sign of reach: it may be a ring."""
    trust = clip(1 - site.usual_activity[case.stage] / 2 + 2 * case.activity / UNIT, 0.0, 1.0)
    for feature in (YOUTH, PACE):
        case.growth[feature] = min(case.growth[feature], int(trust * case.growth[feature]))


@compiled
def _growth(case: Record, later: float) -> float:
    return math.log((max(later, 0.0) + 1) / (case.up + case.down))
