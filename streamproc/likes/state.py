"""What the engine remembers for likes."""

from typing import Annotated, NamedTuple

import numpy as np

from streamproc.core.containers import Buffer, HashTable
from streamproc.core.meaning import MEANING, READER
from streamproc.core.state import fields, row_type
from streamproc.jit import Array
from streamproc.likes.features import FORECAST, OLS
from streamproc.likes.models.arrivals import AGES, CURVES
from streamproc.likes.models.history import HISTORY_FIELDS, PAGE
from streamproc.likes.models.level import COHORTS
from streamproc.likes.models.text import KEPT_WORDS, WORD_BUCKETS

STAGES = 8  # revisions past the last stage are not checked against their outcomes
ODDS_BINS = 48


# One prediction, to be held against the outcome: the likes so far, and the share expected by then.
_GUESS = np.dtype([("made", "b1"), ("likes", "i4"), ("share", "f4")], align=True)
# What is kept of a post until it settles. One that came before the site's first like is not `predicted`.
# `expected`, `p_popular` and `chance` (before the site's tilt) are as at posting; `score` is the newest revision's.
CASE = np.dtype(
    [
        *fields(i8="key item author venue category posted"),
        ("predicted", "b1"),
        ("scored_likes", "i4"),
        *((name, "f8") for name in ("score", "median", "ols")),
        *((name, "f4") for name in ("level", "par", "expected", "p_popular", "chance")),
        ("guesses", _GUESS, (STAGES,)),
        FORECAST.field("inputs", "f4", FORECAST.size),
        FORECAST.field("centred", "f4", FORECAST.size),
        ("buckets", "u2", (KEPT_WORDS,)),
    ],
    align=True,
)

_COHORT = np.dtype(
    [(name, "i8") for name in ("number", "posts", "predicted", "popular")]
    + [(name, "f8") for name in ("times", "warmth", "chances")]
)
SITE = np.dtype(
    [
        ("history", row_type(HISTORY_FIELDS)),
        *((name, "i8") for name in ("first_post", "last_like", "lull")),  # `lull`: the wait before the last like
        *((name, "i8") for name in ("gains", "surveyed")),  # likes in all, and when `level` was last worked out
        *((name, "i8") for name in ("taught", "stale", "faded_at")),  # settled posts in all, and since the last fit
        ("lot", "f8"),  # how coarsely likes are dated: their mean `lull`, counting only those that share a time
        ("level", "f8"),  # the warmth that a post can expect
        ("tilt", "f8"),  # the log odds by which recent posts beat their chances
        FORECAST.field("centre_weight", "f8"),
        ("usual_chance", "f8"),
        ("reader", READER),
        FORECAST.field("centre", "f8", FORECAST.size),  # the mean inputs of recent posts
        ("cohorts", _COHORT, (COHORTS,)),
        ("arrivals", "f8", (CURVES, AGES)),
        ("arrived", "f8", (CURVES, AGES + 1)),  # the share that comes before each octave of age
        FORECAST.field("sums", "f8", FORECAST.size, FORECAST.size + 1),
        FORECAST.field("shift", "f8", FORECAST.size),
        OLS.field("class_sums", "f8", 2, OLS.size, OLS.size + 1),
        OLS.field("ols", "f8", OLS.size),
        FORECAST.field("equations", "f8", FORECAST.size, FORECAST.size + 1),  # scratch
        ("words", "f4", (WORD_BUCKETS, 2)),  # surplus warmth, and the evidence for it
        ("pairs", "f8", (2,)),  # seen and expected: the spread of likes about their forecast
        ("came", "f8", (STAGES, 2)),  # seen and expected likes after each revision
        ("misses", "f8", (STAGES, 2)),  # seen and expected: the squared errors of their logarithm
        ("odds", "f8", (STAGES, ODDS_BINS, 3)),  # guesses, their total log odds, and how many came true
        ("calibration", "f8", (STAGES, 2)),
    ],
    align=True,
)


# `before` and `after` are the item's likes. For FOLLOWED, `author` is the followee and `after` the value,
# and `position` is the follow's place in a database's log.
# `text` and `embedding` are spans in the batch, and `record` the row of the prediction to fill in, or -1.
STEP = row_type(
    fields(
        i8="item user author venue category posted ts position text embedding",
        i4="before after record",
        u1="kind",
        b1="predicted",
    )
)
# What a user or a venue has done or drawn.
ACTOR = row_type(
    fields(
        i8="key forgotten network_posts network_likes_given",
        i4="posts likes_given followers followees checkins visitors",
    )
)
# `owner` and `other` are the identities of the users whose erasure takes the row with it.
HISTORY = row_type(fields(i8="key owner"), HISTORY_FIELDS)
COUNT_PAGE = row_type(fields(i8="key owner", i4="posts"), [("counts", "i4", PAGE)])
# A visit has the time of the `latest` check-in, and one bit set in `seen` for each, chosen by its time.
HABIT = row_type(fields(i8="key owner latest seen", i4="likes_given"))
LINK = row_type(fields(i8="key owner other ts position", i4="value"), [("posts", "i4", 2), ("likes_given", "i4", 2)])


RECORD_FIELDS = fields(f8="median ols text", b1="is_high")


class LikeState(NamedTuple):
    """Every worker has all of `site` and the five tables after it, and only lessons change them."""

    site: Annotated[Array, SITE]
    actors: Annotated[HashTable, ACTOR]
    histories: Annotated[HashTable, HISTORY]
    pages: Annotated[HashTable, COUNT_PAGE]  # how many of a history's posts have each larger number of likes
    habits: Annotated[HashTable, HABIT]  # a user's likes given in one category, or their having visited one venue
    links: Annotated[HashTable, LINK]  # follows
    cases: Annotated[HashTable, CASE]  # of the open posts in the owned shards
    changed_cases: Annotated[Buffer, CASE]
    meanings: Annotated[HashTable, MEANING]  # of those items too, where they have an embedding
    changed_meanings: Annotated[Buffer, MEANING]
    meaning_lessons: Annotated[Buffer, MEANING]
    changed_scores: Annotated[Buffer, "i4"]  # rows of `cases`
    steps: Annotated[Buffer, STEP]
    lessons: Annotated[Buffer, STEP]
    lesson_cases: Annotated[Buffer, CASE]
    orphans: Annotated[Buffer, "i8"]  # identities of forgotten users, whose rows are yet to be swept away


LEARNED_TABLES = ("likes.actors", "likes.histories", "likes.pages", "likes.habits", "likes.links")
LESSON_BUFFERS = ("likes.lessons", "likes.lesson_cases", "likes.meaning_lessons")
