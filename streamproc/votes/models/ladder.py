"""The distribution of a final popularity, as an even mixture of beta-binomial ladders.

A ladder is one number of later votes. Its rungs are the popularities that those votes can lead to, from all down to
all up. Its row holds the running total of the rungs' masses, from 0, and then the fields below.
"""

import math

from streamproc.jit import Array, Record, compiled
from streamproc.votes.models.packed import UNIT, clip

STEPS = 20  # from a ladder's worst rung to its best, at most
_TOP, _BOTTOM_Q, _RUNGS_PER_Q, _HALF_WIDTH, _OVERHANG, _PER_MASS = range(STEPS + 2, STEPS + 8)
_BLUR = 0.3  # of the gap between rungs, to stand for the sizes between those in the mixture


@compiled
def build(ladders: Array, sizes: Array, count: int, case: Record, blurred: bool) -> None:
    """Lay out a ladder for each of the first `count` sizes, with the case's approval and likeness."""
    approval, likeness = math.tanh(case.z / UNIT), math.exp(case.likeness / UNIT)
    for index in range(count):
        row, later = ladders[index], sizes[index]
        top, shrink, alike = int(min(later, STEPS)), 1.0, likeness
        if later > STEPS:  # fewer votes that are less alike, drawn in if need be, have the same mean and variance
            variance = likeness + (1 - likeness) / later
            alike = max((variance * STEPS - 1) / (STEPS - 1), 0.01)
            shrink = math.sqrt(variance / (alike + (1 - alike) / STEPS))
        ups, downs = (1 + approval) / 2 * (1 / alike - 1), (1 - approval) / 2 * (1 / alike - 1)
        mass = total = 1.0
        row[0], row[1] = 0.0, total
        for rung in range(top):
            mass *= (top - rung) * (ups + rung) / ((rung + 1) * (downs + (top - rung - 1)))
            total += mass
            row[rung + 2] = total
        scale = case.up + case.down + later + 1
        row[_TOP], row[_PER_MASS] = top, 1 / total
        row[_BOTTOM_Q] = (case.up - case.down + later * (approval - shrink * (1 + approval))) / scale
        row[_RUNGS_PER_Q] = scale * max(top, 1) / (2 * shrink * max(later, 1.0))
        row[_HALF_WIDTH] = 0.5 if later > STEPS else _BLUR if blurred else 1e-9
        row[_OVERHANG] = min(row[_HALF_WIDTH], 0.4 * row[_RUNGS_PER_Q] / scale)  # keeps q inside -1 to 1


@compiled
def share_below(ladders: Array, count: int, q: float) -> float:
    """The chance that the popularity is under q."""
    total = 0.0
    for index in range(count):
        row = ladders[index]
        place = (q - row[_BOTTOM_Q]) * row[_RUNGS_PER_Q]
        rung = int(clip(place + 0.5, 0.0, row[_TOP]))
        low = max(rung - row[_HALF_WIDTH], -row[_OVERHANG])
        high = min(rung + row[_HALF_WIDTH], row[_TOP] + row[_OVERHANG])
        total += (row[rung] + clip((place - low) / (high - low), 0.0, 1.0) * (row[rung + 1] - row[rung])) * row[
            _PER_MASS
        ]
    return float(total / count)


@compiled
def quantile(ladders: Array, count: int, share: float) -> float:
    """The popularity that has this share of the distribution under it."""
    low, high, at_low, at_high = -1.0, 1.0, 0.0, 1.0
    while high - low > 0.001 and at_high - at_low > 0.04:
        middle = (low + high) / 2
        found = share_below(ladders, count, middle)
        if found < share:
            low, at_low = middle, found
        else:
            high, at_high = middle, found
    return low + (high - low) * (share - at_low) / (at_high - at_low)
