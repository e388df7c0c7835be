"""Reaching an item's contests, making room for them, and noting what changes."""

from streamproc.core.ballots import SMALLEST_BLOCK, keep_ballots, note_ballot, set_value
from streamproc.core.containers import Buffer, extend, reserve
from streamproc.core.state import LIKES, OPEN, PREDICTED, SETTLED, VOTES, State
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
def mark_changed(state: State, row: int, signal: int) -> None:
    """Queue an open contest for a new score."""
    contest = contest_of(state, row, signal)
    if not contest.changed and contest.stage == OPEN and state.setup[0].shared:
        contest.changed = True
        state.unscored.rows[extend(state.unscored, 1)] = 2 * row + signal


@compiled
def note_contest(state: State, row: int, signal: int) -> None:
    """Mark a contest whose stored fields changed."""
    if state.setup[0].shared:
        state.changed_contests.rows[extend(state.changed_contests, 1)] = 2 * row + signal
        mark_changed(state, row, signal)


@compiled
def note_item(state: State, row: int) -> None:
    """Mark an item whose stored fields changed."""
    if state.setup[0].shared:
        state.changed_items.rows[extend(state.changed_items, 1)] = row
        mark_changed(state, row, VOTES)
        mark_changed(state, row, LIKES)


@compiled
def begin_row(rows: Buffer, item: Record, contest: Record, signal: int, kind: int, ts: int) -> Record:
    """Add a row for a record or a score, with what the item and the contest say of themselves."""
    made = rows.rows[extend(rows, 1)]
    made.key, made.signal, made.kind, made.ts, made.opened, made.span = item.key, signal, kind, ts, item.opened, 0
    made.venue_key, made.category_key, made.private = item.venue, item.category, item.private
    made.revision, made.up, made.down = contest.revision, contest.up, contest.down
    return made


@compiled
def new_record(state: State, item: Record, contest: Record, signal: int, kind: int, ts: int) -> Record:
    """Begin a prediction, an outcome or a withdrawal."""
    if state.setup[0].keeps_ballots and signal == VOTES and kind in (PREDICTED, SETTLED):
        keep_ballots(state, contest)
    return begin_row(state.records, item, contest, signal, kind, ts)


@compiled
def has_scores(state: State, item: Record, signal: int) -> bool:
    """Whether the item gets score records for this signal."""
    progress = state.progress[0]
    return bool(
        (progress.votes_seen if signal == VOTES else progress.likes_seen) and item.named and not item.unconfirmed
    )


@compiled
def recount(state: State, row: int, signal: int, ballot: Record, value: int, ts: int) -> None:
    """Make a ballot count for this value, because of something at `ts` other than a new vote or like by its user."""
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    before = contest.up
    set_value(contest, ballot, value, ballot.ts)
    note_ballot(state, item, signal, ballot)
    mark_changed(state, row, signal)
    if signal == LIKES and contest.up != before:
        like_step(state, item, contest, before, ballot.key if ballot.voter else 0, ts)
