"""Health, readiness, metrics, `status` and `reset`."""

import json

from deploy.local import Redis
from tests.integration.results import by_item, closed, simulated

LOG = simulated()


def test_metrics_and_status_tell_what_was_done(site):
    assert "Start `streamproc run`" in site.run("status").stdout
    site.create_topics(votes=2)
    site.produce([*LOG, b"bad"], key=lambda event: None if event == b"bad" else by_item(event))
    assert json.loads(site.run("status", "--json").stdout)["lag"] == len(LOG) + 1

    worker = site.start()
    live = site.results()
    site.wait(lambda: site.status().voters == len(live.profiles), "the count of voters")
    status, metrics = json.loads(site.run("status", "--json").stdout), worker.metrics()
    expected = {"kafka": "ok", "redis": "ok", "lag": 0, "events": len(LOG) + 1, "rejected": 1, "workers": 1}
    assert status == status | expected | {"advice": []}
    assert min(status["late"], status["open_items"]) > 0
    expected = {f"{count}_total": status[count] for count in ("events", "late", "rejected")}
    expected |= {"records_total": len(live.records), "open_items": status["open_items"], "voters": status["voters"]}
    assert metrics == metrics | expected | {"lag_events": 0, "lag_seconds": 0, "shards": 16, "ready": 1}
    assert metrics["commit_seconds_count"] > 0
    assert f"events {len(LOG) + 1:,}" in " ".join(site.run("status").stdout.split())
    assert f"127.0.0.1:{worker.port}" in site.refusal("run", "--port", worker.port)


def test_a_worker_is_healthy_but_not_ready_while_redis_is_down(deploy, tmp_path):
    with Redis(tmp_path / "redis", aof=True) as redis:
        site = deploy(redis=redis.url)
        worker = site.start()
        redis.stop()
        site.wait(lambda: worker.get("/readyz") == (503, "waiting out an outage\n"), "the outage to show")
        assert (worker.get("/healthz")[0], worker.metrics()["ready"]) == (200, 0)
        status = json.loads(site.run("status", "--json", status=1).stdout)
        assert (status["kafka"], redis.address in status["redis"], status["lag"]) == ("ok", True, None)
        redis.start()
        site.wait(lambda: worker.ready, "the worker to recover")


def test_status_warns_of_a_redis_that_is_nearly_full(deploy, tmp_path):
    with Redis(tmp_path / "redis", config={"maxmemory": "100mb"}) as redis:
        site = deploy(redis=redis.url)
        assert "maxmemory" not in site.run("status").stdout
        redis.call("SETRANGE", "ballast", 40 << 20, "x")
        redis.call("CONFIG", "SET", "maxmemory", int(redis.call("INFO", "memory")["used_memory"] * 1.1))
        assert "Raise its maxmemory" in site.run("status").stdout


def test_reset_asks_first_removes_one_name_and_lets_it_be_built_again(deploy, redis_server):
    site, log = deploy(), closed(LOG)
    other = deploy(name=f"{site.name}.other")
    other.run("replay", other.write(log), "--redis", redis_server.url)
    site.start()
    site.produce(log, key=by_item)
    site.drain()
    site.stop()
    for answer in ("", "no\n"):
        assert "Nothing was removed" in site.run("reset", stdin=answer, status=1).stderr
    assert site.status().events == len(log)
    site.run("reset", stdin="yes\n")
    assert redis_server.call("KEYS", f"{{{site.name}}}*") == []
    assert other.status().events == len(log)
    assert "no state" in site.refusal("profiles")
    site.start()
    site.results(rescored=True).assert_same(site.replay(log))


def test_one_voters_profile_is_their_line_of_all_the_profiles(site):
    site.run("replay", site.write(closed(simulated())), "--redis", site.services.redis)
    line = site.run("profiles").stdout.splitlines()[3]
    assert site.run("profiles", "--user", json.loads(line)["user"]).stdout.splitlines() == [line]
    assert "'nobody' has no profile" in site.refusal("profiles", "--user", "nobody")
