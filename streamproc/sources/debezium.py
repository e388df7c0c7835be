"""Debezium's change records, in their envelope or unwrapped, and each one's place in its database's log."""

import re
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from streamproc.events.times import EPOCH_END, MILLISECOND

Row: TypeAlias = dict[str, Any]

UNKNOWN = "?"  # the `op` of a row that was inserted or updated, without saying which
_NO_SCHEMA = Raw()
_ORDER_BITS = 20
_POSITIONS = range(2, 1 << 63)


class Origin(Struct, gc=False):
    """A change's `source`: when it was made, and where the log of PostgreSQL (`lsn`) or MySQL has it."""

    ts_ms: int | None = None
    ts_us: int | None = None
    lsn: int | str | None = None
    file: str | None = None
    pos: int | str | None = None
    row: int | None = None


_NO_ORIGIN = Origin()


class Change(Struct, gc=False):
    """A change record, or with `schema` and `payload` the wrapper of one. Any other object has no `op`."""

    op: Literal["", "c", "r", "u", "d", "t", "m", "?"] = ""
    before: Row | UnsetType | None = UNSET
    after: Row | UnsetType | None = UNSET
    source: Origin | None = None
    ts_ms: int | None = None
    schema: Raw = _NO_SCHEMA
    payload: "Change | None" = None


decode_change = msgspec.json.Decoder(Change).decode


def unwrapped_change(row: Row, *, known: bool) -> Change | None:
    """The change that a row from ExtractNewRecordState stands for. Unless that is `known`, its added fields show it."""
    if not known and "__deleted" not in row and "__op" not in row:
        return None
    op: Any = "d" if str(row.get("__deleted")).lower() == "true" else row.get("__op")
    added = {name: row.get(f"__source_{name}", row.get(f"__{name}")) for name in Origin.__struct_fields__}
    try:
        origin = msgspec.convert(added, Origin, strict=False)
    except msgspec.ValidationError:
        origin = None
    return Change(op if op in ("c", "r", "u", "d") else "?", None, row, origin)


def change_times(changes: list[Change]) -> list[int]:
    """When the database made each change, or else when the connector saw it, or else 0."""
    origins = [change.source or _NO_ORIGIN for change in changes]
    times = [
        origin.ts_us or (origin.ts_ms or change.ts_ms or 0) * MILLISECOND
        for origin, change in zip(origins, changes, strict=True)
    ]
    return times if min(times) >= 0 and max(times) < EPOCH_END else [time * (0 < time < EPOCH_END) for time in times]


def first_arrival(now: int) -> int:
    """The least position that a change gets from now on if it has neither a place in the log nor a time."""
    return now // MILLISECOND << _ORDER_BITS


class LogOrder:
    """Gives one source's changes positions that grow as its database's log does, at least 2 apart. 0 is none."""

    def __init__(self) -> None:
        self._snapshot = self._count = self._last = 0

    def positions(self, changes: list[Change], now: int) -> list[int]:
        """The positions of these changes, which are given in the order that they came in."""
        places: list[Any] = [(change.source or _NO_ORIGIN).lsn for change in changes]
        is_usual = set(map(type, places)) == {int} and "r" not in [change.op for change in changes]
        if is_usual and min(places) >= max(self._snapshot, 2) and max(places) in _POSITIONS:
            return places
        return [self._position(change, now) for change in changes]

    def _position(self, change: Change, now: int) -> int:
        origin = change.source or _NO_ORIGIN
        if type(origin.lsn) is int and origin.lsn in _POSITIONS:
            if change.op == "r":
                self._snapshot = origin.lsn
            # A transaction that was open as the snapshot began wrote to the log before it, yet is not in it.
            return origin.lsn if origin.lsn >= self._snapshot else 0
        if type(origin.pos) is int and (file := re.search(r"\.(\d{1,9})$", origin.file or "")):
            position = (int(file[1]) << 42) + (origin.pos << 10) + 2 * (origin.row or 0)
            return position if position in _POSITIONS else 0
        if change.op == "r":
            return 0
        # With no place in the log, the order of arrival stands for it, under a clock that outlasts a restart.
        if 0 < (time := origin.ts_ms or change.ts_ms or 0) < 1 << 42:
            self._count += 2
            return time << _ORDER_BITS | self._count % (1 << _ORDER_BITS)
        self._last = max(self._last + 2, first_arrival(now))
        return self._last
