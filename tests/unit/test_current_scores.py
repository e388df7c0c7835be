"""The score of an open item as it stands: at any tally, at any time, and whatever came before."""

import pytest

from streamproc.events.times import MINUTE
from tests.current_scores import current
from tests.engine_logs import FIRST_LIKE, Replay, ban, like, post, random_case, vote, votes

PAST = [cast for item in "pqrs" for cast in (post(-60, item, author="ann", venue="v"), *votes(-50, "+++-+", item))]
USUAL = {"early_votes": 5, "min_votes": 8}


def assert_sound(made, reasons):
    assert made["low"] <= made["high"]
    assert 0 <= made["p_popular"] <= 1
    assert sum(made[name] for name in ("base", "tally", "author", "venue", reasons)) == pytest.approx(made["score"])


def test_ten_voters_who_went_from_down_to_up_score_as_ten_honest_ones():
    posts = [post(0, item, author=f"by {item}", venue=f"in {item}") for item in ("flipped", "honest")]
    log = [*posts, *votes(1, "-" * 10, "flipped"), *votes(2, "+" * 10, "flipped"), *votes(2, "+" * 10, "honest", 10)]
    engine = Replay(*log, **USUAL).engine
    assert current(engine, "flipped") == pytest.approx(current(engine, "honest"))


@pytest.mark.parametrize("size", [3, 20, 200])
@pytest.mark.parametrize("undo", [lambda user: ban(9, user), lambda user: vote(9, user, 0)])
def test_votes_that_no_longer_stand_leave_no_trace(size, undo):
    posts = [post(0, item, author=f"by {item}", venue=f"in {item}") for item in "ab"]
    honest = [*votes(1, "+-+", "a"), *votes(1, "+-+", "b", 3)]
    ring = [*votes(5, "+" * size, "a", 10), *(undo(f"u{10 + member}") for member in range(size))]
    engine = Replay(*posts, *honest, *ring, **USUAL).engine
    assert current(engine, "a") == pytest.approx(current(engine, "b"))


def test_the_order_in_which_votes_arrived_does_not_matter():
    casts = [(minute, 1 if minute < 4 else -1) for minute in range(7)]
    replay = Replay(post(0), post(0, "b"), **USUAL)
    for item, order in (("a", casts), ("b", casts[::-1])):
        for minute, value in order:
            replay.apply(vote(minute, f"{item}{minute}", value, item))
    assert current(replay.engine, "a") == pytest.approx(current(replay.engine, "b"))


def test_with_no_votes_the_score_rests_on_the_author_and_the_venue():
    poor = [cast for item in "wxyz" for cast in votes(-40, "----+", item, 10)]
    engine = Replay(*PAST, *poor, post(0, author="ann", venue="v"), post(0, "b")).engine
    known, unknown = current(engine), current(engine, "b")
    assert_sound(known, "voters")
    assert min(known["author"], known["venue"]) > 0 == unknown["author"] == unknown["venue"] == known["voters"]
    assert known["score"] > unknown["score"]


@pytest.mark.parametrize("signs", ["", "+", "++-", "++-+" * 3, "++-+" * 500])
def test_silence_lowers_the_votes_to_expect(signs):
    engine = Replay(post(0), *votes(1, signs)).engine
    made = [current(engine, later=minutes * MINUTE) for minutes in (0, 5, 30, 80, 100)]
    expected = [each["expected_votes"] for each in made]
    assert expected == sorted(expected, reverse=True)
    assert expected[0] > expected[-1] == pytest.approx(len(signs), rel=0.01, abs=0.1)
    for each in made:
        assert_sound(each, "voters")


def test_at_a_revision_the_score_is_close_to_the_prediction():
    replay = Replay(*PAST, post(0, author="ann", venue="v"), *votes(1, "++-+++-+"))
    assert current(replay.engine)["score"] == pytest.approx(replay.records[-1].score, abs=0.01)


@pytest.mark.parametrize("model", ["forecast", "acm"])
def test_scoring_changes_no_record(model):
    rules, log = random_case(1, likes=True)
    replay = Replay(rules=rules, model=model)
    for event in log:
        replay.apply(event)
        for signal in ("votes", "likes"):
            current(replay.engine, event.get("item", "none"), signal)
    assert replay.records == Replay(*log, rules=rules).records


@pytest.mark.parametrize(
    "log",
    [
        [post(0)],
        [like(0, "x")],
        [post(0, author="ann"), FIRST_LIKE],
        [FIRST_LIKE, post(0, author="ann", venue="v", text="Is it good?"), *(like(1, user) for user in "xyz")],
    ],
    ids=["no likes yet", "no post", "before the first like", "predicted"],
)
def test_any_item_has_a_score_for_likes_that_silence_lowers(log):
    engine, likes = Replay(*log).engine, sum(event["type"] == "like" and event["item"] == "a" for event in log)
    fresh, stale, ended = (current(engine, "a", "likes", minutes * MINUTE) for minutes in (0, 30, 200))
    for made in (fresh, stale, ended):
        assert_sound(made, "text")
    assert fresh["score"] > stale["score"] > ended["score"] == pytest.approx(likes)
    assert likes <= fresh["low"] <= fresh["score"] <= fresh["high"]
    assert ended["low"] == ended["high"] == likes
