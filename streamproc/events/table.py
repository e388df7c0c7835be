"""Events as columns: the one form in which batches are sorted, stored and given to the engine.

Strings lie end to end in one byte array. A *span* is one integer that locates a string there: its start, shifted
left by SIZE_BITS, plus its size. Size 0 is an absent string.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamproc.events.fields import ABSENT, DETAIL_FIELDS, FORMS, ROW_FIELDS, SPAN_FIELDS, Form
from streamproc.events.times import NEVER
from streamproc.events.types import EVENT_TYPES, MAX_ID_BYTES, MAX_MESSAGE_BYTES, Event, Vote
from streamproc.events.vectors import as_vector

SIZE_BITS = 21
SIZE_MASK = (1 << SIZE_BITS) - 1

# `detail` is the event's row in `details`, or -1: most votes and likes have none.
ROW = np.dtype([("ts", "i8"), ("item", "i8"), ("user", "i8"), ("detail", "i4"), ("kind", "i2"), ("value", "i2")])
DETAIL = np.dtype([(name, np.dtype("i8", metadata={"default": ABSENT[FORMS[name]]})) for name in DETAIL_FIELDS])
BLANK_DETAIL = np.array([tuple(ABSENT[FORMS[name]] for name in DETAIL_FIELDS)], DETAIL)
ROW_SPANS = tuple(name for name in SPAN_FIELDS if name in ROW_FIELDS)
DETAIL_SPANS = tuple(name for name in SPAN_FIELDS if name in DETAIL_FIELDS)

# Gathering byte by byte in numpy beats slicing in Python only for many short strings.
_FEW, _SHORT = 200, 24


class Events(NamedTuple):
    """Valid events, in order. Compiled code takes this tuple as it is."""

    rows: NDArray[Any]
    details: NDArray[Any]
    strings: NDArray[np.uint8]

    def take(self, chosen: NDArray[Any] | slice) -> "Events":
        """The events at these positions. They share this table's details and strings."""
        return self._replace(rows=self.rows[chosen] if isinstance(chosen, slice) else self.rows.take(chosen))

    def sizes(self) -> NDArray[np.int64]:
        """The bytes that each event would take in a compact table."""
        extra = DETAIL.itemsize + sum(self.details[name] & SIZE_MASK for name in DETAIL_SPANS)
        sizes: NDArray[np.int64] = np.append(extra, 0)[self.rows["detail"]] + ROW.itemsize
        sizes += (self.rows["item"] & SIZE_MASK) + (self.rows["user"] & SIZE_MASK)
        return sizes

    def compact(self) -> "Events":
        """The same events, with only their own details and strings."""
        rows = self.rows.take(np.arange(len(self.rows)))
        detailed = np.flatnonzero(rows["detail"] >= 0)
        details = self.details.take(rows["detail"][detailed])
        rows["detail"][detailed] = np.arange(len(detailed))
        columns = [rows[name] for name in ROW_SPANS] + [details[name] for name in DETAIL_SPANS]
        spans = np.concatenate(columns)
        sizes = spans & SIZE_MASK
        moved = (sizes.cumsum() - sizes) << SIZE_BITS | sizes
        for column in columns:
            column[:], moved = moved[: len(column)], moved[len(column) :]
        return Events(rows, details, self.strings.take(_origins(spans >> SIZE_BITS, sizes)))

    def texts(self, spans: NDArray[np.int64]) -> list[bytes]:
        """The strings at these spans, in UTF-8."""
        if len(spans) > _FEW and (spans & SIZE_MASK).mean() < _SHORT:
            return self._joined(spans).split(b"\xff")[:-1]
        strings, starts = self.strings.data, spans >> SIZE_BITS
        ends = starts + (spans & SIZE_MASK)
        return [strings[start:end].tobytes() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def _joined(self, spans: NDArray[np.int64]) -> bytes:
        """The strings, each followed by a byte that UTF-8 never uses."""
        sizes = (spans & SIZE_MASK) + 1
        origins = _origins(spans >> SIZE_BITS, sizes)
        joined = self.strings.take(origins, mode="clip") if len(self.strings) else np.empty(len(origins), np.uint8)
        joined[sizes.cumsum() - 1] = 0xFF
        return joined.tobytes()

    def objects(self) -> Iterator[Event]:
        """Each event as its type, with times in microseconds."""
        groups = self.rows["kind"] * 2 + (self.rows["detail"] >= 0)
        made = {
            group: Events._alike(self.take(np.flatnonzero(groups == group))) for group in np.unique(groups).tolist()
        }
        return map(next, map(made.__getitem__, groups.tolist()))

    def _alike(self) -> Iterator[Event]:
        """The objects of events that are of one kind, and all have details or all have none."""
        rows, kind = self.rows, EVENT_TYPES[self.rows["kind"][0]]
        details = self.details.take(rows["detail"]) if rows["detail"][0] >= 0 else None
        columns: dict[str, list[Any]] = {}
        for name in kind.__struct_fields__:
            if (holder := rows if name in ROW_FIELDS else details) is None:
                continue
            if FORMS[name] is Form.VECTOR:
                columns[name] = list(map(as_vector, self.texts(holder[name])))
            elif name in SPAN_FIELDS:
                columns[name] = [text.decode() or None for text in self.texts(holder[name])]
            elif FORMS[name] is Form.POSITION:
                columns[name] = [position or None for position in holder[name].tolist()]
            elif FORMS[name] is Form.FLAG:
                columns[name] = [flag > 0 if flag else None for flag in holder[name].tolist()]
            else:
                columns[name] = [None if number == NEVER else number for number in holder[name].tolist()]
        if kind is Vote and details is None:  # most events, at a third of the cost
            fields = zip(columns["ts"], columns["user"], columns["item"], columns["value"], strict=True)
            return iter([Vote(ts=ts, user=user, item=item, value=value) for ts, user, item, value in fields])
        return iter([kind(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)])


def _origins(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The place of every byte of these strings, in order."""
    origins = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    origins += np.arange(len(origins))
    return origins


def too_long(name: str, sizes: NDArray[np.int64]) -> dict[int, str]:
    """The strings of this field that are over its limit, by place."""
    limit = MAX_ID_BYTES if FORMS[name] is Form.ID else MAX_MESSAGE_BYTES
    return dict.fromkeys(np.flatnonzero(sizes > limit).tolist(), f"is longer than {limit} bytes")


def join_rows(parts: Iterable[NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
    """Contiguous arrays of one type end to end. They are joined as bytes, which spares numpy matching their fields."""
    return np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(dtype)


def concatenate(tables: Sequence[Events]) -> Events:
    """One table with the events of all, in order."""
    if len(tables) == 1:
        return tables[0]
    joined = Events(
        np.concatenate([np.empty(0, ROW), *(table.rows for table in tables)], dtype=ROW),
        np.concatenate([np.empty(0, DETAIL), *(table.details for table in tables)], dtype=DETAIL),
        np.concatenate([np.empty(0, np.uint8), *(table.strings for table in tables)]),
    )
    row = detail = start = 0
    for table in tables:
        rows, details = joined.rows[row : row + len(table.rows)], joined.details[detail : detail + len(table.details)]
        for name in ROW_SPANS:
            rows[name] += start << SIZE_BITS
        if len(details):
            rows["detail"] += detail * (rows["detail"] >= 0)
            for name in DETAIL_SPANS:
                details[name] += start << SIZE_BITS
        row, detail, start = row + len(rows), detail + len(details), start + len(table.strings)
    return joined
