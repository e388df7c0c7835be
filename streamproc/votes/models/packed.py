"""Fractions kept as integers, which add up exactly and pack well."""

from streamproc.jit import compiled

UNIT = 2048  # fractions kept as integers are in 1 / UNIT
SIZE_UNIT = 16  # and sums of log(votes) in 1 / SIZE_UNIT


@compiled
def clip(value: float, low: float, high: float) -> float:
    """The nearest number from `low` to `high`."""
    return low if value < low else high if value > high else value


@compiled
def pack(value: float) -> int:
    """A number as a case holds it: in 1 / UNIT, and cut off at what 16 bits can take."""
    return int(clip(value * UNIT + 32768.5, 1.0, 65535.0)) - 32768
