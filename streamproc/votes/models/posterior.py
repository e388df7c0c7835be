"""The conformer-maverick posterior of an item's popularity q, behind `qcm` and `acm`.

Under a uniform prior its density on [-1, 1] is proportional to the product of (1 + pull * q), where a vote's pull is
vote * (2 pi_c - 1). That is a polynomial, which a Gauss-Legendre rule integrates exactly while votes are few. It is
also log-concave, so with many votes one rule laid around its peak is enough.
"""

import math

import numpy as np

from streamproc.jit import Array, compiled

# Rule r has 4 * (r + 1) nodes, and is exact for the mean of up to 8 * r + 6 votes. Each row is (nodes, weights).
_RULE_COUNT = 5
_RULES = np.zeros((_RULE_COUNT, 2, 4 * _RULE_COUNT))
for _rule in range(_RULE_COUNT):
    _RULES[_rule, :, : 4 * _rule + 4] = np.polynomial.legendre.leggauss(4 * _rule + 4)
_FEW = 8 * _RULE_COUNT - 2
_NEGLIGIBLE = 13.0  # the log density this far under its peak is left out
_RUN = 24  # this many factors can be multiplied without leaving the range of a float


@compiled
def posterior(pulls: Array, popular: float) -> tuple[float, float]:
    """P(q >= popular) and the mean of q, within 1e-4, in time linear in the number of pulls."""
    rule = (min(len(pulls), _FEW) + 1) // 8
    low, high, peak = -1.0, 1.0, 0.0
    if len(pulls) > _FEW:
        mode, width = _mode(pulls)
        peak = _log_density(pulls, mode)
        low, high = _edge(pulls, mode, -width, peak), _edge(pulls, mode, width, peak)
    cut = min(max(popular, low), high)
    below, moment_below = _integrate(pulls, low, cut, rule, peak)
    above, moment_above = _integrate(pulls, cut, high, rule, peak)
    return above / (below + above), (moment_below + moment_above) / (below + above)


@compiled
def _integrate(pulls: Array, low: float, high: float, rule: int, peak: float) -> tuple[float, float]:
    """The integrals of the density and of q times it, both divided by exp(peak)."""
    mass = moment = 0.0
    half = (high - low) / 2
    if half > 0:
        for node in range(4 * rule + 4):
            q = low + half * (1 + _RULES[rule, 0, node])
            density = (
                _product(pulls, 0, len(pulls), q) if len(pulls) <= _FEW else math.exp(_log_density(pulls, q) - peak)
            )
            mass += _RULES[rule, 1, node] * density
            moment += _RULES[rule, 1, node] * density * q
    return mass * half, moment * half


@compiled
def _product(pulls: Array, start: int, stop: int, q: float) -> float:
    # Two running products, over indices that cannot be negative, let the processor overlap the work.
    even, odd = 1.0, 1 + pulls[stop - 1] * q if (stop - start) % 2 else 1.0
    for pair in range((stop - start) // 2):
        even *= 1 + pulls[np.uint64(start + 2 * pair)] * q
        odd *= 1 + pulls[np.uint64(start + 2 * pair + 1)] * q
    return float(even * odd)


@compiled
def _log_density(pulls: Array, q: float) -> float:
    total, product = 0.0, 1.0
    for start in range(0, len(pulls), _RUN):
        product *= _product(pulls, start, min(start + _RUN, len(pulls)), q)
        if not 1e-50 < product < 1e50:
            total += math.log(product)
            product = 1.0
    return total + math.log(product)


@compiled
def _mode(pulls: Array) -> tuple[float, float]:
    """A point near the peak, and about how far from it the density becomes negligible."""
    low, high, q = -1.0, 1.0, 0.0
    while True:
        slope, bend = 0.0, 1e-9
        for index in range(len(pulls)):
            term = pulls[index] / (1 + pulls[index] * q)
            slope += term
            bend += term * term
        low, high = (q, high) if slope > 0 else (low, q)
        if slope * slope < 0.01 * bend or abs(slope) * (high - low) < 0.1:
            return q, (math.sqrt(slope * slope + 2 * bend * _NEGLIGIBLE) - abs(slope)) / bend
        q = q + slope / bend if low < q + slope / bend < high else (low + high) / 2


@compiled
def _edge(pulls: Array, mode: float, step: float, peak: float) -> float:
    """The point, in the direction of `step`, beyond which the density is negligible."""
    while abs(mode + step) < 1:
        if _log_density(pulls, mode + step) < peak - _NEGLIGIBLE + 1:
            return mode + step
        step *= 1.3
    return math.copysign(1.0, step)
