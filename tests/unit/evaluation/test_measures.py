"""Each measure against its plain definition, averaged over every order that its ties allow."""

import math
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import kendalltau, rankdata
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from streamproc.evaluation.uncertainty import bootstrap, mean_of
from streamproc.measures import (
    Contests,
    average_precision,
    calibration_error,
    level_scores,
    misordered,
    pages,
)


def tied_case(seed):
    random = np.random.default_rng(seed)
    score, truth = random.integers(3, size=6).astype(float), random.permutation([0.1, 0.1, 0.4, -0.3, 0.9, 0.7])
    orders = [list(order) for order in permutations(range(6)) if (np.diff(score[list(order)]) <= 0).all()]
    return score, truth, orders


@pytest.mark.parametrize("seed", range(8))
def test_misordered_is_the_mean_over_orders_of_ties(seed):
    score, truth, orders = tied_case(seed)
    expected = np.mean([(1 - kendalltau(-np.arange(6), truth[order]).statistic) / 2 for order in orders])
    assert misordered(score, truth) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_errors_at_the_top_are_the_means_over_orders_of_ties(seed):
    score, truth, orders = tied_case(seed)
    rank = rankdata(-truth)

    def gain(ranks):
        return sum((1 - true) / math.log2(max(place, 2)) for place, true in enumerate(ranks[:3] / 6, 1))

    errors = Contests(truth[None]).errors(score[None], 3)
    assert errors.regret == pytest.approx(np.sort(truth)[3:].mean() - np.mean([truth[o[:3]] for o in orders]))
    assert errors.rmse == pytest.approx(np.sqrt(np.mean([(rank[o[:3]] - [1, 2, 3]) ** 2 for o in orders])))
    assert errors.ndcg == pytest.approx(np.mean([gain(rank[o]) for o in orders]) / gain(np.sort(rank)))


@pytest.mark.parametrize("seed", range(8))
def test_average_precision_is_the_mean_over_orders_of_ties(seed):
    score, truth, orders = tied_case(seed)
    expected = np.mean([average_precision_score(truth[order] > 0.3, -np.arange(6)) for order in orders])
    assert average_precision(score, truth > 0.3) == pytest.approx(expected)


def test_a_perfect_ranking_has_no_errors_and_a_constant_one_is_a_coin():
    truth = np.random.default_rng(0).random(250)
    assert Contests(pages(truth)).errors(pages(truth), 10) == pytest.approx((0, 0, 1))
    assert [misordered(score, truth) for score in (truth, np.ones(250), -truth)] == pytest.approx([0, 0.5, 1])


def test_calibration_does_not_depend_on_the_order_of_equal_chances():
    happened = np.arange(100) < 30
    assert calibration_error(np.full(100, 0.3), happened) == pytest.approx(0)
    assert calibration_error(np.full(100, 0.5), happened) == pytest.approx(0.2)


def test_level_scores_equal_scikit_learns():
    said, was = np.random.default_rng(0).random((2, 300)) < [[0.4], [0.1]]
    precision, recall, _, _ = precision_recall_fscore_support(was, said)
    assert level_scores(said, was) == pytest.approx((precision.mean(), recall.mean(), precision[1], recall[1]))


@pytest.mark.parametrize("items", [900, 50_000])
def test_a_bootstrap_interval_has_the_width_that_theory_gives(items):
    values = np.random.default_rng(0).normal(5, 1, items)
    estimate = bootstrap(lambda chosen: {"mean": values[chosen].mean()}, items)["mean"]
    assert estimate.value == values.mean()
    assert estimate.high - estimate.value == pytest.approx(1.96 / math.sqrt(items), rel=0.3)


def test_the_interval_of_a_few_runs_is_students():
    assert mean_of([1, 2, 3]).high == pytest.approx(2 + 4.3027 / math.sqrt(3), abs=1e-3)
