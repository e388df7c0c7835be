"""Printing text that may have come from users."""

import sys
from collections.abc import Iterable
from typing import TextIO


def tell(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Print lines, to standard error by default. Control characters in users' text cannot reach the terminal."""
    file = file or sys.stderr
    encoding = file.encoding or "utf-8"
    for line in lines:
        printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
        print(printable.encode(encoding, "backslashreplace").decode(encoding), file=file)
