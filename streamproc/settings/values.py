"""Declaring a setting, and reading its text."""

import re
from collections.abc import Callable
from dataclasses import field
from typing import Any, TypeVar

from streamproc.events.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND

Value = TypeVar("Value")

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}


def duration(text: str) -> int:
    """Read text such as 7d, 1.5h or 90s as microseconds."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not found or found[2] not in _UNITS or not 0 < float(found[1]) * _UNITS[found[2]] <= 36_500 * DAY:
        raise ValueError("must be a positive duration with a unit (w, d, h, m, s or ms), such as 7d, up to 100 years")
    return round(float(found[1]) * _UNITS[found[2]])


def duration_text(microseconds: int) -> str:
    """Write a duration as `duration` reads it."""
    unit = next((unit for unit in ("d", "h", "m") if microseconds % _UNITS[unit] == 0), "s")
    return f"{microseconds / _UNITS[unit]:.12g}{unit}"


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.strip().isdecimal() or not least <= int(text) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(text)

    return read


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise ValueError(f"must be one of {', '.join(choices)}")

    return read


def matching(pattern: str, accepted: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {accepted}")
        return text

    return read


def setting(default: Value, read: Callable[[str], Any], meaning: str, *, secret: bool = False) -> Value:
    return field(default=default, repr=not secret, metadata={"read": read, "help": meaning})
