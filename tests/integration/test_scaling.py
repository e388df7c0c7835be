"""Workers that join and leave, and topics that grow, while events flow."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
import redis
from confluent_kafka.admin import NewPartitions

from deploy.local import Redis
from tests.integration.results import by_item, closed, simulated

LOG = closed(simulated(20_000, seed=2))


@contextmanager
def under_load(site):
    """Trickle the log in while the block runs, and then send the rest."""
    done, producer = Event(), site.producer(**{"topic.metadata.refresh.interval.ms": 500})

    def feed():
        for start in range(0, len(LOG), 50):
            site.produce(LOG[start : start + 50], key=by_item, producer=producer)
            time.sleep(0 if done.is_set() else 0.15)

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            yield
        finally:
            done.set()
        feeding.result()


def wait_until_shared(site, shares):
    """Wait until the running workers own so many shards each, and have then committed more events."""

    def owned():
        return sorted(worker.metrics().get("shards", -1) for worker in site.workers if worker.running)

    site.wait(lambda: owned() == shares, f"shares of {shares}")
    events = site.status().events
    site.wait(lambda: site.status().events > min(events, len(LOG) - 1), "more events")


def test_workers_join_and_leave_under_load(site):
    first = site.start()
    with under_load(site):
        second, _ = site.launch(), site.launch()
        wait_until_shared(site, [4, 6, 6])
        assert first.stop() == 0
        wait_until_shared(site, [8, 8])
        second.kill()
        wait_until_shared(site, [16])
        site.launch()
        wait_until_shared(site, [8, 8])
    live = site.results()
    live.assert_same(site.replay(LOG))
    assert live.status.events == len(LOG)


def test_a_spare_worker_waits_until_partitions_are_added_and_nothing_is_lost(site):
    site.create_topics(votes=1)
    site.start(count=2)
    with under_load(site):
        wait_until_shared(site, [0, 16])
        for growth in site.admin.create_partitions([NewPartitions(site.services.topic("votes"), 4)]).values():
            growth.result()
        wait_until_shared(site, [8, 8])
    live = site.results()
    live.assert_same(site.replay(LOG), tallies=False)
    assert live.status.events == len(LOG)


def test_sigterm_ends_a_worker_that_is_waiting_out_an_outage(deploy, tmp_path):
    with Redis(tmp_path / "redis") as redis:
        site = deploy(redis=redis.url)
        worker = site.start()
    site.wait(lambda: "Waiting for it" in worker.log, "the worker to notice")
    assert (worker.stop(), "Traceback" in worker.log) == (0, False)


def test_sigterm_commits_and_exits_so_that_no_record_is_repeated(site):
    worker = site.start()
    with under_load(site):
        for _ in range(2):
            wait_until_shared(site, [16])
            assert worker.stop() == 0
            assert worker.log.endswith("Stopped\n")
            worker = site.start()
    live = site.results()
    live.assert_same(site.replay(LOG))
    assert len(live.records) == len(live.by_id)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_log_and_the_journal_are_emptied_once_every_item_has_settled(site, workers):
    site.start(count=workers)
    site.send(LOG[: len(LOG) // 2])
    site.drain()
    with redis.Redis.from_url(site.services.redis) as client:

        def held():
            return [client.xlen(f"{{{site.name}}}:{stream}") for stream in ("log", "journal")]

        assert held()[1] > 0
        site.send([*LOG[len(LOG) // 2 :], {"type": "delete", "item": LOG[-1]["item"], "ts": LOG[-1]["ts"]}])
        site.drain()
        site.wait(lambda: held()[0] <= 1 and held()[1] == 0, "the streams to be trimmed", 30)
