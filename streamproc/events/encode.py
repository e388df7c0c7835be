"""Turning a table of events back into messages, which `decode` reads as the same events."""

from typing import Any

import msgspec
import numpy as np

from streamproc.events.fields import ROW_FIELDS, TIME_FIELDS
from streamproc.events.table import SIZE_MASK, Events
from streamproc.events.times import EPOCH_UNITS, NEVER, iso_text
from streamproc.events.types import MAX_MESSAGE_BYTES

_LEAST_MICROSECONDS = EPOCH_UNITS[-1][0]
_LONGEST_HEADLINE = 1000  # more than is ever kept of one

_encode = msgspec.json.Encoder().encode


def encode(events: Events) -> tuple[list[bytes | None], list[bytes]]:
    """Each event's key, which is its item or else its user, and its JSON, with times in microseconds."""
    rows, objects = events.rows, list(events.objects())
    details = events.details.take(rows["detail"][rows["detail"] >= 0])
    if (
        min((rows if name in ROW_FIELDS else details)[name].min(initial=NEVER) for name in TIME_FIELDS)
        < _LEAST_MICROSECONDS
    ):
        for event in objects:  # as a number, so early a time would be taken for another unit
            for name in TIME_FIELDS:
                if (time := getattr(event, name, None)) is not None:
                    setattr(event, name, iso_text(time))
    values = list(map(_encode, objects))
    if max(map(len, values), default=0) > MAX_MESSAGE_BYTES:
        values = list(map(_fitted, objects))
    keys: list[Any] = events.texts(np.where(rows["item"] & SIZE_MASK, rows["item"], rows["user"]))
    return keys, values


def _fitted(event: Any) -> bytes:
    """A post whose text was near the limit in a table may pass it as JSON. It loses the end of its text."""
    if getattr(event, "headline", None):
        event.headline = event.headline[:_LONGEST_HEADLINE]
    while (excess := len(message := _encode(event)) - MAX_MESSAGE_BYTES) > 0:
        event.text = event.text[: -(excess // 6 + 1)]  # no character takes more than 6 bytes
    return message
