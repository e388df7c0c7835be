"""Getting a column out of JSON objects, by a key or a dotted path."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from streamproc.events.fields import FORMS, Form
from streamproc.sources.cells import Cells
from streamproc.sources.columns import Plan
from streamproc.sources.connect_types import RowTypes, as_plain, as_times
from streamproc.sources.debezium import Row
from streamproc.sources.source import Source

decode_object = msgspec.json.Decoder(Row).decode


def column_of(rows: list[Row], path: str) -> list[Any]:
    """Each row's cell, or None."""
    if "." in path:
        return [find(row, path) for row in rows]
    return [row.get(path) for row in rows]


def find(record: Any, path: str, absent: Any = None) -> Any:
    """The value at a key, or else at a dotted path, in which a number picks from a list."""
    if path in record:
        return record[path]
    for step in path.split("."):
        try:
            record = record[int(step) if type(record) is list else step]
        except (LookupError, TypeError, ValueError):
            return None if record is None else absent
    return record


def paths_in(record: Row, depth: int) -> Iterator[str]:
    """The dotted path of every value, down to this depth."""
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from (f"{key}.{path}" for path in paths_in(value, depth - 1))
        else:
            yield key


def within_row(path: str) -> str:
    """A path may start at the row, at the change or at its wrapper."""
    return path.removeprefix("payload.").removeprefix("after.")


class ConnectRows:
    """Rows from Kafka Connect that have the same keys and types. `whole` gives the message around one."""

    def __init__(
        self, rows: list[Row], types: RowTypes, plan: Plan, source: Source, whole: Callable[[int], Row]
    ) -> None:
        self.rows, self._types, self._source, self._whole = rows, types, source, whole
        self._forms = {path: FORMS.get(field) for field, paths in reversed(plan.columns) for path in paths}

    def holds(self, path: str) -> bool:
        """Whether the path leads into the row, and not to what the connector says about it."""
        name = within_row(path)
        return name in self.rows[0] or name.partition(".")[0] in self.rows[0]

    def column(self, path: str) -> Cells:
        """The cells at a path, as the database's own column would give them."""
        if not self.holds(path):
            messages = [self._whole(at) for at in range(len(self.rows))]
            changes = [inner if isinstance(inner := whole.get("payload"), dict) else whole for whole in messages]
            return column_of(changes, path.removeprefix("payload."))
        name = within_row(path)
        cells, field, form = column_of(self.rows, name), (self._types.columns or {}).get(name), self._forms.get(path)
        if form is Form.TIME:
            return as_times(cells, field, local=self._source.timezone is not None)
        return as_plain(cells, field, is_decimal=name in self._source.decimals, is_id=form is Form.ID)
