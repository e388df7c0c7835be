"""Likes through Kafka and Redis."""

import pytest

from tests.integration.results import closed, simulated
from tests.like_logs import LEAST_PRECISION, assert_judged_well, real_log, real_logs

LOG = closed(simulated(12_000, kind="mixed", days=90))
HALF = len(LOG) // 2


def first_medians(results):
    firsts = (record for record in results.records if (record["signal"], record.get("revision")) == ("likes", 0))
    return {record["item"]: record["models"]["median"] for record in firsts}


def test_two_workers_give_both_signals_as_a_replay_does(site):
    site.start(count=2)
    site.send(LOG)
    live = site.results()
    live.assert_same(site.replay(LOG))
    assert {record["signal"] for record in live.endings.values()} == {"votes", "likes"}


@pytest.mark.parametrize("first_half", ["killed", "replayed"])
def test_a_worker_carries_on_from_the_likes_in_redis(site, first_half):
    if first_half == "killed":
        worker = site.start()
        site.send(LOG[:HALF])
        site.drain()
        worker.kill()
    else:
        site.run("replay", site.write(LOG[:HALF]), "--redis", site.services.redis, "--out", "history.jsonl")
    site.send(LOG[HALF:])
    site.start()
    live, replayed = site.results(), site.replay(LOG)
    assert live.endings.items() <= replayed.endings.items()
    later = {event["item"] for event in LOG[HALF:] if event["type"] == "post"}
    expected = first_medians(replayed)
    assert first_medians(live).items() >= {(item, expected[item]) for item in later}


@real_logs
@pytest.mark.parametrize("log", LEAST_PRECISION)
def test_a_real_log_is_counted_and_predicted_well(site, log):
    site.start(count=2)
    site.run("send", real_log(log))
    site.drain()
    assert_judged_well(log, site.write(site.read("predictions"), "out.jsonl"))
