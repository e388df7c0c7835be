"""Applying a vote or a like to its item."""

from streamproc.core.ballots import add_ballot, comes_after, find_ballot, note_ballot, set_value
from streamproc.core.containers import extend, find, insert, reserve
from streamproc.core.deadlines import deadline
from streamproc.core.erasure import is_forgotten
from streamproc.core.keys import key_of, subkey, twin
from streamproc.core.state import LATE_AGES, OPEN, SEVERAL, VOTES, State
from streamproc.engine.bans import extend_trail, is_void
from streamproc.engine.contests import contest_of, mark_changed, note_contest, room_for, room_for_both
from streamproc.engine.describing import describe_item, take_posted
from streamproc.engine.items import may_open_afresh, name_item, open_afresh, open_item, retire
from streamproc.engine.revising import after_like, after_vote
from streamproc.events.table import SIZE_BITS, SIZE_MASK, Events
from streamproc.events.times import NEVER
from streamproc.events.types import MAX_ID_BYTES
from streamproc.jit import Array, Record, compiled


@compiled
def _name_voter(state: State, voter: Record, strings: Array, event: Record) -> None:
    size, start = event.user & SIZE_MASK, event.user >> SIZE_BITS
    first, naming = extend(state.names, size), state.namings.rows[extend(state.namings, 1)]
    for at in range(size):
        state.names.rows[first + at] = strings[start + at]
    naming.key, naming.ts, naming.span, voter.named = voter.key, event.ts, first << SIZE_BITS | size, True


@compiled
def _ballot_key(state: State, events: Events, detail: Record, user: int) -> int:
    """What tells this ballot from others: its user, or else a like's id, which may equal some user's. 0 if neither."""
    like_id = 0 if user else key_of(state.setup[0].secret, events.strings, detail.id)
    return subkey(like_id, 0) if like_id else user


@compiled
def _count_ballot(
    state: State, row: int, signal: int, events: Events, event: Record, detail: Record, user: int
) -> None:
    item, contest, ts = state.items.rows[row], contest_of(state, row, signal), event.ts
    key = _ballot_key(state, events, detail, user)
    if not key:
        if event.value and ts > state.setup[0].history_end:
            contest.unnamed, contest.up = contest.unnamed + 1, contest.up + 1
            note_contest(state, row, signal)
        return
    if user and user == item.author:
        return
    place = find_ballot(state, contest, key)
    if place < 0:
        voter = insert(state.voters, user) if user else 0
        place = add_ballot(state, contest, key, voter)
        if user:
            extend_trail(state, state.voters.rows[voter], row)
    ballot = state.ballots.rows[place]
    if not comes_after(ts, event.value, detail.log_position, ballot.ts, ballot.cast, ballot.position):
        # A row of an export, and the change that wrote it, are one event. Only the change knows its place in the log.
        if ballot.position or not detail.log_position or ts != ballot.ts or event.value != ballot.cast:
            return
    elif detail.row_created != NEVER and event.value == ballot.cast and ballot.ts != -NEVER:
        ts = ballot.ts  # its row was updated, and the vote left alone
    ballot.cast, ballot.position = event.value, detail.log_position
    set_value(
        contest, ballot, 0 if is_void(state, item.key, user, ts, deadline(state, item, signal)) else event.value, ts
    )
    note_ballot(state, item, signal, ballot)
    mark_changed(state, row, signal)
    voter_record = state.voters.rows[ballot.voter]
    if signal == VOTES and not voter_record.named and not is_forgotten(voter_record, ts):
        _name_voter(state, voter_record, events.strings, event)


@compiled
def _count_late(
    state: State, signal: int, event: Record, detail: Record, opened: int, dated: bool, deleted: bool
) -> None:
    """Count a late vote or like under its cause. `opened` is 0 where it is not known."""
    progress, horizon = state.progress[0], state.setup[0].horizons[signal]
    if detail.row_created != NEVER or (detail.log_position and not event.value):
        return  # a database also reports changes to old rows that are no votes
    progress.late += 1
    if deleted:
        progress.late_deleted += 1
    elif not opened or event.ts < opened:
        progress.late_stray += 1
    elif signal == VOTES:
        progress.late_unposted += not dated
        doublings = 0
        while doublings < LATE_AGES - 1 and (event.ts - opened) >> (doublings + 1) >= horizon:
            doublings += 1
        progress.late_ages[doublings] += 1


@compiled
def _opening_time(state: State, signal: int, event: Record, detail: Record, is_ignored: bool) -> int:
    """When an item that is not open would open by this vote or like, or NEVER if it opens nothing."""
    horizon, first_cast = state.setup[0].horizons[signal], min(event.ts, detail.row_created)
    opened: int = first_cast if is_ignored or detail.posted == NEVER else detail.posted
    is_stray = first_cast + horizon <= max(state.progress[0].now, event.ts) or opened >= event.ts + horizon
    return NEVER if is_stray or (detail.log_position and not event.value) else opened


@compiled
def vote_or_like(state: State, signal: int, events: Events, event: Record, detail: Record, keys: Record) -> bool:
    """Apply a vote or a like. False asks for room, and a repeat goes on from there."""
    row, horizon, known = (
        find(state.items, keys.item),
        state.setup[0].horizons[signal],
        max(event.ts, state.progress[0].now),
    )
    # A banned user's ballot is still kept, in case the lifting of their ban turns out to have come before it.
    is_ignored = is_void(state, keys.item, keys.user, event.ts, NEVER)
    if not row:
        opened = _opening_time(state, signal, event, detail, is_ignored)
        closure = state.closed.rows[find(state.closed, keys.item) or find(state.closed, twin(keys.item))]
        if closure.key or opened == NEVER:
            _count_late(state, signal, event, detail, closure.opened, closure.dated, closure.deleted)
            return True
        if opened + horizon <= known:  # it would end at once with no voter, and so leave no trace
            _count_late(state, signal, event, detail, opened, True, False)
            return True
        row = open_item(state, keys.item, opened)
        state.items.rows[row].unconfirmed = is_ignored
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    if not (room_for(state, contest) and reserve(state.names, MAX_ID_BYTES)):
        return False
    if not item.named:
        name_item(state, row, event.item)
    has_ended = contest.stage != OPEN or known >= deadline(state, item, signal)
    if not (item.has_post or is_ignored) and (has_ended or item.unconfirmed or detail.posted != NEVER):
        if not room_for_both(state, row):
            return False
        opened = _opening_time(state, signal, event, detail, False)
        is_fresh = opened != NEVER and known < opened + horizon
        if is_fresh and (may_open_afresh(state, row, False, known) if has_ended else item.unconfirmed):
            open_afresh(state, row, opened, known)
        if detail.posted != NEVER:
            take_posted(state, row, detail.posted, _ballot_key(state, events, detail, keys.user) or SEVERAL, event.ts)
    if contest.stage != OPEN or known >= deadline(state, item, signal) or event.ts <= item.opened - horizon:
        _count_late(state, signal, event, detail, item.opened, item.dated, False)
        retire(state, row)
        return True
    if event.detail >= 0 and not is_ignored:
        describe_item(state, row, events, event, detail)
    before = contest.up
    _count_ballot(state, row, signal, events, event, detail, keys.user)
    if signal == VOTES:
        after_vote(state, row, event.ts)
    elif not is_ignored or contest.up != before:
        after_like(state, row, keys.user, before, event.ts)
    return True
