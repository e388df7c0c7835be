"""Applying a post, a vote or a like to its item, and making the predictions that fall due."""

import math

from streamproc.core.ballots import add_ballot, find_ballot, note_ballot, set_value, supersedes
from streamproc.core.containers import USED, extend, find, insert, reserve
from streamproc.core.deadlines import deadline
from streamproc.core.erasure import is_forgotten
from streamproc.core.keys import key_of, subkey
from streamproc.core.state import CREDITED, LATE_AGES, LIKES, OPEN, PREDICTED, VOTES, State
from streamproc.engine.items import (
    begin_contest,
    contest_of,
    date_item,
    describe_item,
    new_record,
    note_contest,
    note_item,
    open_item,
    retire,
    room_for,
    room_for_both,
)
from streamproc.engine.moderation import extend_trail, is_banned
from streamproc.events.table import SIZE_BITS, SIZE_MASK, Events
from streamproc.events.times import NEVER
from streamproc.events.types import MAX_ID_BYTES
from streamproc.jit import Array, Record, compiled
from streamproc.likes.steps import like_step, post_step
from streamproc.votes.learn import teach_tally
from streamproc.votes.models.track_records import next_credit
from streamproc.votes.predict import predict_votes

_MOST_CREDITS = 250  # a ballot counts them in one byte
_MOST_BALLOTS = (1 << 31) - 1


@compiled
def _revise(state: State, row: int, signal: int, revision: int, event: Record) -> int:
    """Make this revision, and give the row of its record; or -1 if it has been made."""
    item, contest, progress = state.items.rows[row], contest_of(state, row, signal), state.progress[0]
    if contest.revisions >> revision & 1:
        return -1
    is_first = contest.revisions == 0
    contest.revisions |= 1 << revision
    contest.revision = revision
    record = new_record(state, item, contest, signal, PREDICTED, event.ts)
    if is_first:
        contest.first_predicted, record.span = event.ts, event.item
        progress.predicted += contest_of(state, row, 1 - signal).revisions == 0
        progress.undated += not item.dated
    note_contest(state, row, signal)
    if signal == VOTES:
        predict_votes(state, item, contest, record)
    return int(state.records.sizes[USED] - 1)


@compiled
def _after_vote(state: State, row: int, event: Record) -> None:
    setup, contest = state.setup[0], contest_of(state, row, VOTES)
    standing, revision = contest.up + contest.down, contest.revision + 1 if contest.revisions else 0
    if standing == setup.early_votes << revision:
        _revise(state, row, VOTES, revision, event)
    if standing >= max(contest.next_credit, setup.early_votes) and contest.credits < _MOST_CREDITS:
        following = next_credit(state.votes.site[0], standing, setup.early_votes, setup.min_votes)
        contest.next_credit = min(following, _MOST_BALLOTS)
        teach_tally(state, state.items.rows[row], contest, CREDITED)
        note_contest(state, row, VOTES)


@compiled
def _enrol(state: State, row: int, ts: int) -> Record:
    note_contest(state, row, LIKES)
    return post_step(state, state.items.rows[row], contest_of(state, row, LIKES), ts)


@compiled
def enrol_earlier_posts(state: State, ts: int) -> bool:
    """Once a site turns out to have likes, count its open posts, without predictions. False asks for room."""
    for row in range(state.items.sizes[USED]):
        if state.alarm[0]:
            return False
        if state.items.rows[row].has_post and not contest_of(state, row, LIKES).enrolled:
            begin_contest(state, row, LIKES)
            if contest_of(state, row, LIKES).stage == OPEN:
                _enrol(state, row, ts)
    return True


@compiled
def _after_like(state: State, row: int, event: Record, user: int, before: int) -> None:
    contest, record = contest_of(state, row, LIKES), -1
    if contest.revisions and contest.up and contest.up & (contest.up - 1) == 0:
        record = _revise(state, row, LIKES, 1 + int(math.log2(contest.up) + 0.5), event)
    if contest.up != before or record >= 0:
        contest.latest = max(contest.latest, event.ts)
        like_step(state, state.items.rows[row], contest, before, user, event.ts).record = record


@compiled
def _name_voter(state: State, voter: Record, strings: Array, event: Record) -> None:
    size, start = event.user & SIZE_MASK, event.user >> SIZE_BITS
    first, naming = extend(state.names, size), state.namings.rows[extend(state.namings, 1)]
    for at in range(size):
        state.names.rows[first + at] = strings[start + at]
    naming.key, naming.ts, naming.span, voter.named = voter.key, event.ts, first << SIZE_BITS | size, True


@compiled
def _count_ballot(state: State, row: int, signal: int, events: Events, event: Record, user: int) -> None:
    item, contest, setup = state.items.rows[row], contest_of(state, row, signal), state.setup[0]
    if user and (user == item.author or is_banned(state, item.key, user, event.ts)):
        return
    key = user
    if not user:
        like_id = key_of(setup.secret, events.strings, events.details[event.detail].id) if event.detail >= 0 else 0
        if not like_id:
            if event.value and event.ts > setup.history_end:
                contest.unnamed, contest.up = contest.unnamed + 1, contest.up + 1
                note_contest(state, row, signal)
            return
        key = subkey(like_id, 0)  # a like's id may equal some user's
    place = find_ballot(state, contest, key)
    if place < 0:
        voter = insert(state.voters, user) if user else 0
        place = add_ballot(state, contest, key, voter)
        if user:
            extend_trail(state, state.voters.rows[voter], row)
    elif not supersedes(event.ts, event.value, state.ballots.rows[place]):
        return
    ballot = state.ballots.rows[place]
    set_value(contest, ballot, event.value, event.ts)
    note_ballot(state, item, signal, ballot)
    voter_record = state.voters.rows[ballot.voter]
    if signal == VOTES and not voter_record.named and not is_forgotten(voter_record, event.ts):
        _name_voter(state, voter_record, events.strings, event)


@compiled
def _count_late(state: State, opened: int, ts: int, signal: int) -> None:
    progress = state.progress[0]
    progress.late += 1
    if opened and signal == VOTES:
        doublings = 0
        while doublings < LATE_AGES - 1 and (ts - opened) >> (doublings + 1) >= state.setup[0].horizons[VOTES]:
            doublings += 1
        progress.late_ages[doublings] += 1


@compiled
def vote_or_like(state: State, signal: int, events: Events, event: Record, item_key: int, user: int) -> bool:
    """Apply a vote or a like. False asks for room, and a repeat goes on from there."""
    row = find(state.items, item_key)
    posted = events.details[event.detail].posted if event.detail >= 0 else NEVER
    if not row:
        closed = find(state.closed, item_key)
        if closed or event.ts + state.setup[0].horizons[signal] <= state.progress[0].now:
            _count_late(state, state.closed.rows[closed].opened, event.ts, signal)
            return True
        row = open_item(state, item_key, event.ts if posted == NEVER else posted)
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    if not (room_for(state, contest) and reserve(state.names, MAX_ID_BYTES)):
        return False
    if signal == LIKES:
        begin_contest(state, row, LIKES)
    if posted != NEVER and not item.has_post:
        if not room_for_both(state, row):
            return False
        date_item(state, row, posted, event.ts)
    if contest.stage != OPEN or max(event.ts, state.progress[0].now) >= deadline(state, item, signal):
        _count_late(state, item.opened, event.ts, signal)
        retire(state, row)
        return True
    if event.detail >= 0:
        describe_item(state, row, events.strings, events.details[event.detail], event.ts)
    before = contest.up
    _count_ballot(state, row, signal, events, event, user)
    if signal == VOTES:
        _after_vote(state, row, event)
    else:
        _after_like(state, row, event, user, before)
    return True


@compiled
def post(state: State, events: Events, event: Record, item_key: int) -> bool:
    """Apply a post. False asks for room."""
    row = find(state.items, item_key)
    if not row:
        if find(state.closed, item_key):
            return True
        row = open_item(state, item_key, event.ts)
    if not room_for_both(state, row):
        return False
    item = state.items.rows[row]
    if state.progress[0].likes_seen:
        begin_contest(state, row, LIKES)
    if event.detail >= 0:
        describe_item(state, row, events.strings, events.details[event.detail], event.ts)
    if not item.has_post:
        item.has_post = True
        note_item(state, row)
        date_item(state, row, event.ts, event.ts)
        in_time = max(event.ts, state.progress[0].now) < deadline(state, item, LIKES)
        if contest_of(state, row, LIKES).stage == OPEN and in_time:
            step = _enrol(state, row, event.ts)
            step.record = _revise(state, row, LIKES, 0, event)
            step.text = events.details[event.detail].text if event.detail >= 0 else 0
        retire(state, row)
    return True
