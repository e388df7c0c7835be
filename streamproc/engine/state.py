"""A new state: the shared core's, with each signal's part."""

import numpy as np

from streamproc.core.containers import new_buffer, new_table
from streamproc.core.memory import allocate
from streamproc.core.state import PROGRESS, RECORD, SETUP, State, row_type
from streamproc.events.table import BLANK_DETAIL
from streamproc.events.times import NEVER
from streamproc.likes import state as likes
from streamproc.settings import Rules
from streamproc.settings.rules import LIKE_MODELS, MODELS
from streamproc.votes import state as votes

_RECORD = row_type(RECORD, votes.RECORD_FIELDS, likes.RECORD_FIELDS)


def new_state(rules: Rules, secret: bytes, shards: int) -> State:
    """A state that has seen nothing, and owns every shard."""
    setup, progress, alarm = np.zeros(1, SETUP), np.zeros(1, PROGRESS), np.zeros(1, np.bool_)
    for name in ("early_votes", "min_votes", "popular", "popular_likes", "rank_window"):
        setup[name] = getattr(rules, name)
    setup["model"], setup["like_model"] = MODELS.index(rules.model), LIKE_MODELS.index(rules.like_model)
    setup["horizons"], setup["secret"] = (rules.horizon, rules.like_horizon), np.frombuffer(secret, "<u8")
    setup["shards"], setup["history_end"], progress["now"] = shards, -NEVER, -NEVER
    return allocate(  # type: ignore[no-any-return]
        State,
        alarm,
        setup=setup,
        progress=progress,
        owned=np.ones(shards, np.bool_),
        no_detail=BLANK_DETAIL.copy(),
        votes=allocate(votes.VoteState, alarm),
        likes=allocate(likes.LikeState, alarm),
        voters=new_table(votes.VOTER, alarm),
        records=new_buffer(_RECORD, alarm),
        scores=new_buffer(_RECORD, alarm),
    )
