"""What both signals need to turn the engine's rows of numbers into records."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamproc.core.state import DELETED, SIGNALS
from streamproc.events.records import ItemRecord, Withdrawal
from streamproc.jit import Array
from streamproc.settings import Rules

DECIMALS = 6


def columns(rows: Array, names: str) -> list[list[Any]]:
    """These fields as lists."""
    return [rows[name].tolist() for name in names.split()]


def fractions(rows: Array, names: str) -> list[list[float]]:
    """These fields as lists, rounded and with no negative zero."""
    rounded: list[list[float]] = (np.array([rows[name] for name in names.split()]).round(DECIMALS) + 0.0).tolist()
    return rounded


def withdrawals(rows: Array, subjects: Iterator[Any], _rules: Rules) -> Iterator[ItemRecord]:
    for (item, venue, category, private, ts), kind, number in zip(subjects, *columns(rows, "kind signal"), strict=True):
        signal = SIGNALS[number]
        reason: Any = "deleted" if kind == DELETED else "expired"
        yield Withdrawal(
            id=f"withdrawal:{signal}:{item}",
            signal=signal,
            item=item,
            venue=venue,
            category=category,
            private=private,
            ts=ts,
            reason=reason,
        )
