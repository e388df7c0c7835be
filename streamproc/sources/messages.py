"""JSON messages of a source: standard events by the fast decoder, and all others through the mapping."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from streamproc.events.decode import Decoded, decode, join_decoded
from streamproc.sources.source import FIELDS, Findings, Source

if TYPE_CHECKING:
    from streamproc.sources.objects import ObjectReader

_SAMPLE = 200


class MessageReader:
    """Decodes batches of one source's messages. If it `learns`, the first batch shows whether the log is standard."""

    def __init__(self, source: Source, findings: Findings, *, learns: bool = True) -> None:
        self._source, self._findings, self._learns = source, findings, learns
        self._standard: bool | None = None

    @cached_property
    def _objects(self) -> "ObjectReader":
        from streamproc.sources.objects import ObjectReader  # loads Arrow, which a clean standard log never needs

        return ObjectReader(self._source, self._findings, learns=self._learns)

    def decode(self, messages: Sequence[bytes | None], now: int) -> Decoded:
        """The events and refusals, placed by their index among the messages. A blank message gives neither."""
        if not self._source.plain or self._standard is False:
            return self._objects.decode(((at, raw) for at, raw in enumerate(messages) if not _blank(raw)), now)
        events, places, refusals = decode(messages, now, self._source.timezone)
        again = sorted({bad.message for bad in refusals if not _blank(messages[bad.message])})
        if self._standard is None and len(places):
            self._note_keys([messages[at] for at in places[:: len(places) // _SAMPLE + 1].tolist()])
        if self._learns and self._standard is None and (len(places) or again):
            self._standard = len(places) > 0
        if not again:
            return Decoded(events, places, [])
        kept = np.flatnonzero(~np.isin(places, again))
        mapped = self._objects.decode(((at, messages[at]) for at in again), now, standard=bool(self._standard))
        return join_decoded([Decoded(events.take(kept), places[kept], []), mapped])

    @property
    def standard(self) -> bool:
        """Whether the source has shown itself to hold standard events."""
        return bool(self._standard)

    def require_mapped_columns(self) -> None:
        """Raise UsageError if messages were read and none had some mapped column."""
        if self._source.map:
            self._objects.require_mapped_columns()

    def _note_keys(self, messages: list[bytes | None]) -> None:
        for message in messages if self._learns or not self._findings.columns else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                keys = msgspec.json.decode(message or b"", type=dict[str, msgspec.Raw])
                self._findings.note(keys, {key: (key,) for key in keys if key in FIELDS})


def _blank(message: bytes | None) -> bool:
    return message is not None and not message.strip()
