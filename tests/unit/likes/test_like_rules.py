"""Revisions, outcomes, lists and erasure, for likes."""

from dataclasses import replace

import numpy as np
import pytest

from streamproc.likes.features import PAPER_FEATURES
from tests.like_logs import RULES, Run, like, post, table, timed

FIRST_LIKE = like("earlier", "somebody")


def lists(run):
    return {(found.venue, found.category): found.items for found in run.engine.rankings() if found.signal == "likes"}


def test_revisions_come_at_posting_and_at_each_doubling_once():
    likes = [like("a", user) for user in range(9)]
    run = Run(timed(FIRST_LIKE, post("a"), *likes[:4], like("a", 3, value=0), *likes[3:]))
    made = run.predictions("a")
    assert [(record.revision, record.likes) for record in made] == [(0, 0), (1, 1), (2, 2), (3, 4), (4, 8)]
    assert all(record.score > record.likes for record in made)
    assert (made[-1].p_popular, made[-1].level) == (1, "high")
    assert [(record.likes, record.popular) for record in run.engine.finish()] == [(9, True)]


def test_a_site_without_likes_has_no_like_records_or_state():
    run = Run(timed(post("a", author="ann", text="Good"), ("forget", {"user": "ann"})))
    assert run.records + run.engine.finish() == []
    likes = run.engine._memory.state.likes
    assert not any(likes.site.tobytes())
    assert len(likes.cases.present()) == len(likes.actors.present()) == 0


def test_a_deleted_post_is_withdrawn_and_stays_on_its_authors_record():
    run = Run(timed(FIRST_LIKE, post("a", author="ann"), like("a"), ("delete", {"item": "a"}), post("b", author="ann")))
    assert [(record.item, record.reason) for record in run.records if record.kind == "withdrawal"] == [("a", "deleted")]
    assert run.predictions("b")[0].models.median == 1
    assert [ranked.item for ranked in lists(run)[None, None]] == ["b"]


def test_lists_follow_the_likes_between_revisions():
    events = [FIRST_LIKE, post("a", venue="cafe", category="food"), post("b", venue="cafe"), post("c", venue="bar")]
    log = timed(*events, *(like(item, user) for user in range(4) for item in "ab"), like("b", 4), like("b", 5))
    run = Run(log[:-2])
    before = {ranked.item: ranked.score for ranked in lists(run)[None, None]}
    assert before["b"] == pytest.approx(run.predictions("b")[-1].score, rel=0.1)
    assert run.engine.apply(table(log[-2:])) == []
    ordered = {name: [ranked.item for ranked in items] for name, items in lists(run).items()}
    assert ordered == {
        (None, None): ["b", "a", "c"],
        ("cafe", None): ["b", "a"],
        ("bar", None): ["c"],
        (None, "food"): ["a"],
    }
    assert lists(run)[None, None][0].score > run.predictions("b")[-1].score


def test_another_model_can_order_the_lists():
    log = timed(FIRST_LIKE, post("a", author="ann"), like("a"), like("a"), post("b", author="ann"))
    listed = lists(Run(log, replace(RULES, like_model="median")))[None, None]
    assert [(ranked.item, ranked.score) for ranked in listed] == [("b", 2), ("a", 0)]


def test_a_follow_that_arrives_after_its_later_unfollow_changes_nothing():
    follow = {"user": "bob", "followee": "ann"}
    log = timed(FIRST_LIKE, ("follow", follow), ("follow", follow | {"value": 0}), post("a", author="ann"))
    assert Run([log[0], log[1], log[3]]).features["a"]["user", "followers"] == 1
    assert Run([log[0], log[2], log[1], log[3]]).features["a"]["user", "followers"] == 0


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_between_two_changes_to_a_follow_the_databases_log_decides(order):
    follow = {"user": "bob", "followee": "ann"}
    changes = ("follow", follow | {"log_position": 8}), ("follow", follow | {"value": 0, "log_position": 7})
    log = timed(FIRST_LIKE, *changes, post("a", author="ann"))
    assert Run([log[place] for place in (0, *order, 3)]).features["a"]["user", "followers"] == 1


@pytest.mark.parametrize("arrives_last", [False, True])
def test_forgetting_a_user_leaves_only_the_mark_that_they_were_forgotten(arrives_last):
    activity = [
        post("a", author="ann", category="food"),
        *[like("a")] * 40,
        like("other", "ann"),
        ("follow", {"user": "ann", "followee": "bob"}),
        ("follow", {"user": "bob", "followee": "ann"}),
        ("checkin", {"user": "ann", "venue": "cafe"}),
    ]
    log = timed(("forget", {"user": "ann"}), like("earlier"), *activity, ("forget", {"user": "ann"}), like("a"))
    state = Run([*log[1:-2], log[0] if arrives_last else log[-2], log[-1]]).engine._memory.state.likes
    assert [len(table.present()) for table in (state.pages, state.habits, state.links)] == [0, 0, 0]
    assert not state.histories.rows["owner"].any()
    (mark,) = state.actors.rows[state.actors.rows["forgotten"] > 0].tolist()
    assert np.count_nonzero(mark) == 2


def test_events_older_than_a_forget_leave_no_trace_of_the_user():
    earlier = [post("a", author="ann"), like("x", "ann"), ("follow", {"user": "bob", "followee": "ann"}), like("a")]
    log = timed(FIRST_LIKE, *earlier, ("forget", {"user": "ann"}), post("b", author="ann"))
    features = Run([log[0], log[-2], *log[1:-2], log[-1]]).features["b"]
    assert not any(value for (group, _), value in list(features.items())[:PAPER_FEATURES] if group.startswith("user"))


@pytest.mark.parametrize("has_votes", [False, True])
def test_a_check_in_starts_predictions_only_on_a_site_without_votes(has_votes):
    votes = [("vote", {"user": "bob", "item": "x", "value": 1})] * has_votes
    run = Run(
        timed(*votes, ("checkin", {"user": "bob", "venue": "cafe"}), post("a", venue="cafe"), FIRST_LIKE, post("b"))
    )
    assert list(run.features) == (["b"] if has_votes else ["a", "b"])


def test_check_ins_count_once_in_any_order_however_often_they_are_sent():
    visit = ("checkin", {"user": "ann", "venue": "cafe"})
    first, *visits, last = timed(FIRST_LIKE, visit, visit, visit, post("a", author="ann", venue="cafe"))
    features = Run([first, *visits[::-1], *visits, last]).features["a"]
    assert (features["venue", "checkins"], features["venue", "visitors"]) == (3, 1)
