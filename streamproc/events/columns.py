"""Putting typed events in a table, and checking what their types cannot: times, and the sizes of ids."""

import struct
from collections.abc import Callable
from datetime import tzinfo
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamproc.errors import about
from streamproc.events.fields import ABSENT, DETAIL_FIELDS, FORMS, ROW_FIELDS, SPAN_FIELDS, Form
from streamproc.events.table import (
    BLANK_DETAIL,
    DETAIL,
    ROW,
    SIZE_BITS,
    SIZE_MASK,
    Events,
    join_rows,
    too_long,
)
from streamproc.events.time_columns import Faults, read_times, too_far_ahead
from streamproc.events.types import EVENT_TYPES, MAX_ID_BYTES, VOTE, Event, Vote
from streamproc.events.vectors import as_characters

_KINDS = {event_type: kind for kind, event_type in enumerate(EVENT_TYPES)}

# These are written out for each field, as naming an attribute is three times as fast as `operator.attrgetter`.
_COLUMNS: dict[str, Callable[[list[Any]], list[Any]]] = {
    name: eval(f"lambda events: [event.{name} for event in events]") for name in FORMS
}
# One pass over the votes, where most sites would need one for each empty column.
_HAS_DETAILS = " or ".join(f"vote.{name} is not None" for name in Vote.__struct_fields__ if name in DETAIL_FIELDS)
_with_details: Callable[[list[Any]], list[Any]] = eval(f"lambda votes: [vote for vote in votes if {_HAS_DETAILS}]")


class _Texts(NamedTuple):
    """One field of the events at `places`, whose spans belong at `slots` in `holder`."""

    name: str
    values: list[Any]
    places: NDArray[np.int64]
    holder: NDArray[Any]
    slots: NDArray[np.int64] | slice


def tabulate(objects: list[Event], now: int, timezone: tzinfo | None = None) -> tuple[Events, Faults]:
    """Put typed events in a table. Those with a bad time or id are left out, and their reasons given by place."""
    rows, kind_bytes = np.zeros(len(objects), ROW), bytes(map(_KINDS.__getitem__, map(type, objects)))
    rows["kind"] = kinds = np.frombuffer(kind_bytes, np.uint8)
    rows["value"], rows["detail"] = 1, -1
    rows["ts"], faults = _times("ts", _COLUMNS["ts"](objects), now, timezone)
    details, texts = list[NDArray[Any]](), list[_Texts]()
    for kind in filter(kind_bytes.__contains__, range(len(EVENT_TYPES))):
        chosen = kinds == kind
        group, places, own = list(compress(objects, chosen.tobytes())), chosen.nonzero()[0], None
        is_bare = kind == VOTE and not _with_details(group)
        for name in EVENT_TYPES[kind].__struct_fields__:
            if name == "ts" or (is_bare and name not in ROW_FIELDS):
                continue
            values = _COLUMNS[name](group)
            if values[0] is None and values.count(None) == len(values):
                continue
            if own is None and name not in ROW_FIELDS:
                rows["detail"][places] = np.arange(len(group)) + sum(map(len, details))
                details.append(own := BLANK_DETAIL.repeat(len(group)))
            holder, slots = (rows, places) if own is None or name in ROW_FIELDS else (own, slice(None))
            if name in SPAN_FIELDS:
                values = list(map(as_characters, values)) if FORMS[name] is Form.VECTOR else values
                texts.append(_Texts(name, values, places, holder, slots))
            elif FORMS[name] is Form.TIME:
                holder[name], wrong = _times(name, values, now, timezone)
                faults |= {int(places[at]): reason for at, reason in wrong.items()}
            elif FORMS[name] is Form.POSITION:
                holder[name] = [position or 0 for position in values]
            elif FORMS[name] is Form.FLAG:
                holder[name] = [0 if flag is None else 1 if flag else -1 for flag in values]
            else:
                holder[name][slots] = _small_numbers(values, ABSENT[Form.VALUE])
    strings = _lay_out(texts, faults)
    return Events(np.delete(rows, list(faults)) if faults else rows, join_rows(details, DETAIL), strings), faults


def _times(name: str, values: list[Any], now: int, timezone: tzinfo | None) -> tuple[NDArray[np.int64], Faults]:
    times, wrong = read_times(values, timezone)
    return times, {at: about(name, reason) for at, reason in (wrong | too_far_ahead(times, now)).items()}


def _small_numbers(values: list[Any], absent: int) -> NDArray[np.int8]:
    try:
        return np.frombuffer(struct.pack(f"{len(values)}b", *values), np.int8)
    except struct.error:
        return np.array([absent if value is None else value for value in values], np.int8)


def _joined(values: list[Any]) -> bytes:
    """The values as text, each followed by a NUL."""
    try:
        return ("\0".join(values) + "\0").encode()
    except TypeError:
        return _joined(["" if value is None else str(value) for value in values])


def _lay_out(columns: list[_Texts], faults: Faults) -> NDArray[np.uint8]:
    """Give the strings of all these columns end to end. Fill in their spans, and add those too long to `faults`."""
    strings = np.frombuffer(bytearray().join([_joined(column.values) for column in columns]), np.uint8)
    ends = (strings == 0).nonzero()[0]
    if len(ends) != sum(len(column.values) for column in columns):  # some value holds a NUL
        ends = np.cumsum([len(_joined([value])) for column in columns for value in column.values]) - 1
    starts = np.zeros_like(ends)
    starts[1:] = ends[:-1] + 1
    sizes = ends - starts
    spans, any_long, first = starts << SIZE_BITS | sizes & SIZE_MASK, sizes.max(initial=0) > MAX_ID_BYTES, 0
    for name, values, places, holder, slots in columns:
        part = slice(first, first + len(values))
        holder[name][slots] = spans[part]
        if any_long:
            faults |= {int(places[at]): f"`{name}` {reason}" for at, reason in too_long(name, sizes[part]).items()}
        first = part.stop
    return strings
