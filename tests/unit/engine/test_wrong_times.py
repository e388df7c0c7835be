"""One wrong time harms nobody else, and an item that ended unnoticed can open afresh."""

import random
from dataclasses import replace

import numpy as np
import pytest

from streamproc.events.times import MINUTE
from tests.engine_logs import (
    FIRST_LIKE,
    RULES,
    Replay,
    ban,
    delete,
    event,
    hide,
    like,
    post,
    tick,
    vote,
    votes,
)
from tests.kept_changes import Kept
from tests.like_logs import table

LONG_AGO = -10_000_000


def outcomes(records):
    return {
        (r.signal, r.item): (getattr(r, "up", 0), getattr(r, "down", 0), getattr(r, "likes", 0))
        for r in records
        if r.kind == "outcome"
    }


def live(log, clock):
    """Apply events in the order given, under this stream time for each."""
    engine, events = Replay().engine, table(log)
    return engine.apply_keyed(events, engine.key(events), np.array([*clock, clock[-1]]) * 1000) + engine.finish()


@pytest.mark.parametrize("seed", range(40))
def test_one_more_vote_or_like_with_any_time_changes_no_other_item_and_takes_nothing_from_a_posted_one(seed):
    pick, log = random.Random(seed), [FIRST_LIKE]
    for item in map(str, range(12)):
        start = pick.uniform(1, 300)
        log += [post(start, item)] * (int(item) < 8)
        for user in range(pick.randrange(9)):
            log += [vote(start + pick.uniform(0, 110), f"u{user}", pick.choice([1, -1]), item)]
            log += [like(start + pick.uniform(0, 210), f"u{user}", item=item)]
    log.sort(key=lambda held: held["ts"])
    clean = outcomes(Replay(*log).finish().records)
    for _ in range(15):
        item, kind = str(pick.randrange(12)), pick.choice(["vote", "like"])
        minute, posted = (
            pick.choice([LONG_AGO, pick.uniform(-250, 550), pick.uniform(-250, 550), 10**5]) for _ in range(2)
        )
        stray = event(kind, minute, pick.choice([None, posted]), user="stray", item=item, value=1)
        place = pick.randrange(1, len(log))
        clock = [held["ts"] for held in log[: place + 1] + log[place:]]
        replayed = Replay(*sorted([*log, stray], key=lambda held: held["ts"])).finish().records
        for found in map(outcomes, (replayed, live([*log[:place], stray, *log[place:]], clock))):
            assert {k: v for k, v in found.items() if k[1] != item} == {k: v for k, v in clean.items() if k[1] != item}
            for (signal, name), tally in clean.items():
                if name == item and int(item) < 8:
                    assert np.subtract(found[signal, name], tally).tolist() in ([0, 0, 0], [1, 0, 0], [0, 0, 1]), stray


def test_a_banned_users_vote_gives_an_item_no_time_and_no_details():
    log = [ban(0, "x"), ban(0, "y"), vote(1, "x", venue="spam", posted=-90), *votes(50, "++")]
    replay = Replay(*log, *(vote(51, user, posted=-95) for user in "xy"), vote(149, "z", -1)).finish()
    assert (replay.tally(), replay.records[-1].venue) == ((2, 1), None)


@pytest.mark.parametrize("later", [150, 5000], ids=["while it is still held", "once it is only in the store"])
@pytest.mark.parametrize("likes", [[], [FIRST_LIKE]], ids=["votes only", "with likes"])
@pytest.mark.parametrize(
    ("past", "by_vote", "by_post"),
    [
        pytest.param([vote(1, "x", -1)], True, True, id="one voter"),
        pytest.param([vote(1, "x", -1), like(1, "x"), vote(1, "me", author="me")], True, True, id="and the author"),
        pytest.param([vote(1, "x", -1), vote(1, "y", 0)], False, True, id="two voters"),
        pytest.param([vote(1, "x", private=True)], False, False, id="private"),
        pytest.param([vote(1, "x"), hide(2)], False, False, id="hidden"),
        pytest.param([vote(1, "x"), delete(120)], False, False, id="deleted"),
        pytest.param([post(1)], False, False, id="posted"),
    ],
)
def test_which_ended_items_open_afresh_also_across_restarts(past, by_vote, by_post, likes, later):
    for opener, opens in (([], by_vote), ([post(later)], by_post)):
        log, kept = [*likes, *past, tick(later - 1), *opener, *votes(later, "+++")], Kept(RULES)
        for part in log:
            kept.apply([kept.start()], [part])
        kept.finish([kept.start()])
        for records in (kept.records, Replay(*log).finish().records):
            assert outcomes(records).get(("votes", "a")) == ((3, 0, 0) if opens else None)


def test_a_sites_first_like_counts_after_its_posts_votes_have_settled():
    kept, log = (
        Kept(replace(RULES, like_horizon=500 * MINUTE)),
        [post(0), *votes(1, "++"), tick(150), tick(260), tick(370)],
    )
    for part in log:
        kept.apply([engine := kept.start()], [part])
        kept.compact([engine])
    assert not any("ballots" in notes.arrays for _, notes in kept.journal), "It keeps the journal from being trimmed"
    kept.apply([engine := kept.start()], [like(400, "x")])
    assert (engine.counts().late, engine.counts().open_items) == (0, 1)
    kept.apply([engine], [like(500, "y")])
    assert (engine.counts().late, engine.counts().open_items) == (1, 0)


def test_late_votes_are_counted_under_their_causes():
    log = [
        post(0, "old"),
        delete(0, "gone"),
        *votes(0, "++"),
        *(vote(150, "x", item=item) for item in ("old", "gone", "a")),
    ]
    counts = Replay(*log, vote(0, "x", item="unknown")).engine.counts()
    assert (counts.late, counts.late_deleted, counts.late_stray, counts.late_unposted, sum(counts.late_ages)) == (
        4,
        1,
        1,
        1,
        2,
    )
