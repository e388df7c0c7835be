"""One ballot for each user in a contest, in arrival order, found in constant time however many there are."""

from streamproc.core.containers import USED, extend
from streamproc.core.state import State
from streamproc.events.times import NEVER
from streamproc.jit import Array, Record, compiled, inlined

SMALLEST_BLOCK = 4


@inlined
def ballots_of(state: State, contest: Record) -> Array:
    """The contest's ballots, retracted ones too."""
    return state.ballots.rows[contest.block : contest.block + contest.ballots]


@compiled
def _slot_of(state: State, contest: Record, key: int) -> int:
    slots, first, mask = state.ballot_slots.rows, 2 * contest.block, 2 * contest.size - 1
    at = (key >> 32) & mask
    while slots[first + at] and state.ballots.rows[contest.block + slots[first + at] - 1].key != key:
        at = (at + 1) & mask
    slot: int = first + at
    return slot


@compiled
def find_ballot(state: State, contest: Record, key: int) -> int:
    """The place of this user's ballot among all ballots, or -1."""
    number = state.ballot_slots.rows[_slot_of(state, contest, key)] if contest.size else 0
    place: int = contest.block + number - 1 if number else -1
    return place


@compiled
def add_ballot(state: State, contest: Record, key: int, voter: int) -> int:
    """Add a ballot of value 0 for a user who has none, and give its place."""
    if contest.ballots == contest.size:
        _move_to_larger_block(state, contest)
    place: int = contest.block + contest.ballots
    contest.ballots += 1
    state.ballot_slots.rows[_slot_of(state, contest, key)] = contest.ballots
    ballot = state.ballots.rows[place]
    ballot.key, ballot.voter, ballot.value, ballot.before, ballot.credits = key, voter, 0, 0, contest.credits
    ballot.ts, ballot.position, ballot.cast = -NEVER, 0, 0
    return place


@compiled
def set_value(contest: Record, ballot: Record, value: int, ts: int) -> None:
    """Change a ballot, and the contest's tally with it."""
    if ballot.credits != contest.credits:
        ballot.before, ballot.credits = ballot.value, contest.credits
    contest.up += (value > 0) - (ballot.value > 0)
    contest.down += (value < 0) - (ballot.value < 0)
    if value:
        contest.latest = max(contest.latest, ts)
    ballot.value, ballot.ts = value, ts


@compiled
def note_ballot(state: State, item: Record, signal: int, ballot: Record) -> None:
    """Keep a changed ballot for the store."""
    if state.setup[0].shared:
        note = state.changed_ballots.rows[extend(state.changed_ballots, 1)]
        note.item, note.signal, note.key, note.ts = item.key, signal, ballot.key, ballot.ts
        note.value, note.before, note.credits = ballot.value, ballot.before, ballot.credits
        note.cast, note.position, note.by_user = ballot.cast, ballot.position, ballot.voter != 0


@compiled
def keep_ballots(state: State, contest: Record) -> None:
    """Keep a copy of the contest's standing ballots, for an evaluation. It needs `room_for` the contest."""
    for ballot in ballots_of(state, contest):
        if ballot.value:
            state.kept_ballots.rows[extend(state.kept_ballots, 1)] = ballot


@compiled
def _order(size: int) -> int:
    order = 0
    while 1 << order < size:
        order += 1
    return order


@compiled
def release_block(state: State, block: int, size: int) -> None:
    """Let another contest use this block. Its first `ts` leads to the next spare one."""
    if size:
        spare, order = state.progress[0].spare_blocks, _order(size)
        state.ballots.rows[block].ts, spare[order] = spare[order], block + 1


@compiled
def _move_to_larger_block(state: State, contest: Record) -> None:
    ballots, spare = state.ballots.rows, state.progress[0].spare_blocks
    old_block, old_size = contest.block, contest.size
    contest.size = max(2 * old_size, SMALLEST_BLOCK)
    order = _order(contest.size)
    if spare[order]:
        contest.block = spare[order] - 1
        spare[order] = ballots[contest.block].ts
    else:
        contest.block = extend(state.ballots, contest.size)
        state.ballot_slots.sizes[USED] = 2 * state.ballots.sizes[USED]
    for slot in range(2 * contest.block, 2 * (contest.block + contest.size)):
        state.ballot_slots.rows[slot] = 0
    for at in range(contest.ballots):
        ballots[contest.block + at] = ballots[old_block + at]
        state.ballot_slots.rows[_slot_of(state, contest, ballots[old_block + at].key)] = at + 1
    release_block(state, old_block, old_size)


@compiled
def comes_after(ts: int, value: int, position: int, held_ts: int, held_value: int, held_position: int) -> bool:
    """Whether an event replaces the one held: by their places in a database's log if both have one, or else by time."""
    if position and held_position and position != held_position:
        return position > held_position
    return ts > held_ts or (ts == held_ts and value < held_value)
