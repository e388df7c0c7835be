"""Reaching an item's contests, making room for them, and noting what changes."""

from streamproc.core.ballots import SMALLEST_BLOCK, keep_ballots, note_ballot, set_value
from streamproc.core.containers import extend, reserve
from streamproc.core.state import LIKES, PREDICTED, SETTLED, VOTES, State
from streamproc.jit import Record, compiled
from streamproc.likes.steps import like_step


@compiled
def contest_of(state: State, row: int, signal: int) -> Record:
    """One contest of the item in this row."""
    return state.contests.rows[2 * row + signal]


@compiled
def room_for(state: State, contest: Record) -> bool:
    """Reserve what the contest needs to take one more ballot, be predicted, and teach."""
    count, block = contest.ballots + 1, 2 * contest.size + SMALLEST_BLOCK
    return (
        (count <= contest.size or (reserve(state.ballots, block) and reserve(state.ballot_slots, 2 * block)))
        and reserve(state.votes.lesson_ballots, count)
        and reserve(state.votes.stale, count)
        and reserve(state.votes.pulls, count)
        and (not state.setup[0].keeps_ballots or reserve(state.kept_ballots, count))
    )


@compiled
def room_for_both(state: State, row: int) -> bool:
    """Reserve what it takes to end both of an item's contests."""
    votes, likes = contest_of(state, row, VOTES), contest_of(state, row, LIKES)
    both = votes.ballots + likes.ballots
    return (
        room_for(state, votes)
        and room_for(state, likes)
        and reserve(state.votes.lesson_ballots, both)
        and reserve(state.changed_ballots, 2 * both)
        and reserve(state.likes.steps, likes.ballots)
    )


@compiled
def note_contest(state: State, row: int, signal: int) -> None:
    """Mark a contest whose stored fields changed."""
    if state.setup[0].shared:
        state.changed_contests.rows[extend(state.changed_contests, 1)] = 2 * row + signal


@compiled
def note_item(state: State, row: int) -> None:
    """Mark an item whose stored fields changed."""
    if state.setup[0].shared:
        state.changed_items.rows[extend(state.changed_items, 1)] = row


@compiled
def new_record(state: State, item: Record, contest: Record, signal: int, kind: int, ts: int) -> Record:
    """Begin a record about a contest."""
    record = state.records.rows[extend(state.records, 1)]
    record.key, record.venue_key, record.signal, record.kind, record.ts = item.key, item.venue, signal, kind, ts
    record.revision, record.up, record.down, record.span = contest.revision, contest.up, contest.down, 0
    record.category_key, record.private = item.category, item.private
    if state.setup[0].keeps_ballots and signal == VOTES and kind in (PREDICTED, SETTLED):
        keep_ballots(state, contest)
    return record


@compiled
def recount(state: State, row: int, signal: int, ballot: Record, value: int, ts: int) -> None:
    """Make a ballot count for this value, because of something at `ts` other than a new vote or like by its user."""
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    before = contest.up
    set_value(contest, ballot, value, ballot.ts)
    note_ballot(state, item, signal, ballot)
    if signal == LIKES and contest.up != before:
        like_step(state, item, contest, before, ballot.key if ballot.voter else 0, ts)
