"""Which items are on which list, and in what order."""

import random
from dataclasses import replace

import pytest

from streamproc.events.times import MINUTE
from streamproc.settings.rules import MODELS
from tests.engine_logs import FIRST_LIKE, Replay, ban, hide, post, random_case, tick, vote, votes

# u0 and u1 side with the crowd, and u4 against it.
PAST = [cast for item in "pqr" for cast in votes(-200, "++++-", item)]


def scores(replay):
    return {entry.item: entry.score for ranking in replay.engine.rankings() for entry in ranking.items}


def test_an_item_is_on_the_lists_of_the_site_its_venue_and_its_category():
    log = [*votes(0, "++", "a", venue="x", category="x"), *votes(0, "--", "b", venue="y", category="x")]
    lists = Replay(*log).lists()
    assert lists == {(None, None): ["a", "b"], (None, "x"): ["a", "b"], ("x", None): ["a"], ("y", None): ["b"]}


def test_a_private_item_is_only_on_its_venues_list():
    log = [post(0, venue="v", category="c"), vote(1, "x", private=True), vote(2, "y", private=False), post(3)]
    replay = Replay(FIRST_LIKE, *log, post(3, "b", private=True), *votes(3, "++", "b"))
    assert replay.lists() == replay.lists("likes") == {("v", None): ["a"]}


def test_lists_go_by_score_then_newer_first_then_id():
    log = [*votes(0, "+++", "best"), *votes(0, "++", "a"), *votes(1, "++", "c"), *votes(1, "++", "b")]
    (ranking,) = Replay(*log, *votes(2, "--", "worst"), model="count").engine.rankings()
    assert [(entry.rank, entry.item) for entry in ranking.items] == list(enumerate(["best", *"bca", "worst"], 1))


def test_each_list_is_cut_to_its_own_top():
    log = [*votes(0, "++++", "a", venue="x"), *votes(0, "+++", "b", venue="x"), *votes(0, "++", "c", venue="y")]
    assert Replay(*log, model="count", top=1).lists() == {(None, None): ["a"], ("x", None): ["a"], ("y", None): ["c"]}


def test_the_window_runs_from_the_first_prediction_and_no_revision_extends_it():
    replay = Replay(vote(0, "x"))
    assert replay.listed() == []
    assert replay.apply(vote(10, "y"), *votes(59.9, "++")).listed() == ["a"]
    assert replay.apply(tick(60)).listed() == []


def test_an_item_leaves_the_lists_when_it_settles():
    replay = Replay(*votes(0, "++"), tick(99), rank_window=1000 * MINUTE)
    assert replay.listed() == ["a"]
    assert replay.apply(tick(100)).listed() == []


@pytest.mark.parametrize("loss", [vote(1, "u0", 0), ban(1, "u0"), post(1, author="u0")])
def test_an_item_is_listed_only_while_it_has_enough_voters(loss):
    replay = Replay(*votes(0, "++"), loss)
    assert replay.listed() == []
    assert replay.apply(vote(2, "x")).listed() == ["a"]


def predicted(count, *, dated, name="other"):
    """Private items, which are on no list."""
    about = {"private": True} | ({"posted": 0} if dated else {})
    return [cast for number in range(count) for cast in votes(2, "++", f"{name} {dated} {number}", **about)]


@pytest.mark.parametrize("dating", [post(3), vote(3, "x", posted=0)])
def test_once_a_site_dates_its_items_an_undated_one_is_counted_and_not_listed(dating):
    replay = Replay(*votes(1, "++"), *predicted(9, dated=True))
    assert (replay.listed(), replay.engine.counts().undated) == (["a"], 0)
    assert replay.apply(*predicted(1, dated=True, name="tenth")).listed() == []
    assert (replay.engine.counts().undated, replay.engine.counts().undated_open) == (1, 1)
    assert (replay.apply(dating).listed(), replay.engine.counts().undated) == (["a"], 0)


def test_a_site_that_ceases_to_date_its_items_lists_undated_ones_from_then():
    replay = Replay(*predicted(12, dated=True), *predicted(11, dated=False), *votes(2, "++"), tick(60))
    assert replay.listed() == []
    assert replay.apply(*votes(60, "++", "b", private=True)).listed() == ["a"]


def test_a_fifth_vote_from_a_slow_clock_does_not_shorten_the_window():
    assert Replay(post(0), vote(10, "x"), vote(-60, "slow"), tick(59)).listed() == ["a"]


@pytest.mark.parametrize(
    "restrict", [lambda minute, value: hide(minute, value), lambda minute, value: ban(minute, "me", value)]
)
def test_the_window_starts_when_the_item_can_first_be_listed(restrict):
    replay = Replay(post(0, author="me"), restrict(1, 1), *votes(2, "++"), tick(59), horizon=500 * MINUTE)
    assert replay.listed() == []
    assert replay.apply(restrict(60, 0), tick(109)).listed() == ["a"]
    assert replay.apply(tick(110)).listed() == []


def test_a_banned_authors_items_are_off_the_lists_until_the_ban_is_lifted():
    replay = Replay(FIRST_LIKE, post(0, author="me"), *votes(1, "++"), ban(2, "me"))
    assert replay.lists() == replay.lists("likes") == {}
    assert replay.apply(ban(3, "me", 0)).listed() == replay.listed("likes") == ["a"]


@pytest.mark.parametrize("moved_at", [0, 5])
def test_an_item_moved_to_a_private_venue_leaves_its_old_lists_in_any_order(moved_at):
    posts = [post(0, venue="open", category="c"), post(moved_at, posted=0, venue="staff", private=True)]
    for order in (posts, posts[::-1]):
        replay = Replay(*order, *votes(6, "++", venue="open", private=False))
        assert replay.lists() == {("staff", None): ["a"]}
        assert {(record.venue, record.category, record.private) for record in replay.finish().records} == {
            ("staff", "c", True)
        }


def test_a_post_overrides_what_votes_gave_and_a_later_post_can_make_an_item_public():
    replay = Replay(vote(0, "x", venue="first"), post(1, venue="second", private=True), vote(2, "y", category="two"))
    assert replay.lists().keys() == {("second", None)}
    assert replay.apply(post(3, private=False)).lists().keys() == {(None, None), ("second", None), (None, "two")}


@pytest.mark.parametrize("model", MODELS)
def test_a_new_item_is_listed_with_the_chosen_models_score(model):
    replay = Replay(*PAST, vote(0, "u0"), vote(0, "u4", -1), vote(0, "x"), model=model, early_votes=3)
    made = replay.records[-1]
    if model in ("forecast", "net"):  # the site has since learned from this very prediction
        expected = pytest.approx(
            made.score * (made.expected_votes + 1 if model == "net" else 1), rel=0.1 if model == "forecast" else 0.25
        )
    else:
        expected = pytest.approx(getattr(made.models, model), abs=1e-4)
    assert scores(replay) == {"a": expected}


@pytest.mark.parametrize("model", MODELS)
def test_between_revisions_the_score_follows_the_tally(model):
    replay = Replay(*PAST, *votes(0, "++"), tick(3), model=model)
    first = scores(replay)["a"]
    assert scores(replay.apply(vote(1, "u2", -1)))["a"] < first < scores(replay.apply(vote(2, "u2", 1)))["a"]
    assert scores(replay.apply(vote(3, "u2", 0)))["a"] == pytest.approx(
        first, abs=0.02, rel=0.03
    )  # the site has learned
    assert len(replay.story()) == 1


def test_the_score_follows_who_voted_even_if_the_tally_is_the_same():
    replay = Replay(*PAST, vote(0, "u0", 1), vote(0, "u4", -1), model="ncm")
    first = scores(replay)["a"]
    assert scores(replay.apply(vote(1, "u0", -1), vote(1, "u4", 1)))["a"] == -first < 0


@pytest.mark.parametrize("model", MODELS[1:])
def test_neither_the_model_that_orders_lists_nor_reading_them_changes_a_record(model):
    rules, log = random_case(0)
    replay = Replay(rules=replace(rules, model=model))
    for start in range(0, len(log), 50):
        replay.apply(*log[start : start + 50]).lists()
    assert replay.records == Replay(*log, rules=rules).records


@pytest.mark.parametrize("model", ["count", "forecast"])
@pytest.mark.parametrize("seed", range(3))
def test_a_short_list_is_the_start_of_a_long_one_even_among_ties(seed, model):
    pick = random.Random(seed)
    log = []
    for number in range(60):
        place = {"venue": pick.choice("xyz"), "category": pick.choice("xy"), "private": pick.random() < 0.2}
        log += votes(number // 30, pick.choices("++-", k=3), f"i{number}", **place)
    long = Replay(*log, model=model, top=100).lists()
    assert len(long) == 6
    assert Replay(*log, model=model, top=3).lists() == {name: items[:3] for name, items in long.items()}
