"""The plan for each shape of JSON object, and which of the columns that a source names have been seen."""

from functools import lru_cache
from typing import Any

from streamproc.errors import UsageError
from streamproc.events.decode import attempt
from streamproc.sources.columns import Plan, make_plan, no_such_column, plain_name, required_fields, telling_names
from streamproc.sources.debezium import Row
from streamproc.sources.records import decode_object, find, paths_in, within_row
from streamproc.sources.source import FIELDS, TYPES, Findings, Source

_DEEPEST_SHOWN = 4
_SAMPLE = 200
_MOST_SHAPES, _MOST_KEYS = 64, 200


class Shapes:
    """`plan(keys, kind, changed)` gives the plan for objects with these keys, or else why there is none."""

    def __init__(self, source: Source, findings: Findings) -> None:
        self._source, self._findings = source, findings
        self._telling = telling_names(source)
        self.plan = lru_cache(maxsize=256)(self._make_plan)
        # Columns that no object has had a value for.
        self._unseen = {column: flag for flag, column, field in source.named_columns() if field not in source.shared}
        self._sample: list[Row] = []

    def reduced(self, keys: tuple[str, ...], shapes: int) -> tuple[str, ...]:
        """The keys, after so many other shapes in a batch. Keys that are data, not names, would each cost a plan."""
        if shapes < _MOST_SHAPES and len(keys) < _MOST_KEYS:
            return keys
        return tuple(key for key in keys if plain_name(key) in self._telling)

    def require_mapped_columns(self) -> None:
        """Raise UsageError if objects were read and none had some column that the source names."""
        for column, flag in self._unseen.items() if self._sample else ():
            paths = dict.fromkeys(path for row in self._sample for path in paths_in(row, _DEEPEST_SHOWN))
            raise no_such_column(flag, column, list(paths))

    def note(self, rows: list[Row], plan: Plan | None, message: Any = b"{}") -> None:
        """Strike off the named columns that these rows have, or the `message` around the first."""
        if self._unseen:
            whole = attempt(decode_object, 0, message, []) or {}
            if len(self._sample) < _SAMPLE:
                self._sample.append(rows[0])
            around = [whole, whole.get("payload") or {}]
            for column in list(self._unseen):
                paths = plan.paths_of(column) if plan else ()
                if plan and all(
                    _has(rows, path) or _has(rows, within_row(path)) or _has(around, path) for path in paths
                ):
                    del self._unseen[column]

    def _make_plan(self, keys: tuple[str, ...], kind: str | None, changed: bool) -> Plan | str:
        # In an event of the standard form, no other key stands in for a field that it leaves out.
        standard = bool(self._source.plain and kind and {*required_fields(TYPES.index(kind))} <= {*keys})
        self._findings.note(keys, {})
        try:
            plan = make_plan(FIELDS if standard else keys, self._source, open_ended=True, changed=changed)
        except UsageError as error:
            reason: str = error.args[0]
            return reason
        self._findings.note((), {name: parts for name, parts in plan.columns if not standard or name in keys})
        return plan._replace(standard=standard)


def _has(rows: list[Row], path: str) -> bool:
    return any(isinstance(row, dict) and find(row, path, ...) is not ... for row in rows)
