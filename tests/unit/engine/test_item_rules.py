"""How an item opens, counts its ballots, is predicted and settles."""

from itertools import permutations

import pytest

from streamproc.events.decode import decode
from streamproc.events.times import MINUTE
from tests.engine_logs import FIRST_LIKE, Replay, at, like, post, tick, vote, votes

ODD_IDS = ["a", "a\0", "\0", "a:0", "a:0:1", "A", " a", "é", "e\u0301", "投票😀", "042", '"', "x" * 512, "x" * 511]


def settled_at(replay):
    return {record.signal: record.ts for record in replay.finish().records if record.kind == "outcome"}


@pytest.mark.parametrize(
    ("log", "opened"),
    [
        pytest.param([vote(10, "x")], 10, id="a vote"),
        pytest.param([post(10)], 10, id="a post"),
        pytest.param([like(10, "x")], 10, id="a like"),
        pytest.param([vote(10, "x", posted=4)], 4, id="posted"),
        pytest.param([vote(10, "x"), vote(5, "y")], 10, id="an earlier vote moves nothing"),
        pytest.param([vote(10, "x"), post(5)], 5, id="an earlier post moves it"),
        pytest.param([vote(10, "x"), post(15)], 15, id="a later post moves it"),
        pytest.param([post(10), post(5)], 10, id="a second post moves nothing"),
        pytest.param([post(10, posted=3)], 3, id="an edit gives the time of posting"),
        pytest.param([vote(10, "x"), like(11, "y", posted=5)], 10, id="one posted moves nothing"),
        pytest.param([vote(10, "x", posted=7), vote(11, "x", posted=5)], 7, id="nor two from one voter"),
        pytest.param(
            [vote(10, "x"), like(11, "y", posted=2), vote(11, "z", posted=5)], 5, id="the second-earliest does"
        ),
        pytest.param([post(10), vote(11, "x", posted=5)], 10, id="posted moves nothing after a post"),
        pytest.param([vote(10, "x", posted=8), post(5)], 5, id="a post moves it after posted"),
    ],
)
def test_an_item_settles_one_horizon_after_it_opened(log, opened):
    assert settled_at(Replay(*log, *votes(20, "++")))["votes"] == at(opened + 100)


def test_a_vote_at_the_horizon_is_late_and_one_just_before_counts():
    replay = Replay(*votes(0, "++"), vote(100 - 1 / 60_000, "x", -1), vote(100, "y", -1))
    assert (replay.story()[-1], replay.late) == (("outcome", 2, 1), 1)


@pytest.mark.parametrize("news", [[post(-95)], votes(11, "++", first=8, posted=-95)])
def test_an_item_found_to_be_past_its_horizon_is_withdrawn_and_teaches_nothing(news):
    replay = Replay(*votes(10, "++"), *news)
    assert replay.listed() == []
    assert replay.apply(*votes(12, "+++", first=5)).finish().story() == [(0, 2, 0), "expired"]
    assert replay.evidence() == {}


def test_votes_whose_posted_is_a_horizon_ago_are_late():
    replay = Replay(*votes(0, "+++", posted=-100)).finish()
    assert (replay.records, replay.late) == ([], 3)


def test_likes_share_the_opening_time_and_settle_by_their_own_horizon():
    replay = Replay(FIRST_LIKE, *votes(4, "++"), post(5), like(150, "x"), vote(150, "x"), like(205, "y"))
    assert settled_at(replay) == {"votes": at(105), "likes": at(205)}
    assert (replay.tally(), replay.tally(signal="likes"), replay.late) == ((2, 0), (1, 0), 2)


def test_an_item_too_old_for_votes_still_collects_likes():
    replay = Replay(FIRST_LIKE, *votes(0, "++"), like(2, "y"), post(3, posted=-150))
    assert (replay.story()[-1], replay.tally(signal="likes")) == ("expired", (1, 0))


def test_a_post_that_arrives_after_its_like_horizon_is_not_predicted():
    assert Replay(FIRST_LIKE, tick(300), post(100)).finish().records == []


@pytest.mark.parametrize(
    ("ballots", "tally"),
    [
        pytest.param([(1, 1), (2, 0), (3, -1)], (2, 1), id="the latest"),
        pytest.param([(1, -1), (2, 1), (3, 0)], (2, 0), id="a retraction"),
        pytest.param([(1, 1), (1, 0), (1, -1)], (2, 1), id="down at equal times"),
        pytest.param([(1, 1), (1, 0)], (2, 0), id="a retraction at equal times"),
        pytest.param([(1, 1), (1, 1), (2, 1)], (3, 0), id="repeats"),
    ],
)
def test_one_vote_wins_whatever_the_order_of_arrival(ballots, tally):
    for order in permutations(ballots):
        assert Replay(*votes(0, "++"), *(vote(minute, "x", value) for minute, value in order)).tally() == tally


@pytest.mark.parametrize("who", [{"user": "x"}, {"user": None, "id": "x"}])
@pytest.mark.parametrize(("ballots", "likes"), [([(1, 0), (2, 1), (2, 1)], 1), ([(1, 1), (2, 1), (2, 0)], 0)])
def test_one_like_wins_whatever_the_order_of_arrival(who, ballots, likes):
    for order in permutations(ballots):
        replay = Replay(FIRST_LIKE, post(0), *(like(minute, value=value, **who) for minute, value in order))
        assert replay.tally(signal="likes") == (likes, 0)


def test_likes_with_no_user_or_id_all_count_and_an_id_is_not_a_user():
    log = [
        post(0, author="y"),
        like(1, None),
        like(1, None),
        like(1, "x"),
        like(1, None, id="x"),
        like(1, None, id="y"),
    ]
    assert Replay(FIRST_LIKE, *log).tally(signal="likes") == (5, 0)


@pytest.mark.parametrize("named_at", range(4))
def test_an_authors_own_vote_and_like_do_not_count_whenever_they_are_named(named_at):
    log = [vote(1, "me", -1), like(1, "me"), vote(1, "me", -1)]
    log.insert(named_at, post(1, author="me"))
    replay = Replay(FIRST_LIKE, *log, *votes(2, "+++"))
    assert (replay.tally(), replay.tally(signal="likes")) == ((3, 0), (0, 0))
    assert "me" not in replay.evidence()


def test_a_second_author_is_an_ordinary_voter():
    assert Replay(vote(0, "me", -1, author="me"), *votes(1, "++", author="u0")).tally() == (2, 0)


def test_revisions_come_at_each_doubling_from_exactly_those_votes():
    replay = Replay(*votes(0, "++-" * 5), early_votes=3).finish()
    assert replay.story() == [(0, 2, 1), (1, 4, 2), (2, 8, 4), ("outcome", 10, 5)]


def test_reaching_a_count_again_makes_no_second_revision():
    replay = Replay(*votes(0, "++"), vote(1, "u0", 0), vote(2, "x", -1), vote(3, "x", 1))
    assert replay.story() == [(0, 2, 0)]


def test_retracted_votes_do_not_bring_a_prediction_nearer():
    assert Replay(vote(0, "x"), vote(1, "x", 0), vote(2, "y", 0), vote(3, "z")).finish().records == []


def test_an_item_below_the_least_votes_has_an_outcome_but_no_popularity_or_evidence():
    replay = Replay(*votes(0, "++")).finish()
    assert (replay.records[-1].kind, replay.records[-1].popularity, replay.evidence()) == ("outcome", None, {})


def test_a_settled_item_gives_each_standing_voter_one_piece_of_evidence():
    replay = Replay(vote(0, "gone"), *votes(0, "+++-"), vote(1, "gone", 0))
    assert replay.evidence() == {}
    profiles = replay.finish().profiles()
    assert (replay.records[-1].popularity, profiles.keys()) == (0.4, {"u0", "u1", "u2", "u3"})
    assert (profiles["u0"].conformer_weight, profiles["u0"].maverick_weight) == (0.48, 0.4)
    assert (profiles["u3"].conformer_weight, profiles["u3"].maverick_weight) == (0.4, 0.48)
    assert (profiles["u0"].pi_conformer, profiles["u3"].pi_conformer) == (1, 0)


def test_an_item_that_was_never_predicted_can_still_give_evidence():
    replay = Replay(*votes(0, "+++"), early_votes=5).finish()
    assert (replay.records, replay.evidence()) == ([], {"u0": 1, "u1": 1, "u2": 1})


@pytest.mark.parametrize("minute", [50, 101, 10**6])
def test_nothing_reopens_a_settled_item(minute):
    replay = Replay(*votes(0, "++"), tick(100), post(minute), *votes(minute, "---", first=2, posted=minute)).finish()
    assert (replay.story(), replay.late) == ([(0, 2, 0), ("outcome", 2, 0)], 3)


def test_a_vote_a_horizon_behind_is_late_and_leaves_its_item_free_to_open():
    replay = Replay(tick(100), vote(0, "slow", -1), *votes(100, "++"))
    assert (settled_at(replay), replay.tally(), replay.late) == ({"votes": at(200)}, (2, 0), 1)


def test_a_vote_from_a_slow_clock_counts_if_it_is_within_a_horizon_of_the_opening():
    replay = Replay(*votes(0, "++"), vote(-99, "slow", -1), vote(-100, "slower", -1))
    assert (replay.tally(), replay.engine.counts().late_stray) == ((2, 1), 1)


def test_only_an_event_over_five_minutes_ahead_is_refused():
    lines = [b'{"type":"post","item":"a","ts":%d}' % ts for ts in (at(5), at(5) + 1, at(0))]
    decoded = decode(lines, at(0) * 1000)
    assert [refusal.message for refusal in decoded.refusals] == [1]
    assert (decoded.events.rows["ts"] - at(0) * 1000).tolist() == [5 * MINUTE, 0]


@pytest.mark.parametrize("repeats", [1, 40])
def test_odd_ids_stay_apart_and_come_out_as_they_went_in(repeats):
    items = [name for name in ODD_IDS if repeats == 1 or len(name) < 9]
    items += [f"{name}{number}" for name in items for number in range(1, repeats)]
    log = [vote(0, user, 1, item, venue=item) for item in items for user in ODD_IDS]
    replay = Replay(*log)
    assert {venue for venue, _ in replay.lists()} == {None, *items}
    outcomes = [record for record in replay.finish().records if record.kind == "outcome"]
    assert {(record.item, record.venue, record.up) for record in outcomes} == {(n, n, len(ODD_IDS)) for n in items}
    assert len({record.id for record in replay.records}) == len(replay.records)
    assert replay.evidence() == dict.fromkeys(ODD_IDS, len(set(items)))


def test_an_integer_id_is_its_decimal_string():
    big = 9007199254740993
    log = [vote(0, user, 1, item) for user, item in [(42, 7), ("42", "7"), ("042", 7), (big, 7), (big - 1, "7")]]
    replay = Replay(*log, vote(0, 5, -1, 7, author="5"))
    assert replay.tally("7") == (4, 0)
    assert replay.evidence().keys() == {"42", "042", str(big), str(big - 1)}
