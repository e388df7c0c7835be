"""Reading a column of cells as ids, text, times or choices. A bad cell is a fault of its own row only."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamproc.events.decode import NOT_UTF8
from streamproc.events.time_columns import Column, Faults, from_epoch, read_each
from streamproc.events.times import DAY, NEVER, NO_ZONE

Cells: TypeAlias = Any  # an Arrow array, or a list of Python values
Texts: TypeAlias = Any  # an Arrow array of strings

_EXACT_FLOATS = 1 << 53
_BLANK_EDGES = np.isin(np.arange(256), [*b" \t\r\n", 0xC2, 0xA0])  # the last two make a no-break space


class Unreadable(str):
    """Stands for a cell that cannot be read, and says why."""


def places(flags: Any) -> list[int]:
    """Where an Arrow array of booleans is true."""
    found: list[int] = pc.indices_nonzero(flags).to_pylist()
    return found


def as_texts(cells: Cells, *, ids: bool = False) -> tuple[Texts, Faults]:
    """The cells as text. Lists and objects are faults, and so are fractions and booleans that should be `ids`."""
    if isinstance(cells, list):
        if set(map(type, cells)) - {type(None)} in ({str}, {int}, set()):
            with suppress(OverflowError):
                return pa.array(cells).cast(pa.string()), {}
    elif pa.types.is_dictionary(cells.type):
        return as_texts(cells.dictionary_decode(), ids=ids)
    elif cells.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null()) or pa.types.is_integer(cells.type):
        return cells.cast(pa.string()), {}
    else:
        if pa.types.is_floating(cells.type):
            with suppress(pa.ArrowInvalid):
                if (pc.max(pc.abs(cells)).as_py() or 0) < _EXACT_FLOATS:
                    return cells.cast(pa.int64()).cast(pa.string()), {}
        cells = cells.to_pylist()
    texts: list[str | None] = [None] * len(cells)
    faults: Faults = {}
    for at, cell in enumerate(cells):
        try:
            texts[at] = _as_text(cell, ids)
        except ValueError as error:
            faults[at] = NOT_UTF8 if isinstance(error, UnicodeError) else str(error)
    return pa.array(texts, pa.string()), faults


def _as_text(cell: Any, is_id: bool) -> str | None:
    if cell is None or cell != cell:  # NaN stands for a missing number
        return None
    if isinstance(cell, Unreadable):
        raise ValueError(str(cell))
    if isinstance(cell, dict | list):
        raise ValueError("is an object or a list; --map takes a dotted path to a nested field")
    if (isinstance(cell, float) and cell % 1 == 0 and abs(cell) < _EXACT_FLOATS) or _is_whole_decimal(cell):
        return str(int(cell))
    if is_id and isinstance(cell, bool | float | Decimal):
        raise ValueError("must be text or a whole number")
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _is_whole_decimal(cell: Any) -> bool:
    return isinstance(cell, Decimal) and cell == cell.to_integral_value()


def layout(texts: Texts) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    """The strings' bytes end to end, and the start and size of each. A null has size 0."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, texts.offset * 4).astype(np.int64)
    sizes = np.diff(bounds)
    if texts.null_count:
        sizes *= texts.is_valid().to_numpy(zero_copy_only=False)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0], sizes


def trimmed(texts: Texts) -> Texts:
    """Without the spaces around each cell."""
    data, starts, sizes = layout(texts)
    edges = data.take(np.append(starts, starts + sizes - 1), mode="clip") if len(data) else data
    return pc.utf8_trim_whitespace(texts) if _BLANK_EDGES.take(edges).any() else texts


def repair_ids(texts: Texts) -> tuple[Texts, Faults]:
    """Undo what pandas and spreadsheets do to numeric ids: 42.0 is 42, but 1.23457E+18 is beyond repair."""
    data = layout(texts)[0].tobytes()
    if b".0" in data or b",0" in data:
        texts = pc.replace_substring_regex(texts, r"^(0|-?[1-9]\d*)[.,]00?$", r"\1")
    rounded = places(pc.match_substring_regex(texts, r"^\d([.,]\d+)?[eE]\+\d\d$")) if b"+" in data else []
    return texts, dict.fromkeys(rounded, "has lost digits as a number: export it again, with the column as text")


def read_distinct(texts: Texts, read: Callable[[str], int]) -> Column:
    """Read each different cell once. An empty or bad one gives NEVER."""
    coded = texts.dictionary_encode(null_encoding="encode")
    numbers, wrong = read_each([text or None for text in coded.dictionary.to_pylist()], read)
    codes = coded.indices.to_numpy()
    bad = np.flatnonzero(np.isin(codes, list(wrong))).tolist() if wrong else []
    return numbers.take(codes), {at: wrong[codes[at]] for at in bad}


def regular_times(cells: Cells, timezone: tzinfo | None) -> Column | None:
    """The times of a column that is all epoch numbers, all ISO 8601 or of a time type. Otherwise None."""
    if cells.null_count == len(cells):
        return np.full(len(cells), NEVER), {}
    if cells.null_count:
        given = np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))
        if (found := regular_times(cells.drop_null(), timezone)) is None:
            return None
        times = np.full(len(cells), NEVER)
        times[given] = found[0]
        return times, {int(given[at]): reason for at, reason in found[1].items()}
    if cells.type == pa.string():
        cells = _cast_texts(cells)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        with suppress(ValueError):
            return from_epoch(cells.cast("int64" if pa.types.is_integer(cells.type) else "float64").to_numpy()), {}
    elif pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        times = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
        if not zone and timezone is None:
            return np.full(len(times), NEVER), dict.fromkeys(range(len(times)), NO_ZONE)
        times = times.clip(-700_000 * DAY, 2_900_000 * DAY)  # databases' "infinity" lies beyond Python's calendar
        return (times if zone or timezone is None else _from_local(times, timezone)), {}
    return None


def _cast_texts(texts: Texts) -> Cells:
    for target in (pa.int64(), pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.timestamp("ns", "UTC"), pa.float64()):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(target)  # a cast that fails still visits every cell
            if target != pa.float64() or b"E" not in layout(texts)[0].tobytes():
                return texts.cast(target)
    return texts


def _from_local(times: NDArray[np.int64], timezone: tzinfo) -> NDArray[np.int64]:
    days, day_of = np.unique(times // DAY, return_inverse=True)
    ends = np.array([(_offset(day * DAY, timezone), _offset((day + 1) * DAY, timezone)) for day in days.tolist()])
    offsets = ends[day_of, 0]
    changing = np.flatnonzero(offsets != ends[day_of, 1])  # on a day when the clocks move
    offsets[changing] = [_offset(time, timezone) for time in times[changing].tolist()]
    return np.asarray(times - offsets)


@lru_cache(maxsize=1 << 14)
def _offset(local: int, timezone: tzinfo) -> int:
    offset = timezone.utcoffset(datetime(1970, 1, 1) + timedelta(microseconds=local))
    return (offset or timedelta()) // timedelta(microseconds=1)
