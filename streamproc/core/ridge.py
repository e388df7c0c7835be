"""Ridge regression kept as sums, so that an observation can be taken back and their order does not matter.

The unknowns are the shifts from default weights. `sums` holds the upper triangle of X'WX, with X'Wy as its last column.
"""

import re
import zlib
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from streamproc.jit import Array, compiled


class Feature(NamedTuple):
    """One input of a regression. What it adds to a score is reported under its `reason`."""

    reason: str
    name: str
    weight: float = 0.0  # on a site that has taught nothing yet
    penalty: float = 20.0  # for leaving that weight


class Regression:
    """A model's features, and its version. That changes with their names and weights, or with `revision`.

    Raise `revision` when a feature keeps its name and changes its meaning.
    """

    def __init__(self, *features: Feature, revision: int) -> None:
        self.features, self.size = features, len(features)
        self.weights = np.array([feature.weight for feature in features], float)
        self.penalties = np.array([feature.penalty for feature in features], float)
        names = [re.sub(r"\W", "_", f"{feature.reason}_{feature.name}") for feature in features]
        self.places: Any = namedtuple("Places", names)(*range(self.size))
        self.version = f"{revision}.{zlib.crc32(repr((names, self.weights.tolist())).encode()):x}"

    def field(self, name: str, kind: str, *shape: int) -> tuple[Any, ...]:
        """A stored field that holds only for this version. Under any other it loads as zeros, and is learned again."""
        return name, np.dtype(kind, metadata={"version": self.version}), shape


@compiled
def dot(weights: Array, features: Array) -> float:
    """The fit that these weights give. Features past the last weight are left out."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * features[i]
    return total


@compiled
def observe(sums: Array, features: Array, weight: float, weighted_target: float) -> None:
    """Add one observation, or take it back if both numbers are negated."""
    size = len(sums)
    for i in range(size):
        if features[i]:
            sums[i, size] += weighted_target * features[i]
            scaled, row, rest = weight * features[i], sums[i, i:size], features[i:size]
            for j in range(size - i):
                row[j] += scaled * rest[j]


@compiled
def fade(sums: Array, factor: float) -> None:
    """Make every observation so far count for this much of what it did."""
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            sums[i, j] *= factor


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
