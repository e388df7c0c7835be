"""The forecast's parts, run as plain Python."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import betabinom

from streamproc.core import ridge
from streamproc.core.state import SETUP
from streamproc.votes.evidence import EVIDENCE
from streamproc.votes.forecast import forecast, refit
from streamproc.votes.models import ladder
from streamproc.votes.models.pace import measure_pace
from streamproc.votes.models.packed import UNIT, pack
from streamproc.votes.models.site import conclude, note_prediction, teach
from streamproc.votes.models.track_records import (
    GROUP_FIELDS,
    TRACK_RECORD_FIELDS,
    credit_item,
    credit_voter,
    group_record,
    next_credit,
    voter_record,
)
from streamproc.votes.state import CASE, RECORD_FIELDS, SITE

seeded = settings(derandomize=True, deadline=None, max_examples=60)
votes = st.lists(st.sampled_from([1, 1, -1, 0]), min_size=1, max_size=60)
LEARNED = ("approval", "growth", "spread", "growth_error", "surprise", "misses", "taught")


def rows(fields, count=1):
    return np.zeros(count, np.dtype(fields, align=True)).view(np.recarray)


class Site:
    """One worker's records, with one author and one venue."""

    def __init__(self):
        self.site, self.voters = rows(SITE)[0], rows(TRACK_RECORD_FIELDS, 10)
        self.author, self.venue = rows(TRACK_RECORD_FIELDS)[0], rows(GROUP_FIELDS)[0]

    def predict(self, values, age=0.05, early_votes=5, min_votes=8, popular=0.8, text_length=0):
        setup, evidence, values = rows(SETUP)[0], rows(EVIDENCE)[0], [value for value in values if value]
        setup.early_votes, setup.min_votes, setup.popular = early_votes, min_votes, popular
        evidence.up, evidence.down, evidence.seen = values.count(1), values.count(-1), len(values)
        evidence.text_length, ballots = text_length, rows([("value", "i1"), ("ts", "i8")], len(values))
        ballots.value, ballots.ts = values, np.linspace(0, age * 1e9, len(values) + 1)[1:]
        measure_pace(ballots, len(values), 0, int(age * 1e9), 10**9, evidence.pace)
        for place, vote in enumerate(evidence.votes[: len(values)]):
            vote.ups, vote.downs, vote.on_ups, vote.on_downs = voter_record(self.voters[place % 10], 0, 0, 0)
            vote.value = values[place]
        for group, held in zip(evidence.groups, (self.author, self.venue), strict=True):
            group.items, group.popularity, group.log_size = group_record(held, False, 0, 0)
        case, made = rows(CASE)[0], rows(RECORD_FIELDS)[0]
        refit(self.site, 0)
        forecast(self.site, setup, evidence, case, made)
        return case, made

    def live_through(self, values, up, down):
        case, _ = self.predict(values)
        note_prediction(self.site, case)
        teach(self.site, case, up, down, 0.8, 1)
        conclude(self.site, case, up, down, True, True, 0.8)

    def credit(self, up, down, has_author=False, has_venue=False, sign=1):
        credit_item(self.site, self.author, self.venue, has_author, has_venue, up, down, sign)

    def learned(self):
        return np.concatenate([self.site[name].ravel() for name in LEARNED])


@seeded
@given(votes, st.floats(0, 1), st.integers(1, 20), st.sampled_from([1, 8, 10**6]), st.floats(-1, 1), st.integers(0, 9))
def test_any_forecast_is_in_range_and_adds_up(values, age, early_votes, min_votes, popular, length):
    case, made = Site().predict(values, age, early_votes, min_votes, popular, length)
    assert (case.up, case.down) == (values.count(1), values.count(-1))
    assert -1 <= made.low <= made.high <= 1
    assert -1 < made.score < 1
    assert 0 < made.p_popular < 1
    assert made.expected_votes >= case.up + case.down
    assert made["base"] + made.tally + made.voters + made.author + made.venue == pytest.approx(made.score)
    assert abs(made.net - values.count(1) + values.count(-1)) <= made.expected_votes - case.up - case.down + 1e-9


def test_each_up_vote_raises_the_score_and_the_chance():
    made = [Site().predict([-1] * (5 - up) + [1] * up)[1] for up in range(6)]
    assert (np.diff([[one.score, one.low, one.high] for one in made], axis=0) > 0).all()
    assert (np.diff([one.p_popular for one in made[2:]]) > 0).all()


def test_an_item_at_its_horizon_ends_as_it_stands():
    _, made = Site().predict([1] * 30 + [-1] * 10, age=1)
    assert (made.low, made.score, made.high) == pytest.approx([20 / 41] * 3, abs=0.015)
    assert made.expected_votes == pytest.approx(40, abs=0.5)


def test_votes_that_come_sooner_promise_more():
    assert Site().predict([1] * 5, age=0.001)[1].expected_votes > 2 * Site().predict([1] * 5, age=0.5)[1].expected_votes


@pytest.mark.parametrize("reason", ["voters", "author", "venue"])
def test_a_good_record_shows_in_its_own_reason(reason):
    site = Site()
    for _ in range(10):
        site.credit(5, 15)
        site.credit(20, 0, has_author=reason == "author", has_venue=reason == "venue")
        for voter in site.voters[: 5 * (reason == "voters")]:
            credit_voter(voter, 1, 20, 0, 1)
            credit_voter(voter, -1, 5, 15, 1)
    _, made = site.predict([1] * 5)
    assert {name for name in ("voters", "author", "venue") if made[name]} == {reason}
    assert made[reason] > 0


@seeded
@given(votes, st.integers(1, 500), st.integers(0, 500))
def test_whatever_is_credited_can_be_taken_back(values, up, down):
    site = Site()
    site.live_through([1, 1, 1, -1, 1], 20, 3)
    case, _ = site.predict(values)
    before = site.learned()
    for sign in (1, -1):
        teach(site.site, case, up, down, 0.8, sign)
        credit_voter(site.voters[0], 1, up, down, sign)
        site.credit(up, down, True, True, sign)
        assert any(site.voters.tobytes()) == any(site.author.tobytes()) == any(site.venue.tobytes()) == (sign > 0)
    assert site.learned() == pytest.approx(before, abs=1e-9)


def test_an_erased_user_has_nothing_to_take_back():
    site = Site()
    credit_voter(site.author, 1, 9, 1, -1)
    credit_voter(site.author, -1, 9, 1, -1)
    site.credit(9, 1, has_author=True, sign=-1)
    assert not any(site.author.tobytes())


def test_workers_learn_the_same_in_any_order():
    lessons = [(Site().predict([1] * up + [-1] * (5 - up))[0], 4 * up + 2, 12 - up) for up in range(6)]
    first, second = Site(), Site()
    for site, order in ((first, lessons), (second, lessons[::-1])):
        for case, up, down in order:
            note_prediction(site.site, case)
            teach(site.site, case, up, down, 0.8, 1)
            conclude(site.site, case, up, down, True, True, 0.8)
    assert first.learned().any()
    assert first.learned() == pytest.approx(second.learned())
    assert first.predict([1] * 5)[1].tolist() == pytest.approx(second.predict([1] * 5)[1].tolist())


def test_a_lesson_is_taken_back_whole_after_it_has_faded():
    site, ahead = Site(), Site()
    case, _ = site.predict([1] * 5)
    note_prediction(site.site, case)
    teach(site.site, case, 20, 5, 0.8, 1)
    fresh = site.site.approval.copy()
    ahead.site.epoch = 3
    note_prediction(site.site, ahead.predict([1] * 5)[0])
    assert site.site.approval == pytest.approx(fresh * 0.8**3)
    teach(site.site, case, 20, 5, 0.8, -1)
    assert site.learned() == pytest.approx(0, abs=1e-12)


def test_a_site_where_nobody_ever_votes_down_becomes_sure():
    site = Site()
    for _ in range(150):
        site.live_through([1] * 5, 30, 0)
    _, made = site.predict([1] * 5)
    assert made.p_popular > 0.97
    assert made.score == pytest.approx(30 / 31, abs=0.03)
    assert made.expected_votes == pytest.approx(30, rel=0.1)


@pytest.mark.parametrize(("early_votes", "min_votes"), [(1, 1), (5, 8), (20, 8), (5, 1000)])
def test_credits_are_few_and_fewer_on_a_busy_site(early_votes, min_votes):
    def credits(pending):
        site, standings = Site().site, [early_votes]
        site.pending = pending
        while standings[-1] < 10**9:
            standings.append(next_credit(site, standings[-1], early_votes, min_votes))
        assert max(early_votes, min_votes) in standings
        return len(standings) - 1

    assert credits(100_000) <= 6 < credits(0) <= 20


@seeded
@given(st.integers(0, 2**32))
def test_incremental_ridge_equals_the_batch_solution(seed):
    random = np.random.default_rng(seed)
    packed, y, weights = random.integers(-UNIT, UNIT, (30, 4)), random.normal(size=30), random.random(30)
    sums, shift, penalties = np.zeros((4, 5)), np.zeros(4), random.uniform(0.1, 3, 4)
    for row, sign in [*((row, 1) for row in range(30)), *((row, -1) for row in range(20, 30))]:
        ridge.observe(sums, packed[row] / UNIT, sign * weights[row], sign * weights[row] * y[row])
    ridge.solve(sums, penalties, np.zeros((4, 5)), shift)
    x = packed[:20] / UNIT
    weighted = x.T * weights[:20]
    assert shift == pytest.approx(np.linalg.solve(weighted @ x + np.diag(penalties), weighted @ y[:20]))


@pytest.mark.parametrize(("later", "tolerance"), [(1, 1e-9), (7, 1e-9), (20, 1e-9), (100, 0.04), (5000, 0.04)])
@pytest.mark.parametrize(("z", "likeness"), [(0.7, 0.15), (-0.2, 0.4), (0.3, 0.004)])
def test_a_ladder_is_beta_binomial(later, tolerance, z, likeness):
    case, ladders = rows(CASE)[0], Site().site.ladders
    case.up, case.down, case.z, case.likeness = 4, 1, pack(z), pack(np.log(likeness))
    ladder.build(ladders, np.array([float(later)]), 1, case, False)
    share, strength = (1 + np.tanh(case.z / UNIT)) / 2, np.exp(-case.likeness / UNIT) - 1
    exact = betabinom(later, share * strength, (1 - share) * strength)
    for ups in exact.ppf([0.1, 0.5, 0.9]):
        q = (3 + 2 * ups + 1 - later) / (later + 6)  # half a vote above that outcome
        assert ladder.share_below(ladders, 1, q) == pytest.approx(exact.cdf(ups), abs=tolerance)
