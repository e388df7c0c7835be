"""Turning the rows of a site's own table into events."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamproc.errors import about
from streamproc.events.decode import NOT_UTF8, Decoded, refusal
from streamproc.events.fields import FORMS, ROW_FIELDS, Form
from streamproc.events.table import (
    BLANK_DETAIL,
    ROW,
    SIZE_BITS,
    SIZE_MASK,
    Events,
    too_long,
)
from streamproc.events.time_columns import Column, Faults, too_far_ahead
from streamproc.events.times import NEVER
from streamproc.events.types import EVENT_TYPES, POST, VOTE
from streamproc.sources import cells, dates
from streamproc.sources.columns import Plan, required_fields
from streamproc.sources.source import FIELDS, OTHERS, SKIP, TYPES, Findings, Source, fold

UNDECODED = "\uffff"  # stands in a text file's cell for bytes that were not UTF-8

_SKIPPED = -2
_NO_KIND = len(TYPES)
_NUMBERS = {"1": 1, "-1": -1, "0": 0, SKIP: _SKIPPED}
_VOTE_WORDS = dict.fromkeys(["up", "upvote", "upvoted", "like", "agree", "yes", "for", "+"], 1)
_VOTE_WORDS |= dict.fromkeys(["down", "downvote", "downvoted", "dislike", "disagree", "no", "against"], -1)
_VOTE_WORDS |= dict.fromkeys(["pass", "abstain", "unvote", "unlike", "retract"], 0)
_SWITCH_WORDS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1) | dict.fromkeys(["0", "false", "f", "no", "n"], 0)

# By field, then by kind: whether the kind has the field, and whether it must. A row of no kind has nothing.
_HAS = {name: np.array([name in kind.__struct_fields__ for kind in EVENT_TYPES] + [False]) for name in FIELDS}
_NEEDS = {name: np.array([name in required_fields(kind) for kind in range(_NO_KIND)] + [False]) for name in FIELDS}


class SourceRows(NamedTuple):
    """Some rows of a source. `places` gives each row's line or message, and `raw` a row's text by its index.

    Cells of a `loose` table were saved as text, which blurs them: spaces around one mean nothing, and 42.0 is 42.
    """

    places: NDArray[np.int64]
    column: Callable[[str], cells.Cells]
    raw: Callable[[int], bytes]
    loose: bool = False


class Mapper:
    """Reads one source's tables. If it `learns`, dates that show the order of day and month settle it from then on."""

    def __init__(self, source: Source, findings: Findings, *, learns: bool = True) -> None:
        self.source, self.findings, self._learns = source, findings, learns
        self._meanings = {fold(cell): fold(meaning) for cell, meaning in source.values.items()}
        findings.date_order = source.date_order

    def decode(self, table: SourceRows, plan: Plan, now: int) -> Decoded:
        """The table's events, in its order. A bad row is refused for its first fault."""
        columns, size = dict(plan.columns), len(table.places)
        given = columns.keys() | self.source.set.keys()
        rows, details, strings = np.zeros(size, ROW), {}, [np.empty(0, np.uint8)]
        kinds, rows["value"], faults = self._kinds_and_values(table, plan)
        present = np.bincount(kinds, minlength=_NO_KIND + 1) > 0
        for name in (name for name, form in FORMS.items() if form is not Form.VALUE):
            if not (_HAS if name in given else _NEEDS)[name][present].any():
                continue
            wrong: Faults = {}
            if name not in given:
                column, absent = np.zeros(size, np.int64), np.ones(size, bool)
            elif FORMS[name] is Form.TIME:
                column, wrong = self._times(name, table, columns)
                absent, wrong = column == NEVER, wrong | too_far_ahead(column, now)
            elif FORMS[name] is Form.POSITION:
                column, wrong = self._choices(name, table, columns, _position)
                absent = column == NEVER
            elif FORMS[name] is Form.FLAG:
                column, wrong = self._choices(name, table, columns, _switch)
                column, absent = np.where(column == 1, 1, -1), column == NEVER
            else:
                column, wrong = self._spans(name, table, columns, strings)
                absent = column & SIZE_MASK == 0
            missing = dict.fromkeys(np.flatnonzero(absent & _NEEDS[name].take(kinds)).tolist(), "is missing")
            has = kinds == POST if name == "author" and plan.user_posts else _HAS[name].take(kinds)
            faults = {at: about(name, why) for at, why in (missing | wrong).items() if has[at]} | faults
            used = has & ~absent
            if name in ROW_FIELDS:
                rows[name] = column * used
            else:
                details[name] = column, used
        rows["ts"] += self.source.delay
        rows["kind"] = kinds
        good = kinds != _NO_KIND
        good[list(faults)] = False
        self.findings.skipped += size - len(faults) - int(good.sum())
        events, kept = Events(rows, _pack_details(rows, details), np.concatenate(strings)), np.flatnonzero(good)
        refusals = [refusal(int(table.places[at]), faults[at], table.raw(at)) for at in sorted(faults)]
        return Decoded(events if len(kept) == size else events.take(kept), table.places[kept], refusals)

    def _kinds_and_values(self, table: SourceRows, plan: Plan) -> tuple[NDArray[np.int64], NDArray[np.int64], Faults]:
        columns, size = dict(plan.columns), len(table.places)
        valued = "value" in columns or "value" in self.source.set
        faults: Faults = {}
        if plan.type:
            kinds = np.full(size, TYPES.index(plan.type))
        else:
            kinds, wrong = self._choices("type", table, columns, partial(self._kind, valued))
            wrong = dict.fromkeys(np.flatnonzero(kinds == NEVER).tolist(), "is missing") | wrong
            faults = {at: f"`type` {why}" for at, why in wrong.items()}
            kinds[(kinds == NEVER) | (kinds == _SKIPPED)] = _NO_KIND
        values = np.ones(size, np.int64)
        votes = kinds == VOTE
        for chosen, is_vote in ((votes, True), (_HAS["value"].take(kinds) & ~votes, False)):
            if not chosen.any() or not (valued or is_vote):
                continue
            # With no column of values, a type such as `upvote` gives the vote too.
            read = partial(self._value, is_vote)
            numbers, wrong = self._choices("value" if valued else "type", table, columns, read)
            if is_vote:
                missing = dict.fromkeys(np.flatnonzero(chosen & (numbers == NEVER)).tolist(), "is missing")
                wrong = missing | wrong if valued else missing
            faults |= {at: f"`value` {why}" for at, why in wrong.items() if chosen[at]}
            np.copyto(values, numbers, where=chosen & (numbers != NEVER))
        kinds[values == _SKIPPED] = _NO_KIND
        return kinds, values, faults

    def _kind(self, valued: bool, cell: str) -> int:
        word = fold(cell)
        meaning = self._meanings.get(word, word if word in TYPES else self._meanings.get(OTHERS, word))
        if meaning in TYPES:
            return TYPES.index(meaning)
        if meaning == SKIP and self._meanings:
            return _SKIPPED
        if not valued and (meaning in _NUMBERS or _VOTE_WORDS.get(meaning)):
            return VOTE
        raise ValueError(f"is `{cell[:40]}`, which is no type of event; translate it with --values, or use --set type=")

    def _value(self, is_vote: bool, cell: str) -> int:
        word = fold(cell)
        meaning = self._meanings.get(word, self._meanings.get(OTHERS, word))
        if meaning == SKIP and self._meanings:
            return _SKIPPED
        words = _VOTE_WORDS if is_vote else _VOTE_WORDS | _SWITCH_WORDS
        number = words.get(meaning, _NUMBERS.get(meaning))
        if number is None or number < -is_vote:
            accepted = "1, -1 or 0" if is_vote else "1 or 0"
            raise ValueError(f"is `{cell[:40]}`, not {accepted}; translate it with --values TEXT=1")
        return number

    def _texts(self, name: str, table: SourceRows, columns: dict[str, tuple[str, ...]]) -> tuple[cells.Texts, Faults]:
        if name in self.source.set:
            return pa.repeat(self.source.set[name], len(table.places)), {}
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

    def _choices(
        self, name: str, table: SourceRows, columns: dict[str, tuple[str, ...]], read: Callable[[str], int]
    ) -> Column:
        if name not in columns and name not in self.source.set:
            return np.full(len(table.places), NEVER), {}
        texts, unfit = self._texts(name, table, columns)
        numbers, wrong = cells.read_distinct(texts, read)
        return numbers, wrong | unfit

    def _times(self, name: str, table: SourceRows, columns: dict[str, tuple[str, ...]]) -> Column:
        zone = self.source.timezone
        if len(columns.get(name, ())) == 1 and not table.loose:
            typed = table.column(columns[name][0])
            if not isinstance(typed, list) and (found := cells.regular_times(typed, zone)):
                return found
        texts, unfit = self._texts(name, table, columns)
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
        texts, faults = self._texts(name, table, columns)
        if name == "user" and not table.loose:  # an empty one would pass for an anonymous like
            faults |= dict.fromkeys(cells.places(pc.equal(texts, "")), "is empty")
        if self.source.prefix and name in ("item", "id"):
            texts = pc.if_else(pc.equal(texts, ""), "", pc.binary_join_element_wise(self.source.prefix, texts, ""))
        data, starts, sizes = cells.layout(texts)
        faults |= too_long(name, sizes)
        spans = (starts + sum(map(len, strings))) << SIZE_BITS | sizes & SIZE_MASK
        strings.append(data)
        return spans, faults


def _position(cell: str) -> int:
    if not (cell.isdecimal() and 0 < int(cell) < 1 << 63):
        raise ValueError("must be a positive whole number")
    return int(cell)


def _switch(cell: str) -> int:
    if fold(cell) not in _SWITCH_WORDS:
        raise ValueError("must be true or false")
    return _SWITCH_WORDS[fold(cell)]


def _pack_details(
    rows: NDArray[np.void], columns: dict[str, tuple[NDArray[np.int64], NDArray[np.bool_]]]
) -> NDArray[np.void]:
    """Make a detail for each row that uses some of these columns, and point the rows at them."""
    detailed = np.flatnonzero(np.any([used for _, used in columns.values()], axis=0))
    details = BLANK_DETAIL.repeat(len(detailed))
    for name, (column, used) in columns.items():
        details[name] = np.where(used[detailed], column[detailed], details[name])
    rows["detail"] = -1
    rows["detail"][detailed] = np.arange(len(detailed))
    return details
