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
from itertools import chain, count, islice
from pathlib import Path

import pytest
from redis import BusyLoadingError

from deploy.local import Kafka, Redis, Sentinel, wait_until
from tests.integration.chaos.crashing import STEPS
from tests.integration.chaos.relay import Relay
from tests.integration.results import closed, simulated

pytestmark = pytest.mark.chaos

FAULTS = int(os.environ.get("STREAMPROC_TEST_FAULTS", 22))
SEED = int(os.environ.get("STREAMPROC_TEST_SEED", 1))
EVENTS_A_FAULT = 4000  # at the most
RULES = {"horizon": "2d", "like_horizon": "4d", "rank_window": "2d", "session_timeout": "2s", "in_flight": "1s"}


class Feed(threading.Thread):
    """Produces a site's votes, likes and moderation, 300 events a second, except while `pause` is held."""

    def __init__(self, site, faults):
        super().__init__(daemon=True)
        self._site, self.pause, self._stopping, self.sent = site, threading.Lock(), threading.Event(), []
        events = (faults + 5) * EVENTS_A_FAULT
        self._events = simulated(events, SEED, kind="mixed", moderation=0.005, days=events // 600, voters=2000)
        for like in (event for event in self._events[::3] if event["type"] == "like" and event.get("value", 1)):
            like.pop("user", None), like.pop("id", None)  # only exactly-once keeps the count of these right

    def run(self):
        producer = self._site.producer()
        while not self._stopping.wait(0.1):
            with self.pause:
                self._produce(self._events[len(self.sent) : len(self.sent) + 30], producer)

    def _produce(self, events, producer=None):
        self._site.produce(events, key=lambda event: event.get("item") or event["user"], producer=producer)
        self.sent += events

    def close(self):
        self._stopping.set()
        self.join()

    def finish(self):
        self.close()
        self._produce(closed(self.sent)[-1:])
        return self.sent


class Trial:
    """Two workers or one, a feed, and the faults that need no particular server."""

    def __init__(self, site, faults):
        self.site, self.chance, self._faults = site, random.Random(SEED), faults
        self._suspensions, self._wanted = 0, 2
        site.program = [sys.executable, str(Path(__file__).with_name("crashing.py"))]
        site.start(count=2)
        self.feed = Feed(site, faults)

    @property
    def workers(self):
        return [worker for worker in self.site.workers if worker.running]

    def run(self, faults):
        """Inject the faults in shuffled rounds, and give the log that was sent meanwhile."""
        rounds = chain.from_iterable(self.chance.sample(sorted(faults), len(faults)) for _ in count())
        injected = Counter()
        self.feed.start()
        with closing(self.feed):
            for name in islice(rounds, self._faults):
                print(time.strftime("%H:%M:%S"), name)
                if name not in {"kill", "rebalance", "resize", "suspend"} and not name.startswith("kill -9"):
                    # A worker that starts in an outage exits, as it should.
                    self.site.wait(lambda: all("Working on" in worker.log for worker in self.workers), "first starts")
                faults[name]()
                injected[name] += 1
                for _ in range(self._wanted - len(self.workers)):
                    self.site.launch()
                if self.chance.random() < 0.75:  # or else the next fault meets the recovery from this one
                    self.site.wait(lambda: all(worker.ready for worker in self.workers), "recovery")
                time.sleep(self.chance.random() / 2)
            log = self.feed.finish()
        print(f"{injected.total()} faults over {len(log)} events: {dict(injected)}")
        return log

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

    def resize(self):
        """A worker with no peers commits in another order, so the faults must meet both."""
        self._wanted = 3 - self._wanted
        for worker in self.workers[self._wanted :]:
            worker.kill()

    def check(self, log, *, rescored):
        live, replayed = self.site.results(rescored=rescored), self.site.replay(log)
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


def test_crashes_and_outages_lose_nothing_and_every_repeat_is_identical(deploy, tmp_path, request):
    kafka, redis = Kafka(tmp_path / "kafka").start(), Redis(tmp_path / "redis", aof=True).start()
    relay = Relay(redis.port)
    for end in (kafka.stop, redis.stop, relay.close):
        request.node.parent.addfinalizer(end)  # after the deployment, which deletes its topics
    trial = Trial(deploy(broker=kafka.address, redis=relay.url, **RULES), FAULTS - FAULTS // 4)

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
    others = (trial.kill, trial.suspend, trial.rebalance, trial.resize)
    others += (restart_redis, fill_redis, restart_kafka, lose_reply)
    trial.check(trial.run(faults | {fault.__name__: fault for fault in others}), rescored=False)


def test_a_redis_that_falls_back_is_caught_up_from_kafka(deploy, tmp_path):
    with Sentinel(tmp_path / "redis", config={"enable-debug-command": "local"}) as redis:
        trial = Trial(deploy(redis=f"redis+sentinel://{redis.address}/{redis.service}", **RULES), FAULTS // 4)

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

        others = (trial.kill, trial.suspend, trial.resize)
        others += (redis.fail_over, fail_over_to_a_replica_that_is_behind, restore_a_backup)
        trial.check(trial.run({fault.__name__: fault for fault in others}), rescored=True)
