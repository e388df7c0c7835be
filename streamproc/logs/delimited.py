"""CSV and TSV, as databases, pandas and spreadsheets save them.

Arrow reads a block whose every line is one sound row. The `csv` module reads any other, where a row may span lines
and a broken one must not take its neighbours with it.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamproc.events.decode import RAW_BYTES, TOO_LONG, Decoded, Refusal
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.logs.headers import FOR_COLONS, SEPARATORS, Header, find_header
from streamproc.logs.opening import whole_lines
from streamproc.sources.cells import layout
from streamproc.sources.columns import Plan, make_plan
from streamproc.sources.mapping import Mapper
from streamproc.sources.rows import UNDECODED, SourceRows

_NULLS = frozenset(("", "NULL", "\\N"))
_NOT_NUMBERS = ("NA", "N/A", "#N/A", "NaN", "nan", "None", "null", "<NA>")  # missing, but only among numbers
_NO_ROW = re.compile(r'[\s",;:|+-]*|\(\d+ rows?\)')  # an empty row, or psql's rule or footer
_FEWEST_DIGITS, _LONGEST_TIME = 5, 64
_SAMPLE_ROWS = 1000


def read_delimited(blocks: Iterable[bytes], mapper: Mapper, now: int) -> Iterator[Decoded]:
    """The events of a table, placed by line. Whatever stands above its header is passed over."""
    csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_MESSAGE_BYTES))
    lines = map(_decodable, whole_lines(blocks))
    head = next(lines, b"")
    header = find_header(head, mapper.source)
    mapper.findings.format = f"a table with {SEPARATORS[header.separator]}, {header.place}"
    mapper.findings.note(header.names, {})
    if header.separator == "::":
        head, lines, header = _one_mark(head), map(_one_mark, lines), header._replace(separator=FOR_COLONS)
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
        refusals = [bad._replace(raw=bad.raw.replace(FOR_COLONS, "::")) for bad in sorted(refusals + broken, key=_line)]
        refusals = [bad for bad in refusals if not _NO_ROW.fullmatch(bad.raw)]
        yield Decoded(events, places, refusals)


def _line(bad: Refusal) -> int:
    return bad.message


def _one_mark(block: bytes) -> bytes:
    return block.replace(b"::", FOR_COLONS.encode())


def _decodable(block: bytes) -> bytes:
    try:
        return block if block.isascii() or block.decode() else b""
    except UnicodeDecodeError:
        return re.sub("[\udc80-\udcff]", UNDECODED, block.decode(errors="surrogateescape")).encode()


def _numeric_columns(body: bytes, header: Header, plan: Plan, used: dict[str, int]) -> set[str]:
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


def _read_sound(text: bytes, first: int, header: Header, used: dict[str, int]) -> SourceRows | None:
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


def _swallows_rows(lines: list[str], start: int, end: int, header: Header) -> bool:
    """Whether what seems a cell of several lines is a stray quote: its first line and its next are whole rows.

    Prose can hold as many separators as a row does, but not also a time in the same place and form.
    """
    own, *others = (line.strip("\r\n").split(header.separator) for line in lines[start : min(end, start + 4)])
    shapes = {at: shape for at, cell in enumerate(own) if (shape := _time_shape(cell))}
    rows = (other for other in others if max(len(own) - 1, 2) <= len(other) <= len(own))  # some drop an empty last cell
    return len(own) == len(header.names) and any(
        _time_shape(cell) == shapes[at] for other in rows for at, cell in enumerate(other) if at in shapes
    )


def _time_shape(cell: str) -> str | None:
    """How a cell that may be a time begins, with every number as 0 and every word as a."""
    if len(cell) > _LONGEST_TIME or sum(map(str.isdecimal, cell)) < _FEWEST_DIGITS:
        return None
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+(\.\d+$)?", "0", cell))[:5]


def _read_carefully(
    text: bytes, first: int, header: Header, used: dict[str, int], *, more: bool
) -> tuple[SourceRows, list[Refusal], bytes]:
    """The sound rows, the broken ones, and, if there is `more` to come, a last row that is still open."""
    lines = [line + "\n" for line in text.decode().split("\n")]  # a quote left open swallows the empty last one
    width = max([at for at, name in enumerate(header.names, 1) if name], default=1)  # some end in a separator
    rows: list[list[str]] = []
    bounds: list[tuple[int, int]] = []
    broken: list[Refusal] = []

    def set_aside(at: int, reason: str) -> None:
        cells = lines[at].rstrip("\r\n").split(header.separator)
        # Most tables with tabs or double colons quote nothing, so a quote in them is only a character.
        if header.separator in ("\t", FOR_COLONS) and reason != TOO_LONG and len(cells) == len(header.names):
            rows.append(cells)
            bounds.append((at, at + 1))
        else:
            broken.append(Refusal(first + at, reason, lines[at][:RAW_BYTES].rstrip("\r\n")))

    start, rest = 0, ""
    while start < len(lines) - 1 and not rest:
        base, reason = start, ""
        reader = csv.reader(
            map(lines.__getitem__, range(start, len(lines))), delimiter=header.separator, skipinitialspace=True
        )
        try:
            for row in reader:
                end = base + reader.line_num
                if end > start + 1 and _swallows_rows(lines, start, end, header):
                    reason = "a quote is not closed on its line, and other rows follow"
                elif len(text) > MAX_MESSAGE_BYTES and len("".join(lines[start:end]).encode()) > MAX_MESSAGE_BYTES + 2:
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
                    set_aside(start, reason)
                start, reason = end, ""
        except csv.Error:
            reason = "the row holds a carriage return outside quotes"
        if reason:  # only its first line is lost: the others are read again
            set_aside(start, reason)
            start += 1

    def column(name: str) -> pa.Array:
        at = used[name]
        return pa.array([None if row[at] in _NULLS else row[at] for row in rows], pa.string())

    places = np.array([first + start for start, _ in bounds], np.int64)
    table = SourceRows(
        places, column, lambda at: "".join(lines[slice(*bounds[at])]).rstrip("\r\n").encode(), loose=True
    )
    return table, broken, rest.encode()
