"""How fast an item's votes were coming at some time. Only standing ballots count, and all times are in horizons."""

import math

import numpy as np

from streamproc.core.state import fields
from streamproc.events.times import NEVER
from streamproc.jit import Array, Record, compiled
from streamproc.votes.models.packed import clip

MOST_SEEN = 64  # the latest standing ballots that are looked at one by one; the others only count
# `recent` and `lately` count each vote for less as it ages: over a quarter of the item's age, and over `_LATELY`.
PACE = np.dtype(fields(i8="votes", f8="age silence recent lately"))
_LATELY, _YOUNGEST = 0.05, 0.001


@compiled
def votes_until(ballots: Array, until: int) -> int:
    """How many of the standing ballots had been cast by this time."""
    count = 0
    for at in range(len(ballots)):
        count += ballots[at].value != 0 and ballots[at].ts <= until
    return count


@compiled
def time_of_vote(ballots: Array, number: int) -> int:
    """When the standing ballots first numbered this many; or NEVER."""
    reached, count = -NEVER, 0
    while count < number and reached != NEVER:
        following, ties = NEVER, 0
        for at in range(len(ballots)):
            if ballots[at].value and reached < ballots[at].ts <= following:
                following, ties = ballots[at].ts, 1 + ties * (ballots[at].ts == following)
        reached, count = following, count + ties
    return reached


@compiled
def _mean_weight(first: float, last: float, memory: float) -> float:
    """Of votes spread evenly between these two ages."""
    span = max((last - first) / memory, 1e-6)
    return math.exp(-first / memory) * -math.expm1(-span) / span


@compiled
def measure_pace(ballots: Array, votes: int, opened: int, until: int, horizon: int, pace: Record) -> None:
    """Fill in the pace as of `until`, by when `votes` of the standing ballots had been cast."""
    age = clip((until - opened) / horizon, 0.0, 1.0)
    memory, seen, at = (age + _YOUNGEST) / 4, 0, len(ballots)
    shortest, longest, recent, lately = 1.0, 0.0, 0.0, 0.0
    while at and seen < min(votes, MOST_SEEN):
        at -= 1
        if ballots[at].value and ballots[at].ts <= until:
            wait = (until - ballots[at].ts) / horizon
            seen, shortest, longest = seen + 1, min(shortest, wait), max(longest, wait)
            recent, lately = recent + math.exp(-wait / memory), lately + math.exp(-wait / _LATELY)
    if votes > seen:
        recent += (votes - seen) * _mean_weight(longest, age, memory)
        lately += (votes - seen) * _mean_weight(longest, age, _LATELY)
    pace.votes, pace.age, pace.silence, pace.recent, pace.lately = votes, age, min(shortest, age), recent, lately
