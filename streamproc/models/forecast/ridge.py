"""Ridge regression kept as sums, so that an observation can be taken back and their order does not matter.

The unknowns are the departures from default weights. `sums` holds the upper triangle of X'WX, with X'Wy as its
last column. Features are packed integers.
"""

from streamproc.jit import Array, compiled
from streamproc.models.forecast.layout import UNIT


@compiled
def dot(weights: Array, features: Array) -> float:
    """The fit that these weights give."""
    total = 0.0
    for i in range(len(features)):
        total += weights[i] * features[i]
    return total / UNIT


@compiled
def observe(sums: Array, features: Array, weight: float, weighted_target: float) -> None:
    """Add one observation, or take it back if both numbers are negated."""
    size = len(features)
    for i in range(size):
        sums[i, size] += weighted_target * features[i] / UNIT
        scaled = weight * features[i] / UNIT**2
        for j in range(i, size):
            sums[i, j] += scaled * features[j]


@compiled
def solve(sums: Array, penalties: Array, equations: Array, shift: Array) -> None:
    """Set `shift` to the penalised least-squares solution, by elimination in the scratch array `equations`."""
    size = len(shift)
    for i in range(size):
        for j in range(i, size + 1):
            equations[i, j] = sums[i, j]
        equations[i, i] += penalties[i]
    for i in range(size):
        # A pivot is at least its penalty, unless a take-back has overtaken what it takes back.
        equations[i, i] = max(equations[i, i], penalties[i])
        for row in range(i + 1, size):
            factor = equations[i, row] / equations[i, i]
            for j in range(row, size + 1):
                equations[row, j] -= factor * equations[i, j]
    for i in range(size - 1, -1, -1):
        rest = equations[i, size]
        for j in range(i + 1, size):
            rest -= equations[i, j] * shift[j]
        shift[i] = rest / equations[i, i]
