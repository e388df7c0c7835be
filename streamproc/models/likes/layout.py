"""The features, and the records that the likes models keep. All zeros means that nothing is known."""

from typing import Any

import numpy as np

from streamproc.models.likes.text import KEPT_WORDS, WORD_BUCKETS

_LIKES = ("posts", "likes_total", "likes_mean", "likes_median", "likes_deviation")
_NETWORK = ("followers", "followees", "network_likes", "network_share", "network_posts", "network_likes_given")
_TRENDS = ("recent_lift", "lift", "sure_lift", "fresh_posts", "recent_posts", "pause")
_CONTENT = ("characters", "words", "urls", "emails", "readability", "coleman_liau", "positive", "negative", "neutral")
_STYLE = ("has_text", "question", "lower_start", "capitals", "digits", "word_lift")
# The first four groups are the paper's, and `ols` uses only those.
FEATURE_GROUPS: dict[str, tuple[str, ...]] = {
    "user": (*_LIKES, "likes_given", *_NETWORK),
    "user/cat": (*_LIKES, "likes_given", *_NETWORK),
    "venue": (*_LIKES, "checkins", "visitors", "category"),
    "content": _CONTENT,
    "user trend": _TRENDS,
    "user/cat trend": _TRENDS,
    "venue trend": _TRENDS,
    "style": _STYLE,
    "context": ("site_lift", "site_fresh_posts", "category_fresh_posts", "user_checkins", "day_sine", "day_cosine"),
}
FEATURES = tuple((group, name) for group, names in FEATURE_GROUPS.items() for name in names)
USER, USER_CAT, VENUE, CONTENT_START, USER_TREND, USER_CAT_TREND, VENUE_TREND, STYLE, CONTEXT = (
    FEATURES.index((group, names[0])) for group, names in FEATURE_GROUPS.items()
)
PAPER_FEATURES = USER_TREND
WORD_LIFT = FEATURES.index(("style", "word_lift"))
INPUTS = 1 + len(FEATURES)  # a regression's inputs are a constant, then the features
PAPER_INPUTS = 1 + PAPER_FEATURES

# Sums fade over these spans, in horizons: posts still gathering their first likes, then three lengths of memory.
FRESH, SHORT, RECENT, LONG = range(4)
SPANS = np.array([1 / 64, 1 / 8, 1.0, 16.0])
PAGE = 16
STAGES = 8  # revisions past the last stage are not checked against their outcomes
AGES, CURVES = 17, 3
COHORTS, COHORTS_PER_HORIZON = 512, 64
ODDS_BINS = 48

# A history is a set of posts: a user's, a user's in one category, a venue's, a category's or the site's.
# `warmth` is log(1 + likes), and `par` is the warmth expected of an ordinary post of that time and category.
# The faded sums stand as of `latest`. `page` counts the posts that have 0, 1, ... PAGE - 1 likes.
HISTORY_FIELDS: list[tuple[Any, ...]] = [
    *((name, "i8") for name in ("latest", "posts", "likes", "squares", "network_likes")),
    *((name, "f8", (len(SPANS),)) for name in ("faded_posts", "faded_par", "faded_warmth")),
    ("page", "i4", (PAGE,)),
]
HISTORY = np.dtype(HISTORY_FIELDS, align=True)

# What a user, a user in one category or a venue has done or drawn.
ACTIVITY_FIELDS: list[tuple[Any, ...]] = [
    *((name, "i8") for name in ("network_posts", "network_likes_given")),
    *((name, "i4") for name in ("posts", "likes_given", "followers", "followees", "checkins", "visitors")),
]

# One prediction, to be held against the outcome: the likes so far, and the share expected by then.
_GUESS = np.dtype([("made", "b1"), ("likes", "i4"), ("share", "f4")], align=True)
# What is kept of a post until it settles. One that came before the site's first like is not `predicted`.
# `expected`, `p_popular` and `chance` (before the site's tilt) are as at posting; `score` is the newest revision's.
CASE = np.dtype(
    [
        ("posted", "i8"),
        ("predicted", "b1"),
        ("scored_likes", "i4"),
        *((name, "f8") for name in ("score", "median", "ols")),
        *((name, "f4") for name in ("level", "par", "expected", "p_popular", "chance")),
        ("guesses", _GUESS, (STAGES,)),
        ("inputs", "f4", (INPUTS,)),
        ("centred", "f4", (INPUTS,)),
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
        ("history", HISTORY),
        *((name, "i8") for name in ("first_post", "last_like", "lull")),  # `lull`: the wait before the last like
        *((name, "i8") for name in ("gains", "surveyed")),  # likes in all, and when `level` was last worked out
        *((name, "i8") for name in ("taught", "stale", "faded_at")),  # settled posts in all, and since the last fit
        ("lot", "f8"),  # how coarsely likes are dated: their mean `lull`, counting only those that share a time
        ("level", "f8"),  # the warmth that a post can expect
        ("tilt", "f8"),  # the log odds by which recent posts beat their chances
        ("centre_weight", "f8"),
        ("usual_chance", "f8"),
        ("centre", "f8", (INPUTS,)),  # the mean inputs of recent posts
        ("cohorts", _COHORT, (COHORTS,)),
        ("arrivals", "f8", (CURVES, AGES)),
        ("arrived", "f8", (CURVES, AGES + 1)),  # the share that comes before each octave of age
        ("sums", "f8", (INPUTS, INPUTS + 1)),
        ("shift", "f8", (INPUTS,)),
        ("class_sums", "f8", (2, PAPER_INPUTS, PAPER_INPUTS + 1)),
        ("ols", "f8", (PAPER_INPUTS,)),
        ("equations", "f8", (INPUTS, INPUTS + 1)),  # scratch
        ("words", "f4", (WORD_BUCKETS, 2)),  # surplus warmth, and the evidence for it
        ("pairs", "f8", (2,)),  # seen and expected: the spread of likes about their forecast
        ("came", "f8", (STAGES, 2)),  # seen and expected likes after each revision
        ("odds", "f8", (STAGES, ODDS_BINS, 3)),  # guesses, their total log odds, and how many came true
        ("calibration", "f8", (STAGES, 2)),
    ],
    align=True,
)
