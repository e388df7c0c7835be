"""Some rows of a site's own table, and reading one field of an event from them."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamproc.events.decode import NOT_UTF8
from streamproc.events.fields import FORMS, Form
from streamproc.events.table import SIZE_BITS, SIZE_MASK, too_long
from streamproc.events.time_columns import Column, Faults, too_far_ahead
from streamproc.events.times import NEVER
from streamproc.events.vectors import read_cell
from streamproc.sources import cells, dates
from streamproc.sources.columns import Plan
from streamproc.sources.guesses import require_ids
from streamproc.sources.meanings import SWITCH_WORDS
from streamproc.sources.source import Findings, Source, fold

UNDECODED = "\uffff"  # stands in a text file's cell for bytes that were not UTF-8


class History(NamedTuple):
    """What a database's changes say beyond their rows."""

    known: dict[str, Column]  # fields that are read already
    revised: NDArray[np.bool_]  # the rows that may replace an earlier state of themselves
    deleted: NDArray[np.bool_]


class SourceRows(NamedTuple):
    """Some rows of a source. `places` gives each row's line or message, and `raw` a row's text by its index.

    Cells of a `loose` table were saved as text, which blurs them: spaces around one mean nothing, and 42.0 is 42.
    """

    places: NDArray[np.int64]
    column: Callable[[str], cells.Cells]
    raw: Callable[[int], bytes]
    loose: bool = False
    history: History | None = None


class FieldReader:
    """Reads one source's fields. If it `learns`, dates that show the order of day and month settle it from then on."""

    def __init__(self, source: Source, findings: Findings, *, learns: bool) -> None:
        self.source, self.findings, self._learns = source, findings, learns
        findings.date_order = source.date_order

    def field(
        self,
        name: str,
        table: SourceRows,
        plan: Plan,
        known: dict[str, Column],
        strings: list[NDArray[np.uint8]],
        now: int,
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_], Faults]:
        """A field as a table holds it, the rows that lack it, and those in which it is wrong."""
        columns, form = dict(plan.columns), FORMS[name]
        if name not in columns and name not in self.source.set and name not in known:
            return np.zeros(len(table.places), np.int64), np.ones(len(table.places), bool), {}
        if form is Form.TIME:
            column, wrong = known.get(name) or self.times(name, table, plan)
            return column, column == NEVER, wrong | too_far_ahead(column, now)
        if form is Form.POSITION:
            column, wrong = known.get(name) or self.choices(name, table, columns, _position)
            return column, column == NEVER, wrong
        if form is Form.FLAG:
            column, wrong = self.choices(name, table, columns, _switch)
            return np.where(column == 1, 1, -1), column == NEVER, wrong
        column, wrong = self._spans(name, table, columns, strings)
        return column, column & SIZE_MASK == 0, wrong

    def texts(self, name: str, table: SourceRows, columns: dict[str, tuple[str, ...]]) -> tuple[cells.Texts, Faults]:
        if name in self.source.set:
            return pa.repeat(self.source.set[name], len(table.places)), {}
        if FORMS.get(name) is Form.VECTOR:
            return _vectors(table.column(columns[name][0]))
        is_id = FORMS.get(name) is Form.ID
        is_text = FORMS.get(name) is Form.TEXT
        parts: list[cells.Texts] = []
        faults: Faults = {}
        for column in columns[name]:
            texts, wrong = cells.as_texts(table.column(column), ids=is_id)
            if table.loose and not is_text:
                texts = cells.trimmed(texts)
            if table.loose and is_id:
                texts, wrong = cells.repair_ids(texts)
            if table.loose and UNDECODED.encode() in cells.layout(texts)[0].tobytes():
                wrong |= dict.fromkeys(cells.places(pc.match_substring(texts, UNDECODED)), NOT_UTF8)
            parts.append(texts)
            faults |= wrong
        if len(parts) > 1 and is_text:
            return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, " ", null_handling="replace")), faults
        return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, " "), faults

    def choices(
        self, name: str, table: SourceRows, columns: dict[str, tuple[str, ...]], read: Callable[[str], int]
    ) -> Column:
        if name not in columns and name not in self.source.set:
            return np.full(len(table.places), NEVER), {}
        texts, unfit = self.texts(name, table, columns)
        numbers, wrong = cells.read_distinct(texts, read)
        return numbers, wrong | unfit

    def times(self, name: str, table: SourceRows, plan: Plan) -> Column:
        """A field's times, with NEVER for one that is absent or wrong."""
        zone, columns = self.source.timezone, dict(plan.columns)
        if name not in columns and name not in self.source.set:
            return np.full(len(table.places), NEVER), {}
        if len(columns.get(name, ())) == 1 and not table.loose:
            typed = table.column(columns[name][0])
            if not isinstance(typed, list) and (found := cells.regular_times(typed, zone)):
                return found
        texts, unfit = self.texts(name, table, columns)
        with suppress(pa.ArrowInvalid):
            if found := cells.regular_times(texts, zone):
                return found[0], found[1] | unfit
        if self._learns and not self.findings.date_order:
            self.findings.date_order = dates.shown_order(texts.drop_null().to_pylist())
        order = self.findings.date_order
        times, wrong = cells.read_distinct(texts, lambda text: dates.parse_spelled(text, zone, order))
        return times, wrong | unfit

    def _spans(
        self, name: str, table: SourceRows, columns: dict[str, tuple[str, ...]], strings: list[NDArray[np.uint8]]
    ) -> Column:
        """Add the field's cells to `strings`, and give their spans."""
        texts, faults = self.texts(name, table, columns)
        if name == "item" and self._learns and len(texts) and "item" in columns and "item" not in self.source.map:
            require_ids(columns["item"][0], texts)
        if name == "user" and not table.loose:  # an empty one would pass for an anonymous like
            faults |= dict.fromkeys(cells.places(pc.equal(texts, "")), "is empty")
        if self.source.prefix and name in ("item", "id"):
            texts = pc.if_else(pc.equal(texts, ""), "", pc.binary_join_element_wise(self.source.prefix, texts, ""))
        data, starts, sizes = cells.layout(texts)
        faults |= too_long(name, sizes)
        spans = (starts + sum(map(len, strings))) << SIZE_BITS | sizes & SIZE_MASK
        strings.append(data)
        return spans, faults


def _vectors(column: cells.Cells) -> tuple[cells.Texts, Faults]:
    vectors: list[str | None] = [None] * len(column)
    faults: Faults = {}
    for at, cell in enumerate(column if isinstance(column, list) else column.to_pylist()):
        try:
            vectors[at] = read_cell(cell)
        except ValueError as error:
            faults[at] = str(error)
    return pa.array(vectors, pa.string()), faults


def _position(cell: str) -> int:
    if not (cell.isdecimal() and 0 < int(cell) < 1 << 63):
        raise ValueError("must be a positive whole number")
    return int(cell)


def _switch(cell: str) -> int:
    if fold(cell) not in SWITCH_WORDS:
        raise ValueError("must be true or false")
    return SWITCH_WORDS[fold(cell)]
