"""*Growth*: how many more votes an item will get, as exp(w . x), by Poisson regression.

One regression serves every tally and age. A lesson is one Newton step, taken where the weights stood when it was given.
"""

import math

from streamproc.core.ridge import Feature, Regression, dot, observe, solve
from streamproc.jit import Array, Record, compiled
from streamproc.votes.evidence import AUTHOR, VENUE
from streamproc.votes.models.outlook import level_of
from streamproc.votes.models.packed import SIZE_UNIT, UNIT, clip, pack
from streamproc.votes.models.track_records import lift

GROWTH = Regression(
    Feature("base", "constant", 2.07, 10),
    Feature("tally", "votes", -0.28, 50),
    Feature("tally", "few", 0.49, 20),  # whether it has hardly any
    Feature("tally", "many", -0.1, 30),  # how far it has more than ten
    Feature("tally", "age", -0.26, 50),
    Feature("tally", "time_left", 0.84, 100),
    Feature("tally", "recent", 1.03, 50),
    Feature("tally", "lately", 0.24, 50),
    Feature("tally", "silence", -0.22, 50),
    Feature("tally", "fresh", 0.0, 15),  # whether it has only just opened, or had a vote
    Feature("tally", "empty", 0.0, 10),  # whether it has no votes
    Feature("voters", "strangers", -0.5, 100),  # a rush of voters with no record, where that is unusual: maybe a ring
    Feature("author", "reach", 0.2, 50),  # the size of its author's and its venue's items
    # Only a lesson from an open item has these. They say how far its votes so far fall short of all its later ones.
    Feature("window", "share", 1.0, 20),
    Feature("window", "rest", 0.0, 3),
    Feature("window", "age", 0.0, 20),
    revision=2,
)
IN_GROWTH, _WEIGHTS, _PENALTIES = GROWTH.places, GROWTH.weights, GROWTH.penalties

_GROUP_PRIOR = 3.0
_FLAT = 0.02  # by default, the rate of votes falls as 1 / (age + this)
_MOMENT = 0.0005  # in horizons
_LARGE = 30.0  # an item that expects more votes than this is no better as evidence
_MOST_SURPRISE = 20.0  # times the votes expected
_REFIT_SHARE, _REFIT_LESSONS = 64, 500  # fit again after this fraction of the lessons so far, or this many if sooner
_FIRST_LIMIT, _FIRST_ITEMS = 200.0, 20  # the votes that a new site's items may get, and the items that halve that
_FIRST_BIAS, _FIRST_VARIANCE, _FIRST_ERRORS = -0.3, 0.7, 10  # of log(1 + later votes), and what those are worth


@compiled
def describe_pace(pace: Record, features: Array) -> None:
    """Set the features that come from the times of the item's own votes, and blank the others."""
    features[IN_GROWTH.base_constant] = UNIT
    features[IN_GROWTH.tally_votes] = pack(math.log(pace.votes + 0.5) - 1.7)
    features[IN_GROWTH.tally_few] = pack(1 / (pace.votes + 1))
    features[IN_GROWTH.tally_many] = pack(min(math.log(max(pace.votes / 10, 1.0)), 4.0))
    features[IN_GROWTH.tally_age] = pack(math.log(pace.age + _FLAT) + 3)
    features[IN_GROWTH.tally_time_left] = pack(math.log(1.000001 - pace.age))
    features[IN_GROWTH.tally_recent] = pack(math.log(pace.recent + 0.3))
    features[IN_GROWTH.tally_lately] = pack(math.log(pace.lately + 0.3))
    features[IN_GROWTH.tally_silence] = pack(math.log(pace.silence + 0.01) + 4)
    features[IN_GROWTH.tally_fresh] = pack(_MOMENT / (_MOMENT + pace.silence))
    features[IN_GROWTH.tally_empty] = UNIT * (pace.votes == 0)
    features[IN_GROWTH.window_share] = features[IN_GROWTH.window_rest] = features[IN_GROWTH.window_age] = 0
    features[IN_GROWTH.voters_strangers] = features[IN_GROWTH.author_reach] = 0


@compiled
def describe_window(start: float, end: float, features: Array) -> float:
    """Set the features of a case whose later votes are known only between these ages. Give their usual share."""
    share = math.log((end + _FLAT) / (start + _FLAT)) / math.log((1 + _FLAT) / (start + _FLAT))
    features[IN_GROWTH.window_share], features[IN_GROWTH.window_rest] = pack(math.log(share)), pack(1 - share)
    features[IN_GROWTH.window_age] = pack((1 - share) * features[IN_GROWTH.tally_age] / UNIT)
    return share


@compiled
def describe_growth(site: Record, evidence: Record, case: Record) -> None:
    """Set all the case's features of growth. Its stage and its voters' activity are already set."""
    describe_pace(evidence.pace, case.growth)
    usual, reach = site.item_size / SIZE_UNIT / max(site.item_count, 1), 0.0
    for group in (evidence.groups[AUTHOR], evidence.groups[VENUE]):
        reach += lift(group.log_size, group.items, usual, _GROUP_PRIOR)
    case.growth[IN_GROWTH.author_reach] = pack(reach * 10 / (evidence.pace.votes + 5))
    doubt = clip(site.usual_activity[case.stage] / 2 - case.activity / UNIT, 0.0, 1.0)
    case.growth[IN_GROWTH.voters_strangers] = pack(doubt * math.log(max(evidence.pace.recent, 1.0)))


@compiled
def growth_fit(site: Record, features: Array) -> float:
    """The logarithm of the later votes to expect."""
    return clip((dot(_WEIGHTS, features) + dot(site.growth_shift, features)) / UNIT, -15.0, 15.0)


@compiled
def later_votes(site: Record, fit: float, votes: int) -> float:
    """The later votes to expect. However fast they come, an item is not taken far beyond the site's largest."""
    limit = 2 * max(site.largest, 2 * votes, 5) + _FIRST_LIMIT * _FIRST_ITEMS / (_FIRST_ITEMS + site.predictions[0])
    return float(math.exp(fit) / math.sqrt(1 + (math.exp(fit) / limit) ** 2))


@compiled
def spread_of(site: Record, level: int, later: float) -> tuple[float, float]:
    """The median of 1 + the later votes, and the deviation of its logarithm, where `later` are expected."""
    errors, scale = site.growth_error[level], math.sqrt(later / (later + 1))
    count = errors[0] + _FIRST_ERRORS
    bias = (errors[1] + _FIRST_ERRORS * _FIRST_BIAS) / count
    variance = (errors[2] + _FIRST_ERRORS * (_FIRST_VARIANCE + _FIRST_BIAS**2)) / count - bias**2
    return (later + 1) * math.exp(scale * bias), max(scale * math.sqrt(max(variance, 0.01)), 0.01)


@compiled
def teach_spread(site: Record, case: Record, later: int, weight: float) -> None:
    """Hold the votes that came after a prediction against those that it expected."""
    expected, errors = math.expm1(case.remaining / UNIT), site.growth_error[level_of(case)]
    error, share = math.log1p(max(later, 0)) - case.remaining / UNIT, expected / (expected + 1)
    errors[0] += weight * share
    errors[1] += weight * error * math.sqrt(share)
    errors[2] += weight * error**2


@compiled
def teach_growth(site: Record, case: Record, later: float, weight: float) -> None:
    """Learn that this many votes came after a case, and fit the weights again if it is time."""
    fit = case.growth_fit / UNIT
    expected = math.exp(fit)
    weight /= 1 + expected / _LARGE
    surprise = min(max(later, 0.0) - expected, _MOST_SURPRISE * (expected + 5))
    bend = expected + max(surprise, 0.0) / 2  # a full step towards a far larger count would overshoot it
    target = bend * (fit - dot(_WEIGHTS, case.growth) / UNIT) + surprise
    observe(site.growth, case.growth, weight * bend / UNIT**2, weight * target / UNIT)
    site.growth_lessons += 1
    if site.growth_lessons % (1 + min(site.growth_lessons // _REFIT_SHARE, _REFIT_LESSONS)) == 0:
        solve(site.growth, _PENALTIES, site.growth_equations, site.growth_shift)
