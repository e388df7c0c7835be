"""What the engine remembers for votes."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from streamproc.core.containers import Buffer, HashTable
from streamproc.core.state import KEY, USER, fields, row_type
from streamproc.jit import Array
from streamproc.votes.evidence import EVIDENCE
from streamproc.votes.features import APPROVAL, GROWTH
from streamproc.votes.models.ladder import STEPS
from streamproc.votes.models.outlook import BANDS, ROWS, SIZES
from streamproc.votes.models.profile import PROFILE_FIELDS
from streamproc.votes.models.track_records import GROUP_FIELDS, TRACK_RECORD_FIELDS

STAGES = 8  # each revision learns on its own; those past the last stage share it
EPOCHS = 256  # a case holds its epoch modulo this


# Each of these is a sum for every stage, and all fade together as the site moves on.
_FADING_FIELDS: list[tuple[Any, ...]] = [
    APPROVAL.field("approval", "f8", STAGES, APPROVAL.size, APPROVAL.size + 1),  # normal equations
    GROWTH.field("growth", "f8", STAGES, GROWTH.size, GROWTH.size + 1),
    ("spread", "f8", (STAGES, ROWS, 2)),  # variance of the later votes: seen, expected
    GROWTH.field("growth_error", "f8", STAGES, 2, 2),  # of concluded items, squared, and of credited ones: sum, count
    ("surprise", "f8", (STAGES, BANDS, 2)),  # popular minus its chance, and the variance of that
    ("misses", "f8", (STAGES, 2, 2)),  # outcomes below and above the interval: seen, expected
]
SITE = np.dtype(
    [
        ("item_total", "i8"),
        ("item_count", "i8"),
        ("item_size", "i8"),
        ("predictions", "i8", (STAGES,)),
        APPROVAL.field("taught", "i8", STAGES),
        ("texts", "i8"),
        ("pending", "i8"),  # cases not yet concluded
        ("concluded", "i8"),  # in this epoch
        ("epoch", "i8"),
        # Running means over first predictions: of the early vote, slow and fast.
        ("mood", "f8"),
        ("recent_mood", "f8"),
        ("usual_length", "f8"),
        ("usual_pace", "f8", (STAGES,)),
        ("usual_activity", "f8", (STAGES,)),
        *_FADING_FIELDS,
        # Caches: the fitted weights minus the default ones, and how many lessons they do not reflect yet.
        APPROVAL.field("approval_shift", "f8", STAGES, APPROVAL.size),
        GROWTH.field("growth_shift", "f8", STAGES, GROWTH.size),
        ("stale", "i8", (STAGES,)),
        # Scratch space.
        APPROVAL.field("equations", "f8", APPROVAL.size, APPROVAL.size + 1),
        ("sizes", "f8", (SIZES,)),
        ("ladders", "f8", (SIZES, STEPS + 8)),
    ],
    align=True,
)

# What one prediction was made from. It is kept until its item ends, and then teaches.
CASE = np.dtype(
    [
        ("key", "i8"),
        ("item", "i8"),
        ("up", "i4"),
        ("down", "i4"),
        # The 16-bit fields are packed.
        ("dilution", "i2"),  # log(1 + the number of later votes that gives the tally its expected share of q)
        ("remaining", "i2"),  # log(1 + expected later votes)
        ("z", "i2"),  # atanh of their expected mean
        ("steady_z", "i2"),  # the same, as the score uses it
        ("likeness", "i2"),  # log of the correlation between two of them
        APPROVAL.field("approval", "i2", APPROVAL.size),
        GROWTH.field("growth", "i2", GROWTH.size),
        ("pace", "i2"),  # these three are as measured, for the site's running means
        ("activity", "i2"),
        ("length", "i2"),
        ("growth_fit", "i2"),  # the growth expected
        ("chance", "i2"),  # log odds of being popular, before correction
        ("interval", "i2", (2,)),
        ("tails", "u1", (2,)),  # the shares left below and above the interval, in 1 / 512
        ("stage", "u1"),
        ("epoch", "u1"),
    ],
    align=True,
)


VOTER = row_type(USER, fields(f4="lean", b1="stale"), TRACK_RECORD_FIELDS, PROFILE_FIELDS)
VENUE = row_type(KEY, GROUP_FIELDS)

# For FORGOTTEN, `author` is the user and `since` the event's time.
LESSON = row_type(
    fields(
        i8="author venue was_author was_venue since",
        i4="was_up was_down up down ballots",
        u1="kind cases credited_cases",
    )
)
# A ballot in a lesson. `era` stands for the last erasure of its voter that the teaching worker knew of.
MARK = np.dtype(fields(i8="key", i2="era", i1="before value"))


REASONS = ("base", "tally", "voters", "author", "venue")
RECORD_FIELDS = fields(
    f8="score p_popular low high expected_votes net count ncm qcm acm ccmv1 ccmv2 " + " ".join(REASONS)
)


class VoteState(NamedTuple):
    """Every worker has all of `site` and `venues`, and only lessons change them."""

    site: Annotated[Array, SITE]
    venues: Annotated[HashTable, VENUE]
    cases: Annotated[HashTable, CASE]  # of the open items in the owned shards
    changed_cases: Annotated[Buffer, CASE]
    lessons: Annotated[Buffer, LESSON]
    lesson_ballots: Annotated[Buffer, MARK]
    lesson_cases: Annotated[Buffer, CASE]
    stale: Annotated[Buffer, "i4"]  # voters whose lean is out of date
    pulls: Annotated[Buffer, "f8"]  # scratch space for a posterior
    evidence: Annotated[Array, EVIDENCE]  # and for one forecast
    draft: Annotated[Array, CASE]


LEARNED_TABLES = ("voters", "votes.venues")
LESSON_BUFFERS = ("votes.lessons", "votes.lesson_ballots", "votes.lesson_cases")
