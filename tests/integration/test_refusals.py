"""What a worker refuses to do, and that the remedy it names works."""

import signal
import subprocess
import sys
import time

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from deploy.local import Redis, free_port
from tests.integration.results import by_item, closed, simulated

LOG = closed(simulated())


def expire(site):
    """Have Kafka drop all that the votes topic holds."""
    ends = [TopicPartition(part.topic, part.partition, OFFSET_END) for part in site.partitions("votes")]
    for deletion in site.admin.delete_records(ends).values():
        deletion.result()


@pytest.mark.parametrize(
    ("service", "command"),
    [
        ("kafka", ["run"]),
        ("kafka", ["status"]),
        ("kafka", ["send", "log.jsonl"]),
        ("redis", ["run"]),
        ("redis", ["status"]),
        ("redis", ["profiles"]),
        ("redis", ["reset", "--yes"]),
    ],
)
def test_an_unreachable_service_gives_one_line(deploy, service, command):
    address = f"127.0.0.1:{free_port()}"
    site = deploy(**{service: address if service == "kafka" else f"redis://{address}"})
    site.write(LOG[:1])
    (line,) = site.run(*command, status=1).stderr.splitlines()
    assert f"{service.title()} at {address}" in line
    assert f"--{service}" in line


def test_bound_settings_are_refused_and_others_take_effect_on_restart(site):
    site.start()
    site.produce(LOG[:-1], key=by_item)
    site.drain()
    site.stop()
    flags = ["--early-votes=6", "--min-votes=9", "--horizon=8d", "--popular=0.7", "--like-horizon=9d"]
    message = site.refusal("run", *flags, "--popular-likes=6", status=2)
    assert "--early-votes 5 --min-votes 8 --horizon 7d --popular 0.8 --like-horizon 30d --popular-likes 5" in message
    assert "rebuild" in message
    assert not site.lists().get(("votes", None, None))
    site.start("--top", "2", "--rank-window", "7d", "--horizon", "168h")
    site.wait(lambda: len(site.lists()["votes", None, None]) == 2, "a list of two")


def test_a_redis_that_evicts_is_refused_at_the_start_and_later(deploy, tmp_path):
    with Redis(tmp_path / "redis", config={"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}) as redis:
        site = deploy(redis=redis.url)
        for command in (["run"], ["status"], ["replay", site.write(LOG[:1]), "--redis", redis.url]):
            assert "noeviction" in site.refusal(*command)
        assert redis.call("DBSIZE") == 0
        redis.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
        worker = site.start()
        redis.call("CONFIG", "SET", "maxmemory-policy", "allkeys-random")
        assert (worker.end(), "noeviction" in worker.log) == (1, True)


def test_expired_offsets_are_refused_until_the_gap_is_skipped(site):
    site.start()
    site.produce(LOG[:2000], key=by_item)
    site.drain()
    site.stop()
    site.produce(LOG[2000:3000], key=by_item)
    expire(site)
    site.produce(LOG[3000:], key=by_item)
    message = site.refusal("run")
    assert ("expired offsets" in message, "--skip-gaps" in message) == (True, True)
    assert "expired offsets" in site.run("status").stdout
    site.start("--skip-gaps")
    site.results().assert_same(site.replay(LOG[:2000] + LOG[3000:]))
    site.stop()
    site.start()
    assert site.drain().advice == []


def test_a_wiped_redis_is_refused_if_kafka_cannot_rebuild_it_until_the_history_is_loaded(site):
    site.start()
    site.produce(LOG[:3000], key=by_item)
    site.drain()
    site.stop()
    expire(site)
    site.run("reset", "--yes")
    for _ in range(2):
        assert "cannot give those events again" in site.refusal("run")
    site.run("reset", "--yes")
    site.run("replay", site.write(LOG[:3000]), "--redis", site.settings["redis"])
    site.produce(LOG[3000:], key=by_item)
    site.start()
    site.results().assert_same(site.replay(LOG))


def test_a_wiped_redis_that_held_a_history_is_refused_though_kafka_has_expired_nothing(site, redis_server):
    site.run("replay", site.write(LOG[:3000]), "--redis", redis_server.url)
    worker = site.start()
    site.produce(LOG[3000:], key=by_item)
    site.drain()
    redis_server.call("DEL", *redis_server.call("KEYS", f"{{{site.name}}}:*"))
    assert (worker.end(), "a history was once loaded" in worker.log) == (1, True)
    site.start("--skip-gaps")
    assert site.drain().events == len(LOG[3000:])


def test_a_votes_topic_that_was_made_anew_is_refused(site):
    site.start("--partitions", "1")
    site.produce(LOG[:1000])
    site.drain()
    site.stop()
    topic = site.services.topic("votes")
    site.admin.delete_topics([topic])[topic].result()
    site.wait(lambda: topic not in site.admin.list_topics().topics, "the topic to go")
    assert "made anew" in site.refusal("run")


def remake_votes_topic(site, events):
    topic = site.services.topic("votes")
    site.admin.delete_topics([topic])[topic].result()
    site.wait(lambda: topic not in site.admin.list_topics().topics, "the topic to go")
    site.create_topics(votes=1)
    site.produce(events)


@pytest.mark.parametrize("kept", [0, 900], ids=["made anew", "truncated"])
@pytest.mark.parametrize("meanwhile", ["stopped", "suspended"])
def test_a_topic_that_lost_what_was_read_is_refused_though_it_has_grown_past_the_offset(site, kept, meanwhile):
    site.create_topics(votes=1)
    worker, regrown = site.start(), LOG[:kept] + LOG[1000:]
    site.produce(LOG[:1000])
    site.drain()
    if meanwhile == "stopped":
        site.stop()
        remake_votes_topic(site, regrown)
    else:
        worker.process.send_signal(signal.SIGSTOP)
        remake_votes_topic(site, regrown)
        time.sleep(2)
        assert (worker.end(signal.SIGCONT), "truncated or made anew" in worker.log) == (1, True)
    assert "truncated or made anew" in site.refusal("run")
    assert site.status().events == 1000
    site.start("--skip-gaps")
    site.results().assert_same_profiles(site.replay(LOG))


def test_the_note_of_a_history_outlives_the_groups_offsets_and_a_reset_removes_it(site, redis_server):
    def wipe():
        redis_server.call("DEL", *redis_server.call("KEYS", f"{{{site.name}}}:*"))

    for kafka_for_reset in (site.settings["kafka"], f"127.0.0.1:{free_port()}"):
        site.run("replay", site.write(LOG[:100]), "--redis", redis_server.url)
        site.start()
        site.stop()
        site.admin.delete_consumer_groups([site.name])[site.name].result()  # as Kafka does after seven days
        wipe()
        assert "a history was once loaded" in site.refusal("run")
        site.run("reset", "--yes", "--kafka", kafka_for_reset)
        site.start()
        site.stop()
        wipe()


def test_a_worker_whose_clock_is_days_out_refuses_and_says_so(site):
    for days in (3, -3):
        shift = f"import sys, time; real = time.time_ns; time.time_ns = lambda: real() + {days} * 86400 * 10**9"
        site.program = [sys.executable, "-c", f"{shift}; from streamproc.cli.main import main; sys.exit(main())"]
        assert "This machine's clock says" in site.refusal("run")


def test_an_interrupted_history_load_never_passes_for_a_whole_one(site):
    load = ["--redis", site.settings["redis"]]
    command = [*site.program, "replay", "-", *load]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=site.environment(), cwd=site.folder) as loading:
        site.wait(lambda: "still loading" in site.status().redis, "the load to begin")
        loading.kill()
    for command in ("run", "profiles", "status"):
        assert "interrupted" in site.refusal(command)
    log = site.write(LOG)
    site.run("replay", log, *load)
    assert "already has state" in site.refusal("replay", log, *load)
    assert "--finish" in site.refusal("replay", log, *load, "--finish", status=2)
    site.start()
    site.results().assert_same_profiles(site.replay(LOG))
