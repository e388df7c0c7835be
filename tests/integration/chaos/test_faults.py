"""Seeded faults under a running feed. STREAMPROC_TEST_FAULTS sets how many, and STREAMPROC_TEST_SEED which."""

import os
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import chain, count, dropwhile, islice, pairwise
from pathlib import Path

import psutil
import pytest
from redis import BusyLoadingError

from deploy.local import Kafka, Postgres, Redis, Sentinel, wait_until
from tests.integration.chaos.crashing import STEPS
from tests.integration.chaos.relay import Relay
from tests.integration.results import DAY, closed, simulated, vote
from tests.integration.sinks import Sink

pytestmark = pytest.mark.chaos

FAULTS = int(os.environ.get("STREAMPROC_TEST_FAULTS", 0))  # in all; each trial meets each of its faults at least once
REBALANCES = 50 if FAULTS else 6
SEED = int(os.environ.get("STREAMPROC_TEST_SEED", 1))
EVENTS_A_FAULT = 4000  # at the most
RULES = {"horizon": "2d", "like_horizon": "4d", "rank_window": "2d", "session_timeout": "2s", "in_flight": "1s"}


class Feed(threading.Thread):
    """Produces a site's votes, likes and moderation, 300 events a second, except while `pause` is held."""

    def __init__(self, site, faults):
        super().__init__(daemon=True)
        self._site, self.pause, self._stopping, self.sent = site, threading.Lock(), threading.Event(), []
        self._next, events = 0, (faults + 5) * EVENTS_A_FAULT
        self._events = simulated(events, SEED, kind="mixed", moderation=0.005, days=events // 600, voters=2000)
        # A replay takes the strays first. They must not decide whether a follow came before the site's first vote.
        self._events = list(dropwhile(lambda event: event["type"] != "vote", self._events))
        for like in (event for event in self._events[::3] if event["type"] == "like" and event.get("value", 1)):
            like.pop("user", None), like.pop("id", None)  # only exactly-once keeps the count of these right

    def run(self):
        producer = self._site.producer()
        while not self._stopping.wait(0.1):
            with self.pause:
                self._produce(self._events[self._next : self._next + 30], producer)
                self._next += 30

    def _produce(self, events, producer=None):
        self._site.produce(events, key=lambda event: event.get("item") or event["user"], producer=producer)
        self.sent += events

    def add_strays(self, chance):
        """Votes from clocks that are years slow, or with a wrong `posted`, on posted items and on others."""
        with self.pause:
            posts = [event for event in self.sent[-600:] if event["type"] == "post"] or [{"item": "unposted"}]
            items = [chance.choice(posts)["item"], f"stray {len(self.sent)}"]
            strays = [vote("stray", item, 10**12) for item in items]
            strays.append(vote("stray", f"old {len(self.sent)}", self._events[self._next]["ts"], posted=10**12))
            self._produce(strays)

    def close(self):
        self._stopping.set()
        self.join()

    def add(self, event):
        self._produce([event])
        return list(self.sent)


class Trial:
    """Workers, a sink, a feed, and the faults that need no particular server."""

    def __init__(self, site, database, workers, faults):
        self.site, self.chance, self._faults = site, random.Random(SEED), faults
        self._suspensions, self._wanted = 0, workers
        site.program = [sys.executable, str(Path(__file__).with_name("crashing.py"))]
        site.start(count=workers)
        self.feed, self.sink = Feed(site, max(faults, 20)), Sink(site, database).start()

    @property
    def workers(self):
        return [worker for worker in self.site.workers if worker.running]

    def run(self, faults):
        """Inject these faults and the trial's own, in shuffled rounds."""
        faults |= {fault.__name__: fault for fault in (self.kill, self.suspend, self.rebalance, self.kill_sink)}
        faults |= {fault.__name__: fault for fault in (self.send_strays, self.leave_a_transaction_open)}
        rounds = chain.from_iterable(self.chance.sample(sorted(faults), len(faults)) for _ in count())
        injected = Counter()
        self.feed.start()
        with closing(self.feed):
            for name in islice(rounds, max(self._faults, len(faults))):
                print(time.strftime("%H:%M:%S"), name)
                if name not in {"kill", "rebalance", "suspend"} and not name.startswith("kill -9"):
                    # A worker that starts in an outage exits, as it should.
                    self.site.wait(lambda: all("Working on" in worker.log for worker in self.workers), "first starts")
                faults[name]()
                injected[name] += 1
                for _ in range(self._wanted - len(self.workers)):
                    self.site.launch()
                if self.chance.random() < 0.75:  # or else the next fault meets the recovery from this one
                    self.site.wait(lambda: all(worker.ready for worker in self.workers), "recovery")
                time.sleep(self.chance.random() / 2)
        print(f"{injected.total()} faults over {len(self.feed.sent)} events: {dict(injected)}")

    def crash_at(self, step):
        armed = self.workers
        for worker in armed:
            worker.expected_to_end = True
            (self.site.folder / f"crash-{worker.process.pid}").write_text(step)
        self.site.wait(lambda: not all(worker.running for worker in armed), f"a crash {step}")
        for worker in armed:
            (self.site.folder / f"crash-{worker.process.pid}").unlink()
        time.sleep(0.1)
        for worker in armed:
            worker.expected_to_end = not worker.running
            assert worker.process.poll() in (None, -signal.SIGKILL), worker.log

    def kill(self):
        self.chance.choice(self.workers).kill()

    def suspend(self):
        process = self.chance.choice(self.workers).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(45 if self._suspensions == 2 else 4)  # one in the long suite outlasts every client's timeout
        self._suspensions += 1
        process.send_signal(signal.SIGCONT)

    def rebalance(self):
        self.site.start()
        assert self.chance.choice(self.workers).stop() == 0

    def kill_sink(self):
        self.sink.kill()
        self.sink.start()

    def send_strays(self):
        self.feed.add_strays(self.chance)

    def leave_a_transaction_open(self):
        (producer := self.site.producer(**{"transactional.id": self.site.name})).init_transactions(120)
        producer.begin_transaction()
        with self.feed.pause:
            ghosts = [event | {"user": "ghost"} for event in self.feed.sent[-100:] if event["type"] == "vote"]
        self.site.produce(ghosts, key=lambda event: event["item"], producer=producer)
        time.sleep(3)
        producer.abort_transaction(120)

    def check(self, *, rescored):
        # Stream time runs on while the table is compared, so it is first moved to the start of a long lull.
        last, scores = max(event["ts"] for event in self.feed.sent), self.site.replay(self.feed.sent).scores.values()
        ends = sorted(
            {last, last + 9 * DAY, *(s["opened"] + DAY * (2 if s["signal"] == "votes" else 4) for s in scores)}
        )
        lull = next(start for start, end in pairwise(ends) if end - start > DAY // 48)
        replayed = self.site.replay(self.feed.add(vote("closer", "pausing", lull + 1)))
        assert len(replayed.scores) > 10
        self.site.wait_for_scores(replayed, self.sink.rows)

        log = self.feed.add(closed(self.feed.sent)[-1])
        live, replayed = self.site.results(rescored=rescored), self.site.replay(log)
        self.site.wait_for_scores(replayed, self.sink.rows)
        live.assert_same(replayed)
        assert {record["signal"] for record in live.endings.values()} == {"votes", "likes"}
        assert (live.status.events, live.status.rejected) == (len(log), 0)
        self.site.wait(lambda: not any(self.site.lists().values()), "every list to be emptied", 30)
        self.site.stop()


def _history(server):
    try:
        with server.client() as client:
            return client.info("replication")["master_replid"]
    except BusyLoadingError:
        return None


@pytest.fixture
def database(tmp_path):
    with Postgres(tmp_path / "postgres") as server:
        yield server.url


@pytest.mark.parametrize("workers", [1, 2])  # a lone worker commits in another order
def test_crashes_and_outages_lose_nothing_and_every_repeat_is_identical(database, deploy, tmp_path, request, workers):
    kafka, redis = Kafka(tmp_path / "kafka").start(), Redis(tmp_path / "redis", aof=True).start()
    relay = Relay(redis.port)
    for end in (kafka.stop, redis.stop, relay.close):
        request.node.parent.addfinalizer(end)  # after the deployment, which deletes its topics
    trial = Trial(deploy(broker=kafka.address, redis=relay.url, **RULES), database, workers, 3 * FAULTS // 8)

    def restart_redis():
        redis.kill()
        redis.start()

    def fill_redis():
        redis.call("CONFIG", "SET", "maxmemory", 1)
        time.sleep(1.5)
        redis.call("CONFIG", "SET", "maxmemory", 0)

    def restart_kafka():
        with trial.feed.pause:
            kafka.kill()
            kafka.start()

    def lose_reply():
        relay.losing.set()
        trial.site.wait(lambda: not relay.losing.is_set(), "a commit whose reply to lose")

    faults = {f"kill -9 {step}": partial(trial.crash_at, step) for step in STEPS}
    others = (restart_redis, fill_redis, restart_kafka, lose_reply)
    with trial.sink:
        trial.run(faults | {fault.__name__: fault for fault in others})
        trial.check(rescored=False)


@pytest.mark.parametrize("workers", [1, 2])  # a lone worker commits in another order
def test_a_redis_that_falls_back_is_caught_up_from_kafka(database, deploy, tmp_path, workers):
    with Sentinel(tmp_path / "redis", config={"enable-debug-command": "local"}) as redis:
        trial = Trial(
            deploy(redis=f"redis+sentinel://{redis.address}/{redis.service}", **RULES), database, workers, FAULTS // 8
        )

        def fail_over_to_a_replica_that_is_behind():
            time.sleep(1.5)  # the Sentinel passes over a replica that it has not seen well since its restart
            os.kill((replica := redis.replica).pid, signal.SIGSTOP)
            redis.primary.call("CLIENT", "KILL", "TYPE", "replica")
            time.sleep(0.6)
            redis.primary.kill()
            os.kill(replica.pid, signal.SIGCONT)
            redis.fail_over()

        def restore_a_backup():
            primary = redis.primary
            primary.call("SAVE")
            shutil.copy(primary.folder / "dump.rdb", tmp_path / "backup.rdb")
            time.sleep(1.5)
            shutil.copy(tmp_path / "backup.rdb", primary.folder / "dump.rdb")
            primary.call("DEBUG", "RELOAD", "NOSAVE")  # under the workers' open connections
            primary.call("DEBUG", "CHANGE-REPL-ID")  # or the replica would go on from the state before the restore
            primary.call("CLIENT", "KILL", "TYPE", "replica")
            replica = redis.replica
            wait_until(lambda: _history(replica) == _history(primary), "the replica to copy the restored state")

        others = (redis.fail_over, fail_over_to_a_replica_that_is_behind, restore_a_backup)
        with trial.sink:
            trial.run({fault.__name__: fault for fault in others})
            trial.check(rescored=True)


def test_a_workers_memory_stays_level_through_rebalances(deploy):
    site = deploy(horizon="90d")
    site.run("simulate", "--events", 10**6, "--voters", 200_000, "--out", "history.jsonl")
    site.run("replay", "history.jsonl", "--redis", site.settings["redis"])
    worker = site.start()

    def memory_once_alone():
        site.wait(
            lambda: worker.metrics().get("shards") == 16 and site.status().workers == 1 and worker.ready, "a takeover"
        )
        time.sleep(2)  # for it to publish every score again
        return psutil.Process(worker.process.pid).memory_info().rss

    began = memory_once_alone()
    for _ in range(REBALANCES // 2):
        peer = site.start()
        site.wait(lambda: worker.metrics().get("shards") == 8, "the work to be shared")
        assert peer.stop() == 0
        site.wait(lambda: worker.metrics().get("shards") == 16, "it to be taken back")
    ended = min(memory_once_alone() for _ in range(3))  # records on their way out take some for a moment
    print(f"{began >> 20} MiB at first, and {ended >> 20} after {REBALANCES} rebalances")
    assert ended < 1.3 * began
