"""How a settled post teaches `ols` and `forecast`. Everything is a sum, so the order of posts hardly matters."""

import math

from streamproc.core.ridge import fade, observe, solve
from streamproc.jit import Array, Record, compiled
from streamproc.likes.features import AT, DEFAULT_WEIGHTS, FORECAST, OLS
from streamproc.likes.models.appeal import (
    MEAN_OVER_TYPICAL,
    MOST_LOG_ODDS,
    chance,
    correction,
    lift_of,
    likes_of,
    log_odds,
    outlook,
)
from streamproc.likes.models.history import LONG, fading
from streamproc.likes.models.level import hindsight
from streamproc.likes.state import ODDS_BINS, STAGES

_PENALTIES, _OLS_PENALTIES = FORECAST.penalties, OLS.penalties
_SHIFT_PENALTY, _SLOPE_PENALTY = 20.0, 40.0
_MOST_STALE = 256
_TELLING, _MOST_MISS = 5.0, 9.0  # a post that expects fewer likes says little of their spread, and none says more
_MOST_SURPRISE = 6  # times the likes expected


@compiled
def teach(site: Record, case: Record, likes: int, popular_likes: int, horizon: int) -> None:
    """Learn from a post that ended with this many likes."""
    popular, warmth = likes >= popular_likes, math.log1p(likes)
    observe(site.class_sums[int(popular)], case.inputs, 1.0, 1.0 * popular)

    # One Newton step of the regression warmth ~ log(1 + (exp(par) - 1) exp(w . x)),
    # from where its weights now stand.
    par, lift = case.par * hindsight(site, case, warmth, horizon) / case.level, lift_of(site, case)
    _check_guesses(site, case, likes_of(par) * math.exp(lift), likes, popular_likes)
    typical = likes_of(par) / MEAN_OVER_TYPICAL * math.exp(lift)
    surprise, slope = warmth - math.log1p(typical), typical / (1 + typical)
    for place in range(len(DEFAULT_WEIGHTS)):
        lift -= DEFAULT_WEIGHTS[place] * case.centred[place]
    observe(site.sums, case.centred, slope, slope * lift + surprise)

    # Words get back half of what they were credited with, or they would unlearn it.
    credited = (DEFAULT_WEIGHTS[AT.style_word_lift] + site.shift[AT.style_word_lift]) * case.centred[AT.style_word_lift]
    for bucket in case.buckets:
        if bucket:
            site.words[bucket, 0] += surprise + slope * credited / 2
            site.words[bucket, 1] += slope

    site.taught += 1
    site.stale += 1
    if site.stale > min(site.taught // 64, _MOST_STALE):
        _refit(site, case.posted, horizon)


@compiled
def error_of_meaning(site: Record, case: Record, meaning: float, likes: int, horizon: int) -> float:
    """How much warmer a post ended than it would be forecast to, were this the lift of its text's meaning."""
    warmth, place = math.log1p(likes), AT.style_meaning
    par = case.par * hindsight(site, case, warmth, horizon) / case.level
    lift = lift_of(site, case) - (DEFAULT_WEIGHTS[place] + site.shift[place]) * case.centred[place] + meaning
    return warmth - math.log1p(likes_of(par) / MEAN_OVER_TYPICAL * math.exp(lift))


@compiled
def _check_guesses(site: Record, case: Record, expected: float, likes: int, popular_likes: int) -> None:
    """Make each guess again as the model now stands, and hold it against the outcome.

    The sums are weighted and capped so that no one post, however far it spreads, outweighs many.
    """
    for stage in range(STAGES - 1, -1, -1):
        guess = case.guesses[stage]
        if guess.made:
            to_come, spread = outlook(site, expected, guess.likes, guess.share)
            if guess.likes < popular_likes:
                odds = log_odds(to_come, spread, popular_likes - guess.likes)
                cell = site.odds[stage, int((odds / MOST_LOG_ODDS + 1) * (ODDS_BINS - 1) / 2)]
                cell[0] += 1
                cell[1] += odds
                cell[2] += likes >= popular_likes
            later, sure = max(likes - guess.likes, 0), (to_come / (to_come + _TELLING)) ** 2
            error = math.log((later + 1) / (to_come + 1)) + spread / 2
            site.misses[stage, 0] += sure * (min(error**2, _MOST_MISS) - 1 / (to_come + 1))
            site.misses[stage, 1] += sure * spread
            to_come /= 1.0 if stage else correction(site, 0)
            site.came[stage, 0] += min(max(likes - guess.likes, 0) / (1 + to_come), 50.0)
            site.came[stage, 1] += to_come / (1 + to_come)
    expected *= correction(site, 0)
    capped = min(likes, _MOST_SURPRISE * (1 + expected))
    site.pairs[0] += capped * (capped - 1) / (1 + expected) ** 2
    site.pairs[1] += (expected / (1 + expected)) ** 2


@compiled
def _refit(site: Record, now: int, horizon: int) -> None:
    kept = fading(now - site.faded_at, horizon)[LONG] if site.faded_at else 1.0
    site.stale, site.faded_at = 0, max(site.faded_at, now)
    fade(site.sums, kept)
    solve(site.sums, _PENALTIES, site.equations, site.shift)
    kept **= 4  # these have few unknowns, so they can follow the site more closely
    fade(site.came, kept)
    fade(site.misses, kept)
    site.pairs[0] *= kept
    site.pairs[1] *= kept
    for stage in range(STAGES):
        fade(site.odds[stage], kept)
        _calibrate(site.odds[stage], site.calibration[stage])
    _refit_ols(site)


@compiled
def _refit_ols(site: Record) -> None:
    """Least squares on the 0/1 level, with the popular posts weighted to count as much as the others."""
    low, high = site.class_sums[0], site.class_sums[1]
    balance = low[0, 0] / high[0, 0] if low[0, 0] and high[0, 0] else 1.0
    for i in range(len(site.ols)):
        for j in range(i, len(site.ols) + 1):
            site.equations[i, j] = low[i, j] + balance * high[i, j]
    solve(site.equations, _OLS_PENALTIES, site.equations, site.ols)


@compiled
def _calibrate(cells: Array, calibration: Array) -> None:
    """Platt's scaling, shrunk towards no change: a few damped Newton steps on from the last fit."""
    for _ in range(3):
        shift_pull, slope_pull = -_SHIFT_PENALTY * calibration[0], -_SLOPE_PENALTY * calibration[1]
        shift_bend, slope_bend, cross = _SHIFT_PENALTY, _SLOPE_PENALTY, 0.0
        for place in range(ODDS_BINS):
            count, total, came_true = cells[place, 0], cells[place, 1], cells[place, 2]
            if count > 1e-9:
                odds = total / count
                p = chance(calibration, odds, 0.0)
                surprise, bend = came_true - count * p, count * p * (1 - p)
                shift_pull, slope_pull = shift_pull + surprise, slope_pull + surprise * odds
                shift_bend, slope_bend, cross = shift_bend + bend, slope_bend + bend * odds**2, cross + bend * odds
        determinant = shift_bend * slope_bend - cross**2
        shift = (slope_bend * shift_pull - cross * slope_pull) / determinant
        slope = (shift_bend * slope_pull - cross * shift_pull) / determinant
        damping = max(1.0, abs(shift) + 4 * abs(slope))
        calibration[0] += shift / damping
        calibration[1] = max(calibration[1] + slope / damping, -0.8)
