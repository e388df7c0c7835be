"""Deleting and hiding items, and banning and forgetting users."""

from streamproc.core.ballots import comes_after, find_ballot
from streamproc.core.containers import extend, find, insert, reserve
from streamproc.core.deadlines import deadline
from streamproc.core.keys import shard_of
from streamproc.core.state import CLOSED, DELETED, LIKES, OPEN, UNUSED, VOTES, State
from streamproc.engine.bans import add_change, is_void, lay_trails, note_restriction
from streamproc.engine.contests import contest_of, note_contest, note_item, recount, room_for_both
from streamproc.engine.items import close_item, end_contest, retire
from streamproc.engine.revising import after_like, after_vote
from streamproc.engine.visibility import start_windows
from streamproc.jit import compiled
from streamproc.likes.steps import forget_step
from streamproc.votes.learn import teach_erasure


@compiled
def hide(state: State, item: int, ts: int, value: int, position: int) -> None:
    """Hide or show an item, which need not have opened yet."""
    if find(state.closed, item):
        return
    is_new = find(state.restrictions, item) == 0
    held = state.restrictions.rows[insert(state.restrictions, item)]
    if is_new or comes_after(ts, value, position, held.ts, held.value, held.position):
        held.shard, held.ts, held.value, held.position = shard_of(item, state.setup[0].shards), ts, value, position
        note_restriction(state, held)
        start_windows(state, find(state.items, item), ts)


@compiled
def delete(state: State, item: int, ts: int) -> bool:
    """Withdraw an item for good. A contest that had ended by this time still settles. False asks for room."""
    row = find(state.items, item)
    if row:
        if not room_for_both(state, row):
            return False
        state.items.rows[row].may_reopen = False
        note_item(state, row)
        for signal in range(2):
            if contest_of(state, row, signal).stage == OPEN and ts < deadline(state, state.items.rows[row], signal):
                end_contest(state, row, signal, DELETED, ts)
        if contest_of(state, row, LIKES).stage == UNUSED:
            contest_of(state, row, LIKES).stage = CLOSED
            note_contest(state, row, LIKES)
        retire(state, row)
    elif not find(state.closed, item):
        close_item(state, item)
    closure = state.closed.rows[find(state.closed, item)]
    closure.deleted = closure.key != 0
    return True


@compiled
def forget(state: State, user: int, ts: int) -> None:
    """Erase a user's record here, and have the store erase their id."""
    teach_erasure(state, user, ts)
    forget_step(state, user, ts)
    erasure = state.erasures.rows[extend(state.erasures, 1)]
    erasure.key, erasure.ts = user, ts


@compiled
def _review_ballots(state: State, row: int, user: int, ts: int) -> None:
    """Make the user's vote and like on this item count or not, as their bans and liftings now say."""
    item = state.items.rows[row]
    for signal in range(2):
        contest = contest_of(state, row, signal)
        place = find_ballot(state, contest, user)
        if place >= 0 and user != item.author:
            ballot = state.ballots.rows[place]
            value = 0 if is_void(state, item.key, user, ballot.ts, deadline(state, item, signal)) else ballot.cast
            if value != ballot.value:
                recount(state, row, signal, ballot, value, ts)
                if value and item.unconfirmed:
                    item.unconfirmed = False
                    note_item(state, row)
                if value and signal == VOTES:
                    after_vote(state, row, max(ts, ballot.ts))
                elif value:
                    after_like(state, row, user, contest.up, max(ts, ballot.ts))


@compiled
def ban(state: State, user: int, ts: int, value: int, position: int) -> bool:
    """Ban a user from the owned shards, or lift the ban. False asks for room, and a repeat goes on from there."""
    shards, progress, matters = state.setup[0].shards, state.progress[0], value != 0
    if not (reserve(state.restrictions, shards) and reserve(state.changed_restrictions, 3 * shards)):
        return False
    for shard in range(shards):
        if state.owned[shard]:
            matters |= add_change(state, user, shard, ts, value, position)
    if not matters:
        return True
    if not (progress.trail_whole or lay_trails(state)):
        return False
    at = state.voters.rows[find(state.voters, user)].trail - progress.trail_start - 1
    while at >= 0:
        step = state.trails.rows[at]
        if state.alarm[0] or not room_for_both(state, step.item):
            return False
        _review_ballots(state, step.item, user, ts)
        if state.items.rows[step.item].author == user:
            start_windows(state, step.item, ts)
        at -= step.back
    return True
