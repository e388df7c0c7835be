"""The compiled steps of reopening items from a journal."""

from streamproc.engine.ballots import add_ballot, find_ballot, room_for, set_value
from streamproc.engine.containers import expect_row, expect_slot, find, insert
from streamproc.engine.deadlines import schedule
from streamproc.engine.items import contest_of
from streamproc.engine.state import OPEN, State
from streamproc.jit import Array, kernel


@kernel
def reopen_contests(state: State, rows: Array) -> None:
    """Work out what is not stored of the items in these rows. The heap must have room for all."""
    state.progress[0].open_items += len(rows)
    for row in rows:
        for signal in range(2):
            contest = contest_of(state, row, signal)
            if contest.stage == OPEN:
                contest.up, contest.scored_up = contest.unnamed, -1
                schedule(state, state.items.rows[row], signal)


@kernel
def restore_ballots(state: State, notes: Array, done: Array) -> bool:
    """Put back the ballots of open contests, from `done[0]` on. False asks for room."""
    last = len(notes) - 1
    for at in range(done[0], len(notes)):
        done[0], note = at, notes[at]
        expect_slot(state.voters, notes[min(at + 16, last)].key)
        expect_row(state.voters, notes[min(at + 8, last)].key)
        contest = contest_of(state, find(state.items, note.item), note.signal)
        if state.alarm[0] or not room_for(state, contest):
            return False
        if contest.stage == OPEN:
            place = find_ballot(state, contest, note.key)
            if place < 0:
                place = add_ballot(state, contest, note.key, insert(state.voters, note.key) if note.by_user else 0)
            ballot = state.ballots.rows[place]
            set_value(contest, ballot, note.value, note.ts)
            ballot.before, ballot.credits = note.before, note.credits
    return True
