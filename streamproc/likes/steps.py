"""The steps that the loop lists for the likes models."""

from streamproc.core.containers import USED, extend, find
from streamproc.core.erasure import is_forgotten
from streamproc.core.state import FORGOTTEN, LIKED, POSTED, State
from streamproc.jit import Record, compiled


@compiled
def _unless_forgotten(state: State, user: int, ts: int) -> int:
    return 0 if not user or is_forgotten(state.voters.rows[find(state.voters, user)], ts) else user


@compiled
def _new_step(state: State, kind: int, user: int, ts: int) -> Record:
    step = state.likes.steps.rows[extend(state.likes.steps, 1)]
    step.kind, step.user, step.ts, step.record = kind, user, ts, -1
    step.item = step.author = step.venue = step.category = step.posted = step.text = step.embedding = 0
    step.position = 0
    step.before = step.after = step.predicted = 0
    return step


@compiled
def item_step(state: State, kind: int, item: Record, contest: Record, ts: int) -> Record:
    """List a step about an item, with its likes as they now stand."""
    step = _new_step(state, kind, 0, ts)
    step.item, step.author, step.venue, step.category = item.key, item.author, item.venue, item.category
    step.posted, step.before, step.after = item.opened, contest.up, contest.up
    return step


@compiled
def like_step(state: State, item: Record, contest: Record, before: int, user: int, ts: int) -> Record:
    """List that the item's likes went from `before` to where they stand, by this user's doing."""
    step = item_step(state, LIKED, item, contest, ts)
    step.before, step.user = before, _unless_forgotten(state, user, ts)
    return step


@compiled
def post_step(state: State, item: Record, contest: Record, ts: int) -> Record:
    """List a post, which from now on counts in the histories."""
    step = item_step(state, POSTED, item, contest, ts)
    step.author, step.before, contest.enrolled = _unless_forgotten(state, item.author, item.opened), 0, True
    return step


@compiled
def user_step(state: State, kind: int, user: int, followee: int, venue: int, value: int, ts: int) -> Record:
    """List a follow or a check-in."""
    step = _new_step(state, kind, _unless_forgotten(state, user, ts), ts)
    step.author, step.venue, step.after = _unless_forgotten(state, followee, ts), venue, value
    return step


@compiled
def forget_step(state: State, user: int, ts: int) -> None:
    """List an erasure, unless the likes models can know nobody."""
    if state.progress[0].likes_seen or state.likes.actors.sizes[USED] > 1 or state.likes.steps.sizes[USED]:
        _new_step(state, FORGOTTEN, user, ts)
