"""Events as columns: the one form in which batches are sorted, stored and given to the engine.

Strings lie end to end in one byte array. A *span* is one integer that locates a string there: its start, shifted
left by SIZE_BITS, plus its size. Size 0 is an absent string.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamproc.events.times import NEVER
from streamproc.events.types import EVENT_TYPES, Event

SIZE_BITS = 21
SIZE_MASK = (1 << SIZE_BITS) - 1

# `detail` is the event's row in `details`, or -1: most votes and likes have none.
ROW = np.dtype([("ts", "i8"), ("item", "i8"), ("user", "i8"), ("detail", "i4"), ("kind", "i2"), ("value", "i2")])
ROW_SPANS = ("item", "user")
DETAIL_SPANS = ("author", "venue", "category", "followee", "id", "text")
DETAIL = np.dtype([(name, "i8") for name in (*DETAIL_SPANS, "posted", "private")])  # an absent `posted` is NEVER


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
        return sizes + (self.rows["item"] & SIZE_MASK) + (self.rows["user"] & SIZE_MASK)

    def compact(self) -> "Events":
        """The same events, with only their own details and strings."""
        rows = self.rows.take(np.arange(len(self.rows)))
        detailed = np.flatnonzero(rows["detail"] >= 0)
        details = self.details.take(rows["detail"][detailed])
        rows["detail"][detailed] = np.arange(len(detailed))
        columns = [rows[name] for name in ROW_SPANS] + [details[name] for name in DETAIL_SPANS]
        spans = np.concatenate(columns)
        sizes = spans & SIZE_MASK
        starts = sizes.cumsum() - sizes
        origins = np.repeat((spans >> SIZE_BITS) - starts, sizes)  # for each byte kept, how far it moves
        origins += np.arange(len(origins))
        moved = starts << SIZE_BITS | sizes
        for column in columns:
            column[:], moved = moved[: len(column)], moved[len(column) :]
        return Events(rows, details, self.strings.take(origins))

    def texts(self, spans: NDArray[np.int64]) -> list[bytes]:
        """The strings at these spans, in UTF-8."""
        strings, starts = self.strings.data, spans >> SIZE_BITS
        ends = starts + (spans & SIZE_MASK)
        return [strings[start:end].tobytes() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def objects(self) -> Iterator[Event]:
        """Each event as its type, with times in microseconds."""
        strings = self.strings.data
        for row in self.rows.tolist():
            fields = dict(zip(ROW.names or (), row, strict=True))
            if fields["detail"] >= 0:
                fields.update(zip(DETAIL.names or (), self.details[fields["detail"]].tolist(), strict=True))
                fields["private"] = bool(fields["private"]) or None
                fields["posted"] = None if fields["posted"] == NEVER else fields["posted"]
            for name in fields.keys() & {*ROW_SPANS, *DETAIL_SPANS}:
                start, size = divmod(fields[name], SIZE_MASK + 1)
                fields[name] = str(strings[start : start + size], "utf-8") or None
            kind = EVENT_TYPES[fields["kind"]]
            yield kind(**{name: fields[name] for name in kind.__struct_fields__ if name in fields})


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
