"""The engine on random logs: against the plain rules, and against itself."""

import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from streamproc.events.table import BLANK_DETAIL
from streamproc.events.types import EVENT_TYPES
from tests.engine_logs import RULES, Replay, batches, brief, crowded_log, random_case, vote
from tests.like_logs import table
from tests.reference import Reference


def members(replay):
    found = replay.engine.rankings()
    return {(held.signal, held.venue, held.category): {entry.item for entry in held.items} for held in found}


def assert_same_profiles(replay, reference):
    found, expected, misses = replay.profiles(), reference.profiles(), []
    assert found.keys() == expected.keys()
    for user, (pieces, conformer, maverick, pi_conformer) in expected.items():
        profile = found[user]
        assert profile.votes == pieces
        assert abs(profile.conformer_weight - conformer) + abs(profile.maverick_weight - maverick) < 2e-6
        misses += [abs(profile.pi_conformer - pi_conformer)] * (pieces >= 12)
    *others, worst = [0, 0, *sorted(misses)]
    assert (others[-1] < 0.01, worst < 0.02) == (True, True)  # one voter in 100 may miss 0.01


def output(replay):
    rankings = replay.engine.rankings()
    return msgspec.json.encode([rankings, replay.finish().records, list(replay.engine.profiles())])


def endings(replay):
    return Counter(brief(record)[:5] for record in replay.finish().records if record.kind != "prediction")


@pytest.mark.parametrize("disorder", [0, 10, 250])
@pytest.mark.parametrize("seed", range(20))
def test_records_lists_and_profiles_follow_the_rules(seed, disorder):
    rules, log = random_case(seed, disorder=disorder)
    replay, reference = Replay(rules=rules), Reference(rules, [])
    for part in batches(log, 40):
        replay.apply(*part)
        for event in part:
            reference.apply(event)
        assert Counter(map(brief, replay.records)) == Counter(reference.records)
        assert replay.late == reference.late
        assert members(replay) == reference.lists()
    assert Counter(map(brief, replay.finish().records)) == Counter(reference.advance().records)
    assert_same_profiles(replay, reference)


@pytest.mark.parametrize("seed", range(10))
def test_every_predicted_item_ends_exactly_once_and_last(seed):
    rules, log = random_case(seed, disorder=30)
    records = Replay(*log, rules=rules).finish().records
    assert len({record.id for record in records}) == len(records) > 0
    last = {(record.signal, record.item): record.id for record in records}
    assert {record.id for record in records if record.kind != "prediction"} == set(last.values())


@pytest.mark.parametrize("seed", range(10))
def test_cutting_a_log_short_changes_no_earlier_record(seed):
    rules, log = random_case(seed)
    whole = Replay(*log, rules=rules).records
    for cut in random.Random(seed).sample(range(100, len(log)), 4):
        early = Replay(*log[:cut], rules=rules).records
        assert early == whole[: len(early)]
        assert all(record.ts >= log[cut]["ts"] or record.kind == "outcome" for record in whole[len(early) :])


@pytest.mark.parametrize("seed", range(10))
def test_neither_batch_size_nor_the_secret_changes_a_byte(seed):
    rules, log = random_case(seed)
    expected = output(Replay(*log, rules=rules))
    assert output(Replay(*log, rules=rules, batch=1 if seed < 2 else 7 * seed)) == expected
    assert output(Replay(*log, rules=rules, secret=random.Random(seed).randbytes(16))) == expected


@pytest.mark.parametrize("seed", range(30))
def test_applying_part_of_a_log_again_changes_no_outcome_or_profile(seed):
    rules, log = random_case(seed, repeatable=True)
    rules = replace(rules, min_votes=max(rules.min_votes, 2))  # a repeat may open afresh an item that had one voter
    start, end = sorted(random.Random(seed).sample(range(len(log)), 2))
    once, twice = Replay(*log, rules=rules), Replay(*log[:end], *log[start:], rules=rules)
    assert endings(twice) == endings(once)
    assert twice.profiles() == once.profiles()


@pytest.mark.parametrize("lag", [3, 1000])
@pytest.mark.parametrize("seed", range(15))
def test_stream_time_lagging_behind_events_changes_no_outcome_or_profile(seed, lag):
    rules, log = random_case(seed)
    prompt, lagging, events = Replay(*log, rules=rules), Replay(rules=rules), table(log)
    clock = np.append(events.rows["ts"], 0) - lag * 60_000_000
    lagging.records += lagging.engine.apply_keyed(events, lagging.engine.key(events), clock)
    assert endings(lagging) == endings(prompt)
    assert lagging.late == prompt.late
    assert lagging.profiles() == prompt.profiles()


def test_a_log_that_makes_every_container_grow_is_counted_right():
    replay = Replay(*crowded_log(), rules=RULES)
    assert replay.tally("huge") == (30_000, 10_000)
    ended = Counter(brief(record)[:5:4] for record in replay.records if record.kind != "prediction")
    assert ended == {
        ("withdrawal", (0, 0)): 3000,
        ("outcome", (2, 1)): 1500,
        ("outcome", (0, 0)): 1500,
        ("outcome", (30_000, 10_000)): 1,
    }
    assert [step[0] for step in replay.story("huge")] == [*range(15), "outcome"]
    evidence = replay.evidence()
    assert len(evidence) == 40_000 - 1500
    assert (evidence["u101"], evidence["u9000"], evidence.get("u100"), evidence.get("spammer")) == (3, 1, None, None)


def test_every_type_of_event_has_a_branch_in_the_loop_and_any_other_is_an_error():
    events = table([vote(0, "ann")])
    for kind in range(len(EVENT_TYPES) + 1):
        events = events._replace(details=BLANK_DETAIL.copy())
        events.rows["kind"], events.rows["detail"] = kind, 0
        with pytest.raises(NotImplementedError) if kind == len(EVENT_TYPES) else nullcontext():
            Replay().engine.apply(events)
