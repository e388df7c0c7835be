"""Popularity, voter profiles and the posterior, against their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy.integrate import simpson

from streamproc.votes.models.popularity import popularity
from streamproc.votes.models.posterior import posterior
from streamproc.votes.models.profile import PROFILE_FIELDS, add_evidence, conformer_weight, maverick_weight, solve_lean

seeded = settings(derandomize=True, deadline=None, max_examples=60)
tallies = st.tuples(st.integers(0, 60), st.integers(0, 60)).filter(lambda tally: sum(tally) >= 8)
pieces = st.builds(lambda vote, tally: vote * popularity(*tally), st.sampled_from([1, -1]), tallies)
fast_posterior = njit(lambda pulls, popular: posterior(pulls, popular))


def profile_of(evidence):
    voter = np.zeros(1, np.dtype(PROFILE_FIELDS, align=True)).view(np.recarray)[0]
    for s in evidence:
        add_evidence(voter, s)
    return voter


def em(evidence):
    """The paper's iteration: pi_c becomes the mean chance that a vote was cast as a conformer."""
    s, pi = np.array(evidence), 0.5
    for _ in range(20_000):
        previous, pi = pi, np.mean(pi * (1 + s) / (pi * (1 + s) + (1 - pi) * (1 - s)))
        if abs(pi - previous) < 1e-8:
            break
    return pi


def integrated(pulls, popular):
    """The posterior by brute force, on a fine grid over the part that matters."""
    values, counts = np.unique(pulls, return_counts=True)

    def log_density(q):
        return np.log(np.maximum(1 + np.outer(q, values), 1e-300)) @ counts

    coarse = np.linspace(-1, 1, 20_001)
    heights = log_density(coarse)
    low, high = np.clip(coarse[heights > heights.max() - 40][[0, -1]] + [-1e-4, 1e-4], -1, 1)
    cut = np.clip(popular, low, high)
    sums = []
    for q in (np.linspace(low, cut, 4001), np.linspace(cut, high, 4001)):
        density = np.exp(log_density(q) - heights.max())
        sums.append([simpson(density, dx=q[1] - q[0]), simpson(density * q, dx=q[1] - q[0])])
    mass, moment = np.sum(sums, axis=0)
    return sums[1][0] / mass, moment / mass


@pytest.mark.parametrize(
    ("up", "down", "expected"),
    [(14, 1, 0.8125), (97, 2, 0.95), (4, 3, 0.125), (99, 100, -0.005), (5, 10, -0.3125), (2, 2, 0.002)],
)
def test_popularity(up, down, expected):
    assert popularity(up, down) == pytest.approx(expected)


def test_a_voter_without_evidence_is_neutral():
    voter = profile_of([])
    assert (conformer_weight(voter), maverick_weight(voter), solve_lean(voter)) == (0.5, 0.5, 0)


@seeded
@given(st.lists(pieces, max_size=40))
def test_naive_weights_equal_the_batch_formula(evidence):
    voter, s = profile_of(evidence), np.array(evidence)
    assert voter.evidence == len(s)
    assert conformer_weight(voter) == pytest.approx((2 + s[s > 0].sum()) / (4 + len(s)), abs=1e-8)
    assert maverick_weight(voter) == pytest.approx((2 - s[s < 0].sum()) / (4 + len(s)), abs=1e-8)


@seeded
@given(st.lists(pieces, max_size=40), st.randoms())
def test_the_order_of_evidence_changes_no_byte(evidence, random):
    assert profile_of(random.sample(evidence, len(evidence))).tobytes() == profile_of(evidence).tobytes()


@seeded
@given(st.integers(0, 2**32), st.integers(12, 150), st.floats(0, 1))
def test_the_lean_is_the_fixed_point_of_em(seed, count, pi):
    random = np.random.default_rng(seed)
    q = np.array([popularity(up, 30 - up) for up in random.binomial(30, random.beta(1.5, 0.8, count))])
    evidence = q * np.where(random.uniform(-1, 1, count) < (2 * pi - 1) * q, 1, -1)
    assert (solve_lean(profile_of(evidence)) + 1) / 2 == pytest.approx(em(evidence), abs=0.01)


@seeded
@given(st.lists(st.floats(-1, 1, exclude_min=True, exclude_max=True), max_size=12))
def test_any_evidence_gives_a_lean_in_range(evidence):
    assert -1 <= solve_lean(profile_of(evidence)) <= 1


def test_a_full_histogram_does_not_wrap_around():
    voter = profile_of([0.9, -0.2])
    voter.histogram[voter.histogram > 0] = 2**32 - 1
    before = voter.histogram.copy()
    add_evidence(voter, 0.9)
    assert (voter.histogram == before).all()


def test_posterior_check_values():
    assert posterior(np.array([2 * 0.9 - 1]), 0.8)[0] == pytest.approx(0.172)
    assert posterior(np.array([2 * 0.2 - 1]), 0.8)[0] == pytest.approx(0.046)
    assert posterior(np.array([0.8, 0.6, 0.4, -0.2, 0.9]), 0.8) == pytest.approx((0.3158625588, 0.5586890312))


@settings(seeded, max_examples=200)
@given(
    st.integers(0, 2**32),
    st.integers(0, 60) | st.sampled_from([160, 640, 2560, 40_000]),
    st.lists(st.sampled_from([0.0, 0.01, 1.0]) | st.floats(0, 1), min_size=1, max_size=6),
    st.sampled_from([-1, 0.8, 0.99, 1]) | st.floats(-1, 1),
    st.sampled_from([0.8]) | st.floats(-1, 1),
)
def test_the_posterior_equals_its_integral(seed, count, leans, q, popular):
    random = np.random.default_rng(seed)
    lean = random.choice(leans, count)
    pulls = lean * np.where(random.uniform(-1, 1, count) < lean * q, 1, -1)
    assert fast_posterior(pulls, popular) == pytest.approx(integrated(pulls, popular), abs=1e-4)


@pytest.mark.parametrize("downs", [0, 1, 100_200, 500_000])
def test_the_posterior_of_a_million_sorted_votes(downs):
    pulls = np.repeat([1.0, -1.0], [1_000_000 - downs, downs])
    assert fast_posterior(pulls, 0.8) == pytest.approx(integrated(pulls, 0.8), abs=1e-4)
