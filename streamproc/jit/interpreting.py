"""Running a kernel as plain Python, under NUMBA_DISABLE_JIT=1, so that a debugger can step through it.

Its arrays are wrapped to act as they do in compiled code: fields are attributes, and narrow numbers widen when read.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np


class _Rows:
    """An array, or one row of a structured array."""

    def __init__(self, held: Any) -> None:
        vars(self)["_held"] = held

    def __repr__(self) -> str:
        return repr(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def __getitem__(self, place: Any) -> Any:
        return _wrap(self._held[place])

    def __setitem__(self, place: Any, value: Any) -> None:
        kind = self._held[place].dtype
        self._held[place] = vars(value)["_held"] if isinstance(value, _Rows) else np.array(value).astype(kind)

    def __getattr__(self, name: str) -> Any:
        return self._held.shape if name == "shape" else self[name]

    __setattr__ = __setitem__


def _wrap(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.void):
        return _Rows(value)
    if hasattr(value, "_fields"):
        return value._make(map(_wrap, value))
    return value.item() if isinstance(value, np.generic) else value


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with its arguments wrapped."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(over="ignore"):
            return function(*map(_wrap, arguments))

    return call
