"""Who is banned when, and the trails that lead from a user to their open items.

Times decide which ballots a ban voids, whatever the order of arrival. So each shard keeps all of a user's bans and
liftings, as a chain from the latest back through `earlier`. The last row's `void_until` stands for any that are older.
"""

from streamproc.core.ballots import ballots_of
from streamproc.core.containers import MARGIN, USED, extend, find, insert, reserve
from streamproc.core.keys import shard_of, subkey
from streamproc.core.state import State
from streamproc.events.times import NEVER
from streamproc.jit import Record, compiled, wrapped

_MIX = 0x2545_F491_4F6C_DD1D  # odd


@compiled
def note_restriction(state: State, restriction: Record) -> None:
    """Keep a changed hide or ban for the store."""
    if state.setup[0].shared:
        state.changed_restrictions.rows[extend(state.changed_restrictions, 1)] = restriction


@compiled
def _latest(state: State, item: int, user: int) -> int:
    if state.restrictions.sizes[USED] == 1 or not user:
        return 0
    return find(state.restrictions, subkey(user, shard_of(item, state.setup[0].shards)))


@compiled
def is_banned(state: State, item: int, user: int) -> bool:
    """Whether the user is banned now, as this item's shard knows it."""
    return bool(state.restrictions.rows[_latest(state, item, user)].value)


@compiled
def is_void(state: State, item: int, user: int, ts: int, ends: int) -> bool:
    """Whether a ballot cast at `ts` came before the lifting of a ban that began before its contest `ends`."""
    row, lifted = _latest(state, item, user), NEVER
    while row:
        change = state.restrictions.rows[row]
        if change.value and change.ts < ends:
            return ts < lifted
        if not change.value and change.ts <= ts:
            return False
        if not change.earlier:
            return bool(ts < change.void_until)
        row, lifted = find(state.restrictions, change.earlier), lifted if change.value else change.ts
    return False


@compiled
def add_change(state: State, user: int, shard: int, ts: int, value: int, position: int) -> bool:
    """Put a ban or a lifting in its place in the chain, and tell whether there was a chain. A repeat does nothing."""
    table, first = state.restrictions, subkey(user, shard)
    existed = find(table, first) != 0
    change = table.rows[insert(table, first)]
    if not existed:
        change.shard, change.ts, change.value, change.position, change.void_until = shard, ts, value, position, -NEVER
    elif position and change.position and (position <= change.position or value == change.value):
        if position < change.position and value != change.value:
            _link(state, first, min(ts, change.ts - 1), value, position)
        change.position = max(change.position, position)
    else:  # the database's order decides, so a later place must have a later time
        _link(state, first, max(ts, change.ts + 1) if position and change.position else ts, value, position)
    note_restriction(state, change)
    return existed


@compiled
def _link(state: State, first: int, ts: int, value: int, position: int) -> None:
    table, keys = state.restrictions, wrapped(first * _MIX)
    change = table.rows[find(table, first)]
    if ts > change.ts:  # the latest keeps the first key, and what it held moves to a key of its own
        row = insert(table, subkey(keys, change.ts))
        table.rows[row] = change
        table.rows[row].key = change.earlier = subkey(keys, change.ts)
        change.ts, change.value, change.position = ts, value, position
        note_restriction(state, table.rows[row])
        return
    while change.earlier and table.rows[find(table, change.earlier)].ts >= ts:
        change = table.rows[find(table, change.earlier)]
    if ts == change.ts:
        change.value, change.position = min(change.value, value), max(change.position, position)
    else:
        row = insert(table, subkey(keys, ts))
        table.rows[row] = change
        added = table.rows[row]
        added.key = change.earlier = subkey(keys, ts)
        added.ts, added.value, added.position = ts, value, position
        note_restriction(state, added)
    note_restriction(state, change)


@compiled
def extend_trail(state: State, voter: Record, row: int) -> None:
    """Lead from the user to the item in this row, which they voted on or wrote. Trails wait until a ban needs them."""
    progress, trails = state.progress[0], state.trails
    if progress.trail_whole and trails.sizes[USED] + MARGIN >= len(trails.rows):
        progress.trail_whole = False
    if progress.trail_whole:
        at = extend(trails, 1)
        position = progress.trail_start + at + 1
        trails.rows[at].item, trails.rows[at].back = row, min(position - voter.trail, at + 1)
        voter.trail = position


@compiled
def lay_trails(state: State) -> bool:
    """Lay every user's trail afresh. False asks for room."""
    progress, trails, contests = state.progress[0], state.trails, state.contests.sizes[USED]
    progress.trail_start += trails.sizes[USED]
    trails.sizes[USED] = open_ballots = 0
    for number in range(contests):
        open_ballots += state.contests.rows[number].ballots
    # The spare half spreads this cost over later ballots.
    if not (reserve(trails, 2 * open_ballots + 2 * contests + 1) and reserve(state.voters, contests // 2)):
        return False
    progress.trail_whole = True
    for row in range(contests // 2):
        if state.items.rows[row].author:
            extend_trail(state, state.voters.rows[insert(state.voters, state.items.rows[row].author)], row)
    for number in range(contests):
        for ballot in ballots_of(state, state.contests.rows[number]):
            if ballot.voter:
                extend_trail(state, state.voters.rows[ballot.voter], number >> 1)
    return True
