"""`ols` and `forecast` for one post, at posting and as its likes arrive.

A regression scales the likes of an ordinary post by exp(w . x). A post's appeal is taken to be log-normal with that
mean, and its likes to be a Poisson process of that size, spread over its age as the site's are.
"""

import math

from streamproc.core.ridge import dot
from streamproc.jit import Array, Record, compiled
from streamproc.likes.features import DEFAULT_WEIGHTS
from streamproc.likes.models.arrivals import exposure
from streamproc.likes.state import STAGES

_MOST_LIFT = 6.0
_MOST_WARMTH = 21.0  # likes are counted in 31 bits
_USUAL_SPREAD, _SPREAD_DOUBT = 0.6, 20.0
_CAME_DOUBT = 30.0
MEAN_OVER_TYPICAL = 1.4  # mean likes over exp(mean warmth) - 1: at the usual spread, about this at any size
MOST_LOG_ODDS = 12.0
_LEAST_HIGH = 1e-4  # where nothing is ever popular, nothing is high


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
def _expected_likes(site: Record, case: Record, likes: int, age: int, horizon: int) -> float:
    """The expected final likes of a post that has this many at this age."""
    to_come = outlook(site, case.expected, likes, exposure(site, likes, age, horizon))[0]
    return likes + to_come * (correction(site, min(1 + int(math.log2(likes)), STAGES - 1)) if likes else 1.0)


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
def predict(
    site: Record, case: Record, revision: int, likes: int, age: int, popular_likes: int, horizon: int
) -> tuple[float, bool]:
    """Set the case's score, and give `p_popular` and whether the level is high. The case remembers the guess."""
    share, calibration = exposure(site, likes, age, horizon), site.calibration[min(revision, STAGES - 1)]
    to_come, spread = outlook(site, case.expected, likes, share)
    odds = log_odds(to_come, spread, max(popular_likes - likes, 1))
    p_popular = 1.0 if likes >= popular_likes else chance(calibration, odds, site.tilt)
    case.score, case.scored_likes = _expected_likes(site, case, likes, age, horizon), likes
    if revision < STAGES:
        guess = case.guesses[revision]
        guess.made, guess.likes, guess.share = True, likes, share
    if revision == 0:
        case.p_popular, case.chance = p_popular, 1.0 if likes >= popular_likes else chance(calibration, odds, 0.0)
    # Balancing the classes comes to the same as comparing with the usual chance.
    return p_popular, p_popular > min(max(site.usual_chance or 0.5, _LEAST_HIGH), 0.5)


@compiled
def follow(site: Record, case: Record, likes: int, age: int, horizon: int) -> float:
    """The score between revisions. More likes than at the last revision never lower it, and fewer never raise it."""
    score = _expected_likes(site, case, likes, age, horizon)
    return float(max(score, case.score) if likes > case.scored_likes else min(score, case.score))
