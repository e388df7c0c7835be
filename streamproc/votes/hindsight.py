"""Cases that are made after the fact, from the times of an item's ballots.

Predictions are made only at a vote, and only for items with enough votes. These cases show the rest: silence, small
tallies, and the growth of items that are still open. Their moments are scattered by a hash of a time or a count, so
they do not depend on how the item did, and a replay makes the same ones.
"""

import math

from streamproc.core.ballots import ballots_of
from streamproc.core.containers import find
from streamproc.core.state import OPEN, VOTES, State
from streamproc.events.times import NEVER
from streamproc.jit import Record, compiled, wrapped
from streamproc.votes.growth import describe_pace, describe_window
from streamproc.votes.models.pace import MOST_SEEN, measure_pace, time_of_vote, votes_until
from streamproc.votes.models.packed import pack
from streamproc.votes.state import EPOCHS, PREDICTED_ITEMS, WATCHED

_YOUNGEST = 0.001  # in horizons
_LEAST_SHARE = 0.15  # of an open item's later votes, that must have had time to come
_ENOUGH_OPEN = 4000  # a worker with more open items looks back on that many in a horizon
_MOST_BALLOTS = 4096  # of an open item that is looked at, as it may be looked at many times
_LESSONS_PER_PAUSE, _LONGEST_PAUSE = 2000, 15  # turns between such cases, as the site learns
_AT_A_VOTE, _MOST_AT = 0.5, 5  # the share of the moments that are at the opening or at one of the first few votes
_NO_MOMENT = -2
_MIX = 0x2545_F491_4F6C_DD1D


@compiled
def _scatter(number: int) -> float:
    """A number from 0 to 1 that has nothing to do with this one."""
    mixed = wrapped(int(number) * _MIX)
    return (wrapped((mixed ^ (mixed >> 29)) * _MIX) >> 40 & 0xFFFF) / 0x10000


@compiled
def _is_due(lessons: int, turn: int) -> bool:
    return _scatter(turn) * (1 + min(lessons // _LESSONS_PER_PAUSE, _LONGEST_PAUSE)) < 1


@compiled
def _look(state: State, item: Record, contest: Record, age: int) -> None:
    """Make the draft case that of the item at this age. Its `remaining` is the votes that have come since."""
    site, case, pace = state.votes.site[0], state.votes.draft[0], state.votes.evidence[0].pace
    ballots, until = ballots_of(state, contest), item.opened + age
    measure_pace(ballots, votes_until(ballots, until), item.opened, until, state.setup[0].horizons[VOTES], pace)
    describe_pace(pace, case.growth)
    case.remaining, case.epoch = pack(math.log1p(contest.up + contest.down - pace.votes)), site.epoch % EPOCHS


@compiled
def _moment(state: State, item: Record, contest: Record, turn: int) -> int:
    """Some age of the item; or `_NO_MOMENT` if that was to be at a vote which never came."""
    chosen = _scatter(turn)
    if chosen >= _AT_A_VOTE:
        return int(state.setup[0].horizons[VOTES] * _YOUNGEST ** ((1 - chosen) / (1 - _AT_A_VOTE)))
    number = int((chosen / _AT_A_VOTE) ** 2 * _MOST_AT)
    if not number:
        return -1 if item.has_post else 0  # a post comes before a vote that shares its time
    cast = time_of_vote(ballots_of(state, contest), number)
    return _NO_MOMENT if cast == NEVER else max(cast - item.opened, 0)


@compiled
def look_back(state: State, item: Record, contest: Record) -> bool:
    """Make the draft case from some moment of a settling item's life, unless the item is passed over."""
    progress = state.progress[0]
    if not progress.votes_seen or _scatter(item.opened + 1) * progress.open_items > _ENOUGH_OPEN:
        return False
    age = _moment(state, item, contest, item.opened)
    if age != _NO_MOMENT:
        _look(state, item, contest, age)
    return age != _NO_MOMENT


@compiled
def is_watched(state: State, item: Record) -> bool:
    """Whether an item that has just opened is to join the watched ones."""
    progress = state.progress[0]
    return bool(progress.votes_seen and _scatter(item.opened + 2) * progress.open_items < WATCHED)


@compiled
def look_in(state: State, group: int, now: int, turn: int) -> bool:
    """Make the draft case from an earlier moment of a watched item, if that is open here."""
    site, horizon, case = state.votes.site[0], state.setup[0].horizons[VOTES], state.votes.draft[0]
    if not _is_due(site.growth_lessons, turn):
        return False
    row = find(state.items, site.watched[group, int(_scatter(turn + 1) * min(site.ever_watched[group], WATCHED))])
    item, contest = state.items.rows[row], state.contests.rows[2 * row + VOTES]
    if contest.stage != OPEN or contest.ballots > _MOST_BALLOTS:
        return False
    age, then = min(now - item.opened, horizon), _moment(state, item, contest, turn + 2)
    if group == PREDICTED_ITEMS:  # before that, it is known to get its votes
        then = max(then, contest.first_predicted - item.opened) if contest.revisions else _NO_MOMENT
    if then == _NO_MOMENT or max(then, 0) >= age:
        return False
    _look(state, item, contest, then)
    return describe_window(then / horizon, age / horizon, case.growth) >= _LEAST_SHARE


@compiled
def rewind(state: State, item: Record, contest: Record, evidence: Record) -> bool:
    """Take the evidence for an item's first prediction back to some smaller tally, unless the item is passed over."""
    if evidence.seen >= MOST_SEEN or not _is_due(state.votes.site[0].predictions[0], item.opened + 3):
        return False
    ballots, votes = ballots_of(state, contest), evidence.seen
    until = time_of_vote(ballots, int(_scatter(state.votes.site[0].predictions[0]) ** 1.3 * votes))
    evidence.seen = evidence.up = 0
    for place in range(votes):
        if evidence.votes[place].ts <= until:
            evidence.votes[evidence.seen] = evidence.votes[place]
            evidence.up, evidence.seen = evidence.up + (evidence.votes[place].value > 0), evidence.seen + 1
    evidence.down, horizon = evidence.seen - evidence.up, state.setup[0].horizons[VOTES]
    measure_pace(ballots, evidence.seen, item.opened, max(until, item.opened), horizon, evidence.pace)
    return bool(evidence.seen < votes)
