"""Accuracy on seeded simulated sites, held close to what it is today. A change that loses accuracy fails here.

After a change that gains, tighten the bounds.
"""

import numpy as np
import pytest
from msgspec.structs import astuple

from streamproc.engine import Engine
from streamproc.evaluation.history import replay_history
from streamproc.evaluation.votes.tallies import grade_tallies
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


def test_posts_with_hundreds_of_likes_are_ordered_better_than_by_ols_and_end_inside_their_intervals():
    pairs = first_predictions(Site(300_000, seed=21, kind="many-likes"))
    score, ols, low, high, likes = np.array([(m.score, m.models.ols, *m.interval, end.likes) for m, end in pairs]).T
    assert misordered(score, likes) < min(misordered(ols, likes), 0.39)
    assert 0.75 <= np.mean((low <= likes) & (likes <= high)) <= 0.85
    assert all(sum(astuple(made.reasons)) == pytest.approx(made.score, abs=1e-5) for made, _ in pairs)


@pytest.mark.parametrize("kind", ["ordinary", "approving", "pooled", "young-up-only"])
def test_the_score_beats_counting_and_is_honest_at_every_tally(kind):
    site, rules = Site(120_000, seed=21, kind=kind), Rules()
    lines = [line for batch in Simulation(site).batches() for line in batch.lines.tolist()]
    lines.append(b'{"type":"hide","item":"none","ts":%d}' % (site.opening + site.span + rules.horizon // 1000))
    for tally in grade_tallies(replay_history([decode(lines, NEVER // 2).events], rules)[0].glimpsed, rules):
        assert tally.forecast.misordered <= 1.01 * tally.count.misordered or not tally.votes, tally
        if tally.votes >= rules.early_votes:
            assert 0.72 <= tally.interval_coverage <= 0.88, tally
            assert tally.calibration_error <= 0.05, tally
            assert 0.75 <= tally.expected_votes_ratio <= (1.4 if "young" in kind else 1.25), tally
