"""Shares answers that are slow to make."""

import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Answer = TypeVar("Answer")
_REUSE = 20
_KEPT = 256


class Memo(Generic[Answer]):
    """Reuses an answer for 20 times the CPU that it took. A quick one is thus always fresh, and a slow one is rare."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, Answer]] = {}

    def get(self, question: Hashable, make: Callable[[], Answer]) -> Answer:
        """The answer that `make` gives, or gave a moment ago."""
        known = self._answers.get(question)
        if known and time.monotonic() < known[0]:
            return known[1]
        began = time.thread_time()
        answer = make()
        if len(self._answers) >= _KEPT:
            self._answers.clear()
        self._answers[question] = time.monotonic() + _REUSE * (time.thread_time() - began), answer
        return answer
