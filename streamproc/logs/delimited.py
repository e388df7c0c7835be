"""CSV and TSV, as databases, pandas and spreadsheets save them.

Arrow reads a block whose every line is one sound row. The `csv` module reads any other, where a row may span lines
and a broken one must not take its neighbours with it.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamproc.errors import StreamprocError
from streamproc.events.decode import RAW_BYTES, TOO_LONG, Decoded, Refusal
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.logs.opening import whole_lines
from streamproc.sources.cells import layout
from streamproc.sources.columns import Plan, count_known, make_plan
from streamproc.sources.mapping import UNDECODED, Mapper, SourceRows
from streamproc.sources.source import Source

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NULLS = frozenset(("", "NULL", "\\N"))
_NOT_NUMBERS = ("NA", "N/A", "#N/A", "NaN", "nan", "None", "null", "<NA>")  # missing, but only among numbers
_NO_ROW = re.compile(r'[\s",;|+-]*|\(\d+ rows?\)')  # an empty row, or psql's rule or footer
_SAMPLE_ROWS = 1000
_HEADER_WITHIN = 100
_WIDEST = 10_000


class _Header(NamedTuple):
    names: list[str]
    separator: str
    line: int  # 0 if there is none, and the columns go by number


def read_delimited(blocks: Iterable[bytes], mapper: Mapper, now: int) -> Iterator[Decoded]:
    """The events of a table, placed by line. Whatever stands above its header is passed over."""
    csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_MESSAGE_BYTES))
    lines = map(_decodable, whole_lines(blocks))
    head = next(lines, b"")
    header = _find_header(head, mapper.source)
    mapper.findings.format = f"a table with {_SEPARATORS[header.separator]}, header on line {header.line or 'none'}"
    mapper.findings.note(header.names, {})
    plan = make_plan(header.names, mapper.source)
    mapper.findings.note((), dict(plan.columns))
    used = {name: header.names.index(name) for _, parts in plan.columns for name in parts}
    first, rest, body = header.line + 1, b"", head.split(b"\n", header.line)[-1]
    numeric = _numeric_columns(body, header, plan, used)
    for block in chain([body], lines, [None]):
        text, rest, broken = rest + (block or b""), b"", list[Refusal]()
        if not text:
            continue
        table = _read_sound(text, first, header, used)
        if table is None:
            table, broken, rest = _read_carefully(text, first, header, used, more=block is not None)
            first += text.count(b"\n") - rest.count(b"\n")
        else:
            first += len(table.places)
        events, places, refusals = mapper.decode(table._replace(column=partial(_cells, table, numeric)), plan, now)
        refusals = [bad for bad in sorted(refusals + broken) if not _NO_ROW.fullmatch(bad.raw)]
        yield Decoded(events, places, refusals)


def _decodable(block: bytes) -> bytes:
    try:
        return block if block.isascii() or block.decode() else b""
    except UnicodeDecodeError:
        return re.sub("[\udc80-\udcff]", UNDECODED, block.decode(errors="surrogateescape")).encode()


def _find_header(head: bytes, source: Source) -> _Header:
    """Among the first lines and the usual separators, the pair that gives the most known names."""
    lines = head.split(b"\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    if len(lines[0]) > MAX_MESSAGE_BYTES:
        raise StreamprocError("line 1 is over the limit of 1 MiB")
    choices = [
        _Header([name.strip() for name in next(csv.reader([text], delimiter=mark, skipinitialspace=True))], mark, at)
        for at, line in enumerate(lines, 1)
        if len(line) <= MAX_MESSAGE_BYTES and (text := line.decode().replace("\r", ""))
        for mark in _SEPARATORS
        if text.count(mark) < _WIDEST
    ]
    if not choices:
        raise StreamprocError(f"no header of at most {_WIDEST:,} columns was found in the first {_HEADER_WITHIN} lines")
    best = max(choices, key=lambda header: (count_known(header.names, source), header.names[0][:1] != "#"))
    widest = max(choices[: 5 * len(_SEPARATORS)], key=lambda header: len(header.names))
    by_number = source.map and all(column.isdecimal() for column in source.map.values())
    if by_number and count_known(best.names, Source()) < 2:
        return widest._replace(names=[str(at + 1) for at in range(len(widest.names))], line=0)
    if count_known(best.names, source) >= 2:
        return best
    if not source.map:
        raise StreamprocError(
            f"no header was recognised; line {widest.line} has {', '.join(widest.names)[:200]}. Name the columns with "
            "--map user=... --map item=... --map value=... --map ts=..., or number them from 1 if there is no header"
        )
    return widest


def _numeric_columns(body: bytes, header: _Header, plan: Plan, used: dict[str, int]) -> set[str]:
    """The columns that begin with only whole numbers and missing values. NA alone may be a venue, such as a region."""
    sample = b"\n".join(body.split(b"\n", _SAMPLE_ROWS)[:-1]) + b"\n"
    table = _read_carefully(sample, 0, header, used, more=True)[0]
    labels = {name for field, parts in plan.columns if field in ("venue", "category", "text") for name in parts}
    numeric = set()
    for name in used:
        cells = set(table.column(name).drop_null().to_pylist()).difference(_NOT_NUMBERS)
        if all(re.fullmatch(r"-?(0|[1-9]\d*)(\.0)?", cell) for cell in cells) and (cells or name not in labels):
            numeric.add(name)
    return numeric


def _cells(table: SourceRows, numeric: set[str], name: str) -> pa.Array:
    cells = table.column(name)
    if name in numeric and layout(cells)[0].max(initial=0) > ord("9"):
        return pc.if_else(pc.is_in(cells, pa.array(_NOT_NUMBERS)), None, cells)
    return cells


def _read_sound(text: bytes, first: int, header: _Header, used: dict[str, int]) -> SourceRows | None:
    if len(text) > MAX_MESSAGE_BYTES or (b'"' in text and f'{header.separator} "'.encode() in text):
        return None
    keys = [str(at) for at in range(len(header.names))]
    wanted = [keys[at] for at in used.values()] or keys[:1]
    try:
        read = pyarrow.csv.read_csv(
            pa.py_buffer(text + b"\n"),  # a quote left open swallows this empty row
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(text) + 2),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                null_values=list(_NULLS),
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    if len(read) != len(ends) + 1:
        return None
    return SourceRows(
        np.arange(first, first + len(ends)),
        lambda name: read[keys[used[name]]].combine_chunks()[:-1],
        lambda at: text[ends[at - 1] + 1 if at else 0 : ends[at]].removesuffix(b"\r"),
        loose=True,
    )


def _read_carefully(
    text: bytes, first: int, header: _Header, used: dict[str, int], *, more: bool
) -> tuple[SourceRows, list[Refusal], bytes]:
    """The sound rows, the broken ones, and, if there is `more` to come, a last row that is still open."""
    lines = [line + "\n" for line in text.decode().split("\n")]  # a quote left open swallows the empty last one
    width = max([at for at, name in enumerate(header.names, 1) if name], default=1)  # some end in a separator
    rows: list[list[str]] = []
    bounds: list[tuple[int, int]] = []
    broken: list[Refusal] = []
    start, rest = 0, ""
    while start < len(lines) - 1 and not rest:
        base, reason = start, ""
        reader = csv.reader(islice(lines, start, None), delimiter=header.separator, skipinitialspace=True)
        try:
            for row in reader:
                end = base + reader.line_num
                if len(text) > MAX_MESSAGE_BYTES and len("".join(lines[start:end]).encode()) > MAX_MESSAGE_BYTES + 2:
                    reason = TOO_LONG if end == start + 1 else "a quote is not closed within the limit of 1 MiB"
                elif end == len(lines) and row:
                    rest, reason = ("".join(lines[start:-1]), "") if more else ("", "a quote is never closed")
                    break
                elif len(row) == len(header.names) or (len(row) >= width and not any(row[width:])):
                    rows.append(row)
                    bounds.append((start, end))
                elif row:
                    reason = f"the header has {width} cells, and the row has {len(row)}"
                if reason and end > start + 1:
                    break
                if reason:
                    broken.append(Refusal(first + start, reason, lines[start][:RAW_BYTES].rstrip("\r\n")))
                start, reason = end, ""
        except csv.Error:
            reason = "the row holds a carriage return outside quotes"
        if reason:  # only its first line is lost: the others are read again
            broken.append(Refusal(first + start, reason, lines[start][:RAW_BYTES].rstrip("\r\n")))
            start += 1

    def column(name: str) -> pa.Array:
        at = used[name]
        return pa.array([None if row[at] in _NULLS else row[at] for row in rows], pa.string())

    places = np.array([first + start for start, _ in bounds], np.int64)
    table = SourceRows(
        places, column, lambda at: "".join(lines[slice(*bounds[at])]).rstrip("\r\n").encode(), loose=True
    )
    return table, broken, rest.encode()
