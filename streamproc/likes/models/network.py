"""What users do besides posting: giving likes, following, checking in, and being forgotten.

A follow holds each side's posts and likes given as of the last time that it was made or carried a like. The sums over
a user's network add those up, so no event ever visits a user's followers.
"""

from streamproc.core.ballots import comes_after
from streamproc.core.containers import extend, find, insert
from streamproc.core.erasure import erase, remembered
from streamproc.core.keys import subkey
from streamproc.core.state import State
from streamproc.jit import Record, compiled
from streamproc.likes.models.tables import VENUE, VISIT, identity, pair


@compiled
def _recount(link: Record, follower: Record, followee: Record) -> None:
    """Make the follow add to each side's sums what the other side has now, or nothing if it has ended."""
    for side in range(2):
        user, other = (follower, followee) if side else (followee, follower)
        posts, likes_given = link.value * other.posts, link.value * other.likes_given
        user.network_posts += posts - link.posts[side]
        user.network_likes_given += likes_given - link.likes_given[side]
        link.posts[side], link.likes_given[side] = posts, likes_given


@compiled
def follow(state: State, lesson: Record) -> None:
    """Begin or end a follow."""
    first, second = (
        remembered(state.likes.actors, lesson.user, lesson.ts),
        remembered(state.likes.actors, lesson.author, lesson.ts),
    )
    if first and second and first != second:
        follower, followee = state.likes.actors.rows[first], state.likes.actors.rows[second]
        link = state.likes.links.rows[insert(state.likes.links, pair(identity(follower), identity(followee)))]
        if comes_after(lesson.ts, lesson.after, lesson.position, link.ts, link.value, link.position):
            follower.followees += lesson.after - link.value
            followee.followers += lesson.after - link.value
            link.owner, link.other = identity(follower), identity(followee)
            link.ts, link.value, link.position = lesson.ts, lesson.after, lesson.position
            _recount(link, follower, followee)


@compiled
def _carries_like(state: State, follower: Record, followee: Record, is_new: bool) -> bool:
    if not (follower.followees and followee.followers):
        return False
    link = state.likes.links.rows[find(state.likes.links, pair(identity(follower), identity(followee)))]
    if link.value and is_new:
        _recount(link, follower, followee)
    return bool(link.value)


@compiled
def give_like(state: State, lesson: Record, author: int) -> bool:
    """Count a like that was given or taken back. Tell whether it is from the network of the author in this row."""
    row = remembered(state.likes.actors, lesson.user, lesson.ts)
    if not row:
        return False
    user, change = state.likes.actors.rows[row], lesson.after - lesson.before
    in_category = state.likes.habits.rows[insert(state.likes.habits, pair(identity(user), lesson.category))]
    in_category.owner, in_category.likes_given = identity(user), max(in_category.likes_given + change, 0)
    user.likes_given = max(user.likes_given + change, 0)
    poster = state.likes.actors.rows[author]
    return _carries_like(state, user, poster, change > 0) | _carries_like(state, poster, user, change > 0)


@compiled
def check_in(state: State, lesson: Record) -> None:
    """Count a visit unless it is a repeat, and a visitor if they are new to the venue."""
    row = remembered(state.likes.actors, lesson.user, lesson.ts)
    if row:
        user = state.likes.actors.rows[row]
        visit = state.likes.habits.rows[insert(state.likes.habits, pair(identity(user), subkey(lesson.venue, VISIT)))]
        bit = 1 << (lesson.ts % 61)
        if lesson.ts > visit.latest or not visit.seen & bit:
            venue = state.likes.actors.rows[insert(state.likes.actors, subkey(lesson.venue, VENUE))]
            user.checkins += 1
            venue.checkins += 1
            venue.visitors += visit.owner == 0
            visit.owner, visit.latest, visit.seen = identity(user), max(visit.latest, lesson.ts), visit.seen | bit


@compiled
def erase_user(state: State, lesson: Record) -> None:
    """Blank a user's row, and mark their others to be swept away. What they added to others' totals stays."""
    row = remembered(state.likes.actors, lesson.user, lesson.ts)
    if row:
        user = state.likes.actors.rows[row]
        state.likes.orphans.rows[extend(state.likes.orphans, 1)] = identity(user)
        # A later post may have been learned first. It is erased with the rest, so its likes must not count either.
        latest = state.likes.histories.rows[find(state.likes.histories, identity(user))].latest
        erase(state.likes.actors, row, max(lesson.ts, latest))
