"""Turning JSON messages into a table of events. A bad event is set aside with its reason, and harms no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamproc.events.columns import tabulate
from streamproc.events.records import Rejection
from streamproc.events.table import Events, concatenate
from streamproc.events.types import MAX_MESSAGE_BYTES, Event

Value = TypeVar("Value")

RAW_BYTES = 4096
MAX_ARRAY_EVENTS = 25_000
TOO_LONG = "the message or line is over the limit of 1 MiB"
NOT_UTF8 = "is not UTF-8; for a file, name its encoding with --encoding"

_TOO_MANY = f"the array is over the limit of {MAX_ARRAY_EVENTS:,} events. Send smaller ones"
_FRAMED = "the JSON is malformed; if the message is Avro or Protobuf, set --schema-registry"
_FRAME_BYTES = 5
_SHORTEST_EVENT = 16  # bytes
_FEW_SCRAPS = 16

_decode_event: Callable[[Any], Event] = msgspec.json.Decoder(Event).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Refusal(NamedTuple):
    """Why an event was set aside. `message` is its message's place in the batch, and `raw` is its start."""

    message: int
    reason: str
    raw: str
    cause: type[str] = str  # the subclass of Doubt, if a flag would settle it

    def rejection(self, **place: Any) -> Rejection:
        """Its record, with this place in a topic or a file."""
        return Rejection(reason=self.reason, raw=self.raw, **place)


class Decoded(NamedTuple):
    """A batch's good events, the place of each one's message, and the bad ones."""

    events: Events
    messages: NDArray[np.int64]
    refusals: list[Refusal]


def decode(
    messages: Sequence[bytes | None], now: int, timezone: tzinfo | None = None, *, wholly: bool = False
) -> Decoded:
    """Decode messages that each hold a standard event or an array of them. `now` is the machine's time.

    `wholly` is for a caller that reads a message again if any of it is bad: an array then gets one refusal at most.
    """
    objects, failed = decode_each(_decode_event, _within_limit(messages))
    refusals: list[Refusal] = []
    raws: Sequence[Any] = messages
    places = np.arange(len(messages))
    if failed:
        places = np.delete(places, failed)
        in_arrays = []
        for place, raw in split_messages(((place, messages[place]) for place in failed), refusals):
            if wholly and refusals and refusals[-1].message == place:
                continue
            if event := attempt(_decode_event, place, raw, refusals):
                objects.append(event)
                in_arrays.append((place, raw))
        raws = [messages[place] for place in places.tolist()] + [raw for _, raw in in_arrays]
        places = np.append(places, np.array([place for place, _ in in_arrays], np.int64))
    events, faults = tabulate(objects, now, timezone)
    if faults:
        told = {int(places[at]): at for at in faults}.values() if wholly else faults
        refusals += [refusal(int(places[at]), faults[at], raws[at]) for at in told]
        places = np.delete(places, list(faults))
    return join_decoded([Decoded(events, places, refusals)]) if failed or faults else Decoded(events, places, [])


def is_standard(message: bytes | None) -> bool:
    """Whether a message holds one well-typed event, or an array, which may hold such events."""
    if message is None or len(message) > MAX_MESSAGE_BYTES:
        return False
    return _is_array(message) or bool(decode_each(_decode_event, [message])[0])


def join_decoded(parts: Sequence[Decoded]) -> Decoded:
    """All the events and refusals, in the order of their messages. Those of one message keep their order."""
    places = np.concatenate([np.empty(0, np.int64), *(part.messages for part in parts)])
    order = places.argsort(kind="stable")
    refusals = sorted((bad for part in parts for bad in part.refusals), key=lambda bad: bad.message)
    return Decoded(concatenate([part.events for part in parts]).take(order), places[order], refusals)


def refusal(message: int, reason: str, raw: bytes | msgspec.Raw) -> Refusal:
    """A refusal that keeps the start of the event as text."""
    return Refusal(message, str(reason), bytes(memoryview(raw)[:RAW_BYTES]).decode(errors="replace"), type(reason))


def attempt(decoder: Callable[[Any], Any], place: int, raw: Any, refusals: list[Refusal]) -> Any:
    """The decoded value, or None after adding a refusal."""
    try:
        return decoder(raw)
    except RecursionError:
        refusals.append(refusal(place, "the JSON is nested too deeply", raw))
    except UnicodeDecodeError:
        refusals.append(refusal(place, f"the text {NOT_UTF8}", raw))
    except msgspec.DecodeError as error:
        is_framed = len(raw) >= _FRAME_BYTES and memoryview(raw)[0] == 0
        refusals.append(refusal(place, _FRAMED if is_framed else str(error)[:200], raw))
    return None


def split_messages(messages: Iterable[tuple[int, bytes | None]], refusals: list[Refusal]) -> Iterator[tuple[int, Any]]:
    """The JSON of each event in these placed messages. Null and oversized messages, and broken arrays, are refused."""
    for place, message in messages:
        if message is None:
            refusals.append(Refusal(place, "the message has no value", ""))
        elif len(message) > MAX_MESSAGE_BYTES:
            refusals.append(refusal(place, TOO_LONG, message))
        elif message[:1] != b"{" and _is_array(message):
            yield from ((place, raw) for raw in _elements(place, message, refusals))
        else:
            yield place, message


def _is_array(message: bytes) -> bool:
    return message.lstrip()[:1] == b"["


def _elements(place: int, array: bytes, refusals: list[Refusal]) -> list[msgspec.Raw]:
    """What may be events in an array. A few bytes can hold a scrap, so many of those share one refusal."""
    elements: list[msgspec.Raw] = attempt(_decode_array, place, array, refusals) or []
    if len(elements) > MAX_ARRAY_EVENTS:
        refusals.append(refusal(place, _TOO_MANY, array))
        return []
    whole = [raw for raw in elements if len(raw) >= _SHORTEST_EVENT]
    if len(elements) - len(whole) <= _FEW_SCRAPS:
        return elements
    refusals.append(refusal(place, "many elements of the array are too short to be events", array))
    return whole


def _within_limit(messages: Sequence[Any]) -> Sequence[Any]:
    """The messages, with an empty one for each that is null or too long."""
    try:
        if max(map(len, messages), default=0) <= MAX_MESSAGE_BYTES:
            return messages
    except TypeError:
        pass
    return [b"" if raw is None or len(raw) > MAX_MESSAGE_BYTES else raw for raw in messages]


def decode_each(decoder: Callable[[Any], Value], messages: Sequence[Any]) -> tuple[list[Value], list[int]]:
    """The values of the messages that the decoder takes, and the places of the others."""
    objects: list[Value] = []
    failed: list[int] = []
    rest = map(decoder, messages)
    while len(objects) + len(failed) < len(messages):
        try:
            objects.extend(rest)  # after an error it keeps what it has, and `rest` goes on from the next message
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            failed.append(len(objects) + len(failed))
    return objects, failed
