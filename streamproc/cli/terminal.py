"""Printing text that may have come from users."""

import sys
from collections.abc import Iterable
from typing import TextIO


def tell(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Print lines, to standard error by default. Control characters in users' text cannot reach the terminal."""
    for line in lines:
        print("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line), file=file or sys.stderr)
