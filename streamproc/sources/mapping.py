"""Turning the rows of a site's own table into events."""

from functools import partial

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamproc.errors import about
from streamproc.events.decode import Decoded, join_decoded, refusal
from streamproc.events.fields import FORMS, ROW_FIELDS, Form
from streamproc.events.table import BLANK_DETAIL, ROW, Events
from streamproc.events.time_columns import Faults
from streamproc.events.times import NEVER
from streamproc.events.types import BAN, DELETE, EVENT_TYPES, HIDE, POST, VOTE
from streamproc.sources import cells, selection
from streamproc.sources.columns import HIDE_WHEN, Plan, plain_name, required_fields
from streamproc.sources.meanings import SKIPPED, Meanings
from streamproc.sources.rows import FieldReader, History, SourceRows
from streamproc.sources.source import FIELDS, NOT, TYPES, Findings, Source

_NO_KIND = len(TYPES)
_KEPT_BY_DELETES = ("ts", "item", "user", "followee", "id", "log_position")  # the rest may be placeholders
_MOST_CELLS = 1000

# By field, then by kind: whether the kind has the field, and whether it must. A row of no kind has nothing.
_HAS = {name: np.array([name in kind.__struct_fields__ for kind in EVENT_TYPES] + [False]) for name in FIELDS}
_NEEDS = {name: np.array([name in required_fields(kind) for kind in range(_NO_KIND)] + [False]) for name in FIELDS}


class Mapper:
    """Reads one source's tables. If it `learns`, they are parts of one file, whose cells bear on each other."""

    def __init__(self, source: Source, findings: Findings, *, learns: bool = True) -> None:
        self.source, self.findings, self._learns = source, findings, learns
        self._meanings = Meanings(source, findings)
        self.fields = FieldReader(source, findings, learns=learns)

    def decode(self, table: SourceRows, plan: Plan, now: int) -> Decoded:
        """The table's events, in its order. A bad row is refused for its first fault."""
        size = len(table.places)
        known, revised, deleted = table.history or History({}, np.zeros(size, bool), np.zeros(size, bool))
        rows, details, strings = np.zeros(size, ROW), {}, [np.empty(0, np.uint8)]
        chosen, flagged = self._select(table, plan)
        kinds, values, faults = self._kinds_and_values(table, plan, chosen, deleted)
        if plan.type == "ban" and plan.of_users and (table.history or table.loose):
            values[values == 0] = SKIPPED  # most users were never banned, and have no ban to lift
        valued, posts = _HAS["value"].take(kinds), kinds == POST
        # What is no longer a vote takes one back, and what never was one is nothing.
        void = valued & (deleted | flagged | (values == SKIPPED))
        rows["value"] = np.where(void, 0, values)
        kinds[(void & ~revised) | (deleted & ~valued) | ~(chosen | (posts & revised & ~deleted))] = _NO_KIND
        kinds[posts & deleted] = DELETE
        given = dict(plan.columns).keys() | self.source.set.keys() | known.keys()
        present = np.bincount(kinds, minlength=_NO_KIND + 1) > 0
        if present[POST] and "posted" not in given and "row_created" in known:
            known = known | {"posted": (np.where(posts, known["row_created"][0], NEVER), {})}
        for name in (name for name, form in FORMS.items() if form is not Form.VALUE):
            if not (_HAS if name in given or name in known else _NEEDS)[name][present].any():
                continue
            column, absent, wrong = self.fields.field(name, table, plan, known, strings, now)
            has = kinds == POST if name == "author" and plan.user_posts else _HAS[name].take(kinds)
            if name not in _KEPT_BY_DELETES:
                has = has & ~deleted
            if name == "ts":  # a draft, or a row that never held a vote
                blank = absent & (plan.drafts | (values == NEVER) & (plan.type is not None))
                blank[list(wrong)] = False
                kinds[blank], has = _NO_KIND, has & ~blank
                faults = {at: reason for at, reason in faults.items() if not blank[at]}
            missing = dict.fromkeys(np.flatnonzero(absent & _NEEDS[name].take(kinds)).tolist(), "is missing")
            faults = {at: about(name, why) for at, why in (missing | wrong).items() if has[at]} | faults
            if name in ROW_FIELDS:
                rows[name] = column * (has & ~absent)
            else:
                details[name] = column, has & ~absent
        rows["ts"] += self.source.delay
        rows["kind"] = kinds
        good = kinds != _NO_KIND
        good[list(faults)] = False
        events = Events(rows, _pack_details(rows, details), np.concatenate(strings))
        refusals = [refusal(int(table.places[at]), faults[at], table.raw(at)) for at in sorted(faults)]
        kept = np.flatnonzero(good & (chosen | deleted))
        self.findings.skipped += size - len(faults) - len(kept)
        decoded = Decoded(events if len(kept) == size else events.take(kept), table.places[kept], refusals)
        if not (self.source.hide_when or self.source.where):
            return decoded
        hidden = flagged | ~chosen
        edited = revised | (
            (details["posted"][0] < rows["ts"]) & details["posted"][1] if "posted" in details else False
        )
        switched = np.flatnonzero(good & (kinds == POST) & (hidden | edited))
        return join_decoded([Decoded(_hides(events, switched, hidden), table.places[switched], []), decoded])

    def _select(self, table: SourceRows, plan: Plan) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The rows that `where` chooses, and those that `hide_when` flags."""
        chosen, flagged = np.ones(len(table.places), bool), np.zeros(len(table.places), bool)
        for key, wanted in self.source.where.items():
            for column in plan.paths_of(key.removesuffix(NOT)):
                chosen &= selection.matches(table.column(column), key, wanted)
        for column in dict(plan.columns).get(HIDE_WHEN, ()):
            flagged |= selection.is_set(table.column(column))
        return chosen, flagged

    def _kinds_and_values(
        self, table: SourceRows, plan: Plan, chosen: NDArray[np.bool_], deleted: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], Faults]:
        """A vote's value is SKIPPED if --values or a change says that it is none, and NEVER if it is missing."""
        columns, size = dict(plan.columns), len(table.places)
        valued = "value" in columns or "value" in self.source.set
        faults: Faults = {}
        if plan.type:
            kinds = np.full(size, TYPES.index(plan.type))
        else:
            kinds, wrong = self.fields.choices("type", table, columns, partial(self._meanings.kind, valued))
            wrong = dict.fromkeys(np.flatnonzero(kinds == NEVER).tolist(), "is missing") | wrong
            faults = {at: f"`type` {why}" for at, why in wrong.items() if chosen[at]}
            kinds[(kinds == NEVER) | (kinds == SKIPPED)] = _NO_KIND
        values, votes = np.ones(size, np.int64), kinds == VOTE
        for rows, is_vote in ((votes, True), (_HAS["value"].take(kinds) & ~votes, False)):
            if not (rows := rows & chosen & ~deleted).any() or not (valued or is_vote):
                continue
            # With no column of values, a type such as `upvote` gives the vote too.
            texts, unfit = self.fields.texts("value" if valued else "type", table, columns)
            if not rows.all():
                texts = pc.if_else(rows, texts, None)
            read = partial(self._meanings.value, is_vote, valued and not plan.type, not plan.standard)
            numbers, wrong = cells.read_distinct(texts, read)
            empty = rows & (numbers == NEVER)
            empty[list(wrong := wrong | unfit)] = False
            if is_vote and self._learns and not plan.standard and len(self.findings.votes) < _MOST_CELLS:
                counts = pc.value_counts(texts.drop_null()).to_pylist()
                self.findings.votes.update({count["values"]: count["counts"] for count in counts})
            if is_vote and table.history and valued:
                numbers[empty] = SKIPPED
            elif is_vote:
                missing = dict.fromkeys(np.flatnonzero(rows & (numbers == NEVER)).tolist(), "is missing")
                wrong = missing | wrong if valued else missing
            else:  # an empty `banned` or `removed` is false, but an event that leaves out its `value` means 1
                is_flag = plan.type in (TYPES[BAN], TYPES[HIDE]) and plain_name(columns.get("value", ("value",))[0])
                numbers[empty] = is_flag in (False, "value")
            faults |= {at: about("value", why) for at, why in wrong.items() if rows[at]}
            numbers[[at for at, why in wrong.items() if not empty[at]]] = 1
            np.copyto(values, numbers, where=rows)
        return kinds, values, faults


def _hides(posts: Events, chosen: NDArray[np.int64], hidden: NDArray[np.bool_]) -> Events:
    """For each chosen post, the event that hides it or shows it."""
    rows, details = posts.rows.take(chosen), BLANK_DETAIL.repeat(len(chosen))
    detailed = rows["detail"] >= 0
    details["log_position"][detailed] = posts.details["log_position"][rows["detail"][detailed]]
    rows["kind"], rows["value"], rows["detail"] = HIDE, hidden[chosen], np.arange(len(chosen))
    return Events(rows, details, posts.strings)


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
