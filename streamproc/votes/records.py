"""The records of votes, from the engine's rows: predictions, outcomes and profiles."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamproc.core.containers import USED
from streamproc.core.records import DECIMALS, columns, fractions
from streamproc.core.state import State
from streamproc.events.records import ItemRecord, Profile, Reasons, VoteModels, VoteOutcome, VotePrediction
from streamproc.jit import Array, kernel
from streamproc.settings import Rules
from streamproc.votes.learn import freshen_leans
from streamproc.votes.models.popularity import popularity
from streamproc.votes.models.profile import conformer_weight, maverick_weight, solve_lean

_SPREAD_BINS = 20


def predictions(rows: Array, subjects: Iterator[Any], _rules: Rules) -> Iterator[ItemRecord]:
    zipped = zip(
        subjects,
        *columns(rows, "revision up down"),
        *fractions(rows, "score p_popular expected_votes"),
        zip(*fractions(rows, "low high"), strict=True),
        map(Reasons, *fractions(rows, "base tally voters author venue")),
        map(VoteModels, *fractions(rows, "count ncm qcm acm ccmv1 ccmv2")),
        strict=True,
    )
    for (
        item,
        venue,
        category,
        private,
        ts,
    ), revision, up, down, score, p_popular, expected_votes, interval, reasons, models in zipped:
        yield VotePrediction(
            id=f"prediction:votes:{item}:{revision}",
            item=item,
            venue=venue,
            category=category,
            private=private,
            ts=ts,
            revision=revision,
            up=up,
            down=down,
            score=score,
            p_popular=p_popular,
            interval=interval,
            expected_votes=expected_votes,
            reasons=reasons,
            models=models,
        )


def outcomes(rows: Array, subjects: Iterator[Any], rules: Rules) -> Iterator[ItemRecord]:
    for (item, venue, category, private, ts), up, down in zip(subjects, *columns(rows, "up down"), strict=True):
        ended = round(popularity(up, down), DECIMALS) if up + down >= rules.min_votes else None
        yield VoteOutcome(
            id=f"outcome:votes:{item}",
            item=item,
            venue=venue,
            category=category,
            private=private,
            ts=ts,
            up=up,
            down=down,
            popularity=ended,
        )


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
    counts = np.zeros(_SPREAD_BINS, np.int64)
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
            counts[min(int((voter.lean + 1) / 2 * _SPREAD_BINS), _SPREAD_BINS - 1)] += 1
