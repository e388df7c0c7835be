"""The engine's glimpses of items, each joined to how its item ended."""

from typing import NamedTuple

import numpy as np

from streamproc.jit import Array
from streamproc.votes.models.popularity import TIE
from streamproc.votes.state import AT_REVISION, AT_SETTLING, AT_TALLY, ON_PAGE


class Glimpses(NamedTuple):
    """Glimpses of items that went on to settle. `ending[i]` is the glimpse at the end of the item in `made[i]`."""

    made: Array
    ending: Array

    def where(self, wanted: Array) -> "Glimpses":
        """Those that an index or a mask picks."""
        return Glimpses(self.made[wanted], self.ending[wanted])


class Glimpsed(NamedTuple):
    """All that one run kept."""

    tallies: Glimpses  # the first time that an item had each tally, in the order that the items settled
    pages: Glimpses  # in time order
    nets: Array  # the expected net of every prediction

    def at(self, votes: int) -> Glimpses:
        """Each item as it first had this many votes."""
        return self.tallies.where(votes_of(self.tallies.made) == votes)


def votes_of(rows: Array) -> Array:
    """The standing votes in each glimpse."""
    return np.asarray(rows["up"] + rows["down"])


def net_of(rows: Array) -> Array:
    """Up minus down votes."""
    return np.asarray(rows["up"] - rows["down"], float)


def popularity_of(rows: Array) -> Array:
    """The q of each glimpse's tally."""
    return np.asarray(np.where(rows["up"] == rows["down"], TIE, net_of(rows)) / (votes_of(rows) + 1))


def join(rows: Array) -> Glimpsed:
    """An item may open more than once, so a glimpse belongs to the next ending with its key."""
    is_ending = rows["kind"] >= AT_SETTLING
    order = np.argsort(rows["key"], kind="stable")
    places = np.flatnonzero(is_ending[order])
    ending = np.empty(len(rows), np.int64)
    ending[order] = np.append(order[places], 0)[places.searchsorted(np.arange(len(rows)))]
    settles = (
        (rows["kind"][ending] == AT_SETTLING) & (rows["key"][ending] == rows["key"]) & (ending > np.arange(len(rows)))
    )
    tallies, pages = (np.flatnonzero(settles & (rows["kind"] == kind)) for kind in (AT_TALLY, ON_PAGE))
    tallies = tallies[np.unique(ending[tallies] << 32 | votes_of(rows)[tallies], return_index=True)[1]]
    return Glimpsed(
        Glimpses(rows[tallies], rows[ending[tallies]]),
        Glimpses(rows[pages], rows[ending[pages]]),
        rows["net"][rows["kind"] == AT_REVISION],
    )
