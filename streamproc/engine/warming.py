"""Compiling ahead of need. The first run after installing takes about a minute, and later ones read a cache."""

import numpy as np

from streamproc.engine.changes import ITEM_TABLES, LEARNED_TABLES, LESSONS, learn, stored_types
from streamproc.engine.engine import Engine
from streamproc.engine.profiles import spread_of
from streamproc.engine.restoring import reopen_contests, restore_ballots
from streamproc.settings import Rules


def compile_kernels() -> None:
    """Run once, on nothing, every kernel that a worker calls."""
    engine = Engine(Rules())
    types, no_rows = stored_types(engine.state), np.empty(0, np.int64)
    engine.finish()
    engine.listed()
    spread_of(engine.state)
    learn(engine, {names[0]: np.empty(0, types[names[0]]) for names in LESSONS.values()})
    for table in ("items", "switches", "closed", *ITEM_TABLES, *LEARNED_TABLES):
        engine.insert(table, no_rows)
    reopen_contests(engine.state, no_rows)
    engine.run(restore_ballots, np.empty(0, types["ballots"]), np.zeros(1, np.int64))
    engine.make_room(items=1 << 12)
