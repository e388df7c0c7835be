"""Applying a post to its item."""

from streamproc.core.containers import USED, find
from streamproc.core.deadlines import deadline
from streamproc.core.state import LIKES, OPEN, VOTES, State
from streamproc.engine.contests import contest_of, note_contest, room_for_both
from streamproc.engine.describing import describe_item, mark_dated
from streamproc.engine.items import (
    begin_contest,
    close_item,
    may_open_afresh,
    move_opening,
    name_item,
    open_afresh,
    open_item,
    retire,
)
from streamproc.engine.revising import revise
from streamproc.events.table import Events
from streamproc.jit import Record, compiled
from streamproc.likes.steps import post_step
from streamproc.votes.meaning import note_meaning


@compiled
def _enrol(state: State, row: int, ts: int) -> Record:
    note_contest(state, row, LIKES)
    return post_step(state, state.items.rows[row], contest_of(state, row, LIKES), ts)


@compiled
def begin_likes(state: State, ts: int) -> bool:
    """Once a site turns out to have likes, let its items take them, and count their posts. False asks for room."""
    for row in range(state.items.sizes[USED]):
        if state.alarm[0]:
            return False
        item, contest = state.items.rows[row], contest_of(state, row, LIKES)
        if item.key:
            begin_contest(state, row, LIKES)
            if item.has_post and contest.stage == OPEN and not contest.enrolled:
                _enrol(state, row, ts)
    return True


@compiled
def post(state: State, events: Events, event: Record, detail: Record, item_key: int) -> bool:
    """Apply a post. False asks for room."""
    row, known = find(state.items, item_key), max(event.ts, state.progress[0].now)
    opened, horizons = min(event.ts, detail.posted), state.setup[0].horizons
    if not row:
        if find(state.closed, item_key):
            return True
        if opened + max(horizons[VOTES], horizons[LIKES]) <= known:
            closure = close_item(state, item_key)
            closure.opened, closure.dated = opened, True
            return True
        row = open_item(state, item_key, opened)
    if not room_for_both(state, row):
        return False
    item = state.items.rows[row]
    if not item.named:
        name_item(state, row, event.item)
    if may_open_afresh(state, row, True, known):
        open_afresh(state, row, opened, known)
    describe_item(state, row, events, event, detail)
    note_meaning(state, item, contest_of(state, row, VOTES), events.strings, detail.embedding)
    if not item.has_post:
        item.has_post, item.may_reopen, item.unconfirmed = True, False, False
        move_opening(state, row, opened, event.ts)
        mark_dated(state, row, event.ts)
        if contest_of(state, row, LIKES).stage == OPEN and known < deadline(state, item, LIKES):
            step = _enrol(state, row, event.ts)
            step.record, step.text = revise(state, row, LIKES, 0, event.ts), detail.text
            step.embedding = detail.embedding
            state.records.rows[step.record].span = event.item
        retire(state, row)
    return True
