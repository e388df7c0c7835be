"""Current scores."""

import msgspec
import pytest

from tests.engine_logs import (
    FIRST_LIKE,
    RULES,
    Replay,
    ban,
    batches,
    delete,
    forget,
    hide,
    like,
    post,
    random_case,
    tick,
    vote,
    votes,
)
from tests.kept_changes import Kept


def scores(*log, **options):
    return {(score.signal, score.item): score for score in Replay(*log, **options).engine.scores()}


def facts(score):
    tally = [getattr(score, name, None) for name in ("up", "down", "likes")]
    return *tally, score.venue, score.category, score.private, score.headline, score.opened, score.unlisted


def test_an_item_has_a_score_from_its_post_for_each_signal_that_the_site_has_sent():
    log = [post(0, venue="v", category="c", headline="é" * 300)]
    assert scores(*log) == {}
    assert scores(*log, vote(1, "x", item="b")).keys() == {("votes", "a"), ("votes", "b")}
    found = scores(*log, vote(1, "x", item="b"), like(2, "x", item="b"))
    assert found.keys() == {(signal, item) for signal in ("votes", "likes") for item in "ab"}
    score = found["votes", "a"]
    assert (score.state, score.up, score.down, score.headline, score.category) == ("open", 0, 0, "é" * 200, "c")
    assert score.interval[0] < score.score < score.interval[1]
    assert sum(msgspec.structs.astuple(score.reasons)) == pytest.approx(score.score, abs=1e-5)


def test_a_score_says_why_its_item_must_not_be_shown():
    dated = [cast for number in range(10) for cast in votes(0, "++", number, posted=0)]
    found = scores(*dated, post(1, "h"), hide(1, item="h"), post(1, "b", author="me"), ban(1, "me"), vote(1, "x"))
    assert [found["votes", item].unlisted for item in "0hba"] == [None, "hidden", "author banned", "undated"]


def test_an_item_that_only_a_banned_user_has_named_has_no_score():
    assert scores(ban(0, "x"), vote(1, "x")) == {}


def test_a_ring_that_is_banned_leaves_no_trace_in_the_score():
    ring = votes(1, "+" * 20, first=10)
    banned = scores(post(0), *votes(1, "+-"), *ring, *(ban(2, cast["user"]) for cast in ring), early_votes=50)[
        "votes", "a"
    ]
    honest = scores(post(0), *votes(1, "+-"), tick(2), early_votes=50)["votes", "a"]
    assert banned == honest


def test_rising_is_what_the_latest_votes_have_added_and_fades():
    log = [post(0, item) for item in "ab"] + votes(1, "+" * 9) + votes(1, "+" * 3, "b") + votes(29, "+" * 6, "b", 3)
    fresh, later = scores(*log, tick(30)), scores(*log, tick(40))
    assert fresh["votes", "b"].rising > 3 > 0 >= fresh["votes", "a"].rising
    assert later["votes", "b"].rising <= 0


def test_lists_and_scores_agree_and_reading_scores_changes_no_record():
    rules, log = random_case(1)
    replay = Replay(rules=rules)
    for part in batches(log, 50):
        found = {(score.signal, score.item): score.score for score in replay.apply(*part).engine.scores()}
        for ranking in replay.engine.rankings():
            assert all(found[ranking.signal, place.item] == place.score for place in ranking.items)
    assert replay.records == Replay(*log, rules=rules).records


@pytest.mark.parametrize("seed", range(12))
def test_the_last_record_of_each_item_and_list_is_its_true_state_through_restarts(seed):
    rules, log = random_case(seed, disorder=seed % 3 * 20)
    kept, steady, last, lists = Kept(rules), Replay(rules=rules), {}, {}
    engine = kept.start()
    for number, part in enumerate(batches(log, 20)):
        kept.apply([engine], part)
        if number % 7 == 6:
            ended, version, engine, lists = engine.take_ended_scores(), engine.version, kept.start(), {}
            engine.version = version
        else:
            ended = engine.take_ended_scores()
        if number % 7 == 6 or number == 0:
            engine.queue_scores()
        for score in sorted(ended, key=lambda score: score.version) + engine.score_changed(10**6):
            assert score.version > getattr(last.get((score.signal, score.item)), "version", 0)
            last[score.signal, score.item] = score
        expected = {(score.signal, score.item): facts(score) for score in steady.apply(*part).engine.scores()}
        assert {key: facts(score) for key, score in last.items() if score.state == "open"} == expected
        if engine.lists_are_stale():
            lists |= engine.take_changed_lists()
        shown = {name: {entry[2]: -entry[0] for entry in members} for name, members in lists.items() if members}
        rankings = steady.engine.rankings()
        assert shown == {
            (r.signal, r.venue, r.category): {p.item: last[r.signal, p.item].score for p in r.items} for r in rankings
        }
    for ending in (record for record in kept.records if record.kind != "prediction"):
        score = last[ending.signal, ending.item]
        assert (score.state, score.headline) == ("settled" if ending.kind == "outcome" else "withdrawn", None)
        assert ending.kind == "withdrawal" or all(
            getattr(score, name, 0) == getattr(ending, name, 0) for name in ("up", "down", "likes")
        )


def test_an_ended_item_has_its_final_score_or_none():
    kept = Kept(RULES)
    kept.apply(
        [engine := kept.start()],
        [post(0, headline="Hi"), *votes(1, "++-"), vote(1, "x", item="b"), delete(2, "b"), tick(100)],
    )
    ended = [
        (score.item, score.state, score.score, score.unlisted, score.headline) for score in engine.take_ended_scores()
    ]
    assert ended == [("b", "withdrawn", None, "deleted", None), ("a", "settled", 0.25, None, None)]


def test_a_silent_item_is_scored_again_ever_less_often_and_expects_ever_fewer_votes():
    kept, made = Kept(RULES), []
    kept.apply([engine := kept.start()], [post(0), *votes(1, "+++")])
    for minute in range(1, 99):
        kept.apply([engine], [tick(minute)])
        engine.queue_scores()
        made += engine.score_changed(10)
    expected = [score.expected_votes for score in made]
    assert 5 < len(made) < 15
    assert expected == sorted(expected, reverse=True)
    assert expected[-1] < 4 < expected[0]


def test_a_users_profile_and_record_as_an_author_are_read_and_go_when_they_are_forgotten():
    replay = Replay(FIRST_LIKE, post(0, author="me"), *votes(1, "+++"), like(1, "x"), tick(100))
    assert (replay.engine.user("u0").profile, replay.engine.user("u0").author) == (replay.profiles()["u0"], None)
    assert msgspec.structs.astuple(replay.engine.user("me").author) == (1, 0.75, 1, 1)
    assert replay.apply(forget(101, "me")).engine.user("me") is replay.engine.user("nobody") is None
