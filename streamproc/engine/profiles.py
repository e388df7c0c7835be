"""Reading voters' profiles out of the state."""

from collections.abc import Iterator

import numpy as np

from streamproc.engine.containers import USED
from streamproc.engine.learning import freshen_leans
from streamproc.engine.notices import DECIMALS
from streamproc.engine.state import State
from streamproc.events.records import Profile
from streamproc.jit import Array, kernel
from streamproc.models.profile import conformer_weight, maverick_weight, solve_lean

SPREAD_BINS = 20


def profiles_of(state: State, names: dict[int, str]) -> Iterator[Profile]:
    """The profile of each named voter with evidence, in the order in which they were first seen."""
    voters = state.voters.rows
    rows = np.flatnonzero(voters["evidence"][: state.voters.sizes[USED]])
    weights = np.empty((3, len(rows)))
    _weigh(voters, rows, weights)
    columns = (voters["key"][rows].tolist(), voters["evidence"][rows].tolist(), *weights.round(DECIMALS).tolist())
    for key, evidence, conformer, maverick, pi_conformer in zip(*columns, strict=True):
        if key in names:
            yield Profile(names[key], evidence, conformer, maverick, pi_conformer)


def spread_of(state: State) -> list[int]:
    """How many voters have a pi_conformer in each twentieth of its range."""
    counts = np.zeros(SPREAD_BINS, np.int64)
    _count_spread(state, counts)
    return [int(count) for count in counts]


@kernel
def _weigh(voters: Array, rows: Array, weights: Array) -> None:
    for at in range(len(rows)):
        voter = voters[rows[at]]
        weights[0, at], weights[1, at] = conformer_weight(voter), maverick_weight(voter)
        weights[2, at] = (solve_lean(voter) + 1) / 2


@kernel
def _count_spread(state: State, counts: Array) -> None:
    freshen_leans(state)
    for voter in state.voters.rows[: state.voters.sizes[USED]]:
        if voter.evidence:
            counts[min(int((voter.lean + 1) / 2 * SPREAD_BINS), SPREAD_BINS - 1)] += 1
