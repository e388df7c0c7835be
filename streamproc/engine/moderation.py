"""Deleting and hiding items, and banning and forgetting users."""

from streamproc.core.ballots import ballots_of, supersedes
from streamproc.core.containers import MARGIN, USED, extend, find, insert, reserve
from streamproc.core.deadlines import deadline
from streamproc.core.keys import shard_of, subkey
from streamproc.core.state import CLOSED, DELETED, LIKES, OPEN, UNUSED, State
from streamproc.engine.items import (
    close_item,
    contest_of,
    end_contest,
    note_contest,
    retire,
    room_for_both,
    void_ballot,
)
from streamproc.events.times import NEVER
from streamproc.jit import Record, compiled
from streamproc.likes.steps import forget_step
from streamproc.votes.learn import teach_erasure


@compiled
def _would_change(state: State, key: int, ts: int, value: int) -> bool:
    row = find(state.restrictions, key)
    return row == 0 or supersedes(ts, value, state.restrictions.rows[row])


@compiled
def _restrict(state: State, key: int, shard: int, ts: int, value: int) -> None:
    if _would_change(state, key, ts, value):
        is_new = find(state.restrictions, key) == 0
        restriction = state.restrictions.rows[insert(state.restrictions, key)]
        if is_new:
            restriction.void_until = -NEVER
        elif restriction.value:
            restriction.void_until = ts
        restriction.shard, restriction.ts, restriction.value = shard, ts, value
        if state.setup[0].shared:
            state.changed_restrictions.rows[extend(state.changed_restrictions, 1)] = restriction


@compiled
def is_banned(state: State, item: int, user: int, ts: int) -> bool:
    """Whether a ballot cast at this time is void, even if it arrives after the ban was lifted."""
    if state.restrictions.sizes[USED] == 1:
        return False
    row = find(state.restrictions, subkey(user, shard_of(item, state.setup[0].shards)))
    return bool(row and (state.restrictions.rows[row].value or ts < state.restrictions.rows[row].void_until))


@compiled
def is_hidden(state: State, item: int) -> bool:
    """Whether the item must stay off the lists."""
    return bool(state.restrictions.rows[find(state.restrictions, item)].value)


@compiled
def hide(state: State, item: int, ts: int, value: int) -> None:
    """Hide or show an item, which need not have opened yet."""
    if not find(state.closed, item):
        _restrict(state, item, shard_of(item, state.setup[0].shards), ts, value)


@compiled
def delete(state: State, item: int, ts: int) -> bool:
    """Withdraw an item for good. A contest that had ended by this time still settles. False asks for room."""
    row = find(state.items, item)
    if not row:
        if not find(state.closed, item):
            close_item(state, item, 0)
        return True
    if not room_for_both(state, row):
        return False
    for signal in range(2):
        if contest_of(state, row, signal).stage == OPEN and ts < deadline(state, state.items.rows[row], signal):
            end_contest(state, row, signal, DELETED, ts)
    if contest_of(state, row, LIKES).stage == UNUSED:
        contest_of(state, row, LIKES).stage = CLOSED
        note_contest(state, row, LIKES)
    retire(state, row)
    return True


@compiled
def forget(state: State, user: int, ts: int) -> None:
    """Erase a user's record here, and have the store erase their id."""
    teach_erasure(state, user, ts)
    forget_step(state, user, ts)
    erasure = state.erasures.rows[extend(state.erasures, 1)]
    erasure.key, erasure.ts = user, ts


@compiled
def extend_trail(state: State, voter: Record, row: int) -> None:
    """Record that the voter has a ballot on the item in this row. Trails are laid only once a ban has needed them."""
    progress, trails = state.progress[0], state.trails
    if progress.trail_whole and trails.sizes[USED] + MARGIN >= len(trails.rows):
        progress.trail_whole = False
    if progress.trail_whole:
        at = extend(trails, 1)
        position = progress.trail_start + at + 1
        trails.rows[at].item, trails.rows[at].back = row, min(position - voter.trail, at + 1)
        voter.trail = position


@compiled
def _lay_trails(state: State) -> bool:
    progress, trails, contests = state.progress[0], state.trails, state.contests.sizes[USED]
    progress.trail_start += trails.sizes[USED]
    trails.sizes[USED] = open_ballots = 0
    for number in range(contests):
        open_ballots += state.contests.rows[number].ballots
    if not reserve(trails, 2 * open_ballots + contests + 1):  # the spare half spreads this cost over later ballots
        return False
    progress.trail_whole = True
    for number in range(contests):
        for ballot in ballots_of(state, state.contests.rows[number]):
            if ballot.voter:
                extend_trail(state, state.voters.rows[ballot.voter], number >> 1)
    return True


@compiled
def ban(state: State, user: int, ts: int, value: int) -> bool:
    """Ban a user from the owned shards, or lift the ban. False asks for room, and a repeat goes on from there."""
    shards, progress, voter = state.setup[0].shards, state.progress[0], find(state.voters, user)
    if not (reserve(state.restrictions, shards) and reserve(state.changed_restrictions, shards)):
        return False
    if value and voter:
        if not (progress.trail_whole or _lay_trails(state)):
            return False
        at = state.voters.rows[voter].trail - progress.trail_start - 1
        while at >= 0:
            if state.alarm[0]:
                return False
            step = state.trails.rows[at]
            shard = shard_of(state.items.rows[step.item].key, shards)
            if _would_change(state, subkey(user, shard), ts, value):
                void_ballot(state, step.item, user, ts)
            at -= step.back
    for shard in range(shards):
        if state.owned[shard]:
            _restrict(state, subkey(user, shard), shard, ts, value)
    return True
