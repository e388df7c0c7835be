"""An item's life: opening, opening afresh, and the end of each contest.

An item whose votes have settled on a site with no likes yet is *dormant*: it is kept until its like horizon ends, in
case the site's first likes are for it.
"""

from streamproc.core.ballots import ballots_of, note_ballot, release_block
from streamproc.core.containers import USED, extend, find, insert, remove
from streamproc.core.deadlines import deadline, drop_soonest, schedule, schedule_at
from streamproc.core.keys import subkey, twin
from streamproc.core.state import CLOSED, EXPIRED, LIKES, OPEN, SETTLED, SEVERAL, UNUSED, VOTES, State
from streamproc.engine.bans import note_restriction
from streamproc.engine.contests import (
    begin_row,
    contest_of,
    has_scores,
    new_record,
    note_contest,
    note_item,
    recount,
    room_for_both,
)
from streamproc.engine.visibility import is_hidden, why_unlisted
from streamproc.events.times import NEVER
from streamproc.jit import Record, compiled
from streamproc.likes.steps import item_step
from streamproc.votes.learn import teach_opening, teach_tally


@compiled
def begin_contest(state: State, row: int, signal: int) -> None:
    """Open a contest that was never opened."""
    contest = contest_of(state, row, signal)
    if contest.stage == UNUSED:
        contest.stage, contest.latest = OPEN, -NEVER
        state.progress[0].open_items += contest_of(state, row, 1 - signal).stage != OPEN
        schedule(state, state.items.rows[row], signal)
        if signal == LIKES:  # every stored item has a contest of votes
            note_contest(state, row, signal)


@compiled
def _begin(state: State, row: int, opened: int) -> None:
    state.items.rows[row].opened, state.items.rows[row].may_reopen = opened, True
    begin_contest(state, row, VOTES)
    if state.progress[0].likes_seen:
        begin_contest(state, row, LIKES)
    note_item(state, row)
    teach_opening(state, state.items.rows[row])


@compiled
def open_item(state: State, key: int, opened: int) -> int:
    """Open an item, and give its row."""
    row = insert(state.items, key)
    if 2 * row + 2 > state.contests.sizes[USED]:
        extend(state.contests, 2 * row + 2 - state.contests.sizes[USED])
    state.items.rows[row].entry = state.progress[0].entry
    state.progress[0].opened += 1
    _begin(state, row, opened)
    return row


@compiled
def name_item(state: State, row: int, span: int) -> None:
    """Tell Python the item's id, which is at this span of the batch."""
    item, naming = state.items.rows[row], state.new_items.rows[extend(state.new_items, 1)]
    naming.key, naming.span, item.named = item.key, span, True
    note_item(state, row)


@compiled
def close_item(state: State, key: int) -> Record:
    """Remember that an item must not open again, or under its `twin` key not before its post."""
    if state.setup[0].shared:
        state.closures.rows[extend(state.closures, 1)].key = key
    restriction = state.restrictions.rows[find(state.restrictions, key)]
    if restriction.key:
        restriction.value = -1
        note_restriction(state, restriction)
        remove(state.restrictions, key)
    return state.closed.rows[insert(state.closed, key)]


@compiled
def _with_voters(lone_voter: int, state: State, item: Record, contest: Record) -> int:
    """Add the contest's voters to 0 for nobody, a key, or SEVERAL. The author and banned users are none."""
    if contest.unnamed:
        lone_voter = SEVERAL if lone_voter or contest.unnamed > 1 else twin(item.key)
    for ballot in ballots_of(state, contest):
        if ballot.value == ballot.cast and ballot.ts != -NEVER and ballot.key != item.author:
            lone_voter = SEVERAL if lone_voter and lone_voter != ballot.key else ballot.key
    return lone_voter


@compiled
def _drop_ballot(state: State, row: int, signal: int, ballot: Record, ts: int) -> None:
    """Make it as if the user had never voted."""
    ballot.ts, ballot.cast, ballot.position = -NEVER, 0, 0
    recount(state, row, signal, ballot, 0, ts)


@compiled
def end_contest(state: State, row: int, signal: int, kind: int, ts: int) -> None:
    """Settle or withdraw an open contest. It needs `room_for_both`; `retire` comes after."""
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    if contest.revisions:
        new_record(state, item, contest, signal, kind, ts)
    if state.setup[0].shared and has_scores(state, item, signal):
        begin_row(state.scores, item, contest, signal, kind, ts).unlisted = why_unlisted(state, item)
    state.progress[0].lists_stale |= contest.revisions != 0
    if signal == VOTES:
        teach_tally(state, item, contest, kind)
        for revision in range(contest.revision + 1 if contest.revisions else 0):
            remove(state.votes.cases, subkey(item.key, revision))
    elif contest.enrolled:
        item_step(state, kind, item, contest, ts)
    if item.may_reopen:
        item.may_reopen = not (item.private or is_hidden(state, item.key))
        item.lone_voter = _with_voters(item.lone_voter, state, item, contest)
        note_item(state, row)
        for ballot in ballots_of(state, contest):  # or the journal would give them to the item's next life
            ballot.ts, ballot.value, ballot.cast, ballot.before, ballot.position = -NEVER, 0, 0, 0, 0
            note_ballot(state, item, signal, ballot)
    release_block(state, contest.block, contest.size)
    state.contests.rows[2 * row + signal] = state.contests.rows[0]
    contest.stage = CLOSED
    state.progress[0].open_items -= contest_of(state, row, 1 - signal).stage != OPEN
    note_contest(state, row, signal)


@compiled
def retire(state: State, row: int) -> None:
    """If neither of the item's contests is open, let it lie dormant or free its row."""
    item, setup, progress = state.items.rows[row], state.setup[0], state.progress[0]
    if contest_of(state, row, VOTES).stage == OPEN or contest_of(state, row, LIKES).stage == OPEN:
        return
    if contest_of(state, row, LIKES).stage == UNUSED and progress.now < deadline(state, item, LIKES):
        if not item.wakes_at or item.wakes_at <= progress.now:
            # Noting it again once in each horizon of votes lets the journal drop those votes.
            item.entry, item.wakes_at = progress.entry, deadline(state, item, LIKES)
            if setup.shared:
                item.wakes_at = min(item.wakes_at, max(progress.now, item.opened) + setup.horizons[VOTES])
            schedule_at(state, item, LIKES, item.wakes_at)
            note_item(state, row)
            note_contest(state, row, VOTES)
        return
    if item.may_reopen and setup.shared:
        state.endings.rows[extend(state.endings, 1)] = item.key
    if not item.may_reopen or item.lone_voter == SEVERAL:
        closure = close_item(state, twin(item.key) if item.may_reopen else item.key)
        closure.opened, closure.dated, closure.deleted = item.opened, item.dated, False
    contest_of(state, row, VOTES).stage = contest_of(state, row, LIKES).stage = UNUSED
    state.retired.rows[extend(state.retired, 1)] = item.key
    remove(state.items, item.key)


@compiled
def advance(state: State, now: int) -> bool:
    """Move stream time forward, and settle what is due. False asks for room."""
    state.progress[0].now = now = max(state.progress[0].now, now)
    while state.due.sizes[USED] and state.due.rows[0].ts <= now:
        soonest = state.due.rows[0]
        row, signal, ts = find(state.items, soonest.key), soonest.signal, soonest.ts
        if state.alarm[0] or not room_for_both(state, row):
            return False
        drop_soonest(state.due)
        if contest_of(state, row, signal).stage == OPEN and ts >= deadline(state, state.items.rows[row], signal):
            end_contest(state, row, signal, SETTLED, ts)
        if row:
            retire(state, row)
    return True


@compiled
def _is_overdue(state: State, row: int, signal: int, ts: int) -> bool:
    """Whether the contest's time is up at `ts`, and it only waits for stream time."""
    return bool(contest_of(state, row, signal).stage == OPEN and deadline(state, state.items.rows[row], signal) <= ts)


@compiled
def _settle_overdue(state: State, row: int, ts: int) -> None:
    for signal in range(2):
        if _is_overdue(state, row, signal, ts):
            end_contest(state, row, signal, SETTLED, deadline(state, state.items.rows[row], signal))


@compiled
def move_opening(state: State, row: int, opened: int, ts: int) -> None:
    """Change when an item opened, on the word of an event at `ts`. It needs `room_for_both`; `retire` comes after."""
    item = state.items.rows[row]
    if opened == item.opened:
        return
    _settle_overdue(state, row, ts)
    item.opened, item.wakes_at = opened, 0
    note_item(state, row)
    for signal in range(2):
        contest, ends = contest_of(state, row, signal), deadline(state, item, signal)
        if contest.stage == OPEN:
            known, beyond = max(state.progress[0].now, ts), 0
            for ballot in ballots_of(state, contest):
                beyond += ballot.value != 0 and ballot.ts >= ends
            if ends <= known or beyond > 1:  # one such ballot may only have a wrong clock
                end_contest(state, row, signal, EXPIRED, known if ends <= known else contest.latest)
                continue
            schedule(state, item, signal)
            contest.latest = min(contest.latest, known) if beyond else contest.latest
            for ballot in ballots_of(state, contest):
                if ballot.ts != -NEVER and not 2 * opened - ends < ballot.ts < ends:
                    _drop_ballot(state, row, signal, ballot, ts)


@compiled
def may_open_afresh(state: State, row: int, by_post: bool, ts: int) -> bool:
    """Whether a post, or else a vote or like, at `ts` starts the ended contests of this item again."""
    item, ended, lone_voter = state.items.rows[row], False, state.items.rows[row].lone_voter
    if not item.may_reopen:
        return False
    for signal in range(2):
        if _is_overdue(state, row, signal, ts) and (item.private or is_hidden(state, item.key)):
            return False
        ended |= contest_of(state, row, signal).stage == CLOSED or _is_overdue(state, row, signal, ts)
        lone_voter = _with_voters(lone_voter, state, item, contest_of(state, row, signal))
    return ended and (by_post or lone_voter != SEVERAL)


@compiled
def open_afresh(state: State, row: int, opened: int, ts: int) -> None:
    """Start the item again. A contest that is still running keeps its ballots. It needs `room_for_both`."""
    item = state.items.rows[row]
    move_opening(state, row, opened, ts)
    if not (
        contest_of(state, row, VOTES).ballots
        + contest_of(state, row, LIKES).ballots
        + contest_of(state, row, LIKES).unnamed
    ):
        key, entry, named = item.key, item.entry, item.named
        state.items.rows[row] = state.items.rows[0]
        item.key, item.entry, item.named = key, entry, named
        state.progress[0].opened += 1
    item.lone_voter = item.earliest_poster = item.unconfirmed = item.dated = 0
    for signal in range(2):
        if contest_of(state, row, signal).stage == CLOSED:
            contest_of(state, row, signal).stage = UNUSED
            note_contest(state, row, signal)
    _begin(state, row, opened)
