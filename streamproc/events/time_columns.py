"""Reading a whole column of times at once, to the same result as `parse_time` gives for each."""

import struct
from array import array
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamproc.events.times import EPOCH_END, EPOCH_UNITS, MAX_AHEAD, NEVER, SECOND, parse_time

Faults: TypeAlias = dict[int, str]  # by place in the column
Column: TypeAlias = tuple[NDArray[np.int64], Faults]


def read_times(values: list[Any], timezone: tzinfo | None) -> Column:
    """The values in microseconds, with NEVER for an absent or bad one."""
    for read in (_integers, _floats, _zoned_texts):
        try:
            return read(values), {}
        except (TypeError, ValueError, OverflowError, struct.error):
            continue
    return read_each(values, lambda value: parse_time(value, timezone))


def read_each(values: Iterable[Any], read: Callable[[Any], int]) -> Column:
    """Read values one by one, with NEVER for an absent or bad one. `read` raises ValueError with the reason."""
    numbers, faults = [], {}
    for at, value in enumerate(values):
        try:
            numbers.append(NEVER if value is None else read(value))
        except ValueError as error:
            numbers.append(NEVER)
            faults[at] = error.args[0]
    return np.array(numbers, np.int64), faults


def from_epoch(numbers: NDArray[Any]) -> NDArray[np.int64]:
    """Epoch numbers in microseconds. Raises ValueError unless all are in range, and in one unit."""
    least, most = numbers.min(), numbers.max()
    for start, unit in EPOCH_UNITS:
        if start <= least and most < min(start * 1000, EPOCH_END):
            return np.asarray((numbers * unit).round(), np.int64)
    raise ValueError


def too_far_ahead(times: NDArray[np.int64], now: int) -> Faults:
    """The times that the machine's clock rules out."""
    ahead = ((times > now + MAX_AHEAD) & (times != NEVER)).nonzero()[0].tolist()
    return dict.fromkeys(ahead, "is over 5 minutes ahead of this machine's clock")


def _integers(values: list[Any]) -> NDArray[np.int64]:
    return from_epoch(np.frombuffer(struct.pack(f"{len(values)}q", *values), np.int64))


def _floats(values: list[Any]) -> NDArray[np.int64]:
    return from_epoch(np.frombuffer(array("d", values)))


def _zoned_texts(values: list[Any]) -> NDArray[np.int64]:
    moments = list(map(datetime.fromisoformat, values))
    if not all([moment.tzinfo for moment in moments]):  # noqa: C419
        raise ValueError
    # A double holds epoch seconds to better than half a microsecond until the year 2100.
    return np.asarray((np.fromiter(map(datetime.timestamp, moments), float) * SECOND).round(), np.int64)
