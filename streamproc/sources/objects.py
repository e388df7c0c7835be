"""JSON objects in a site's own shape. Each is understood by its own keys, so that an odd one harms no other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from streamproc.errors import UsageError
from streamproc.events.decode import Decoded, Refusal, attempt, join_decoded, refusal, split_messages
from streamproc.events.fields import DETAIL_FIELDS
from streamproc.events.types import BAN, DELETE, FOLLOW, HIDE, LIKE, POST, VOTE
from streamproc.sources.columns import Plan, make_plan, no_such_column
from streamproc.sources.debezium import Record, change_time, earlier_state, open_change
from streamproc.sources.mapping import Mapper, SourceRows
from streamproc.sources.source import Findings, Source

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
# Among standard events, a missing type is a fault and no other key stands in for an optional field.
_STANDARD_KEYS = ("type", *(name for name in DETAIL_FIELDS if name not in ("followee", "id")))
_DEEPEST_SHOWN = 4


class ObjectReader:
    """Decodes one source's messages through its mapping."""

    def __init__(self, source: Source, findings: Findings, *, learns: bool = True) -> None:
        self._mapper = Mapper(source, findings, learns=learns)
        self._plan = lru_cache(maxsize=256)(self._make_plan)
        # Mappings that no object has had a value for.
        self._unseen = {field: column for field, column in source.map.items() if field not in source.shared}
        self._sample: list[Record] = []

    def decode(self, messages: Iterable[tuple[int, bytes | None]], now: int, *, standard: bool = False) -> Decoded:
        """Decode placed messages, as `events.decode.decode` does. If `standard`, they come from a standard log."""
        refusals: list[Refusal] = []
        objects = list(split_messages(messages, refusals))  # an object's own place is its index here
        records: list[Record] = [attempt(_decode_object, place, raw, refusals) for place, raw in objects]
        shapes: dict[tuple[tuple[str, ...], str], list[int]] = defaultdict(list)
        for at, row in enumerate(records):
            if row is None:
                continue
            if ("op" in row or "payload" in row) and (opened := open_change(row)):
                row, records[at] = opened
                shapes[tuple(row), str(records[at]["payload"]["op"])].append(at)
            else:
                shapes[tuple(row), ""].append(at)
        groups: dict[tuple[Plan, str], list[int]] = defaultdict(list)
        for (keys, operation), members in shapes.items():
            if self._unseen and len(self._sample) < 200:
                self._sample.append(records[members[0]])
            if isinstance(plan := self._plan(keys, standard), str):
                refusals += [refusal(objects[at][0], plan, objects[at][1]) for at in members]
            else:
                groups[plan, operation if operation in ("u", "d") else ""] += members
        parts = [self._decode_group(*key, members, records, objects, now) for key, members in groups.items()]
        events, indices, refused = join_decoded(parts)
        places = np.array([place for place, _ in objects], np.int64)
        refusals += [bad._replace(message=objects[bad.message][0]) for bad in refused]
        return Decoded(events, places[indices], sorted(refusals, key=lambda bad: bad.message))

    def require_mapped_columns(self) -> None:
        """Raise UsageError if objects were read and none had some mapped column."""
        for field, column in self._unseen.items() if self._sample else ():
            paths = dict.fromkeys(path for record in self._sample for path in _paths(record, _DEEPEST_SHOWN))
            raise no_such_column(field, column, list(paths))

    def _make_plan(self, keys: tuple[str, ...], standard: bool) -> Plan | str:
        names = list(dict.fromkeys(keys + _STANDARD_KEYS)) if standard else keys
        self._mapper.findings.note(keys, {})
        try:
            plan = make_plan(names, self._mapper.source, open_ended=True)
        except UsageError as error:
            reason: str = error.args[0]
            return reason
        self._mapper.findings.note(
            (), {name: parts for name, parts in plan.columns if not standard or parts[0] in keys}
        )
        return plan

    def _decode_group(
        self,
        plan: Plan,
        operation: str,
        members: list[int],
        batch: list[Record],
        objects: list[tuple[int, Any]],
        now: int,
    ) -> Decoded:
        records, columns = [batch[at] for at in members], dict(plan.columns)
        for field in list(self._unseen):
            if field not in columns or all(any(_holds(r, path) for r in records) for path in columns[field]):
                del self._unseen[field]
        table = SourceRows(np.array(members), lambda path: _column(records, path), lambda at: objects[members[at]][1])
        if not operation or (operation == "u" and plan.type == "post"):
            return self._mapper.decode(table, plan, now)
        # A row keeps its creation time when it is changed or deleted, but the change must come later to count.
        time_paths = columns.get("ts", ())
        times = [_time_of_change(record, time_paths, operation) for record in records]
        changed = table._replace(column=lambda path: times if path == "\0" else _column(records, path))
        plan_of_change = plan._replace(columns=tuple((columns | {"ts": ("\0",)}).items()))
        decoded = self._mapper.decode(changed, plan_of_change, now)
        return _undone(decoded) if operation == "d" else decoded


def _time_of_change(record: Record, paths: Sequence[str], operation: str) -> Any:
    """The row's own time if an update is seen to have moved it, and otherwise the time of the change."""
    own = [_find(record, path) for path in paths]
    earlier = earlier_state(record) if operation == "u" else None
    moved = earlier is not None and own != [_find(earlier, path) for path in paths]
    return (None if moved else change_time(record)) or (own[0] if len(own) == 1 else " ".join(map(str, own)))


def _undone(decoded: Decoded) -> Decoded:
    """What deleting these events' rows means: a post is deleted, and whatever has a value is taken back."""
    rows = decoded.events.rows
    kept = np.flatnonzero(np.isin(rows["kind"], (VOTE, LIKE, FOLLOW, HIDE, BAN, POST)))
    posts = rows["kind"] == POST
    rows["value"] = posts
    rows["kind"][posts], rows["detail"][posts] = DELETE, -1
    return Decoded(decoded.events.take(kept), decoded.messages[kept], decoded.refusals)


def _column(records: list[Record], path: str) -> list[Any]:
    if "." in path:
        return [_find(record, path) for record in records]
    return [record.get(path) for record in records]


def _find(record: Any, path: str, absent: Any = None) -> Any:
    """The value at a key, or else at a dotted path, in which a number picks from a list."""
    if path in record:
        return record[path]
    for step in path.split("."):
        try:
            record = record[int(step) if type(record) is list else step]
        except (LookupError, TypeError, ValueError):
            return None if record is None else absent
    return record


def _holds(record: Record, path: str) -> bool:
    return _find(record, path, ...) is not ...


def _paths(record: Record, depth: int) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from (f"{key}.{path}" for path in _paths(value, depth - 1))
        else:
            yield key
