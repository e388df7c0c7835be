"""What events say about an item: its author, venue, category, privacy, headline and time of publication."""

from streamproc.core.ballots import find_ballot
from streamproc.core.containers import extend, find, insert
from streamproc.core.deadlines import deadline
from streamproc.core.keys import key_of
from streamproc.core.state import SEVERAL, VOTES, State
from streamproc.engine.bans import extend_trail
from streamproc.engine.contests import contest_of, note_contest, note_item, recount
from streamproc.engine.items import move_opening
from streamproc.engine.visibility import start_windows, teach_dating
from streamproc.events.table import SIZE_MASK, Events
from streamproc.events.times import NEVER
from streamproc.events.types import POST
from streamproc.jit import Array, Record, compiled

_BY_VOTE = 1  # the stamp of a detail that a vote gave. A post's is higher, and grows with its time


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
def _takes(stamp: int, order: int, held_stamp: int, held: int) -> bool:
    """Whether a detail replaces the one held. `order` is how the two posts stand in their database's log, or 0."""
    if stamp == _BY_VOTE:
        return not (held_stamp or held)
    return order > 0 or held_stamp <= _BY_VOTE or (order == 0 and stamp >= held_stamp)


@compiled
def _name_author(state: State, row: int, author: int, ts: int) -> None:
    item = state.items.rows[row]
    item.author = author
    if state.progress[0].trail_whole:
        extend_trail(state, state.voters.rows[insert(state.voters, author)], row)
    for signal in range(2):
        place = find_ballot(state, contest_of(state, row, signal), author)
        if place >= 0 and state.ballots.rows[place].value and ts < deadline(state, item, signal):
            recount(state, row, signal, state.ballots.rows[place], 0, ts)


@compiled
def describe_item(state: State, row: int, events: Events, event: Record, detail: Record) -> None:
    """Take from a vote what is not yet known of the item, and from a post what no later post has given."""
    item, changed, stamp, order = state.items.rows[row], False, _BY_VOTE, 0
    if event.kind == POST:
        stamp = NEVER + 2 * event.ts + (detail.private > 0)  # at equal times a private post wins
        order = detail.log_position - item.position if detail.log_position and item.position else 0
        item.position, changed = max(item.position, detail.log_position), True
        item.text_length = item.text_length or detail.text & SIZE_MASK
    if detail.author & SIZE_MASK and not item.author:
        _name_author(state, row, key_of(state.setup[0].secret, events.strings, detail.author), event.ts)
        changed = True
    if detail.venue & SIZE_MASK and _takes(stamp, order, item.venue_stamp, item.venue):
        votes, venue = contest_of(state, row, VOTES), label_key(state, events.strings, detail.venue)
        if votes.credited_venue and not votes.former_venue and venue != item.venue:
            votes.former_venue = item.venue
            note_contest(state, row, VOTES)
        item.venue, item.venue_stamp, changed = venue, stamp, True
    if detail.category & SIZE_MASK and _takes(stamp, order, item.category_stamp, item.category):
        item.category, item.category_stamp, changed = label_key(state, events.strings, detail.category), stamp, True
    if detail.private and _takes(stamp, order, item.private_stamp, item.private):
        item.private, item.private_stamp, changed = detail.private > 0, stamp, True
    if detail.headline & SIZE_MASK and _takes(stamp, order, item.headline_stamp, 0):
        naming = state.new_headlines.rows[extend(state.new_headlines, 1)]
        naming.key, naming.span, item.headline_stamp = item.key, detail.headline, stamp
    if changed:
        note_item(state, row)


@compiled
def mark_dated(state: State, row: int, ts: int) -> None:
    """Record that the item's time of publication is known."""
    item = state.items.rows[row]
    if not item.dated:
        item.dated = True
        note_item(state, row)
        if item.predicted:
            state.progress[0].undated -= 1
            teach_dating(state, item, False)
            start_windows(state, row, ts)


@compiled
def take_posted(state: State, row: int, posted: int, voter: int, ts: int) -> None:
    """Take a voter's word on when an item with no post was published. It needs `room_for_both`.

    One voter may be wrong, so the opening moves back only to the second-earliest time that different voters give.
    """
    item = state.items.rows[row]
    if item.earliest_poster and (voter != item.earliest_poster or voter == SEVERAL):
        agreed = max(posted, item.earliest_posted)
        move_opening(state, row, min(item.opened, agreed), ts)
        mark_dated(state, row, ts)
    elif posted == item.opened or ts < posted + state.setup[0].horizons[VOTES]:
        mark_dated(state, row, ts)
    if not item.earliest_poster or posted < item.earliest_posted:
        item.earliest_posted, item.earliest_poster = posted, voter
        note_item(state, row)
