"""A post's `embedding` as a table holds it: only its direction matters, so each number becomes one ASCII character."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from streamproc.events.types import MAX_DIMENSIONS, Vector

ZERO, _LARGEST = 64, 63  # the characters run from 1 to 127


def as_characters(vector: Sequence[float] | np.ndarray[Any, Any] | None) -> str | None:
    """The characters of a vector, or None if it has no direction."""
    numbers = np.asarray(() if vector is None else vector, float)
    largest = abs(numbers).max(initial=0)
    if not 0 < largest < np.inf:
        return None
    return bytes((np.rint(numbers / largest * _LARGEST) + ZERO).astype(np.uint8)).decode()


def as_vector(characters: bytes) -> list[int] | None:
    """A vector that has these characters."""
    return [character - ZERO for character in characters] or None


def read_cell(cell: Any) -> str | None:
    """The characters of a list of numbers, or of its text: JSON and pgvector's [1,2], or PostgreSQL's {1,2}."""
    if cell is None or cell == "":
        return None
    try:
        if isinstance(cell, str):
            cell = msgspec.json.decode(cell.replace("{", "[").replace("}", "]"))
        return as_characters(msgspec.convert(cell, Vector))
    except (msgspec.DecodeError, RecursionError):
        raise ValueError(f"must be a list of at most {MAX_DIMENSIONS:,} numbers") from None
