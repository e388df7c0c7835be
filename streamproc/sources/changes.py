"""Turning a database's changes into events: which count, when each happened, and what an update or a delete undoes."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamproc.events.times import EPOCH_UNITS, NEVER
from streamproc.sources.columns import WHERE, Plan
from streamproc.sources.debezium import Change, Row, change_times
from streamproc.sources.records import ConnectRows, find, within_row
from streamproc.sources.rows import FieldReader, History, SourceRows

NO_BEFORE = (
    "the delete does not say what was deleted, as `before` holds only the table's key. In PostgreSQL, run "
    "ALTER TABLE ... REPLICA IDENTITY FULL; in MySQL, set binlog_row_image=FULL"
)
_NO_ROW = "the change record holds no row. If a table was truncated, send a `delete` for each of its items"
_IDS = ("user", "item", "followee", "type")
_PLACEHOLDERS = (None, 0, "", "0", "AA==", "00000000-0000-0000-0000-000000000000", {"scale": 0, "value": "AA=="})
_FIRST_TIME = EPOCH_UNITS[-1][0]


def _is_placeholder(cell: Any) -> bool:
    """Whether this is what Debezium writes for a column that the log left out."""
    return cell in _PLACEHOLDERS or (type(cell) is str and cell.startswith("1970-01-01"))


class Screen:
    """Compares the old and new rows of changes that share a plan."""

    def __init__(self, plan: Plan, rows: ConnectRows) -> None:
        def paths(*fields: str) -> list[str]:
            chosen = [path for field, parts in plan.columns if field in fields or not fields for path in parts]
            return [within_row(path) for path in chosen if rows.holds(path)]

        self._is_post = plan.type == "post"
        self._ids, self._times, self._chosen_by = paths(*_IDS), paths("ts"), paths(WHERE)
        self._read = paths()
        self._values = paths("value", "hide_when", WHERE, *_IDS) if paths("value") and not self._is_post else self._read

    def fault(self, change: Change) -> str | None:
        """Why a change that is no insert or update cannot be used."""
        row = change.after or change.before
        if change.op != "d" or not row:
            return NO_BEFORE if change.op == "d" else _NO_ROW
        return NO_BEFORE if self._lacks_ids(row) else None

    def is_idle(self, change: Change) -> bool:
        """Whether an update is seen to have left alone all that gives its event."""
        return not self._differ(change, self._values)

    def moved_time(self, change: Change) -> bool:
        """Whether an update is seen to have given a vote or the like a new time of its own."""
        return not self._is_post and self._differ(change, self._times)

    def displaced(self, change: Change) -> Change | None:
        """The deletion of the old row, if an update made it another user's or item's, or may have unchosen it."""
        if self._is_post or not self._differ(change, self._ids + self._chosen_by):
            return None
        deletion = msgspec.structs.replace(change, op="d", after=None)
        return None if self.fault(deletion) else deletion

    def _lacks_ids(self, row: Row) -> bool:
        if not all(_is_placeholder(find(row, path)) for path in self._times):
            return False
        if self._times and not self._is_post and any(_is_placeholder(find(row, path)) for path in self._chosen_by):
            return True
        if not any(_is_placeholder(find(row, path)) for path in self._ids):
            return False
        # 0 is a real id where the ids are the table's key, and so are all that the row holds.
        others = (cell for name, cell in row.items() if name not in self._ids and not name.startswith("__"))
        return not all(map(_is_placeholder, others))

    @staticmethod
    def _differ(change: Change, paths: list[str]) -> bool:
        return any(find(change.before, path) != find(change.after, path) for path in paths)


class Dating:
    """Dates one source's changes. A row keeps its own time when it changes, but the change must come later to count."""

    def __init__(self, fields: FieldReader) -> None:
        self._fields, self._latest = fields, 0

    def history(
        self, table: SourceRows, plan: Plan, changes: list[Change], positions: list[int], moved: list[int], now: int
    ) -> History:
        """What the changes say beyond their rows. Those at `moved` are updates that gave the row a new time."""
        ops = np.frombuffer("".join([change.op for change in changes]).encode(), "S1")
        deleted, unknown = ops == b"d", ops == b"?"
        revised = deleted | unknown | (ops == b"u")
        own, faults = self._fields.times("ts", table, plan)
        own = np.where(revised & (own < _FIRST_TIME), NEVER, own)
        dated, changed = own != NEVER, np.array(change_times(changes), np.int64)
        undated = np.where(changed > 0, changed, self._last_seen(own, now))
        # A microsecond later, so as to replace the same row in a table that was loaded before.
        later = np.where(dated, np.maximum(own + 1, changed * ~unknown), undated)
        times = np.where(revised, later, np.where(dated | (changed == 0), own, changed))
        times[moved] = np.where(dated[moved], own[moved], times[moved])
        first = np.where(revised & ~deleted & (times != own), own, NEVER)
        known = {
            "ts": (np.where(plan.drafts & ~dated & ~deleted, NEVER, times), _without(faults, deleted)),
            "log_position": (np.where(places := np.array(positions, np.int64), places, NEVER), {}),
            "row_created": (first, {}),
        }
        return History(known, revised, deleted)

    def _last_seen(self, own: NDArray[np.int64], now: int) -> NDArray[np.int64]:
        """For a change that gives no time at all: just after the latest of the rows before it."""
        seen = np.maximum.accumulate(np.append(self._latest, np.where(own <= now, own, 0)))[1:]
        self._latest = int(seen[-1])
        return np.where(seen > 0, seen + 1, now)


def _without(faults: dict[int, str], rows: NDArray[np.bool_]) -> dict[int, str]:
    return {at: reason for at, reason in faults.items() if not rows[at]}
