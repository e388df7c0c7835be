"""Reading what has been learned of one user."""

import numpy as np

from streamproc.core.containers import find
from streamproc.core.keys import key_of
from streamproc.core.memory import Memory
from streamproc.core.records import DECIMALS
from streamproc.core.state import State
from streamproc.events.records import AuthorRecord, User
from streamproc.jit import Array, kernel
from streamproc.likes.models.tables import identity
from streamproc.votes.models.packed import UNIT
from streamproc.votes.records import profiles_of


def user_of(memory: Memory, name: str) -> User | None:
    """The user's profile and their record as an author, or None if there is neither."""
    state, text = memory.state, np.frombuffer(bytearray(name.encode()), np.uint8)
    key, voter_row, history_row = _find_user(state, text)
    voter, history = state.voters.rows[voter_row], state.likes.histories.rows[history_row]
    items, posts = int(voter["item_count"]), int(history["posts"])
    mean_popularity = round(int(voter["item_total"]) / UNIT / items, DECIMALS) if items else None
    mean_likes = round(int(history["likes"]) / posts, DECIMALS) if posts else None
    author = AuthorRecord(items, mean_popularity, posts, mean_likes) if items or posts else None
    alone = state._replace(voters=state.voters._replace(rows=state.voters.rows[voter_row : voter_row + 1]))
    profile = next(profiles_of(alone, {key: name}), None)
    return User(name, profile, author) if profile or author else None


@kernel
def _find_user(state: State, text: Array) -> tuple[int, int, int]:
    key = key_of(state.setup[0].secret, text, len(text))
    actor = state.likes.actors.rows[find(state.likes.actors, key)]
    return key, find(state.voters, key), find(state.likes.histories, identity(actor)) if actor.key else 0
