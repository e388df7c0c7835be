"""What sites rank by today. Each takes arrays of up votes, down votes and age in hours.

The hot formulas are taken at each item's own age when it was predicted, as if all were on one page at that moment.
Taken by the calendar they would only sort a long log by date.
"""

from collections.abc import Callable

import numpy as np

from streamproc.jit import Array

_CONFIDENCE = 1.96
_GRAVITY = 1.8


def wilson(up: Array, down: Array, _hours: Array) -> Array:
    """The lower end of Wilson's 95% interval for the share of up votes."""
    votes, square = up + down, _CONFIDENCE**2
    return np.asarray((up + square / 2 - _CONFIDENCE * np.sqrt(up * down / votes + square / 4)) / (votes + square))


def reddit_hot(up: Array, down: Array, hours: Array) -> Array:
    """Ten times the net score is worth 12.5 hours."""
    return np.asarray(np.sign(up - down) * np.log10(np.maximum(abs(up - down), 1)) - hours / 12.5)


def hacker_news(up: Array, down: Array, hours: Array) -> Array:
    """Net score to the power 0.8, pulled down by age."""
    return np.asarray(np.sign(up - down) * abs(up - down) ** 0.8 / (hours + 2) ** _GRAVITY)


def lemmy_hot(up: Array, down: Array, hours: Array) -> Array:
    """The logarithm of the net score, pulled down by age."""
    return np.asarray(np.log10(np.maximum(up - down + 2, 2)) / (hours + 2) ** _GRAVITY)


HOT = {"reddit-hot": reddit_hot, "hacker-news": hacker_news, "lemmy-hot": lemmy_hot}
FORMULAS: dict[str, Callable[[Array, Array, Array], Array]] = {"wilson": wilson, **HOT}
