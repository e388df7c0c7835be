"""Finding a table's header and its separator."""

import csv
from itertools import takewhile
from typing import NamedTuple

from streamproc.errors import StreamprocError
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.sources.columns import count_known
from streamproc.sources.source import Source

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", "::": "double colons", " ": "spaces"}
FOR_COLONS = "\x1f"  # both readers take only one character as a separator
_HEADER_WITHIN = 100
_WIDEST = 10_000


class Header(NamedTuple):
    """A table's names, and how its cells are parted."""

    names: list[str]
    separator: str
    line: int  # the last one before the rows
    is_numbered: bool = False  # there is no header, and the columns go by number

    @property
    def place(self) -> str:
        return "and no header" if self.is_numbered else f"header on line {self.line}"


def find_header(head: bytes, source: Source) -> Header:
    """Among the first lines and the usual separators, the pair that gives the most known names."""
    lines = head.split(b"\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    if len(lines[0]) > MAX_MESSAGE_BYTES:
        raise StreamprocError("line 1 is over the limit of 1 MiB")
    choices = [
        Header(_names(text, mark), mark, at)
        for at, line in enumerate(lines, 1)
        if len(line) <= MAX_MESSAGE_BYTES and (text := line.decode().replace("\r", ""))
        for mark in SEPARATORS
        if text.count(mark) < _WIDEST
    ]
    if not choices:
        raise StreamprocError(f"no header of at most {_WIDEST:,} columns was found in the first {_HEADER_WITHIN} lines")
    # Titles and names hold spaces too, so those separate cells only where nothing else does.
    marked = [header for header in choices if header.separator != " "]
    has_header = any(count_known(header.names, source) >= 2 for header in marked)
    if has_header or 2 * sum(len(header.names) > 2 for header in marked) > len(choices) - len(marked):
        choices = marked
    best = max(choices, key=lambda header: (count_known(header.names, source), header.names[0][:1] != "#"))
    widest = max(choices[: 5 * len(SEPARATORS)], key=lambda header: len(header.names))
    by_number = source.map and all(column.isdecimal() for column in source.map.values())
    if by_number and count_known(best.names, Source()) < 2:
        remarks = len(list(takewhile(lambda line: line.startswith((b"# ", b"% ")), lines)))
        rows = [header for header in choices if remarks < header.line <= remarks + 5] or choices
        widest = max(rows, key=lambda header: len(header.names))
        return Header([str(at + 1) for at in range(len(widest.names))], widest.separator, remarks, is_numbered=True)
    if count_known(best.names, source) >= 2:
        return best
    if not source.map:
        raise StreamprocError(
            f"no header was recognised; line {widest.line} has {', '.join(widest.names)[:200]}. Name the columns with "
            "--map user=... --map item=... --map value=... --map ts=..., or number them from 1 if there is no header"
        )
    return widest


def _names(line: str, mark: str) -> list[str]:
    if mark == "::":
        line, mark = line.replace(mark, FOR_COLONS), FOR_COLONS
    return [name.strip() for name in next(csv.reader([line.strip(" ") or line], delimiter=mark, skipinitialspace=True))]
