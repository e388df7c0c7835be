"""Accuracy on seeded simulated sites, held close to what it is today. A change that loses accuracy fails here.

After a change that gains, tighten the bounds.
"""

import numpy as np
import pytest

from streamproc.engine import Engine
from streamproc.events.decode import decode
from streamproc.events.times import NEVER
from streamproc.logs.simulate import Simulation, Site
from streamproc.measures import average_precision, misordered
from streamproc.settings import Rules


def first_predictions(site):
    """Each item's first prediction beside its outcome, without the first fifth."""
    lines, engine = [line for batch in Simulation(site).batches() for line in batch.lines.tolist()], Engine(Rules())
    records = engine.apply(decode(lines, NEVER // 2).events)
    outcomes = {record.item: record for record in records if record.kind == "outcome"}
    pairs = [
        (made, outcomes[made.item]) for made in records if getattr(made, "revision", 1) == 0 and made.item in outcomes
    ]
    return pairs[len(pairs) // 5 :]


@pytest.mark.parametrize(
    ("kind", "most"), [("ordinary", 0.91), ("unanimous", 0.98), ("polarised", 0.935), ("drifting", 0.917)]
)
def test_votes_are_misordered_no_more_often_beside_counting(kind, most):
    pairs = first_predictions(Site(150_000, seed=21, kind=kind))
    graded = [(made.score, made.models.count, end.popularity) for made, end in pairs if end.popularity is not None]
    score, count, final = np.array(graded).T
    assert misordered(score, final) / misordered(count, final) <= most


@pytest.mark.parametrize(("kind", "least"), [("likes", 0.523), ("rare-likes", 0.112)])
def test_popular_posts_are_found_no_less_precisely(kind, least):
    pairs = first_predictions(Site(150_000, seed=21, kind=kind))
    chances, popular = np.array([made.p_popular for made, _ in pairs]), np.array([end.popular for _, end in pairs])
    assert average_precision(chances, popular) >= least
