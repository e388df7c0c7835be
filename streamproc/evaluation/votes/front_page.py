"""The front-page trial: which ranking puts the items that will end with most net votes on top, while they are fresh.

A page is the top five open items by signed log(1 + net) - gravity * log(age). Sweeping the gravity trades freshness for
merit, so two rankings are compared where their pages have the same mean log age. Regret is how far a page's mean signed
log(1 + final net) falls short of that of a page that knows the final net.
"""

import math
from itertools import pairwise

import numpy as np
from msgspec import Struct

from streamproc.evaluation.votes.formulas import HOT
from streamproc.evaluation.votes.glimpses import Glimpses, net_of
from streamproc.events.times import HOUR
from streamproc.jit import Array

PLACES = 5
_ENOUGH_PAGES = 10
_GRAVITIES = (8, 4, 3, 2, 1.5, 1, 0.75, 0.5, 0.25, 0.1, 0)
_YOUNGEST = 0.003  # in horizons; it is added to every age


class PageRival(Struct):
    """One way to rank, beside the expected net with whatever gravity makes its pages as fresh."""

    typical_age_hours: float
    regret: float
    expected_net_regret: float


class FrontPage(Struct):
    """`regret_ratio` is the expected net's over the counted net's. A hot formula is one page, and not a sweep."""

    pages: int
    regret_ratio: float
    rivals: dict[str, PageRival]


def _signed_log(net: Array) -> Array:
    return np.asarray(np.sign(net) * np.log1p(abs(net)))


def front_page(glimpses: Glimpses, horizon: int) -> FrontPage | None:
    """Run the trial on the pages that had twice as many items as places, if there are enough."""
    starts = np.flatnonzero(np.diff(glimpses.made["ts"], prepend=0, append=0))
    pages = [(start, stop) for start, stop in pairwise(starts) if stop - start >= 2 * PLACES]
    if len(pages) < _ENOUGH_PAGES:
        return None
    made, ending = glimpses
    age = np.maximum(made["ts"] - ending["opened"], 0)
    log_age, merit = np.log(age + _YOUNGEST * horizon), _signed_log(net_of(ending))

    def shown(scores: Array) -> Array:
        """The mean log age and the mean merit of the top places, for each row of scores."""
        top = np.hstack([start + np.argpartition(-scores[:, start:stop], PLACES)[:, :PLACES] for start, stop in pages])
        return np.array([log_age[top].mean(axis=1), merit[top].mean(axis=1)])

    best, ours, counted = (
        shown(_signed_log(net) - np.outer(_GRAVITIES, log_age)) for net in (net_of(ending), made["net"], net_of(made))
    )

    def rival(ages: Array, merits: Array) -> PageRival:
        ideal = np.interp(ages, *best)
        regrets = (float(np.mean(ideal - each)) for each in (merits, np.interp(ages, *ours)))
        return PageRival(math.exp(ages.mean()) / HOUR, *regrets)

    ages = np.linspace(max(best[0, 0], ours[0, 0], counted[0, 0]), min(best[0, -1], ours[0, -1], counted[0, -1]), 20)
    net = rival(ages, np.interp(ages, *counted))
    hot = {name: rival(*shown(formula(made["up"], made["down"], age / HOUR)[None])) for name, formula in HOT.items()}
    ratio = net.expected_net_regret / net.regret if net.regret > 1e-9 else math.nan
    return FrontPage(len(pages), ratio, {"counted net": net, **hot})
