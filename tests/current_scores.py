"""An open item's current score, straight from the models."""

import numpy as np

from streamproc.core.containers import find
from streamproc.core.keys import key_of
from streamproc.core.state import SIGNALS, VOTES
from streamproc.engine.contests import contest_of, room_for
from streamproc.jit import kernel
from streamproc.likes.predict import score_likes
from streamproc.votes.predict import score_votes


@kernel
def _score(state, name, signal, now, made):
    row = find(state.items, key_of(state.setup[0].secret, name, len(name)))
    item, contest = state.items.rows[row], contest_of(state, row, signal)
    if not room_for(state, contest):
        return False
    if signal == VOTES:
        score_votes(state, item, contest, now, made[0])
    else:
        score_likes(state, item, contest, now, made[0])
    return True


def current(engine, item="a", signal="votes", later=0):
    """The numbers of the item's score, `later` microseconds after stream time."""
    made = np.zeros(1, engine._memory.state.records.rows.dtype)
    name = np.frombuffer(bytearray(item.encode()), np.uint8)
    engine._memory.run(_score, name, SIGNALS.index(signal), engine.now + later, made)
    return {field: made[field].item() for field in made.dtype.names}
