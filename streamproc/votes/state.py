"""What the engine remembers for votes."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from streamproc.core.containers import Buffer, HashTable
from streamproc.core.meaning import MEANING, READER
from streamproc.core.state import KEY, USER, fields, row_type
from streamproc.jit import Array
from streamproc.votes.evidence import EVIDENCE
from streamproc.votes.features import APPROVAL
from streamproc.votes.growth import GROWTH
from streamproc.votes.models.ladder import STEPS
from streamproc.votes.models.outlook import BANDS, LEVELS, ROWS, SIZES, STAGES
from streamproc.votes.models.profile import PROFILE_FIELDS
from streamproc.votes.models.track_records import GROUP_FIELDS, TRACK_RECORD_FIELDS

EPOCHS = 256  # a case holds its epoch modulo this
WATCHED = 512  # items in each of two groups, spread over the open ones, that are looked at again for their growth
PREDICTED_ITEMS, ANY_ITEMS = range(2)
GREW, OPENED = 32, 33  # kinds of lesson, each with one case: of growth made in hindsight, and of an item to watch
EARLY = 100  # in place of a revision, it numbers an item's case from before its first prediction


# Each of these is a sum, most of them for every stage, and all fade together as the site moves on.
_FADING_FIELDS: list[tuple[Any, ...]] = [
    APPROVAL.field("approval", "f8", STAGES, APPROVAL.size, APPROVAL.size + 1),  # normal equations
    GROWTH.field("growth", "f8", GROWTH.size, GROWTH.size + 1),
    APPROVAL.field("spread", "f8", LEVELS, ROWS, 2),  # variance of the later votes: seen, expected
    GROWTH.field("growth_error", "f8", LEVELS, 3),  # of log(1 + later votes): weight, sum, sum of squares
    APPROVAL.field("surprise", "f8", LEVELS, BANDS, 2),  # popular minus its chance, and the variance of that
    APPROVAL.field("misses", "f8", LEVELS, 2, 2),  # outcomes below and above the interval: seen, expected
]
SITE = np.dtype(
    [
        ("item_total", "i8"),
        ("item_count", "i8"),
        ("item_size", "i8"),
        ("predictions", "i8", (STAGES,)),
        APPROVAL.field("taught", "i8", STAGES),
        ("texts", "i8"),
        ("reader", READER),
        ("largest", "i8"),  # the most votes that an item has been credited with
        GROWTH.field("growth_lessons", "i8"),
        ("watched", "i8", (2, WATCHED)),
        ("ever_watched", "i8", (2,)),
        ("pending", "i8"),  # cases not yet concluded
        ("concluded", "i8"),  # in this epoch
        ("epoch", "i8"),
        # Running means over first predictions: of the early vote, slow and fast.
        ("mood", "f8"),
        ("recent_mood", "f8"),
        ("usual_length", "f8"),
        ("usual_activity", "f8", (STAGES,)),
        *_FADING_FIELDS,
        # Caches: the fitted weights minus the default ones, and how many lessons they do not reflect yet.
        APPROVAL.field("approval_shift", "f8", STAGES, APPROVAL.size),
        GROWTH.field("growth_shift", "f8", GROWTH.size),
        ("stale", "i8", (STAGES,)),
        # Scratch space.
        APPROVAL.field("equations", "f8", APPROVAL.size, APPROVAL.size + 1),
        GROWTH.field("growth_equations", "f8", GROWTH.size, GROWTH.size + 1),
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
        ("likeness", "i2"),  # log of the correlation between two of them
        APPROVAL.field("approval", "i2", APPROVAL.size),
        GROWTH.field("growth", "i2", GROWTH.size),
        ("activity", "i2"),  # these two are as measured, for the site's running means
        ("length", "i2"),
        ("growth_fit", "i2"),  # log(later votes), by the regression as it stood when the case last taught
        ("chance", "i2"),  # log odds of being popular, before correction
        ("interval", "i2", (2,)),
        ("tails", "u1", (2,)),  # the shares left below and above the interval, in 1 / 512
        ("stage", "u1"),
        ("early", "u1"),  # 0; or with fewer votes than a first prediction has, 1 + their number up to a limit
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

# An item's tally and forecast at some moment, and the kinds of moment. The last two are endings.
GLIMPSE = row_type(fields(i8="key opened ts", i4="kind up down", f8="score p_popular low high expected_votes net"))
AT_REVISION, AT_TALLY, ON_PAGE, AT_SETTLING, AT_WITHDRAWAL = range(5)


class VoteState(NamedTuple):
    """Every worker has all of `site` and `venues`, and only lessons change them."""

    site: Annotated[Array, SITE]
    venues: Annotated[HashTable, VENUE]
    cases: Annotated[HashTable, CASE]  # of the open items in the owned shards
    changed_cases: Annotated[Buffer, CASE]
    meanings: Annotated[HashTable, MEANING]  # of those items too, where they have an embedding
    changed_meanings: Annotated[Buffer, MEANING]
    meaning_lessons: Annotated[Buffer, MEANING]
    lessons: Annotated[Buffer, LESSON]
    lesson_ballots: Annotated[Buffer, MARK]
    lesson_cases: Annotated[Buffer, CASE]
    stale: Annotated[Buffer, "i4"]  # voters whose lean is out of date
    pulls: Annotated[Buffer, "f8"]  # scratch space for a posterior
    evidence: Annotated[Array, EVIDENCE]  # and for one forecast
    draft: Annotated[Array, CASE]
    glimpses: Annotated[Buffer, GLIMPSE]  # kept only for an evaluation


LEARNED_TABLES = ("voters", "votes.venues")
LESSON_BUFFERS = ("votes.lessons", "votes.lesson_ballots", "votes.lesson_cases", "votes.meaning_lessons")
