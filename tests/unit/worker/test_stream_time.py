"""Stream time, and the merging of partitions by event time."""

import asyncio
import json
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from aiokafka import TopicPartition

from streamproc.events.decode import decode
from streamproc.events.times import DAY, MINUTE, NEVER, SECOND
from streamproc.kafka.batches import Fetched
from streamproc.settings import Rules
from streamproc.store.layout import PartitionState, partition_field
from streamproc.worker.clock import StreamClock, Survey, Surveys, Tick
from streamproc.worker.decoding import Input, PartitionDecoder
from streamproc.worker.pool import LogEntry, Pool, clock_of, merge, run_of
from tests.engine_logs import Replay, at, brief, random_case, untied, vote
from tests.like_logs import table

OLD = at(0) * 1000
WALL = OLD + 400 * DAY
IN_FLIGHT = 3 * SECOND


class Watch:
    """A clock whose partitions are surveyed once a second. Each is given as its offset, its end and its time."""

    def __init__(self, now=-NEVER):
        self.surveys, self.clock, self.elapsed, self.now = Surveys(IN_FLIGHT), None, 0, now

    def survey(self, ends):
        self.elapsed += SECOND
        self.surveys.add(Survey(self.elapsed, self.elapsed, WALL + self.elapsed, ends))
        self.clock = self.clock or StreamClock(self.surveys, self.now)

    def tick(self, states):
        tick = self.clock.tick(states, self.now)
        self.now = max(self.now, tick.now)
        return tick

    def wait(self, seconds, **partitions):
        for _ in range(seconds):
            self.survey({name: end for name, (_, end, _) in partitions.items()})
            tick = self.tick({name: PartitionState(read, ts, ts) for name, (read, _, ts) in partitions.items()})
        return tick


def test_stream_time_is_the_least_progress_among_partitions_with_a_backlog():
    tick = Watch().wait(60, a=(5, 9, OLD + DAY), b=(5, 9, OLD + 2 * DAY), done=(9, 9, OLD), far=(9, 9, OLD + 9 * DAY))
    assert tick.now == OLD + DAY
    assert tick.frontier <= OLD + DAY


def test_an_unread_partition_with_events_holds_time_and_an_empty_one_does_not():
    assert Watch().wait(60, a=(5, 5, OLD), b=(0, 1, -NEVER)).now == -NEVER
    assert Watch().wait(60, a=(5, 5, OLD), b=(0, 0, -NEVER)).now > OLD


def test_a_stream_with_no_events_has_no_time():
    assert Watch().wait(60, a=(0, 0, -NEVER)).now == -NEVER


def test_a_quiet_stream_moves_on_from_its_latest_event_by_the_time_spent_idle():
    watch, partitions = Watch(), {"a": (5, 5, OLD), "b": (5, 5, OLD + DAY)}
    assert watch.wait(3, **partitions).now < OLD
    soon = watch.wait(10, **partitions).now
    assert OLD + DAY < soon <= OLD + DAY + 13 * SECOND
    assert watch.wait(600, **partitions).now == soon + 600 * SECOND


def test_a_restart_goes_on_from_the_stored_time():
    assert Watch(OLD + DAY).wait(11, a=(5, 5, OLD)).now == OLD + DAY + 10 * SECOND


def test_a_fast_clock_never_takes_stream_time_past_events_in_flight():
    watch = Watch()
    assert watch.wait(20, a=(5, 5, WALL + 4 * MINUTE)).now == WALL + watch.elapsed - IN_FLIGHT


def test_fresh_events_go_through_at_once_and_old_ones_wait_for_those_in_flight():
    assert Watch().wait(1, a=(5, 5, WALL), b=(0, 0, -NEVER)).frontier >= WALL
    watch, partitions = Watch(), {"a": (5, 5, OLD), "b": (0, 0, -NEVER)}
    assert watch.wait(3, **partitions).frontier < OLD <= watch.wait(1, **partitions).frontier


def run(*minutes, user="u"):
    return run_of(table([vote(minute, user) for minute in minutes]))


def minutes_of(held):
    return ((held.events.rows["ts"] - OLD) // MINUTE).tolist()


def test_merging_keeps_each_partitions_order_and_a_fast_clock_holds_up_nothing():
    assert minutes_of(merge([run(1, 99, 3, 5), run(2, 4)])) == [1, 2, 99, 3, 4, 5]


def test_at_equal_times_an_earlier_entry_comes_first():
    pool = Pool(0)
    pool.add(1, run(1, 1, user="first"))
    pool.add(2, run(1, user="second"))
    assert [event.user for event in pool.release(NEVER).events.objects()] == ["first", "first", "second"]


def test_the_pool_lets_each_event_through_once_when_its_turn_has_come():
    pool = Pool(10)
    pool.add(1, run(1, 3, 5))
    pool.add(2, run(2, 3))
    assert [pool.merge_time_of(count, run(4)) for count in (0, 4, 6)] == [OLD + MINUTE, OLD + 4 * MINUTE, NEVER]
    assert minutes_of(pool.release(OLD + 3 * MINUTE)) == [1, 2, 3, 3]
    assert (minutes_of(pool.release(OLD)), pool.held, pool.released) == ([], {1: 2}, 14)
    assert (minutes_of(pool.release(NEVER)), pool.held) == ([5], {})


def test_a_pool_made_again_from_a_stored_entry_holds_what_was_left():
    stored = LogEntry.unpacked(LogEntry(merge([run(1, 3), run(2, 4, user="é")]), Tick(NEVER, -NEVER)).packed())
    pool = Pool(2)
    pool.add(7, stored.run, 2)
    assert stored.tick == (NEVER, -NEVER)
    assert [event.user for event in pool.release(NEVER).events.objects()] == ["u", "é"]


def deliver(log, rules, pick, *, sent_first):
    """Send a log over three partitions, each up to two seconds behind, and read them at uneven speeds."""
    partitions = [TopicPartition("votes", number) for number in range(3)]
    names = [partition_field(*partition) for partition in partitions]
    decoder = PartitionDecoder({"votes": Input(decode, "earliest")}, Rules(), dict.fromkeys(names, PartitionState(0)))
    queues, watch, pool, replay = [[], [], []], Watch(), Pool(0), Replay(rules=rules)
    for place, event in enumerate(log):
        message = SimpleNamespace(value=json.dumps(event).encode(), sent=-9 if sent_first else place // 40)
        pick.choices(queues, [10, 5, 1])[0].append(message)
    ends = [0, 0, 0]
    for second in range(60):
        for number, queue in enumerate(queues):
            arrived = second - pick.randrange(3)
            ends[number] = max(ends[number], sum(held.sent <= arrived for held in queue))
        watch.survey(dict(zip(names, ends, strict=True)))
        fetched = []
        for partition, name, queue, end in zip(partitions, names, queues, ends, strict=True):
            start = decoder.partitions[name].offset
            stop = min(end, start + pick.choice([0, 3, 100]))
            values = [held.value for held in queue[start:stop]]
            fetched += [Fetched(partition, start, stop, values.copy, list)] if values else []
        pool.add(second, asyncio.run(decoder.take(fetched)).run)
        tick = watch.tick(decoder.partitions)
        events, _ = released = pool.release(tick.frontier)
        clock = clock_of(released, tick.now)
        replay.records += replay.engine.apply_keyed(events, replay.engine.key(events), clock)
    assert pool.released == len(log)
    return replay


@pytest.mark.parametrize("sent_first", [True, False], ids=["a backlog", "sent at full speed"])
@pytest.mark.parametrize("seed", range(6))
def test_an_old_log_over_uneven_partitions_comes_out_as_its_replay(seed, sent_first):
    rules, log = random_case(seed)
    log = untied(log)  # partitions keep no order in a tie
    live, replay = deliver(log, rules, random.Random(seed), sent_first=sent_first), Replay(*log, rules=rules)
    assert Counter(map(brief, live.finish().records)) == Counter(map(brief, replay.finish().records))
    assert (live.late, live.profiles()) == (replay.late, replay.profiles())


@pytest.mark.parametrize("strays", [[-(10**6)], [10**5], [-(10**6), -(10**6), 10**5], [10**5] * 3])
@pytest.mark.parametrize("place", [0, 3, 4, 5, 6])
def test_wrong_times_in_a_fetch_change_no_other_events_merge_time(strays, place):
    good = [1, 3, 5, 7, 9, 11]
    found = run(*good[:place], *strays, *good[place:]).merge_times
    assert ((np.delete(found, range(place, place + len(strays))) - OLD) // MINUTE).tolist() == good
    assert (np.diff(found) >= 0).all()


def test_a_partition_behind_an_open_transaction_holds_time_but_not_fresh_events():
    watch = Watch()
    for _ in range(20):
        watch.elapsed += SECOND
        watch.surveys.add(Survey(watch.elapsed, watch.elapsed, WALL + watch.elapsed, {"a": 5, "b": 5}, {"a"}))
        watch.clock = watch.clock or StreamClock(watch.surveys, WALL)
        tick = watch.tick({"a": PartitionState(5, WALL, WALL), "b": PartitionState(5, WALL + SECOND, WALL + SECOND)})
    assert tick == (NEVER, WALL)
