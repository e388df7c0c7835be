"""Running statistics of a set of posts and their likes. The order of updates to different posts does not matter."""

import math
from typing import Any

import numpy as np

from streamproc.jit import Record, compiled

# Sums fade over these spans, in horizons: posts still gathering their first likes, then three lengths of memory.
FRESH, SHORT, RECENT, LONG = range(4)
SPANS = np.array([1 / 64, 1 / 8, 1.0, 16.0])
PAGE = 16

# A history is a set of posts: a user's, a user's in one category, a venue's, a category's or the site's.
# `warmth` is log(1 + likes), and `par` is the warmth expected of an ordinary post of that time and category.
# The faded sums stand as of `latest`. `page` counts the posts that have 0, 1, ... PAGE - 1 likes.
HISTORY_FIELDS: list[tuple[Any, ...]] = [
    *((name, "i8") for name in ("latest", "posts", "likes", "squares", "network_likes")),
    *((name, "f8", (len(SPANS),)) for name in ("faded_posts", "faded_par", "faded_warmth")),
    ("page", "i4", (PAGE,)),
]


_STILL_TO_COME = 0.6  # the share of a fresh post's warmth that is taken to be missing


@compiled
def fading(elapsed: int, horizon: int) -> tuple[float, float, float, float]:
    """What is left after this time, for each of `SPANS`. Each is a power of the next, so one exponential serves."""
    long = math.exp(-max(elapsed, 0) / (horizon * SPANS[LONG]))
    recent = long**16
    short = recent**8
    return short**8, short, recent, long


@compiled
def add_post(history: Record, posted: int, par: float, horizon: int) -> None:
    """Add a post with no likes."""
    kept, weight = fading(posted - history.latest, horizon), fading(history.latest - posted, horizon)
    for span in range(len(SPANS)):
        history.faded_posts[span] = history.faded_posts[span] * kept[span] + weight[span]
        history.faded_par[span] = history.faded_par[span] * kept[span] + weight[span] * par
        history.faded_warmth[span] *= kept[span]
    history.latest = max(history.latest, posted)
    history.posts += 1
    history.page[0] += 1


@compiled
def change_likes(history: Record, change: Record, warmth: float, horizon: int) -> None:
    """Record that a post's likes went from `before` to `after`. Counts past the first page are the caller's."""
    before, after = np.int64(change.before), np.int64(change.after)
    history.likes += after - before
    history.squares += after * after - before * before
    weight = fading(history.latest - change.posted, horizon)
    history.faded_warmth[SHORT] += weight[SHORT] * warmth
    history.faded_warmth[RECENT] += weight[RECENT] * warmth
    history.faded_warmth[LONG] += weight[LONG] * warmth
    if before < PAGE:
        history.page[before] -= 1
    if after < PAGE:
        history.page[after] += 1


@compiled
def mean(history: Record) -> float:
    """Likes per post."""
    return float(history.likes / max(history.posts, 1))


@compiled
def deviation(history: Record) -> float:
    """The standard deviation of likes per post."""
    return math.sqrt(max(history.squares / max(history.posts, 1) - mean(history) ** 2, 0.0))


@compiled
def _ripe(sums: Record, kept: tuple[float, float, float, float], span: int) -> float:
    """A faded sum over posts, less the part whose likes have not had time to come."""
    return float(max(sums[span] * kept[span] - _STILL_TO_COME * sums[FRESH] * kept[FRESH], 0.0))


@compiled
def lift(history: Record, kept: tuple[float, float, float, float], span: int, usual: float, doubt: float) -> float:
    """The log of warmth over `usual` times par, shrunk towards 0 as if `doubt` more warmth had been as expected."""
    warmth = max(history.faded_warmth[span] * kept[span], 0.0)
    return math.log((warmth + doubt) / (usual * _ripe(history.faded_par, kept, span) + doubt))
