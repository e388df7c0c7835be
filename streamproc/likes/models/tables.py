"""Where the likes models keep users, venues and categories, and how a user's rows are erased.

A user's own row in `actors` has their key. Their other rows hang from their *identity*, which changes when they are
forgotten: the old rows are out of reach at once, and are swept away at the end of the batch.
"""

from streamproc.core.containers import find, insert, remove
from streamproc.core.keys import subkey
from streamproc.core.state import State
from streamproc.jit import Record, compiled, wrapped
from streamproc.likes.models.history import PAGE, change_likes

_MIX = 0x2545_F491_4F6C_DD1D  # odd
VENUE, CATEGORY, VISIT = -2, -3, -4  # parts of a label's key: a venue, a category and a user may share a name


@compiled
def pair(first: int, second: int) -> int:
    """A key for two keys, in this order."""
    return wrapped(first * _MIX + second)


@compiled
def identity(user: Record) -> int:
    """What the other rows of the user with this row hang from."""
    return subkey(user.key, user.forgotten)


@compiled
def history_keys(state: State, author: int, venue: int, category: int) -> tuple[int, int, int]:
    """The histories that have medians: of the author in this row, of them in the category, and of the venue."""
    owner = identity(state.likes.actors.rows[author]) if author else 0
    return owner, pair(owner, category) if author else 0, subkey(venue, VENUE) if venue else 0


@compiled
def _count_on_page(state: State, history: Record, likes: int, posts: int) -> None:
    if likes >= PAGE:
        key = subkey(history.key, likes // PAGE)
        page = state.likes.pages.rows[insert(state.likes.pages, key)]
        page.owner = history.owner
        page.counts[likes % PAGE] += posts
        page.posts += posts
        if page.posts == 0:
            remove(state.likes.pages, key)


@compiled
def move_post(state: State, history: Record, change: Record, warmth: float, horizon: int) -> None:
    """Record a change in one post's likes, keeping the history's median exact."""
    change_likes(history, change, warmth, horizon)
    _count_on_page(state, history, change.after, 1)
    _count_on_page(state, history, change.before, -1)


@compiled
def median(state: State, history: Record) -> float:
    """The median of likes per post. It reads one page for every PAGE likes that half of the posts have had."""
    low, passed = -1, 0
    for number in range(history.likes // PAGE + 1 if history.posts else 0):
        page = state.likes.pages.rows[find(state.likes.pages, subkey(history.key, number)) if number else 0]
        for place in range(PAGE if number == 0 or page.posts else 0):
            passed += page.counts[place] if number else history.page[place]
            if low < 0 and 2 * passed >= history.posts:
                low = number * PAGE + place
            if 2 * passed > history.posts:
                return (low + number * PAGE + place) / 2
    return 0.0
