"""Everything the engine remembers, as arrays that compiled code can work on.

An item holds one *contest* for each signal, and a contest holds one *ballot* for each user. Fields listed as stored
are part of the format kept in Redis; the others are worked out again on loading.
"""

from typing import Any, NamedTuple

import numpy as np

from streamproc.engine.containers import Buffer, Table, new_buffer, new_table
from streamproc.events.records import Signal
from streamproc.events.times import NEVER
from streamproc.jit import Array
from streamproc.models import forecast
from streamproc.models.likes import layout as likes
from streamproc.models.profile import PROFILE_FIELDS
from streamproc.settings import Rules
from streamproc.settings.rules import LIKE_MODELS, MODELS

VOTES, LIKES = range(2)
SIGNALS: tuple[Signal, ...] = ("votes", "likes")
UNUSED, OPEN, CLOSED = range(3)  # a contest's stage
PREDICTED, CREDITED, SETTLED, DELETED, EXPIRED, FORGOTTEN = range(6)  # what a lesson or a notice tells of
POSTED, LIKED, FOLLOWED, CHECKED_IN = range(6, 10)  # and what else a step of the likes models does
LATE_AGES = 12


def fields(**named: str) -> list[Any]:
    """Fields for a dtype, from their names by type: `i8="key ts"`."""
    return [(name, kind) for kind, names in named.items() for name in names.split()]


def record(*parts: list[Any] | np.dtype[Any]) -> np.dtype[Any]:
    """An aligned dtype with the fields of all the parts."""
    listed = (part if isinstance(part, list) else [(name, part[name]) for name in part.names or ()] for part in parts)
    return np.dtype([field for part in listed for field in part], align=True)


SETUP = record(
    fields(i8="early_votes min_votes popular_likes rank_window model like_model shards history_end", f8="popular"),
    fields(b1="shared"),  # whether changes and lessons are kept, for a store to take
    fields(b1="witnessing"),  # whether what each record was made from is kept, for an evaluation
    [("horizons", "i8", 2), ("secret", "u8", 2)],
)
PROGRESS = record(
    fields(i8="now entry", b1="posts_seen votes_seen"),  # `entry` is the journal's position
    fields(b1="likes_seen"),  # or a follow or check-in before any vote: they serve nothing else
    fields(i8="votes likes late opened predicted undated open_items"),
    [("late_ages", "i8", LATE_AGES)],  # late votes by log2(age / horizon), where the age is known
    fields(i8="profiled fresh_evidence", f8="lean_sum"),  # voters with evidence; pieces since all leans were solved
    fields(i8="trail_start", b1="trail_whole"),
    [("spare_blocks", "i8", 40)],  # by log2(size): a reusable block of ballots, plus 1
)

STORED_ITEM = fields(i8="key opened author venue category", i4="text_length", b1="has_post dated private")
ITEM = record(STORED_ITEM, fields(i8="entry"))  # `entry`: no earlier journal entry mentions the item

STORED_CONTEST = fields(
    i8="first_predicted revisions latest",  # a bit for each revision made; the time of the newest vote or like
    i4="unnamed credited_up credited_down next_credit",  # `unnamed`: likes with neither a user nor an id
    u1="stage credits revision credited_cases",
    b1="credited_author credited_venue enrolled",  # `enrolled`: the post counts in the histories of likes
)
CONTEST = record(
    fields(i8="block", i4="size ballots up down"),
    STORED_CONTEST,
    fields(i4="scored_up scored_down", f8="score"),
)

# `before` is the value as last credited, if `credits` equals the contest's; otherwise `value` is.
STORED_BALLOT = fields(i8="key ts", i1="value before", u1="credits")
BALLOT = record(STORED_BALLOT, fields(i4="voter"))
# A ballot in a lesson. `era` stands for the last erasure of its voter that the teaching worker knew of.
MARK = np.dtype(fields(i8="key", i2="era", i1="before value"))
BALLOT_NOTE = np.dtype(fields(i8="item", u1="signal", b1="by_user") + STORED_BALLOT)

VOTER = record(
    fields(i8="key forgotten trail", f4="lean", b1="erased named stale"), forecast.VOTER_FIELDS, PROFILE_FIELDS
)
VENUE = record(fields(i8="key"), forecast.GROUP_FIELDS)
CASE = record(fields(i8="key item"), forecast.CASE)
KEY = record(fields(i8="key"))
CLOSURE = record(fields(i8="key opened"))  # `opened` is 0 where it is not known
SWITCH = record(fields(i8="key ts void_until", i4="shard value"))  # a hide, or a ban within one shard
DUE = record(fields(i8="ts key signal"))
STEP = record(fields(i4="item back"))  # on a voter's trail: an item's row, and the distance to the step before

# For FORGOTTEN, `author` is the user and `since` the event's time.
LESSON = record(
    fields(
        i8="author venue was_author was_venue since",
        i4="was_up was_down up down ballots",
        u1="kind cases credited_cases",
    )
)
NAMING = record(fields(i8="key ts span"))
NOTICE = record(
    fields(i8="key span venue_key ts", i4="kind signal revision up down"),
    forecast.FORECAST,
    fields(f8="count ncm qcm acm ccmv1 ccmv2 median ols", b1="is_high"),
)
LISTING = record(fields(i8="key opened venue category", f8="score", u1="signal", b1="private"))

# `before` and `after` are the item's likes. For FOLLOWED, `author` is the followee and `after` the value.
# `text` is a span in the batch, and `notice` the row of the prediction that the step is to fill in, or -1.
LIKE_STEP = record(
    fields(i8="item user author venue category posted ts text", i4="before after notice", u1="kind", b1="predicted")
)
LIKE_CASE = record(fields(i8="key item author venue category"), likes.CASE)
ACTOR = record(fields(i8="key forgotten"), likes.ACTIVITY_FIELDS)
# `owner` and `other` are the identities of the users whose erasure takes the row with it.
HISTORY = record(fields(i8="key owner"), likes.HISTORY_FIELDS)
PAGE = record(fields(i8="key owner", i4="posts"), [("counts", "i4", likes.PAGE)])
HABIT = record(fields(i8="key owner", i4="likes_given"))
LINK = record(fields(i8="key owner other ts", i4="value"), [("posts", "i4", 2), ("likes_given", "i4", 2)])


class State(NamedTuple):
    """The engine's memory. Each container's rows are given in `new_state`."""

    setup: Array
    progress: Array
    owned: Array  # by shard: whether its events are applied here
    alarm: Array

    # The open items of the owned shards.
    items: Table
    contests: Buffer  # twice the item's row, plus the signal
    ballots: Buffer  # in blocks, one for each contest
    ballot_slots: Buffer  # for each block, a hash index of twice its size
    cases: Table  # what each prediction was made from
    like_cases: Table  # the same for likes, one for each post
    switches: Table
    closed: Table  # items that will not reopen
    due: Buffer  # a heap of deadlines
    trails: Buffer  # leads from a voter to their open items

    # What has been learned. Every worker has all of it, and only lessons change it.
    voters: Table
    venues: Table
    site: Array
    stale: Buffer  # voters whose lean is out of date
    actors: Table  # users and venues, as the likes models know them
    histories: Table
    pages: Table  # how many of a history's posts have each larger number of likes
    habits: Table  # a user's likes given in one category, or their having visited one venue
    links: Table  # follows
    like_site: Array  # empty until the likes models first run

    lessons: Buffer
    lesson_ballots: Buffer
    lesson_cases: Buffer
    like_steps: Buffer
    like_lessons: Buffer
    like_lesson_cases: Buffer
    orphans: Buffer  # identities of forgotten users, whose rows are yet to be swept away

    # Changes that are not yet stored.
    changed_items: Buffer
    changed_contests: Buffer
    changed_ballots: Buffer
    changed_cases: Buffer
    changed_like_cases: Buffer
    changed_like_scores: Buffer  # rows of `like_cases`
    changed_switches: Buffer  # a value of -1 removes the switch
    closures: Buffer
    namings: Buffer  # voters' ids, with spans in `names`
    names: Buffer
    erasures: Buffer

    # Results for Python.
    notices: Buffer
    labels: Table  # venues and categories whose names Python has
    new_labels: Buffer
    listings: Buffer
    witnessed: Buffer  # the standing ballots behind each prediction and outcome of votes, one record after another
    pulls: Buffer  # scratch space for a posterior


def new_state(rules: Rules, secret: bytes, shards: int) -> State:
    """A state that has seen nothing, and owns every shard."""
    setup, progress, alarm = np.zeros(1, SETUP), np.zeros(1, PROGRESS), np.zeros(1, np.bool_)
    for name in ("early_votes", "min_votes", "popular", "popular_likes", "rank_window"):
        setup[name] = getattr(rules, name)
    setup["model"], setup["like_model"] = MODELS.index(rules.model), LIKE_MODELS.index(rules.like_model)
    setup["horizons"], setup["secret"] = (rules.horizon, rules.like_horizon), np.frombuffer(secret, "<u8")
    setup["shards"], setup["history_end"], progress["now"] = shards, -NEVER, -NEVER
    tables = {
        "items": ITEM,
        "cases": CASE,
        "switches": SWITCH,
        "closed": CLOSURE,
        "voters": VOTER,
        "venues": VENUE,
        "labels": KEY,
        "like_cases": LIKE_CASE,
        "actors": ACTOR,
        "histories": HISTORY,
        "pages": PAGE,
        "habits": HABIT,
        "links": LINK,
    }
    buffers: dict[str, Any] = {
        "contests": CONTEST,
        "ballots": BALLOT,
        "ballot_slots": "i4",
        "due": DUE,
        "trails": STEP,
        "stale": "i4",
        "lessons": LESSON,
        "lesson_ballots": MARK,
        "lesson_cases": CASE,
        "changed_items": "i4",
        "changed_contests": "i4",
        "changed_ballots": BALLOT_NOTE,
        "changed_cases": CASE,
        "changed_switches": SWITCH,
        "closures": KEY,
        "namings": NAMING,
        "names": "u1",
        "erasures": NAMING,
        "like_steps": LIKE_STEP,
        "like_lessons": LIKE_STEP,
        "like_lesson_cases": LIKE_CASE,
        "changed_like_cases": LIKE_CASE,
        "changed_like_scores": "i4",
        "orphans": "i8",
        "notices": NOTICE,
        "new_labels": NAMING,
        "listings": LISTING,
        "pulls": "f8",
        "witnessed": BALLOT,
    }
    containers: dict[str, Any] = {name: new_table(dtype, alarm) for name, dtype in tables.items()}
    containers |= {name: new_buffer(dtype, alarm) for name, dtype in buffers.items()}
    containers["like_site"] = np.zeros(0, likes.SITE)
    return State(setup, progress, np.ones(shards, np.bool_), alarm, site=np.zeros(1, forecast.SITE), **containers)
