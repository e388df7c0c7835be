"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 2


@contextmanager
def progress(title: str, total: int | None, unit: str, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each amount done. Short work shows nothing, and does not pay to import tqdm."""
    bar: Any = None
    done, due = 0, time.monotonic() + _QUIET_SECONDS

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        if bar is not None:
            bar.update(amount)
        elif shown and time.monotonic() > due:
            from tqdm import tqdm

            pause = 0.2 if sys.stderr.isatty() else 10
            bar = tqdm(
                desc=title, total=total, leave=False, initial=done, unit=unit, unit_scale=True, mininterval=pause
            )

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
