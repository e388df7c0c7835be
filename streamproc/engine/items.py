"""An item's life: opening, being described, and the end of each contest."""

from streamproc.core.ballots import SMALLEST_BLOCK, find_ballot, keep_ballots, note_ballot, release_block, set_value
from streamproc.core.containers import USED, extend, find, insert, remove, reserve
from streamproc.core.deadlines import deadline, drop_soonest, schedule
from streamproc.core.keys import key_of, subkey
from streamproc.core.state import CLOSED, EXPIRED, LIKES, OPEN, PREDICTED, SETTLED, UNUSED, VOTES, State
from streamproc.events.table import SIZE_MASK
from streamproc.events.times import NEVER
from streamproc.jit import Array, Record, compiled
from streamproc.likes.steps import item_step, like_step
from streamproc.votes.learn import teach_tally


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
def contest_of(state: State, row: int, signal: int) -> Record:
    """One contest of the item in this row."""
    return state.contests.rows[2 * row + signal]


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
def begin_contest(state: State, row: int, signal: int) -> None:
    """Open a contest that was never opened."""
    contest = contest_of(state, row, signal)
    if contest.stage == UNUSED:
        contest.stage, contest.latest = OPEN, -NEVER
        schedule(state, state.items.rows[row], signal)
        if signal == LIKES:  # every stored item has a contest of votes
            note_contest(state, row, signal)


@compiled
def open_item(state: State, key: int, ts: int) -> int:
    """Open an item, and give its row."""
    row, progress = insert(state.items, key), state.progress[0]
    if 2 * row + 2 > state.contests.sizes[USED]:
        extend(state.contests, 2 * row + 2 - state.contests.sizes[USED])
    item = state.items.rows[row]
    item.opened, item.entry = ts, progress.entry
    progress.opened += 1
    progress.open_items += 1
    begin_contest(state, row, VOTES)
    note_item(state, row)
    return row


@compiled
def close_item(state: State, key: int, opened: int) -> None:
    """Remember of an item only that it must not open again."""
    state.closed.rows[insert(state.closed, key)].opened = opened
    restriction = state.restrictions.rows[find(state.restrictions, key)]
    if state.setup[0].shared:
        state.closures.rows[extend(state.closures, 1)].key = key
        if restriction.key:
            restriction.value = -1
            state.changed_restrictions.rows[extend(state.changed_restrictions, 1)] = restriction
    remove(state.restrictions, key)


@compiled
def end_contest(state: State, row: int, signal: int, kind: int, ts: int) -> None:
    """Settle or withdraw an open contest. It needs `room_for` the contest; `retire` comes after."""
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    if contest.revisions:
        new_record(state, item, contest, signal, kind, ts)
    if signal == VOTES:
        teach_tally(state, item, contest, kind)
        for revision in range(contest.revision + 1 if contest.revisions else 0):
            remove(state.votes.cases, subkey(item.key, revision))
    elif contest.enrolled:
        item_step(state, kind, item, contest, ts)
    release_block(state, contest.block, contest.size)
    state.contests.rows[2 * row + signal] = state.contests.rows[0]
    contest.stage = CLOSED
    note_contest(state, row, signal)


@compiled
def retire(state: State, row: int) -> None:
    """Close the item if neither of its contests is open."""
    if contest_of(state, row, VOTES).stage != OPEN and contest_of(state, row, LIKES).stage != OPEN:
        key, opened = state.items.rows[row].key, state.items.rows[row].opened
        contest_of(state, row, VOTES).stage = contest_of(state, row, LIKES).stage = UNUSED
        state.progress[0].open_items -= 1
        remove(state.items, key)
        close_item(state, key, opened)


@compiled
def advance(state: State, now: int) -> bool:
    """Move stream time forward, and settle what is due. False asks for room."""
    state.progress[0].now = now = max(state.progress[0].now, now)
    while state.due.sizes[USED] and state.due.rows[0].ts <= now:
        soonest = state.due.rows[0]
        row, signal, ts = find(state.items, soonest.key), soonest.signal, soonest.ts
        contest = contest_of(state, row, signal)
        if state.alarm[0] or not room_for(state, contest):
            return False
        drop_soonest(state.due)
        if contest.stage == OPEN:
            end_contest(state, row, signal, SETTLED, ts)
            if state.progress[0].likes_seen:
                begin_contest(state, row, LIKES)
            retire(state, row)
    return True


@compiled
def room_for_both(state: State, row: int) -> bool:
    """Reserve what it takes to end both of an item's contests."""
    votes, likes = contest_of(state, row, VOTES), contest_of(state, row, LIKES)
    both = votes.ballots + likes.ballots
    return room_for(state, votes) and room_for(state, likes) and reserve(state.votes.lesson_ballots, both)


@compiled
def date_item(state: State, row: int, published: int, ts: int) -> None:
    """Take an item's publication time from an event at `ts`. It needs `room_for_both`; `retire` comes after."""
    item, progress = state.items.rows[row], state.progress[0]
    if not item.dated:
        item.dated = True
        progress.undated -= contest_of(state, row, VOTES).revisions != 0
        note_item(state, row)
    if published < item.opened:
        if progress.likes_seen:  # likes may outlast the votes that end here
            begin_contest(state, row, LIKES)
        age, item.opened = ts - item.opened, published
        note_item(state, row)
        for signal in range(2):
            contest = contest_of(state, row, signal)
            if contest.stage != OPEN or age >= state.setup[0].horizons[signal]:  # ended, or only waiting to settle
                continue
            known = max(progress.now, contest.latest, ts)
            if deadline(state, item, signal) <= known:
                end_contest(state, row, signal, EXPIRED, known)
            else:
                schedule(state, item, signal)


@compiled
def void_ballot(state: State, row: int, user: int, ts: int) -> None:
    """Stop a user's vote and like from counting, in the item's contests that still run at this time."""
    item = state.items.rows[row]
    for signal in range(2):
        contest = contest_of(state, row, signal)
        place = find_ballot(state, contest, user)
        if place >= 0 and state.ballots.rows[place].value and ts < deadline(state, item, signal):
            ballot = state.ballots.rows[place]
            set_value(contest, ballot, 0, ballot.ts)
            note_ballot(state, item, signal, ballot)
            if signal == LIKES:
                like_step(state, item, contest, contest.up + 1, user, ts)


@compiled
def label_key(state: State, strings: Array, span: int) -> int:
    """The key of a venue or category, whose name Python is told the first time."""
    key = key_of(state.setup[0].secret, strings, span)
    if key and not find(state.labels, key):
        insert(state.labels, key)
        label = state.new_labels.rows[extend(state.new_labels, 1)]
        label.key, label.span = key, span
    return key


@compiled
def describe_item(state: State, row: int, strings: Array, detail: Record, ts: int) -> None:
    """Take from an event whatever is not yet known of the item."""
    item = state.items.rows[row]
    before = (item.author, item.venue, item.category, item.private, item.text_length)
    if not item.author:
        item.author = key_of(state.setup[0].secret, strings, detail.author)
        if item.author:
            void_ballot(state, row, item.author, ts)
    item.venue = item.venue or label_key(state, strings, detail.venue)
    item.category = item.category or label_key(state, strings, detail.category)
    item.private = item.private or detail.private > 0
    item.text_length = item.text_length or detail.text & SIZE_MASK
    if before != (item.author, item.venue, item.category, item.private, item.text_length):
        note_item(state, row)
