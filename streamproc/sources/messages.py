"""The one way in for JSON events, whether a file, a topic, HTTP or a Python caller gives them.

Standard events take the fast decoder, and all others go through the mapping. A message reads the same in any batch.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from streamproc.events.decode import Decoded, decode, is_standard, join_decoded
from streamproc.sources.source import FIELDS, Findings, Source

if TYPE_CHECKING:
    from streamproc.sources.objects import ObjectReader

_SAMPLE = 200
_PART_BYTES = 2 << 20
_MOST_REFUSALS = 1000
_BRACE = ord("{")


def decode_events(messages: Sequence[bytes | None], now: int, timezone: tzinfo | None = None) -> Decoded:
    """Decode messages that come with no mapping. Each holds an event or an array. `now` is the machine's time."""
    return _unmapped(timezone).decode(messages, now)


@lru_cache(maxsize=16)
def _unmapped(timezone: tzinfo | None) -> "MessageReader":
    return MessageReader(Source(timezone=timezone), Findings(), learns=False, is_empty=lambda message: False)


def _is_blank(message: bytes | None) -> bool:
    return message is None or not message.strip()


def _parts(placed: list[tuple[int, bytes | None]]) -> list[list[tuple[int, bytes | None]]]:
    """Python's objects can take thirty times the room of their JSON, so only so much is decoded at once."""
    sizes = np.array([len(message or b"") for _, message in placed], np.int64)
    starts = np.unique(sizes.cumsum() // _PART_BYTES, return_index=True)[1].tolist()
    return [placed[start:end] for start, end in pairwise([*starts, len(placed)])]


def _condensed(decoded: Decoded, from_file: bool) -> Decoded:
    """One message must not flood the rejected topic, so beyond a limit its refusals share one."""
    if from_file or len(decoded.refusals) <= _MOST_REFUSALS:
        return decoded
    refusals = []
    for _, group in groupby(decoded.refusals, lambda bad: bad.message):
        own = list(group)
        if len(own) > _MOST_REFUSALS:
            own = [own[0]._replace(reason=f"{len(own):,} events of the array are bad. The first: {own[0].reason}")]
        refusals += own
    return decoded._replace(refusals=refusals)


class MessageReader:
    """Decodes batches of one source's messages. One that `is_empty` gives neither an event nor a refusal.

    If it `learns`, it is reading a whole file, whose cells may settle or raise a doubt about each other.
    """

    def __init__(
        self,
        source: Source,
        findings: Findings,
        *,
        learns: bool = True,
        is_empty: Callable[[bytes | None], bool] = _is_blank,
    ) -> None:
        self._source, self._findings, self._learns, self._is_empty = source, findings, learns, is_empty
        self.standard = False  # whether any event has been in the standard form

    @cached_property
    def _objects(self) -> "ObjectReader":
        from streamproc.sources.objects import ObjectReader  # loads Arrow, which a clean standard log never needs

        return ObjectReader(self._source, self._findings, learns=self._learns)

    def decode(self, messages: Sequence[bytes | None], now: int) -> Decoded:
        """The events and refusals, placed by their index among the messages."""
        # The mapping reads standard events as the fast decoder does, so this sample decides only the speed.
        if messages and not (self._source.plain and any(map(is_standard, messages[:: len(messages) // 8 + 1]))):
            return self._mapped(messages, range(len(messages)), now)
        events, places, refusals = decode(messages, now, self._source.timezone, wholly=True)
        if len(places) and not self.standard:
            self.standard = True
            self._note_keys([messages[at] for at in places[:: len(places) // _SAMPLE + 1].tolist()])
        if not (again := sorted({bad.message for bad in refusals if not self._is_empty(messages[bad.message])})):
            return Decoded(events, places, [])
        kept = np.flatnonzero(~np.isin(places, again))
        return join_decoded([Decoded(events.take(kept), places[kept], []), self._mapped(messages, again, now)])

    def require_mapped_columns(self) -> None:
        """Raise UsageError if messages were read and none had some column that the source names."""
        if not self._source.plain:
            self._objects.shapes.require_mapped_columns()

    def _mapped(self, messages: Sequence[bytes | None], places: Sequence[int], now: int) -> Decoded:
        is_empty = self._is_empty
        placed = [(at, raw) for at in places if ((raw := messages[at]) and raw[0] == _BRACE) or not is_empty(raw)]
        parts = [_condensed(self._objects.decode(part, now), self._learns) for part in _parts(placed)]
        decoded = parts[0] if len(parts) == 1 else join_decoded(parts)
        if decoded.refusals and self._learns and self._objects.has_changes:  # a dump of a topic has its tombstones
            return decoded._replace(refusals=[bad for bad in decoded.refusals if bad.raw.strip() != "null"])
        return decoded

    def _note_keys(self, messages: list[bytes | None]) -> None:
        for message in messages:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                keys = msgspec.json.decode(message or b"", type=dict[str, msgspec.Raw])
                self._findings.note(keys, {key: (key,) for key in keys if key in FIELDS})
