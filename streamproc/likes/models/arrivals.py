"""How soon after a post its likes come, learned by octaves of age."""

import math

import numpy as np

from streamproc.jit import Array, Record, compiled

AGES, CURVES = 17, 3
COUNT, WARMTH, POPULAR = range(CURVES)  # what a curve counts: likes, warmth, or posts becoming popular

# The age, in horizons, at which each octave ends, and the share of likes by then on a site of which nothing is known.
_OCTAVE_ENDS = 2.0 ** np.arange(1 - AGES, 1)
_USUAL_ARRIVED = np.append(0, (1 + 0.01**0.8) / (1 + (0.01 / _OCTAVE_ENDS) ** 0.8))
_USUAL_ARRIVALS = np.diff(_USUAL_ARRIVED)
_OCTAVE_MIDDLES = _OCTAVE_ENDS * math.sqrt(0.5)
_DOUBT = 30.0
_REFIT_EVERY = 64
_LOT_MEMORY = 1000


@compiled
def _octave(age: int, horizon: int) -> float:
    scaled = min(max(age, 0) / horizon, 1.0) / _OCTAVE_ENDS[0]
    return float(scaled if scaled < 1 else 1 + math.log2(scaled))


@compiled
def _fit(arrivals: Array, site_age: float, curve: Array) -> None:
    """On a young site few posts have reached the later ages, so the usual curve stands in for the rest."""
    total, seen = 0.0, 0.01
    for age in range(AGES):
        total += arrivals[age]
        seen += _USUAL_ARRIVALS[age] * max(1 - _OCTAVE_MIDDLES[age] / site_age, 0.0)
    for age in range(AGES):
        unseen = min(_OCTAVE_MIDDLES[age] / site_age, 1.0)
        curve[age + 1] = curve[age] + arrivals[age] + _USUAL_ARRIVALS[age] * (unseen * total / seen + _DOUBT)
    for age in range(AGES + 1):
        curve[age] /= curve[AGES]


@compiled
def longest_lull(horizon: int) -> int:
    """A longer time without likes is silence, rather than the wait for the next lot."""
    return horizon // 16


@compiled
def note_arrival(site: Record, posted: int, ts: int, warmth: float, popular: int, horizon: int) -> None:
    """Record one like, which added this much warmth and may have made its post popular."""
    site.lot += (site.lull * (ts == site.last_like) - site.lot) / min(site.gains + 1, _LOT_MEMORY)
    if ts > site.last_like:
        site.last_like, site.lull = ts, min(ts - max(site.last_like, min(site.first_post, ts)), longest_lull(horizon))
    age = min(int(_octave(ts - posted, horizon)), AGES - 1)
    site.arrivals[COUNT, age] += 1
    site.arrivals[WARMTH, age] += warmth
    site.arrivals[POPULAR, age] += popular
    site.gains += 1
    if site.gains < 4 * _REFIT_EVERY or site.gains % _REFIT_EVERY == 0:
        for curve in range(CURVES):
            _fit(site.arrivals[curve], max(site.last_like - site.first_post, 1) / horizon, site.arrived[curve])


@compiled
def arrived(site: Record, curve: int, age: int, horizon: int) -> float:
    """The share of the curve's final total that a post of this age can expect to have."""
    octave = _octave(age, horizon)
    whole = min(int(octave), AGES - 1)
    if site.gains:
        low, high = site.arrived[curve, whole], site.arrived[curve, whole + 1]
    else:
        low, high = _USUAL_ARRIVED[whole], _USUAL_ARRIVED[whole + 1]
    return float(min(low + (high - low) * (octave - whole), 1.0))


@compiled
def exposure(site: Record, likes: int, age: int, horizon: int) -> float:
    """The share of its likes that a post has had time for."""
    if likes:  # the newest came at some unknown time in its lot, so only the lots before it tell of the post's pace
        age = int(max(age - 0.8 * site.lot, 0.0) + 0.35 * site.lot)
    return arrived(site, COUNT, age, horizon)
