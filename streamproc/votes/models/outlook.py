"""An item's chance of being popular and its 80% interval: a parametric distribution, corrected by its own record.

For each of a few likely numbers of later votes, the up votes among them are beta-binomial around the expected
approval. Three things are learned: how wide that is, the error in the odds of being popular, and the share of
outcomes in each tail. An open item teaches all three by comparing its later votes with the distribution for exactly
that many. When it concludes, its errors are replaced by those of the distribution that was published.
"""

import math

from streamproc.jit import Record, compiled
from streamproc.votes.models import ladder
from streamproc.votes.models.packed import UNIT, clip, pack

STAGES = 8  # each revision learns on its own; those past the last stage share it
EARLY_LEVELS = 4  # so do the smallest tallies: 0, 1, 2, and all others before the first prediction
LEVELS = STAGES + EARLY_LEVELS
ROWS = 5  # bands of expected approval, each with its own spread
BANDS = 7  # bands of the chance of being popular, each with its own correction
SIZES = 5  # an outlook mixes this many final sizes

_TAIL = 0.1  # of outcomes, on each side of the interval
_TAIL_UNIT = 512
_BAND_WIDTH = 1.6  # in log odds
_OUTSIDE_VOTES = 3  # what is known of an item besides its tally is worth about this many votes
_DRIFT = 0.01  # the variance that no number of early votes removes
# How much evidence each default is worth, in the units of the sums that it is added to.
_TAIL_PRIOR = 5.0
_SPREAD_PRIOR, _ROW_PRIOR = 5.0, 12.0
_SURPRISE_PRIOR, _BAND_PRIOR = 12.0, 6.0


@compiled
def level_of(case: Record) -> int:
    """The place of the sums that correct this case's outlook."""
    return int(STAGES - 1 + case.early if case.early else case.stage)


@compiled
def strength(case: Record) -> float:
    """How many votes a case's approval is worth by default. Later voters differ from early ones, hence a limit."""
    return float(1 / (1 / (case.up + case.down + _OUTSIDE_VOTES) + _DRIFT))


@compiled
def estimate(site: Record, case: Record, popular: float, made: Record) -> None:
    """Set the chance of being popular and the interval, from the case's approval and the site's `sizes`."""
    case.likeness = pack(math.log(_likeness(site, case)))
    ladder.build(site.ladders, site.sizes, SIZES, case, True)
    case.chance = pack(_log_odds(1 - ladder.share_below(site.ladders, SIZES, popular)))
    made.p_popular = 1 / (1 + math.exp(-case.chance / UNIT - _correction(site, case)))
    for side in range(2):
        misses = site.misses[level_of(case), side]
        tail = clip(_TAIL * (misses[1] + _TAIL_PRIOR) / (max(misses[0], 0.0) + _TAIL_PRIOR), 0.01, 0.45)
        case.tails[side] = int(tail * _TAIL_UNIT + 0.5)
        case.interval[side] = pack(ladder.quantile(site.ladders, SIZES, 1 - tail if side else tail))
    made.low, made.high = case.interval[0] / UNIT, case.interval[1] / UNIT


@compiled
def teach_spread(site: Record, case: Record, later: int, mean_vote: float, weight: float) -> None:
    """Compare the variance of the later votes, beyond that of independent ones, with the default."""
    fit, worth = math.tanh(case.z / UNIT), strength(case)
    weight *= (later / (later + worth)) ** 2
    spread = site.spread[level_of(case), _row(case)]
    spread[0] += weight * ((mean_vote - fit) ** 2 - (1 - fit * fit) / later) * worth
    spread[1] += weight * (1 - fit * fit) * (1 - 1 / later)


@compiled
def teach_errors(site: Record, case: Record, later: int, q: float, popular: float, weight: float) -> None:
    """Hold an item's popularity against the distribution for exactly its number of later votes."""
    site.sizes[0] = later
    ladder.build(site.ladders, site.sizes, 1, case, False)
    _add_surprise(site, case, _log_odds(1 - ladder.share_below(site.ladders, 1, popular - 1e-6)), q >= popular, weight)
    # The outcome takes up a range of the distribution, and each tail counts its share of that range.
    step = 0.1 / (case.up + case.down + later + 1)
    under, through = ladder.share_below(site.ladders, 1, q - step), ladder.share_below(site.ladders, 1, q + step)
    for side in range(2):
        tail, beyond = case.tails[side] / _TAIL_UNIT, 1 - through if side else under
        missed = clip((tail - beyond) / max(through - under, 1e-9), 0.0, 1.0)
        _add_miss(site, case, side, missed, weight)


@compiled
def conclude_errors(site: Record, case: Record, q: float, popular: float, weight: float) -> None:
    """Hold an item's final popularity against what was published."""
    _add_surprise(site, case, case.chance / UNIT, q >= popular, weight)
    _add_miss(site, case, 0, 1.0 if q < case.interval[0] / UNIT else 0.0, weight)
    _add_miss(site, case, 1, 1.0 if q > case.interval[1] / UNIT else 0.0, weight)


@compiled
def _row(case: Record) -> int:
    return int(clip(1.6 * case.z / UNIT + 1.5, 0.0, ROWS - 1.0))


@compiled
def _likeness(site: Record, case: Record) -> float:
    """The correlation between two later votes, which is how unsure the expected approval is."""
    ratio = 1.0  # of the variance to its default. Each stage starts from the one before, and each row from its stage.
    for step in range(max(int(case.stage) - 2, 0), int(case.stage) + 1 + (case.early > 0)):
        stage = step if step <= case.stage else level_of(case)
        seen, expected = _SPREAD_PRIOR * ratio, _SPREAD_PRIOR
        for row in range(ROWS):
            seen += site.spread[stage, row, 0]
            expected += site.spread[stage, row, 1]
        ratio = seen / expected
    own = site.spread[level_of(case), _row(case)]
    ratio = (own[0] + _ROW_PRIOR * ratio) / (own[1] + _ROW_PRIOR)
    return clip(max(ratio, 0.05) / strength(case), 1e-6, 0.9)


@compiled
def _log_odds(chance: float) -> float:
    chance = clip(chance, 1e-4, 1 - 1e-4)
    return math.log(chance / (1 - chance))


@compiled
def _band(log_odds: float) -> tuple[int, float]:
    """The band at or below these odds, and how far they are towards the next."""
    place = clip(log_odds / _BAND_WIDTH + (BANDS - 1) / 2, 0.0, BANDS - 1.001)
    return int(place), place - int(place)


@compiled
def _correction(site: Record, case: Record) -> float:
    """One Newton step on the log odds: that of the two nearest bands, each shrunk to that of all."""
    surprise = site.surprise[level_of(case)]
    total, variance = 0.0, _SURPRISE_PRIOR
    for band in range(BANDS):
        total += surprise[band, 0]
        variance += surprise[band, 1]
    band, onward = _band(case.chance / UNIT)
    shift = 0.0
    for side in range(2):
        own = (surprise[band + side, 0] + _BAND_PRIOR * total / variance) / (surprise[band + side, 1] + _BAND_PRIOR)
        shift += own * (onward if side else 1 - onward)
    return clip(shift, -2.0, 2.0)


@compiled
def _add_surprise(site: Record, case: Record, log_odds: float, was_popular: bool, weight: float) -> None:
    chance = 1 / (1 + math.exp(-log_odds))
    band, onward = _band(log_odds)
    for side in range(2):
        share = weight * (onward if side else 1 - onward)
        site.surprise[level_of(case), band + side, 0] += share * (int(was_popular) - chance)
        site.surprise[level_of(case), band + side, 1] += share * chance * (1 - chance)


@compiled
def _add_miss(site: Record, case: Record, side: int, missed: float, weight: float) -> None:
    site.misses[level_of(case), side, 0] += weight * missed
    site.misses[level_of(case), side, 1] += weight * case.tails[side] / _TAIL_UNIT
