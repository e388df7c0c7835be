"""Everything the engine remembers, as arrays that compiled code can work on.

An item holds one *contest* for each signal, and a contest holds one *ballot* for each user. Fields listed as stored
are kept in Redis; the others are worked out again on loading. In every row, all zeros means that nothing is known.
"""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from streamproc.core.containers import Buffer, HashTable
from streamproc.events.records import Signal
from streamproc.jit import Array

if TYPE_CHECKING:
    from streamproc.likes.state import LikeState
    from streamproc.votes.state import VoteState

VOTES, LIKES = range(2)
SIGNALS: tuple[Signal, ...] = ("votes", "likes")
UNUSED, OPEN, CLOSED = range(3)  # a contest's stage
PREDICTED, CREDITED, SETTLED, DELETED, EXPIRED, FORGOTTEN = range(6)  # what a lesson or a record tells of
POSTED, LIKED, FOLLOWED, CHECKED_IN = range(6, 10)  # and what else a step of the likes models does
LATE_AGES = 12


def fields(**named: str) -> list[Any]:
    """Fields for a dtype, from their names by type: `i8="key ts"`."""
    return [(name, kind) for kind, names in named.items() for name in names.split()]


def row_type(*parts: list[Any] | np.dtype[Any]) -> np.dtype[Any]:
    """An aligned dtype with the fields of all the parts."""
    listed = (part if isinstance(part, list) else [(name, part[name]) for name in part.names or ()] for part in parts)
    return np.dtype([field for part in listed for field in part], align=True)


SETUP = row_type(
    fields(i8="early_votes min_votes popular_likes rank_window model like_model shards history_end", f8="popular"),
    fields(b1="shared"),  # whether changes and lessons are kept, for a store to take
    fields(b1="keeps_ballots"),  # whether what each record was made from is kept, for an evaluation
    [("horizons", "i8", 2), ("secret", "u8", 2)],
)
PROGRESS = row_type(
    fields(i8="now entry", b1="votes_seen dating_changed"),
    fields(
        b1="lists_stale", i8="lists_expire"
    ),  # whether a list may have changed, and when a rank window next ends  # `entry` is the journal's position
    fields(b1="likes_seen"),  # or a follow or check-in before any vote: they serve nothing else
    fields(i8="votes likes posts late late_deleted late_stray late_unposted opened predicted open_items"),
    fields(i8="undated undated_open"),  # predicted items with no time of publication: in all, and kept off lists now
    [("late_ages", "i8", LATE_AGES)],  # late votes by log2(age / horizon), where the age is known
    fields(i8="profiled fresh_evidence", f8="lean_sum"),  # voters with evidence; pieces since all leans were solved
    fields(i8="trail_start", b1="trail_whole"),
    [("spare_blocks", "i8", 40)],  # by log2(size): a reusable block of ballots, plus 1
)

STORED_ITEM = [
    *fields(i8="key opened author", b1="has_post dated private"),
    *fields(b1="may_reopen"),  # it has had no post and no prediction, and was not deleted, or ended hidden or private
    *fields(b1="unconfirmed"),  # only banned users have named it, so it has not really opened
    *fields(b1="predicted"),  # for either signal
    *fields(b1="gone"),  # only in a note: the item has ended, and may come back
    *fields(i4="text_length", i8="venue category"),
    *fields(i8="venue_stamp category_stamp private_stamp headline_stamp position"),  # of the event that gave each
    *fields(i8="earliest_posted earliest_poster"),  # the earliest `posted` on a ballot, and whose it was
    *fields(i8="lone_voter"),  # on its ended contests: 0 for nobody, a key, or SEVERAL
]
# `entry`: no earlier journal entry is needed for the item. `wakes_at`: when to look again at one that is dormant.
ITEM = row_type(STORED_ITEM[:3], fields(b1="named"), STORED_ITEM[3:], fields(i8="entry wakes_at"))
SEVERAL = 1

STORED_CONTEST = fields(
    i8="first_predicted revisions latest former_venue listed_from",  # a bit for each revision; the newest ballot
    i4="unnamed credited_up credited_down next_credit",  # `unnamed`: likes with neither a user nor an id
    u1="stage credits revision credited_cases",
    b1="credited_author credited_venue enrolled",  # `enrolled`: the post counts in the histories of likes
)
CONTEST = row_type(
    fields(i8="block", i4="size ballots up down", b1="changed"),
    STORED_CONTEST,
    # `changed`: it is among the `unscored`. `rescore_at`: when silence calls for a new score; 0 before its first.
    fields(i8="rescore_at", f8="score"),
)

# `cast` is what the user chose, and `value` what counts: 0 if they are banned. `position` is in their database's log.
# `before` is the value as last credited, if `credits` equals the contest's; otherwise `value` is.
STORED_BALLOT = fields(i8="key ts position", i1="value cast before", u1="credits")
BALLOT = row_type(STORED_BALLOT, fields(i4="voter"))
BALLOT_NOTE = np.dtype(fields(i8="item", u1="signal", b1="by_user") + STORED_BALLOT)
KEY = row_type(fields(i8="key"))
CLOSURE = row_type(fields(i8="key opened", b1="deleted dated"))  # the store keeps only the key
# The latest hide of an item, or one of a user's bans and liftings within one shard: see `engine/bans.py`.
RESTRICTION = row_type(fields(i8="key ts position earlier void_until", i4="shard value"))
DATING_SAMPLE = 100
# The latest predicted items, as a ring, and whether each has a time of publication.
DATING = row_type(fields(i8="predicted dated"), [("keys", "i8", DATING_SAMPLE), ("flags", "u1", DATING_SAMPLE)])
DATING_LESSON = np.dtype(fields(i8="key", b1="dated is_new"))
DUE = row_type(fields(i8="ts key signal"))
TRAIL_STEP = row_type(fields(i4="item back"))  # on a voter's trail: an item's row, and the distance to the step before
NAMING = row_type(fields(i8="key ts span"))
LISTING = row_type(fields(i8="key opened venue category", f8="score", u1="signal", b1="private"))


# Each signal adds its own fields to these two.
USER = row_type(fields(i8="key forgotten trail", b1="named"))
RECORD = row_type(
    fields(
        i8="key span venue_key category_key ts opened",
        i4="kind signal revision up down unlisted",
        f8="rising",
        b1="private",
    )
)


class State(NamedTuple):
    """The engine's memory. Each container is annotated with the type of its rows."""

    setup: Annotated[Array, SETUP]
    progress: Annotated[Array, PROGRESS]
    owned: Array  # by shard: whether its events are applied here
    alarm: Array
    no_detail: Array  # stands for the details of an event that has none

    votes: "VoteState"
    likes: "LikeState"
    voters: HashTable  # everyone who has voted, liked, been credited as an author or been forgotten

    dating: Annotated[Array, DATING]
    dating_lessons: Annotated[Buffer, DATING_LESSON]

    # The open items of the owned shards.
    items: Annotated[HashTable, ITEM]
    contests: Annotated[Buffer, CONTEST]  # twice the item's row, plus the signal
    ballots: Annotated[Buffer, BALLOT]  # in blocks, one for each contest
    ballot_slots: Annotated[Buffer, "i4"]  # for each block, a hash index of twice its size
    restrictions: Annotated[HashTable, RESTRICTION]
    closed: Annotated[HashTable, CLOSURE]  # items that will not reopen, or only at their post
    due: Annotated[Buffer, DUE]  # a heap of deadlines
    trails: Annotated[Buffer, TRAIL_STEP]  # leads from a voter to their open items

    # Changes that are not yet stored.
    changed_items: Annotated[Buffer, "i4"]
    changed_contests: Annotated[Buffer, "i4"]
    changed_ballots: Annotated[Buffer, BALLOT_NOTE]
    changed_restrictions: Annotated[Buffer, RESTRICTION]  # a value of -1 removes it
    endings: Annotated[Buffer, "i8"]  # the keys of items that are gone, and may come back
    closures: Annotated[Buffer, KEY]
    namings: Annotated[Buffer, NAMING]  # voters' ids, with spans in `names`
    names: Annotated[Buffer, "u1"]
    erasures: Annotated[Buffer, NAMING]

    # Results for Python.
    records: Buffer  # the numbers of each prediction, outcome and withdrawal
    scores: Buffer  # the same rows, for score records
    unscored: Annotated[Buffer, "i4"]  # contests that have changed since their last score, oldest first
    earlier: Annotated[Array, CONTEST]  # scratch space: a contest as it was a while ago
    new_items: Annotated[Buffer, NAMING]  # with the spans of their ids in the batch
    new_headlines: Annotated[Buffer, NAMING]
    retired: Annotated[Buffer, "i8"]  # the keys of items whose rows were freed
    labels: Annotated[HashTable, KEY]  # venues and categories whose names Python has
    new_labels: Annotated[Buffer, NAMING]
    listings: Annotated[Buffer, LISTING]
    kept_ballots: Annotated[Buffer, BALLOT]  # those behind each prediction and outcome of votes, for an evaluation
