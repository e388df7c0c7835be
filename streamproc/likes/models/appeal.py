"""`ols` and `forecast` for one post, at posting and as its likes arrive.

A regression scales the likes of an ordinary post by exp(w . x). A post's appeal is taken to be log-normal with that
mean, and its likes to be a Poisson process of that size, spread over its age as the site's are.
"""

import math
import re

import numpy as np

from streamproc.core.ridge import dot
from streamproc.core.state import LIKES
from streamproc.jit import Array, Record, compiled
from streamproc.likes.features import DEFAULT_WEIGHTS, FORECAST
from streamproc.likes.models.arrivals import exposure
from streamproc.likes.models.level import FIRST_LEVEL
from streamproc.likes.state import STAGES

_MOST_LIFT = 6.0
_MOST_WARMTH = 21.0  # likes are counted in 31 bits
_USUAL_SPREAD, _SPREAD_DOUBT = 0.6, 20.0
_CAME_DOUBT, _MISS_DOUBT = 30.0, 3.0
MEAN_OVER_TYPICAL = 1.4  # mean likes over exp(mean warmth) - 1: at the usual spread, about this at any size
MOST_LOG_ODDS = 12.0
_LEAST_HIGH = 1e-4  # where nothing is ever popular, nothing is high
_LEAST_LIFT = 1e-6
_MOST_LIKES = 1 << 31
_TAIL_ODDS = math.log(9)  # of falling inside either end of the 80% interval

_BASE, _AUTHOR, _VENUE, _TEXT = range(4)
_REASONS = {"base": _BASE, "context": _BASE, "user": _AUTHOR, "venue": _VENUE, "content": _TEXT, "style": _TEXT}
_REASON_OF = np.array([_REASONS[re.split(r"\W", feature.reason)[0]] for feature in FORECAST.features])


@compiled
def likes_of(warmth: float) -> float:
    """The mean likes of posts with this mean warmth."""
    return MEAN_OVER_TYPICAL * math.expm1(min(warmth, _MOST_WARMTH))


@compiled
def lift_of(site: Record, case: Record) -> float:
    """The log of a post's appeal over that of an ordinary one."""
    lift = dot(DEFAULT_WEIGHTS, case.centred) + dot(site.shift, case.centred)
    return min(max(lift, -_MOST_LIFT), _MOST_LIFT)


@compiled
def appraise(site: Record, case: Record) -> None:
    """Fill in what a new case's inputs and par imply."""
    for place in range(len(case.inputs)):
        case.centred[place] = case.inputs[place] - site.centre[place]
    case.expected = likes_of(case.par) * math.exp(lift_of(site, case))
    case.ols = dot(site.ols, case.inputs)


@compiled
def _spread(site: Record) -> float:
    """The variance of log appeal. For Poisson likes N with mean m, E[N (N - 1)] = m^2 exp(variance)."""
    ratio = (site.pairs[0] + _SPREAD_DOUBT * math.exp(_USUAL_SPREAD)) / (site.pairs[1] + _SPREAD_DOUBT)
    return min(max(math.log(ratio), 0.1), 3.0)


@compiled
def correction(site: Record, stage: int) -> float:
    """How the likes that came compare with those expected, after posting or after a revision."""
    return float((site.came[stage, 0] + _CAME_DOUBT) / (site.came[stage, 1] + _CAME_DOUBT))


@compiled
def _appeal(expected: float, spread: float, likes: int, share: float) -> float:
    """The posterior mean of appeal a, taken as the root of log(a / expected) = spread * (likes - share * a)."""
    scale = spread * max(share, 1e-3)
    target = math.log(scale * expected) + spread * likes
    root = target - math.log(target) if target > 1.5 else 1 / (0.8 + math.exp(-target))
    for _ in range(2):  # Newton's steps on root + log(root) = target
        root *= (1 + target - math.log(root)) / (1 + root)
    return root / scale


@compiled
def outlook(site: Record, expected: float, likes: int, share: float) -> tuple[float, float]:
    """The likes to come once this share of the time has brought `likes`, and the variance of their logarithm."""
    spread = _spread(site)
    appeal = _appeal(expected * correction(site, 0), spread, likes, share)
    return appeal * (1 - share), spread / (1 + spread * share * appeal)


@compiled
def stage_of(likes: int) -> int:
    """The stage whose lessons suit a post with this many likes: that of the revision which they would bring."""
    return min(1 + int(math.log2(likes)), STAGES - 1) if likes > 0 else 0


@compiled
def log_odds(to_come: float, spread: float, needed: int) -> float:
    """Of `needed` more likes: that is, of a gamma variable falling below the appeal. Both logs are near normal."""
    centre, variance = math.log(needed - 0.5 + 1 / (16 * needed)), 1 / (needed - 0.4)
    z = (math.log(max(to_come, 1e-9)) - spread / 2 - centre) / math.sqrt(spread + variance)
    return min(max(1.75 * z, -MOST_LOG_ODDS), MOST_LOG_ODDS)


@compiled
def chance(calibration: Array, odds: float, tilt: float) -> float:
    """The probability that log odds of this size have turned out to mean, with `tilt` added to its own."""
    return 1 / (1 + math.exp(-(tilt + calibration[0] + (1 + calibration[1]) * odds)))


@compiled
def _most_likely(to_come: float, spread: float, least_odds: float) -> int:
    """The most further likes that have at least these log odds of coming."""
    reached, missed = 0, 1
    while missed < _MOST_LIKES and log_odds(to_come, spread, missed) >= least_odds:
        reached, missed = missed, 4 * missed
    while missed - reached > 1 + reached // 256:
        middle = (reached + missed) // 2
        reached, missed = (middle, missed) if log_odds(to_come, spread, middle) >= least_odds else (reached, middle)
    return reached


@compiled
def _explain(site: Record, case: Record, expected: float, likes: int, share: float, made: Record) -> None:
    """Share out the score. Each part of the lift is carried to it along one chord, and the tally takes the rest."""
    by_author = by_venue = by_text = 0.0
    for place in range(len(_REASON_OF)):
        part = (DEFAULT_WEIGHTS[place] + site.shift[place]) * case.centred[place]
        by_author += part * (_REASON_OF[place] == _AUTHOR)
        by_venue += part * (_REASON_OF[place] == _VENUE)
        by_text += part * (_REASON_OF[place] == _TEXT)
    if case.key:  # its category's own level
        by_venue += math.log(likes_of(case.par) / likes_of(case.level))
    lift = min(max(by_author + by_venue + by_text, -_MOST_LIFT), _MOST_LIFT)
    lift = lift if abs(lift) > _LEAST_LIFT else _LEAST_LIFT
    ordinary = expected * math.exp(-lift)
    to_come = outlook(site, ordinary, likes, share)[0] * (correction(site, stage_of(likes)) if likes else 1.0)
    chord = (made.score - likes - to_come) / lift
    made["base"] = usual = ordinary * correction(site, 0)  # as an attribute, `base` is taken by numpy
    made.author, made.venue, made.text = chord * by_author, chord * by_venue, chord * by_text
    made.tally = made.score - usual - made.author - made.venue - made.text


@compiled
def forecast(site: Record, setup: Record, case: Record, likes: int, age: int, made: Record) -> tuple[float, float]:
    """Fill in the score, chance, interval and reasons of a post, whose case may be blank. Nothing else changes.

    It gives the share of its likes that the post has had time for, and its chance before the site's tilt.
    """
    expected = case.expected or likes_of(case.par or site.level or FIRST_LEVEL)
    stage, share = stage_of(likes), exposure(site, likes, age, setup.horizons[LIKES])
    to_come, spread = outlook(site, expected, likes, share)
    odds, is_popular = log_odds(to_come, spread, max(setup.popular_likes - likes, 1)), likes >= setup.popular_likes
    made.p_popular = 1.0 if is_popular else chance(site.calibration[stage], odds, site.tilt)
    to_come *= correction(site, stage) if likes else 1.0
    made.score = likes + to_come
    spread *= min(max((site.misses[stage, 0] + _MISS_DOUBT) / (site.misses[stage, 1] + _MISS_DOUBT), 0.5), 50.0)
    made.low = likes + _most_likely(to_come, spread, _TAIL_ODDS)
    made.high = likes + _most_likely(to_come, spread, -_TAIL_ODDS)
    _explain(site, case, expected, likes, share, made)
    return share, 1.0 if is_popular else chance(site.calibration[stage], odds, 0.0)


@compiled
def predict(site: Record, setup: Record, case: Record, likes: int, age: int, made: Record) -> None:
    """Fill in the record of a revision. The case remembers the guess."""
    share, untilted = forecast(site, setup, case, likes, age, made)
    case.score, case.scored_likes = made.score, likes
    if made.revision < STAGES:
        guess = case.guesses[made.revision]
        guess.made, guess.likes, guess.share = True, likes, share
    if made.revision == 0:
        case.p_popular, case.chance = made.p_popular, untilted
    # Balancing the classes comes to the same as comparing with the usual chance.
    made.is_high = made.p_popular > min(max(site.usual_chance or 0.5, _LEAST_HIGH), 0.5)
    made.median, made.ols = case.median, case.ols
