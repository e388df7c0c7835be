"""Turning JSON messages into a table of events. A bad event is set aside with its reason, and harms no other."""

from array import array
from collections.abc import Callable, Sequence
from datetime import tzinfo
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamproc.events.table import DETAIL, DETAIL_SPANS, ROW, ROW_SPANS, SIZE_BITS, SIZE_MASK, Events
from streamproc.events.times import EPOCH_END, EPOCH_UNITS, MAX_AHEAD, NEVER, parse_time
from streamproc.events.types import EVENT_TYPES, MAX_ID_BYTES, MAX_MESSAGE_BYTES, Event

RAW_BYTES = 4096

_decode_event: Callable[[Any], Event] = msgspec.json.Decoder(Event).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_KINDS = {event_type: kind for kind, event_type in enumerate(EVENT_TYPES)}

# A comprehension that names its attribute runs three times as fast as `operator.attrgetter`.
_COLUMNS: dict[str, Callable[[list[Any]], list[Any]]] = {
    "ts": lambda events: [event.ts for event in events],
    "user": lambda events: [event.user for event in events],
    "item": lambda events: [event.item for event in events],
    "value": lambda events: [event.value for event in events],
    "author": lambda events: [event.author for event in events],
    "venue": lambda events: [event.venue for event in events],
    "category": lambda events: [event.category for event in events],
    "followee": lambda events: [event.followee for event in events],
    "id": lambda events: [event.id for event in events],
    "text": lambda events: [event.text for event in events],
    "posted": lambda events: [event.posted for event in events],
    "private": lambda events: [event.private for event in events],
}


class Refusal(NamedTuple):
    """Why an event was set aside. `message` is its message's place in the batch, and `raw` is its start."""

    message: int
    reason: str
    raw: str


class Decoded(NamedTuple):
    """A batch's good events, the place of each one's message, and the bad ones."""

    events: Events
    messages: NDArray[np.int64]
    refusals: list[Refusal]


def decode(messages: Sequence[bytes | None], now: int, timezone: tzinfo | None = None) -> Decoded:
    """Decode messages that each hold an event or an array of events. `now` is the machine's time."""
    refusals: list[Refusal] = []
    raws: Sequence[Any] = messages
    try:
        if max(map(len, raws), default=0) > MAX_MESSAGE_BYTES:
            raise TypeError
        objects, places = list(map(_decode_event, raws)), np.arange(len(raws))
    except (TypeError, *_UNREADABLE):
        objects, raws, places = _decode_singly(messages, refusals)
    events, faults = tabulate(objects, now, timezone)
    if faults:
        refusals += [_refusal(int(places[at]), reason, raws[at]) for at, reason in faults.items()]
        refusals.sort()
        places = np.delete(places, list(faults))
    return Decoded(events, places, refusals)


def _refusal(message: int, reason: str, raw: bytes | msgspec.Raw) -> Refusal:
    return Refusal(message, reason, bytes(raw)[:RAW_BYTES].decode(errors="replace"))


def _decode_singly(
    messages: Sequence[bytes | None], refusals: list[Refusal]
) -> tuple[list[Event], list[Any], NDArray[np.int64]]:
    objects: list[Event] = []
    raws: list[Any] = []
    places: list[int] = []

    def attempt(decoder: Callable[[Any], Any], place: int, raw: Any) -> Any:
        try:
            return decoder(raw)
        except _UNREADABLE as error:
            reason = "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
            refusals.append(_refusal(place, reason, raw))
            return ()

    for place, message in enumerate(messages):
        if message is None:
            refusals.append(Refusal(place, "the message has no value", ""))
        elif len(message) > MAX_MESSAGE_BYTES:
            refusals.append(_refusal(place, "the message is over the limit of 1 MiB", message))
        else:
            for raw in attempt(_decode_array, place, message) if message.lstrip()[:1] == b"[" else (message,):
                if event := attempt(_decode_event, place, raw):
                    objects.append(event)
                    raws.append(raw)
                    places.append(place)
    return objects, raws, np.array(places, np.int64)


def tabulate(objects: list[Event], now: int, timezone: tzinfo | None = None) -> tuple[Events, dict[int, str]]:
    """Put typed events in a table. Those with a bad time or id are left out, and their reasons given by place."""
    rows = np.zeros(len(objects), ROW)
    rows["kind"] = kinds = np.frombuffer(bytes(map(_KINDS.__getitem__, map(type, objects))), np.uint8)
    rows["value"], rows["detail"] = 1, -1
    details, strings = [np.empty(0, DETAIL)], bytearray()
    faults: dict[int, str] = {}
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        chosen = kinds == kind
        group, places = list(compress(objects, chosen.tobytes())), np.flatnonzero(chosen)
        extra: dict[str, NDArray[np.int64]] = {}
        for name in EVENT_TYPES[kind].__struct_fields__:
            values = _COLUMNS[name](group)
            if values[0] is None and values.count(None) == len(values):
                continue
            if name in ROW_SPANS or name in DETAIL_SPANS:
                column, wrong = _spans(values, strings, MAX_MESSAGE_BYTES if name == "text" else MAX_ID_BYTES)
            elif name in ("ts", "posted"):
                column, wrong = _times(values, now, timezone)
            else:
                column, wrong = _numbers(values, absent=int(name == "value")), {}
            faults.update({int(places[at]): f"`{name}` {reason}" for at, reason in wrong.items()})
            if name in (ROW.names or ()):
                rows[name][places] = column
            else:
                extra[name] = column
        if extra:
            rows["detail"][places] = np.arange(len(group)) + sum(map(len, details))
            details.append(np.zeros(len(group), DETAIL))
            for name, column in {"posted": np.int64(NEVER), **extra}.items():
                details[-1][name] = column
    rows = np.delete(rows, list(faults)) if faults else rows
    return Events(rows, np.concatenate(details, dtype=DETAIL), np.frombuffer(strings, np.uint8)), faults


def _numbers(values: list[Any], absent: int) -> NDArray[np.int64]:
    try:
        return np.frombuffer(array("q", values), np.int64)
    except TypeError:
        return np.array([absent if value is None else value for value in values], np.int64)


def _spans(values: list[Any], strings: bytearray, limit: int) -> tuple[NDArray[np.int64], dict[int, str]]:
    """Add the values to `strings`. Give their spans, and the faults by place."""
    try:
        joined = "\0".join(values).encode()
    except TypeError:
        values = ["" if value is None else str(value) for value in values]
        joined = "\0".join(values).encode()
    ends = np.append(np.flatnonzero(np.frombuffer(joined, np.uint8) == 0), len(joined))
    if len(ends) != len(values):  # some value holds the separator
        ends = np.cumsum([len(value.encode()) + 1 for value in values]) - 1
    starts = np.append(0, ends[:-1] + 1)
    sizes = ends - starts
    spans = (starts + len(strings)) << SIZE_BITS | sizes & SIZE_MASK
    strings += joined
    return spans, dict.fromkeys(np.flatnonzero(sizes > limit).tolist(), f"is longer than {limit} bytes")


def _times(values: list[Any], now: int, timezone: tzinfo | None) -> tuple[NDArray[np.int64], dict[int, str]]:
    """Give the values in microseconds, NEVER for an absent one, and the faults by place."""
    faults: dict[int, str] = {}
    times = _times_of_one_unit(values)
    if times is None:
        parsed = [NEVER] * len(values)
        for at, value in enumerate(values):
            try:
                if value is not None:
                    parsed[at] = parse_time(value, timezone)
            except ValueError as error:
                faults[at] = str(error)
        times = np.array(parsed, np.int64)
    ahead = np.flatnonzero((times > now + MAX_AHEAD) & (times != NEVER)).tolist()
    return times, faults | dict.fromkeys(ahead, "is over 5 minutes ahead of this machine's clock")


def _times_of_one_unit(values: list[Any]) -> NDArray[np.int64] | None:
    try:
        numbers = np.frombuffer(array("q", values), np.int64)
    except (TypeError, OverflowError):
        return None
    least, most = int(numbers.min()), int(numbers.max())
    for start, unit in EPOCH_UNITS:
        if start <= least and most < min(start * 1000, EPOCH_END):
            return numbers * unit
    return None
