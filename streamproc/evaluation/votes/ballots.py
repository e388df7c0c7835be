"""Many items' votes as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamproc.jit import Array


class Poll(NamedTuple):
    """One item's standing votes at one moment, in order of arrival. Voters are numbered from 0."""

    voters: Array
    values: Array

    def first(self, count: int) -> "Poll":
        """The earliest votes."""
        return Poll(self.voters[:count], self.values[:count])

    def tally(self) -> tuple[int, int]:
        """Up votes and down votes."""
        up = int(np.count_nonzero(self.values > 0))
        return up, len(self.values) - up


class Moment(NamedTuple):
    """An item's votes when it was predicted, or when it settled, which has no revision."""

    item: str
    revision: int | None
    poll: Poll


class Ballots(NamedTuple):
    """One row a vote. `item` is the place of the vote's poll."""

    item: Array
    voter: Array
    value: Array

    @classmethod
    def of(cls, polls: Sequence[Poll]) -> "Ballots":
        """The votes of one or more polls."""
        return cls(
            np.repeat(np.arange(len(polls)), [len(poll.voters) for poll in polls]),
            np.concatenate([poll.voters for poll in polls], dtype=np.int64),
            np.concatenate([poll.values for poll in polls], dtype=np.float64),
        )


def pareto_threshold(votes: Array) -> int:
    """The fewest votes among the fifth with most."""
    return int(np.sort(votes)[len(votes) * 4 // 5])
