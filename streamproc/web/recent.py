"""The latest records, as server-sent events. Each reader keeps only its own place, so a slow one costs nothing.

An event's id is the next Kafka offset of every partition. It therefore means the same to any server, at any time.
"""

import re
from typing import NamedTuple

from streamproc.events.records import ItemRecord
from streamproc.kafka.feed import Message

KEPT = 50_000
RECORDS_A_CHUNK = 128
GAP = b'{"kind":"gap"}'


class Interest(NamedTuple):
    """The records that a reader wants. None is any."""

    kinds: frozenset[str]
    signal: str | None = None
    venue: str | None = None
    item: str | None = None


class Cursor(NamedTuple):
    """A reader's place: the number of the next record to look at, and the next offset it lacks in each partition."""

    number: int
    offsets: tuple[int, ...]

    def event(self, kind: str, data: bytes) -> bytes:
        """An event from which a reader would resume at this place."""
        return _event(self.offsets, kind, data)


def _event(offsets: tuple[int, ...] | list[int], kind: str, data: bytes) -> bytes:
    place = "-".join(map(str, offsets)) or "0"
    return b"id: %b\nevent: %b\ndata: %b\n\n" % (place.encode(), kind.encode(), data.translate(None, b"\r\n"))


class _Line(NamedTuple):
    message: Message
    kind: str
    signal: str
    venue: str | None
    item: str


class RecentRecords:
    """Keeps at least the last `kept` records."""

    def __init__(self, kept: int = KEPT) -> None:
        self._kept = kept
        self._lines: list[_Line] = []
        self._dropped = 0
        self._floors: dict[int, int] = {}  # by partition, the offset from which nothing is missing
        self._heads: dict[int, int] = {}
        self._chunks: dict[tuple[Cursor, Interest], tuple[bytes, Cursor]] = {}

    def begin(self, origins: dict[int, int]) -> None:
        """Note the offset at which the reading of each partition began."""
        self._floors, self._heads = origins | self._floors, origins | self._heads

    def append(self, message: Message, record: ItemRecord) -> None:
        """Add a record."""
        self._lines.append(_Line(message, record.kind, record.signal, record.venue, record.item))
        self._heads[message.partition] = message.offset + 1
        if len(self._lines) >= 2 * self._kept:
            self._floors |= {line.message.partition: line.message.offset + 1 for line in self._lines[: self._kept]}
            del self._lines[: self._kept]
            self._dropped += self._kept

    def cursor(self, last_event_id: str | None) -> Cursor:
        """The place after that event, or with none the present. Raises ValueError for an id that is not ours."""
        if not last_event_id:
            offsets = [self._heads.get(partition, 0) for partition in range(max(self._heads, default=-1) + 1)]
            return Cursor(self._dropped + len(self._lines), tuple(offsets))
        if not re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19}){0,1023}", last_event_id):
            raise ValueError("Last-Event-ID must be the id of an event from this stream.")
        return Cursor(-1, tuple(map(int, last_event_id.split("-"))))

    def behind(self, cursor: Cursor) -> bool:
        """Whether there is more to read."""
        return cursor.number < self._dropped + len(self._lines)

    def read(self, cursor: Cursor, interest: Interest) -> tuple[bytes, Cursor]:
        """The next few events and the place after them. A `gap` event stands for records that are no longer kept."""
        if not self.behind(cursor):
            return b"", cursor
        # Readers that keep up share a place, so most chunks are made once for all.
        if (cursor, interest) not in self._chunks:
            if len(self._chunks) >= 256:
                self._chunks.clear()
            self._chunks[cursor, interest] = self._chunk(cursor, interest)
        return self._chunks[cursor, interest]

    def _chunk(self, cursor: Cursor, interest: Interest) -> tuple[bytes, Cursor]:
        offsets = list(cursor.offsets) + [0] * (max(self._heads, default=-1) + 1 - len(cursor.offsets))
        start, events = max(cursor.number - self._dropped, 0), []
        if cursor.number < self._dropped and any(offsets[part] < floor for part, floor in self._floors.items()):
            offsets = [max(offset, self._floors.get(part, 0)) for part, offset in enumerate(offsets)]
            events.append(_event(offsets, "gap", GAP))
        lines = self._lines[start : start + RECORDS_A_CHUNK]
        kinds, signal, venue, item = interest
        for line in lines:
            partition, offset, value = line.message
            if offset >= offsets[partition]:
                offsets[partition] = offset + 1
                if (
                    line.kind in kinds
                    and signal in (None, line.signal)
                    and venue in (None, line.venue)
                    and item in (None, line.item)
                ):
                    events.append(_event(offsets, line.kind, value))
        return b"".join(events), Cursor(self._dropped + start + len(lines), tuple(offsets))
