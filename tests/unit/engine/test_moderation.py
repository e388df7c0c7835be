"""Deleting, hiding, banning and forgetting."""

import random
from itertools import permutations

import pytest

from tests.engine_logs import FIRST_LIKE, RULES, Replay, ban, brief, delete, forget, hide, like, post, tick, vote, votes
from tests.reference import Reference


def test_a_deleted_item_is_withdrawn_once_for_each_signal_and_gives_no_evidence():
    replay = Replay(FIRST_LIKE, post(0, venue="v"), *votes(1, "+++"), delete(2), delete(3), vote(4, "x"), like(4, "x"))
    assert (replay.lists(), replay.lists("likes"), replay.late) == ({}, {}, 2)
    assert replay.finish().story() == [(0, 2, 0), "deleted"]
    assert (replay.story(signal="likes"), replay.evidence()) == ([(0, 0, 0), "deleted"], {})


def test_a_delete_before_the_post_is_final():
    replay = Replay(FIRST_LIKE, delete(0), post(1), *votes(2, "+++"), like(2, "x")).finish()
    assert (replay.records, replay.late) == ([], 4)


def test_deleting_an_item_that_was_never_predicted_gives_no_record():
    assert Replay(vote(0, "x"), delete(1)).finish().records == []


def test_a_delete_after_votes_have_settled_withdraws_only_the_likes():
    replay = Replay(FIRST_LIKE, post(0), *votes(1, "+++"), delete(100)).finish()
    assert (replay.story()[-1], replay.story(signal="likes")[-1]) == (("outcome", 3, 0), "deleted")
    assert len(replay.evidence()) == 3


def test_a_deleted_item_stays_on_its_authors_record():
    def next_score(author):
        past = [*votes(0, "-" * 30, "bad", author="me"), *votes(0, "+" * 30, "good", 30, author="you")]
        replay = Replay(*past, delete(1, "bad"), delete(1, "good"), *votes(2, "++", first=100, author=author))
        return replay.records[-1].score

    assert next_score("me") < next_score("stranger") < next_score("you")


def test_an_item_hidden_before_its_post_is_predicted_but_listed_only_when_shown():
    replay = Replay(hide(0), post(1, venue="v"), *votes(2, "++"))
    assert (replay.lists(), replay.story()) == ({}, [(0, 2, 0)])
    assert replay.apply(vote(3, "x"), hide(4, 0)).listed() == ["a"]
    assert replay.tally() == (3, 0)


@pytest.mark.parametrize(("hides", "listed"), [([(1, 0), (2, 1), (2, 1)], []), ([(1, 1), (2, 1), (2, 0)], ["a"])])
def test_one_hide_wins_whatever_the_order_of_arrival(hides, listed):
    for order in permutations(hides):
        assert Replay(*votes(0, "++"), *(hide(*flip) for flip in order)).listed() == listed


def test_hiding_an_item_does_not_ban_its_namesake_nor_the_reverse():
    replay = Replay(hide(0, item="u0"), ban(0, "a"), *votes(1, "++"))
    assert (replay.listed(), replay.tally()) == (["a"], (2, 0))


def test_a_ban_removes_votes_and_likes_and_ignores_later_ones():
    before = [FIRST_LIKE, post(0), *votes(1, "+++"), vote(1, "x", -1), like(1, "x")]
    replay = Replay(*before, ban(2, "x"), vote(3, "x", -1), like(3, "x"), *votes(3, "++", "b"), vote(3, "x", -1, "b"))
    assert (replay.tally(), replay.tally(signal="likes"), replay.tally("b")) == ((3, 0), (0, 0), (2, 0))
    assert ("x" in replay.evidence(), replay.late) == (False, 0)


def test_a_ban_leaves_settled_items_and_their_evidence():
    replay = Replay(*votes(0, "+++"), ban(100, "u0"))
    assert (replay.tally(), replay.evidence()["u0"]) == ((3, 0), 1)


@pytest.mark.parametrize(
    ("later", "down"),
    [
        pytest.param([], 0, id="the old vote stays removed"),
        pytest.param([vote(5, "x", -1)], 1, id="a new vote counts"),
        pytest.param([vote(1, "x", -1)], 0, id="a repeat of the old vote does not"),
        pytest.param([vote(3, "x", -1)], 0, id="nor a delayed vote from the time of the ban"),
        pytest.param([vote(5, "x", -1), ban(2, "x")], 1, id="a repeat of the ban changes nothing"),
        pytest.param([vote(5, "x", -1), ban(4, "x")], 1, id="nor a ban as old as the lift"),
        pytest.param([vote(5, "x", -1), ban(6, "x")], 0, id="a new ban does"),
    ],
)
def test_after_a_ban_is_lifted(later, down):
    assert Replay(*votes(0, "++"), vote(1, "x", -1), ban(2, "x"), ban(4, "x", 0), *later).tally() == (2, down)


def test_lifting_a_ban_that_never_was_changes_nothing():
    assert Replay(*votes(0, "++"), ban(2, "u0", 0), ban(2, "x", 0), vote(1, "x")).tally() == (3, 0)


def test_a_ban_reaches_votes_cast_before_and_since_another_ban():
    items = [str(item) for item in range(1500)]
    log = [*votes(0, "+++", "0"), ban(0, "u0"), *(cast for item in items for cast in votes(1, "++-", item, 1))]
    outcomes = [record for record in Replay(*log, ban(2, "u3")).finish().records if record.kind == "outcome"]
    assert [(record.up, record.down) for record in outcomes] == [(2, 0)] * len(items)


def test_a_forgotten_user_loses_their_profile_while_their_open_votes_count():
    replay = Replay(*votes(0, "+++", "old"), *votes(100, "-++"), forget(101, "u0"))
    assert replay.evidence() == {"u1": 1, "u2": 1}
    assert (replay.tally(), replay.evidence()) == ((2, 1), {"u1": 2, "u2": 2})


def test_a_forgotten_user_still_has_one_vote_and_can_be_banned():
    log = [*votes(0, "-++"), forget(1, "u0")]
    assert Replay(*log, vote(2, "u0", 1)).tally() == (3, 0)
    assert Replay(*log, ban(2, "u0")).tally() == (2, 0)


def test_a_ban_outlasts_a_forget():
    assert Replay(ban(0, "u0"), forget(1, "u0"), *votes(2, "-++")).tally() == (2, 0)


def test_votes_older_than_a_forget_count_but_recreate_no_profile():
    replay = Replay(forget(5, "u0"), *votes(4, "+++"))
    assert (replay.tally(), replay.evidence().keys()) == ((3, 0), {"u1", "u2"})


@pytest.mark.parametrize("repeat", [[], [forget(101, "u0")]])
def test_a_user_who_returns_begins_a_new_profile(repeat):
    replay = Replay(*votes(0, "+++", "old"), forget(101, "u0"), *votes(102, "+++"), tick(300), *repeat)
    assert replay.evidence() == {"u0": 1, "u1": 2, "u2": 2}


def test_a_forgotten_voter_is_scored_as_a_stranger():
    def models(user):
        log = [*votes(0, "+++", "old"), forget(101, "u0"), vote(102, user), vote(102, "u1")]
        return Replay(*log).records[-1].models

    assert models("u0") == models("stranger") != models("u2")


@pytest.mark.parametrize("seed", range(40))
def test_any_order_of_bans_liftings_and_votes_gives_one_tally(seed):
    pick = random.Random(seed)
    log = [ban(pick.randrange(12), pick.choice("xy"), pick.randrange(2)) for _ in range(pick.choice([2, 4, 20]))]
    for item in "ab":
        log += [vote(pick.randrange(14), pick.choice("xyz"), pick.choice([1, -1, 0]), item) for _ in range(5)]
        log += [like(pick.randrange(14), pick.choice("xyz"), item=item) for _ in range(2)]
    start, end = [FIRST_LIKE, post(0)], [post(14, "b"), *votes(14, "++"), *votes(14, "++", "b")]
    expected = Reference(RULES, [*start, *sorted(log, key=lambda event: event["ts"]), *end]).advance().records
    for _ in range(8):
        found = map(brief, Replay(*start, *pick.sample(log * 2, 2 * len(log)), *end).finish().records)
        assert {record for record in found if record[0] == "outcome"} == {r for r in expected if r[0] == "outcome"}


def test_a_lifting_that_arrives_late_brings_back_the_votes_after_it_and_their_prediction():
    replay = Replay(ban(0, "u0"), ban(0, "u1"), *votes(5, "++"))
    assert replay.story() == []
    assert replay.apply(ban(5, "u0", 0), ban(4, "u1", 0)).story() == [(0, 2, 0)]
