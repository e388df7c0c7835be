"""The vote models, through the engine, on simulated sites whose truth is known."""

from collections import defaultdict
from functools import cache

import numpy as np
import orjson
import pytest
from scipy.stats import kendalltau

from streamproc.engine import Engine
from streamproc.events.decode import decode
from streamproc.logs.simulate import Simulation, Site
from streamproc.settings import Rules

NOW = 2 * 10**15  # microseconds, after every simulated event
SITES = {kind: Site(200_000, seed=11, kind=kind) for kind in ("ordinary", "unanimous", "polarised", "drifting")}
SITES["new"] = Site(60_000, seed=11, days=5)  # shorter than the horizon, so nothing has settled yet


def lines_of(simulation):
    return [line for batch in simulation.batches() for line in batch.lines.tolist()]


@cache
def events_of(kind):
    return decode(lines_of(Simulation(SITES[kind])), NOW).events


@cache
def graded(kind, early_votes=5, popular=0.8):
    """For each revision, a table of predictions and outcomes, without its first tenth."""
    engine = Engine(Rules(early_votes=early_votes, popular=popular))
    records = engine.apply(events_of(kind)) + engine.finish()
    outcomes = {record.item: record for record in records if record.kind == "outcome"}
    rows = defaultdict(list)
    for made in records:
        if made.kind == "prediction" and (end := outcomes[made.item]).popularity is not None:
            forecast = (made.score, made.p_popular, *made.interval, made.expected_votes)
            rivals = (made.models.count, made.models.acm)
            rows[made.revision].append((*forecast, *rivals, end.popularity, end.up + end.down))
    names = "score,chance,low,high,expected_votes,count,acm,q,votes"
    return {k: np.rec.fromrecords(made[len(made) // 10 :], names=names) for k, made in rows.items() if len(made) > 100}


def misordered(score, truth):
    """The share of pairs in the wrong order, with ties broken at random."""
    return (1 - kendalltau(score + np.random.default_rng(0).random(len(score)) * 1e-9, truth).statistic) / 2


def assert_calibrated(table, popular=0.8, most_covered=0.84):
    fifths = np.array_split(np.argsort(table.chance), 5)
    assert np.mean([abs(table.chance[part].mean() - (table.q[part] >= popular).mean()) for part in fifths]) <= 0.04
    assert 0.76 <= np.mean((table.low <= table.q) & (table.q <= table.high)) <= most_covered


@pytest.mark.parametrize("kind", SITES)
@pytest.mark.parametrize(("early_votes", "revision"), [(5, 0), (5, 1), (5, 2), (1, 0), (1, 2), (12, 0)])
def test_the_chance_and_the_interval_are_calibrated(kind, early_votes, revision):
    # Until items settle, nothing shows how predictable their size is, so later intervals are a little wide.
    cautious = kind == "new" and early_votes << revision > 5
    assert_calibrated(graded(kind, early_votes)[revision], most_covered=0.86 if cautious else 0.84)


@pytest.mark.parametrize("popular", [0.0, 0.5])
def test_another_threshold_of_popularity_is_calibrated(popular):
    assert_calibrated(graded("ordinary", 5, popular)[0], popular)


@pytest.mark.parametrize("kind", SITES)
@pytest.mark.parametrize("revision", [0, 1])
def test_the_forecast_beats_its_rivals(kind, revision):
    table = graded(kind)[revision]
    for rival in ("count", "acm"):
        assert misordered(table.score, table.q) < misordered(table[rival], table.q)
        assert np.mean((table.score - table.q) ** 2) < np.mean((table[rival] - table.q) ** 2)


def test_expected_votes_are_unbiased_and_tell_large_items_from_small():
    table = graded("ordinary")[0]
    assert table.expected_votes.sum() == pytest.approx(table.votes.sum(), rel=0.15)
    assert misordered(table.expected_votes, table.votes) < 0.25


def test_em_recovers_the_planted_profiles():
    simulation, engine = Simulation(Site(150_000, seed=5, voters=600, items=1500)), Engine(Rules())
    engine.apply(decode(lines_of(simulation), NOW).events)
    engine.finish()
    found = {int(profile.user[1:]): profile.pi_conformer for profile in engine.profiles() if profile.votes >= 100}
    planted, found = simulation.community.pi_conformer[list(found)], np.array(list(found.values()))
    assert len(found) > 300
    assert np.corrcoef(planted, found)[0, 1] > 0.93
    assert np.mean(abs(planted - found)) < 0.05


@pytest.mark.parametrize("kind", ["ordinary", "unanimous"])
@pytest.mark.parametrize(("size", "accounts_reused"), [(5, False), (20, False), (5, True), (10, True)])
def test_a_ring_of_new_accounts_gains_about_as_much_as_it_would_under_count(kind, size, accounts_reused):
    honest = [orjson.loads(line) for line in lines_of(Simulation(Site(60_000, seed=2, kind=kind, days=15)))]
    targets = [event for event in honest if event["type"] == "post"][300::30]
    ring = [
        {
            "type": "vote",
            "user": f"ring{member}" if accounts_reused else f"ring{member}-{post['item']}",
            "item": post["item"],
            "value": 1,
            "ts": post["ts"] + 60_000 * member,
        }
        for post in targets
        for member in range(1, size + 1)
    ]
    names = {post["item"] for post in targets}

    def exposure(events, model):
        """The ring's items on the site's list, looked at every few hours, with higher places counting for more."""
        lines = [orjson.dumps(event) for event in sorted(events, key=lambda event: event["ts"])]
        engine, total = Engine(Rules(model=model)), 0.0
        for start in range(0, len(lines), 400):
            engine.apply(decode(lines[start : start + 400], NOW).events)
            for ranking in engine.rankings()[:1]:
                total += sum(1 / np.log2(1 + entry.rank) for entry in ranking.items[:20] if entry.item in names)
        return total

    gains = {model: exposure(honest + ring, model) - exposure(honest, model) for model in ("forecast", "count")}
    assert 0 < 1.15 * gains["count"] >= gains["forecast"]


def test_a_burst_is_not_taken_far_beyond_the_largest_item_of_the_site():
    engine = Engine(Rules())
    largest = max(record.up + record.down for record in engine.apply(events_of("ordinary")))
    ts = engine.now // 1000
    burst = [{"type": "vote", "user": f"u{user}", "item": "burst", "value": 1, "ts": ts + user} for user in range(320)]
    made = engine.apply(decode(list(map(orjson.dumps, burst)), NOW).events)[-1]
    assert 320 == made.up < made.expected_votes < 320 + 2 * max(largest, 640)
