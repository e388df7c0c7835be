"""Compiling ahead of need. The first run after installing takes about a minute, and later ones read a cache."""

import numpy as np

from streamproc.engine.changes import learn, stored_types
from streamproc.engine.engine import Engine
from streamproc.engine.profiles import spread_of
from streamproc.engine.restoring import reopen_contests, restore_ballots
from streamproc.settings import Rules


def compile_kernels() -> None:
    """Run once, on nothing, every kernel that a worker calls on a site without likes."""
    engine = Engine(Rules())
    types, no_rows = stored_types(engine.state), np.empty(0, np.int64)
    engine.finish()
    engine.listed()
    spread_of(engine.state)
    learn(engine, {"lessons": np.empty(0, types["lessons"])})
    for table in ("items", "switches", "closed", "cases", "voters", "venues"):
        engine.insert(table, no_rows)
    reopen_contests(engine.state, no_rows)
    engine.run(restore_ballots, np.empty(0, types["ballots"]), np.zeros(1, np.int64))
    engine.make_room(items=1 << 12)
