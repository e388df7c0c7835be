"""JSON objects in a site's own shape. Each is understood by its own keys, so that an odd one harms no other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET

from streamproc.events.decode import Decoded, Refusal, attempt, decode_each, join_decoded, refusal, split_messages
from streamproc.sources.changes import Dating, Screen
from streamproc.sources.columns import Plan
from streamproc.sources.connect_types import RowTypes, row_types
from streamproc.sources.debezium import Change, LogOrder, Row, decode_change, unwrapped_change
from streamproc.sources.mapping import Mapper
from streamproc.sources.records import ConnectRows, column_of, decode_object
from streamproc.sources.rows import SourceRows
from streamproc.sources.shapes import Shapes
from streamproc.sources.source import TYPES, Findings, Source


class _Batch(NamedTuple):
    """The objects being decoded. Until the end, an event or refusal is placed by its object's index here."""

    raws: Sequence[Any]
    now: int
    refusals: list[Refusal]

    def refuse(self, indices: Iterable[int], reason: str) -> None:
        self.refusals.extend(refusal(at, reason, self.raws[at]) for at in indices)

    def table(self, indices: Sequence[int], column: Any) -> SourceRows:
        return SourceRows(np.array(indices), column, lambda at: self.raws[indices[at]])


class ObjectReader:
    """Decodes one source's messages through its mapping."""

    def __init__(self, source: Source, findings: Findings, *, learns: bool = True) -> None:
        self._mapper = Mapper(source, findings, learns=learns)
        self._source, self._order, self._dating = source, LogOrder(), Dating(self._mapper.fields)
        self.shapes = Shapes(source, findings)
        self.has_changes = False

    def decode(self, messages: Iterable[tuple[int, bytes | None]], now: int) -> Decoded:
        """Decode placed messages, as `events.decode.decode` does."""
        refusals: list[Refusal] = []
        objects = list(split_messages(messages, refusals))
        batch = _Batch([raw for _, raw in objects], now, [])
        changes, schemas = _enveloped(batch.raws)
        parts = self._decode_others(batch, changes, schemas) if None in changes else []
        parts += self._decode_changes(batch, changes, schemas)
        events, indices, refused = join_decoded(parts)
        places = np.array([place for place, _ in objects], np.int64)
        refusals += [bad._replace(message=objects[bad.message][0]) for bad in sorted(refused + batch.refusals, key=_at)]
        return Decoded(events, places[indices], sorted(refusals, key=_at))

    def _decode_others(self, batch: _Batch, changes: list[Change | None], schemas: list[Any]) -> list[Decoded]:
        """Decode the plain objects, and put those that are unwrapped changes among `changes`."""
        shapes: dict[tuple[Any, ...], tuple[list[int], list[Row]]] = defaultdict(lambda: ([], []))
        for at in [at for at, change in enumerate(changes) if change is None]:
            if (row := attempt(decode_object, at, batch.raws[at], batch.refusals)) is None:
                continue
            types = None
            if len(row) == 2 and isinstance(row.get("payload"), dict) and not isinstance(row.get("schema", ""), str):
                row, types = row["payload"], row_types(bytes(schemas[at]))
            # Rows that can be hidden and shown again keep one time, so only their order tells which is the latest.
            if change := unwrapped_change(row, known=bool(self._source.hide_when or (types and types.is_captured))):
                changes[at] = change
                continue
            keys, kind = self.shapes.reduced(tuple(row), len(shapes)), row.get("type")
            indices, rows = shapes[keys, kind if kind in TYPES else None, types and bytes(schemas[at])]
            indices.append(at)
            rows.append(row)
        plans: dict[Any, tuple[list[int], list[Row]]] = defaultdict(lambda: ([], []))
        for (keys, kind, schema), (indices, rows) in shapes.items():
            if isinstance(plan := self.shapes.plan(keys, kind, False), str):
                self.shapes.note(rows[:1], None)
                batch.refuse(indices, plan)
            else:
                joined = plans[plan, schema and (keys, schema)]
                joined[0].extend(indices)
                joined[1].extend(rows)
        parts = []
        for (plan, wrapping), (indices, rows) in plans.items():
            self.shapes.note(rows, plan)
            column: Any = partial(column_of, rows)
            if wrapping:
                column = self._connect_rows(batch, indices, rows, row_types(wrapping[1]), plan).column
            parts.append(self._mapper.decode(batch.table(indices, column), plan, batch.now))
        return parts

    def _decode_changes(self, batch: _Batch, found: list[Change | None], schemas: list[Any]) -> list[Decoded]:
        indices = [at for at, change in enumerate(found) if change is not None]
        if not (changes := [change for change in found if change is not None]):
            return []
        self.has_changes = True
        positions = self._order.positions(changes, batch.now)
        shapes: list[Any] = [tuple(change.after or change.before or ()) for change in changes]
        if shapes.count(shapes[0]) == len(shapes) and schemas.count(schemas[0]) == len(schemas):
            return [
                self._decode_alike(
                    batch, self.shapes.reduced(shapes[0], 0), bytes(schemas[0]), indices, changes, positions
                )
            ]
        groups: dict[tuple[Any, bytes], list[int]] = defaultdict(list)
        for member, (at, keys) in enumerate(zip(indices, shapes, strict=True)):
            groups[self.shapes.reduced(keys, len(groups)), bytes(schemas[at])].append(member)
        return [
            self._decode_alike(batch, *shape, *([held[m] for m in members] for held in (indices, changes, positions)))
            for shape, members in groups.items()
        ]

    def _decode_alike(self, batch: _Batch, keys: tuple[str, ...], schema: bytes, *alike: list[Any]) -> Decoded:
        """Decode changes whose rows have the same keys and types, given as their indices, records and positions."""
        indices, changes, positions = alike
        first, types = [changes[0].after or changes[0].before or {}], row_types(schema)
        plan = self.shapes.plan(keys, None, True) if first[0] else Plan((), None, False)
        if isinstance(plan, str):
            self.shapes.note(first, None)
            batch.refuse(indices, plan)
            return join_decoded([])
        screen = Screen(plan, self._connect_rows(batch, indices, first, types, plan))
        dropped, moved = set[int](), set[int]()
        for member in [m for m, change in enumerate(changes) if change.before or change.op == "d" or not change.after]:
            change = changes[member]
            if change.op == "d" or not change.after:
                if reason := screen.fault(change):
                    batch.refuse([indices[member]], reason)
                    dropped.add(member)
            elif screen.is_idle(change):
                self._mapper.findings.skipped += 1
                dropped.add(member)
            else:
                moved.update([member] * screen.moved_time(change))
                if deletion := screen.displaced(change):
                    indices.append(indices[member])
                    changes.append(deletion)
                    positions.append(max(positions[member] - 1, 0))
        kept: Sequence[int] = range(len(changes))
        if dropped:
            kept = [member for member in kept if member not in dropped]
            indices, changes, positions = ([held[member] for member in kept] for held in alike)
        if not changes:
            return join_decoded([])
        rows = self._connect_rows(batch, indices, [change.after or change.before for change in changes], types, plan)
        self.shapes.note(rows.rows, plan, batch.raws[indices[0]])
        table, moved_at = batch.table(indices, rows.column), [at for at, m in enumerate(moved and kept) if m in moved]
        history = self._dating.history(table, plan, changes, positions, moved_at, batch.now)
        return self._mapper.decode(table._replace(history=history), plan, batch.now)

    def _connect_rows(
        self, batch: _Batch, indices: list[int], rows: list[Row], types: RowTypes, plan: Plan
    ) -> ConnectRows:
        def whole(at: int) -> Row:
            return attempt(decode_object, 0, batch.raws[indices[at]], []) or {}

        return ConnectRows(rows, types, plan, self._source, whole)


def _enveloped(raws: Sequence[Any]) -> tuple[list[Change | None], list[Any]]:
    """For each object, the change that it records or else None, and the schema in its wrapper."""
    outer, failed = decode_each(decode_change, raws)
    if failed:
        rest, gaps = iter(outer), set(failed)
        outer = [Change() if at in gaps else next(rest) for at in range(len(raws))]
    inner = [change.payload or change for change in outer]
    changes = [c if c.op and (c.after is not UNSET or c.before is not UNSET) else None for c in inner]
    return changes, [change.schema for change in outer]


def _at(bad: Refusal) -> int:
    return bad.message
