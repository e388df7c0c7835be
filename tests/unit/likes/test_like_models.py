"""What `ols` and `forecast` learn from a cold start."""

import io
import json
import math

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics import average_precision_score

from streamproc.events.times import DAY
from streamproc.likes.features import FORECAST, OLS, transform
from streamproc.likes.models.appeal import outlook
from streamproc.likes.state import SITE
from streamproc.logs.simulate import Simulation, Site
from streamproc.settings import Rules
from tests.like_logs import HOUR, START, Run, random_log


def test_ols_is_least_squares_on_the_level_with_the_classes_balanced():
    run = Run([event for event in random_log(0, 600) if event["type"] != "delete"])
    ended = [record for record in run.records + run.engine.finish() if record.kind == "outcome"]
    inputs, high = np.zeros((len(ended), FORECAST.size)), np.array([record.popular for record in ended])
    for row, record in zip(inputs, ended, strict=True):
        transform(np.array([0, *run.features[record.item].values()]), row)
    inputs, weights = inputs[:, : OLS.size], np.where(high, (~high).sum() / high.sum(), 1)
    penalties = np.diag([0] + [0.01] * (OLS.size - 1))
    expected = np.linalg.solve(inputs.T * weights @ inputs + penalties, inputs.T * weights @ high)
    assert inputs @ run.engine._memory.state.likes.site[0]["ols"] == pytest.approx(inputs @ expected, abs=1e-3)


@pytest.mark.parametrize(("expected", "likes", "share"), [(0.2, 1, 0.1), (3, 0, 0.8), (3, 4, 0.3), (1, 300, 0.5)])
def test_the_likes_to_come_are_near_the_exact_posterior_mean(expected, likes, share):
    site, spread = np.zeros(1, SITE).view(np.recarray)[0], 0.6
    logs = np.linspace(-12, 9, 20_001)
    density = stats.norm.logpdf(logs, math.log(expected) - spread / 2, math.sqrt(spread))
    density = np.exp(density + stats.poisson.logpmf(likes, share * np.exp(logs)))
    exact = integrate.trapezoid(density * np.exp(logs)) / integrate.trapezoid(density) * (1 - share)
    assert outlook(site, expected, likes, share)[0] == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("kind", ["likes", "rare-likes"])
def test_the_forecast_is_calibrated_and_beats_the_median(kind):
    Simulation(Site(events=80_000, seed=5, kind=kind, days=120)).write(file := io.BytesIO())
    records = Run([json.loads(line) for line in file.getvalue().splitlines()], Rules()).records
    ended = {record.item: record.likes for record in records if record.kind == "outcome"}
    for revision in range(2):
        made = [each for each in records if getattr(each, "revision", None) == revision and each.item in ended]
        made = made[len(made) // 3 :]
        likes, chances = np.array([ended[each.item] for each in made]), [each.p_popular for each in made]
        medians = [each.models.median for each in made]
        assert average_precision_score(likes >= 5, chances) > 1.2 * average_precision_score(likes >= 5, medians)
        assert np.mean(chances) == pytest.approx(np.mean(likes >= 5), rel=0.25)
        assert np.mean([each.score for each in made]) == pytest.approx(likes.mean(), rel=0.15)


@pytest.mark.parametrize(("likes_each", "popular"), [(0, 1), (1, 1), (40, 5), (40, 10**9)])
def test_a_site_where_every_post_ends_alike_is_learned(likes_each, popular):
    log = [{"type": "like", "item": "earlier", "ts": START}]
    for item in range(600):
        log.append({"type": "post", "item": item, "author": item % 7, "ts": START + item * HOUR})
        log += [{"type": "like", "item": item, "ts": START + item * HOUR + 1000}] * likes_each
    last = Run(log, Rules(like_horizon=DAY, popular_likes=popular)).predictions("599")[0]
    assert last.score == pytest.approx(likes_each, rel=0.25, abs=0.05)
    assert last.p_popular == pytest.approx(int(likes_each >= popular), abs=0.1)
    assert last.level == ("high" if likes_each >= popular else "low")
