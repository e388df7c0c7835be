"""Engines made again from what a store keeps, and engines that share the shards."""

import random
from collections import Counter

import msgspec
import numpy as np
import pytest

from streamproc.engine import Engine
from streamproc.events.times import MINUTE
from tests.engine_logs import (
    FIRST_LIKE,
    RULES,
    Replay,
    alike,
    batches,
    brief,
    crowded_log,
    delete,
    like,
    post,
    random_case,
    tick,
    untied,
    votes,
)
from tests.kept_changes import EVERY_SHARD, SHARDS, Kept
from tests.like_logs import table


def by_id(records):
    return sorted(records, key=lambda record: record.id)


def assert_same(found, expected):
    assert list(map(brief, by_id(found))) == list(map(brief, by_id(expected)))
    for one, other in zip(by_id(found), by_id(expected), strict=True):
        assert one == other or msgspec.to_builtins(one) == alike(other)


def listed(*engines):
    """Each listed item and its score, but for likes: theirs depends on what was known when it was last worked out."""
    return {entry[2:7]: -entry[0] if entry[3] == "votes" else 0 for engine in engines for entry in engine.listed()}


@pytest.mark.parametrize("seed", range(16))
def test_an_engine_rebuilt_from_a_snapshot_after_any_batch_goes_on_as_if_it_had_never_stopped(seed):
    rules, log = random_case(seed, disorder=seed % 3 * 20)
    pick, kept, steady = random.Random(seed), Kept(rules), Replay(rules=rules)
    engine = kept.start()
    for part in batches(untied(log), 25):  # items that are due at the same time may settle, and teach, in any order
        kept.apply([engine], part)
        steady.apply(*part)
        if pick.random() < 0.4:
            kept.compact([engine])
            engine = kept.start()
            assert listed(engine) == pytest.approx(listed(steady.engine), abs=1e-4)
            assert engine.counts().open_items == steady.engine.counts().open_items
    kept.finish([engine])
    assert_same(kept.records, steady.finish().records)
    assert kept.profiles(kept.start()) == steady.profiles()


@pytest.mark.parametrize("seed", range(16))
def test_an_engine_rebuilt_from_lessons_goes_on_alike_but_for_when_it_refits_the_forecast(seed):
    rules, log = random_case(seed, disorder=seed % 3 * 20)
    log, pick, kept = untied(log), random.Random(seed), Kept(rules)
    for part in batches(log, 40):
        engine = kept.start()
        kept.apply([engine], part)
        if pick.random() < 0.2:
            kept.compact([engine])
    kept.finish([engine])
    steady = Replay(*log, rules=rules).finish()
    for one, other in zip(by_id(kept.records), by_id(steady.records), strict=True):
        assert brief(one) == brief(other)
        if one.kind == "prediction":
            assert msgspec.to_builtins(one.models) == alike(other.models)
            assert one.score == pytest.approx(other.score, abs=0.05)
    assert kept.profiles(kept.start()) == steady.profiles()


@pytest.mark.parametrize("seed", range(16))
def test_an_engine_made_from_a_replay_goes_on_as_the_replay_would(seed):
    rules, log = random_case(seed)
    log = untied(log)
    cut, kept, alone = random.Random(seed).randrange(len(log)), Kept(rules), Engine(rules, shards=SHARDS)
    kept.records += alone.apply(table(log[:cut]))
    kept.take_over(alone)
    engine, steady = kept.start(), Replay(*log, rules=rules).finish()
    kept.apply([engine], log[cut:])
    kept.finish([engine])
    assert_same(kept.records, steady.records)
    assert kept.profiles(engine) == steady.profiles()


@pytest.mark.parametrize("seed", range(16))
def test_engines_that_share_and_swap_shards_give_one_engines_tallies_lists_and_profiles(seed):
    rules, log = random_case(seed, disorder=seed % 3 * 20)
    # Engines learn a moment apart that a site dates its items, so on this one it never dates more than a third.
    log = [event for event in log if not (event["type"] == "post" or "posted" in event) or int(event["item"]) % 3 == 0]
    pick, kept, steady, engines = random.Random(seed), Kept(rules), Replay(rules=rules), []
    for part in batches(log, 30):
        if not engines or pick.random() < 0.25:
            shares = np.array_split(pick.sample(EVERY_SHARD, SHARDS), pick.randint(2, SHARDS))
            engines = [kept.start(share.tolist()) for share in shares]
        kept.apply(engines, part)
        assert listed(*engines).keys() == listed(steady.apply(*part).engine).keys()
        if pick.random() < 0.3:
            kept.compact(engines)
    kept.finish(engines)
    assert Counter(map(brief, kept.records)) == Counter(map(brief, steady.finish().records))
    for engine in (*engines, kept.start()):
        assert kept.profiles(engine) == steady.profiles()


def test_a_delete_that_comes_while_votes_wait_to_settle_outlasts_a_restart():
    kept = Kept(RULES)
    kept.apply([kept.start()], [FIRST_LIKE, *votes(0, "++"), delete(101)], lag=5 * MINUTE)
    engine = kept.start()
    kept.apply([engine], [tick(102), like(103, "x")])
    assert (kept.records[-1].kind, engine.counts().late) == ("outcome", 1)


def test_a_text_that_comes_with_a_second_post_outlasts_a_restart():
    log, kept = [post(0), post(1, text="Five!")], Kept(RULES)
    for event in log:
        kept.apply([kept.start()], [event])
    items = kept.start()._memory.state.items
    assert items.rows["text_length"][items.present()].tolist() == [5]


def test_an_item_with_anonymous_likes_keeps_its_score_through_a_restart():
    kept = Kept(RULES)
    kept.apply([engine := kept.start()], [FIRST_LIKE, post(0), *(like(minute, None) for minute in (15, 30, 45))])
    (entry,) = engine.listed()
    assert kept.start().listed() == [entry]


@pytest.mark.parametrize("from_replay", [False, True])
def test_a_state_that_makes_every_container_grow_is_rebuilt_whole(from_replay):
    log, kept = crowded_log(), Kept(RULES)
    cut = next(place for place, event in enumerate(log) if event["type"] == "ban")
    if from_replay:
        alone = Engine(RULES, shards=SHARDS)
        kept.records += alone.apply(table(log[:cut]))
        kept.take_over(alone)
    else:
        kept.apply([kept.start()], log[:cut])
    kept.apply([kept.start([0, 1]), kept.start([2, 3])], log[cut:])
    kept.finish([kept.start()])
    steady = Replay(*log).finish()
    assert Counter(map(brief, kept.records)) == Counter(map(brief, steady.records))
    assert kept.profiles(kept.start()) == steady.profiles()


def test_engines_that_share_shards_agree_that_a_site_dates_its_items_also_after_a_restart():
    kept = Kept(RULES)
    engines = [kept.start([shard]) for shard in EVERY_SHARD]
    kept.apply(engines, [cast for item in range(10) for cast in votes(0, "++", item, posted=0)])
    kept.apply(engines, [cast for item in "abcdefgh" for cast in votes(1, "++", item)])
    assert len(listed(*engines)) == len(listed(kept.start())) == 10
    kept.compact(engines)
    assert len(listed(kept.start())) == 10
