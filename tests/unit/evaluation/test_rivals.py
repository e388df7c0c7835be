"""The rivals are worth beating: each finds what it was designed to find."""

import numpy as np
import pytest

from streamproc.evaluation.votes.ballots import Ballots, Poll, pareto_threshold
from streamproc.evaluation.votes.collaborative import Factorisation, UserFilter
from streamproc.evaluation.votes.conformers import Conformers
from streamproc.evaluation.votes.formulas import HOT, hacker_news, lemmy_hot, reddit_hot, wilson
from streamproc.evaluation.votes.refitted import CommunityNotes, DawidSkene
from streamproc.measures import misordered

VOTERS = 60


def site(chance_of_up, items=400):
    """Polls of 30 votes, and each item's quality. `chance_of_up(voters, quality, slant)` says how people vote."""
    random = np.random.default_rng(1)
    polls, qualities = [], random.uniform(-1, 1, items)
    for quality in qualities:
        voters = random.permutation(VOTERS)[:30]
        up = random.random(30) < chance_of_up(voters, quality, random.uniform(-1, 1))
        polls.append(Poll(voters, np.where(up, 1, -1)))
    return polls, qualities


def with_mavericks(voters, quality, _slant):
    return (1 + np.where(voters < 15, -1, 1) * quality) / 2


def with_two_camps(voters, quality, slant):
    return 0.5 + 0.3 * quality + np.where(voters < 30, -0.7, 0.7) * slant


def errors_beside_count(score_of, polls, qualities):
    early = Ballots.of([poll.first(5) for poll in polls[200:]])
    return (misordered(score, qualities[200:]) for score in (score_of(early), np.bincount(early.item, early.value)))


def test_the_formulas_give_their_known_values():
    assert wilson(np.array(8), np.array(2), np.array(0)) == pytest.approx(0.4902, abs=1e-4)
    assert reddit_hot(np.array(110), np.array(10), np.array(12.5)) == pytest.approx(1)
    assert hacker_news(np.array(32), np.array(0), np.array(0)) == pytest.approx(16 / 2**1.8)
    assert lemmy_hot(np.array(8), np.array(0), np.array(0)) == pytest.approx(1 / 2**1.8)


@pytest.mark.parametrize("formula", HOT.values())
def test_hot_formulas_prefer_more_votes_and_less_age(formula):
    base, liked, old = formula(np.array([4, 5, 4]), np.array([1, 0, 1]), np.array([1.0, 1.0, 9.0]))
    assert old < base < liked


def fitted(rival, polls):
    model = rival(VOTERS)
    for _ in range(12):
        model.improve(Ballots.of(polls[:200]))
    return model


def test_dawid_skene_sees_through_mavericks():
    polls, qualities = site(with_mavericks)
    ours, count = errors_beside_count(fitted(DawidSkene, polls).score, polls, qualities)
    assert ours < 0.9 * count


def test_community_notes_prefers_approval_from_both_camps():
    polls = [Poll(np.arange(first, first + 20), np.ones(20)) for first in (0, 20, 40)]
    left, both, right = fitted(CommunityNotes, site(with_two_camps)[0]).score(Ballots.of(polls))
    assert both > max(left, right) + 0.1


@pytest.mark.parametrize("model", ["qcm", "acm", "ncm", "ccmv1", "ccmv2"])
def test_the_papers_models_see_through_mavericks(model):
    polls, qualities = site(with_mavericks)
    conformers = Conformers(Ballots.of(polls[:200]), qualities[:200], VOTERS)
    ours, count = errors_beside_count(lambda early: conformers.scores(early, 0.8)[model], polls, qualities)
    assert ours < 0.8 * count


@pytest.mark.parametrize(
    "fit",
    [UserFilter, lambda *known: Factorisation(*known, plus=False), lambda *known: Factorisation(*known, plus=True)],
    ids=["ucf", "svd", "svd++"],
)
def test_collaborative_filters_see_through_mavericks(fit):
    polls, qualities = site(with_mavericks)
    ours, count = errors_beside_count(fit(Ballots.of(polls[:200]), VOTERS).score, polls, qualities)
    assert ours < 0.9 * count


def test_the_pareto_threshold_keeps_the_top_fifth():
    assert pareto_threshold(np.arange(100, 0, -1)) == 81
