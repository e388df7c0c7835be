"""What follows a change of tally: the predictions that fall due, and provisional credit."""

import math

from streamproc.core.containers import USED
from streamproc.core.state import CREDITED, LIKES, PREDICTED, VOTES, State
from streamproc.engine.contests import contest_of, new_record, note_contest, note_item
from streamproc.engine.visibility import start_windows, teach_dating
from streamproc.jit import compiled
from streamproc.likes.steps import like_step
from streamproc.votes.learn import teach_tally
from streamproc.votes.models.track_records import next_credit
from streamproc.votes.predict import predict_votes

_MOST_CREDITS = 250  # a ballot counts them in one byte
_MOST_BALLOTS = (1 << 31) - 1


@compiled
def revise(state: State, row: int, signal: int, revision: int, ts: int) -> int:
    """Make this revision, and give the row of its record; or -1 if it has been made."""
    item, contest, progress = state.items.rows[row], contest_of(state, row, signal), state.progress[0]
    if contest.revisions >> revision & 1:
        return -1
    is_first = contest.revisions == 0
    contest.revisions |= 1 << revision
    contest.revision = revision
    record = new_record(state, item, contest, signal, PREDICTED, ts)
    note_contest(state, row, signal)
    if is_first:
        contest.first_predicted = ts
        if not item.predicted:
            item.predicted, item.may_reopen = True, False
            note_item(state, row)
            progress.predicted += 1
            progress.undated += not item.dated
            teach_dating(state, item, True)
        start_windows(state, row, ts)
    if signal == VOTES:
        predict_votes(state, item, contest, record)
    return int(state.records.sizes[USED] - 1)


@compiled
def after_vote(state: State, row: int, ts: int) -> None:
    """Follow a vote at `ts`. It needs `room_for` the contest."""
    setup, contest = state.setup[0], contest_of(state, row, VOTES)
    standing, revision = contest.up + contest.down, contest.revision + 1 if contest.revisions else 0
    if standing == setup.early_votes << revision:
        revise(state, row, VOTES, revision, ts)
    elif standing == setup.early_votes and not contest.listed_from:
        start_windows(state, row, ts)
    if standing >= max(contest.next_credit, setup.early_votes) and contest.credits < _MOST_CREDITS:
        following = next_credit(state.votes.site[0], standing, setup.early_votes, setup.min_votes)
        contest.next_credit = min(following, _MOST_BALLOTS)
        teach_tally(state, state.items.rows[row], contest, CREDITED)
        note_contest(state, row, VOTES)


@compiled
def after_like(state: State, row: int, user: int, before: int, ts: int) -> None:
    """Follow a like at `ts`, before which the item had so many."""
    contest, record = contest_of(state, row, LIKES), -1
    if contest.revisions and contest.up and contest.up & (contest.up - 1) == 0:
        record = revise(state, row, LIKES, 1 + int(math.log2(contest.up) + 0.5), ts)
    if contest.up != before or record >= 0:
        contest.latest = max(contest.latest, ts)
        like_step(state, state.items.rows[row], contest, before, user, ts).record = record
