"""Changes that carry their place in a database's log."""

from itertools import permutations

import pytest

from tests.engine_logs import Replay, at, ban, hide, post, tick, vote, votes


def placed(*events):
    return [event | {"log_position": place} for place, event in enumerate(events, 1)]


@pytest.mark.parametrize("values", [(1, 0, -1), (-1, 0, 1), (1, -1, 0)])
@pytest.mark.parametrize("minutes", [(5, 5, 5), (7, 6, 5)])
def test_the_last_change_of_a_vote_wins_whatever_its_time_and_arrival(values, minutes):
    for order in permutations(
        placed(*(vote(minute, "x", value) for minute, value in zip(minutes, values, strict=True)))
    ):
        assert Replay(*votes(0, "++"), *order).tally() == (2 + (values[-1] > 0), int(values[-1] < 0))


def test_the_last_hide_ban_and_move_win_whatever_their_times_and_arrival():
    start = [post(0), *votes(1, "+++")]
    for first, last in permutations((0, 1)):
        for order in permutations(placed(hide(6, first), hide(5, last))):
            assert Replay(*start, *order).listed() == ["a"] * (not last)
        for order in permutations(placed(ban(6, "x", first), ban(5, "x", last))):
            assert Replay(*start, *order, vote(9, "x", -1)).tally() == (3, int(not last))
    for order in permutations(placed(post(6, venue="old", private=True), post(5, venue="new", private=False))):
        assert Replay(*start, *order).lists().keys() == {(None, None), ("new", None)}


def test_times_decide_against_an_event_with_no_place():
    (change,) = placed(vote(5, "x", -1))
    assert [Replay(*votes(0, "++"), change, vote(minute, "x")).tally() for minute in (4, 6)] == [(2, 1), (3, 0)]


def test_an_exported_row_takes_the_place_of_the_change_that_wrote_it():
    deleted, inserted = placed(vote(6, "x", 0), vote(5, "x"))
    assert Replay(*votes(0, "++"), vote(5, "x"), inserted, deleted).tally() == (3, 0)


def test_an_update_opens_an_item_only_at_its_rows_own_time():
    old, recent = (placed(*votes(200, "++", item, row_created=at(minute))) for item, minute in (("old", 0), ("a", 150)))
    replay = Replay(*old, *recent, *placed(vote(200, "x", 0, "unvoted")))
    assert (replay.late, replay.engine.counts().opened) == (0, 1)
    assert replay.apply(tick(250)).story()[-1] == ("outcome", 2, 0)


def test_an_update_that_leaves_a_vote_alone_does_not_bring_it_back_after_a_ban():
    cast, marked_read = placed(vote(1, "x", -1), vote(9, "x", -1, row_created=at(1)))
    assert Replay(*votes(0, "++"), cast, ban(2, "x"), ban(3, "x", 0), marked_read).tally() == (2, 0)
