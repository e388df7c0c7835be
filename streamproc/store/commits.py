"""What one commit writes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from streamproc.engine import Changes
from streamproc.jit import Array
from streamproc.store.packing import ENGINE_ARRAYS


@dataclass
class Commit:
    """Writes that take effect together."""

    entry: bytes = b""  # for the log
    lessons: bytes = b""
    records: bytes = b""  # for the outbox
    notes: bytes = b""  # for the journal
    snapshot_is_whole: bool = False  # the draft then replaces the snapshot
    erasures: bytes = b""
    namings: bytes = b""
    names: bytes = b""
    writes: list[tuple[Any, ...]] = field(default_factory=list)

    def write(self, command: str, key: str, *arguments: Any) -> None:
        """Add a Redis command on one of the name's keys."""
        self.writes.append((command, key, *arguments))

    def write_each(self, command: str, key: str, arguments: Iterable[Any]) -> None:
        """Add a command that takes any number of arguments, if there are any."""
        if listed := list(arguments):
            self.write(command, key, *listed)

    def set_fields(self, key: str, values: dict[Any, Any]) -> None:
        """Set fields of a hash."""
        self.write_each("HSET", key, chain.from_iterable(values.items()))

    def count(self, **amounts: int) -> None:
        """Add to counters."""
        for name, amount in amounts.items():
            if amount:
                self.write("HINCRBY", "counts", name, amount)

    def add_changes(self, changes: Changes) -> None:
        """Add an engine's changes."""
        if changes.notes.arrays:
            self.notes = ENGINE_ARRAYS.pack(*changes.notes)
        if changes.lessons:
            self.lessons = ENGINE_ARRAYS.pack(changes.lessons)
            self.count(lesson_bytes=len(self.lessons) + 16)
        if len(rows := changes.restrictions):
            latest = {key: rows[at : at + 1] for at, key in enumerate(split(rows["key"]))}
            kept = {key: ENGINE_ARRAYS.pack({"restrictions": row}) for key, row in latest.items() if row["value"] >= 0}
            self.set_fields("restrictions", kept)
            self.write_each("HDEL", "restrictions", latest.keys() - kept.keys())
        self.write_each("SADD", "closed", split(changes.closures))
        self.set_fields("labels", changes.labels)
        self.namings, self.names = changes.namings.tobytes(), changes.names.tobytes()
        self.erasures = changes.erasures.tobytes()
        self.count(erasures=len(changes.erasures))


def split(keys: Array) -> list[bytes]:
    """Keys as the 8-byte strings that Redis holds."""
    return list(keys.astype("<i8").view("V8").tolist())
