"""The procedures of docs/operations.md: history and then live, restoring a backup, and a rebuild."""

import shutil
import subprocess
from pathlib import Path

import pytest

from deploy.local import Redis
from tests.integration.results import Results, closed, read_lines, real, simulated

INPUTS, OUTPUTS = ("votes", "likes", "activity"), ("predictions", "rankings", "rejected")


@pytest.fixture(params=["simulated", "decentraland"])
def log(request):
    if request.param == "anonymous likes":
        events = simulated(kind="mixed", changed=0, moderation=0.01)
        return closed([event | {"user": None} if event["type"] == "like" else event for event in events])
    return closed(simulated(venues=20) if request.param == "simulated" else real(request.param))


def cut(site, log, share):
    """A place about this far into the log, just after an item has entered the lists."""
    times = [record["ts"] for record in site.replay(log).records if record.get("revision") == 0]
    return sum(event["ts"] <= times[int(share * len(times))] for event in log)


def lists_at(site, events):
    lists = site.replay(events).lists
    assert lists, "Nothing is listed here, so nothing could go stale"
    return lists


@pytest.mark.parametrize("log", ["simulated", "anonymous likes", "decentraland"], indirect=True)
def test_history_then_live_with_overlap_gives_the_whole_log_and_no_old_prediction(site, log):
    overlap, end = cut(site, log, 0.3), cut(site, log, 0.6)
    site.send(log[overlap:end])
    site.run("replay", site.write(log[:end]), "--redis", site.settings["redis"], "--out", "history.jsonl")
    loaded = site.status()
    assert (loaded.events, loaded.voters) == (end, len(site.replay(log[:end]).profiles))
    site.start(count=2)
    assert site.drain().open_items == loaded.open_items > 0
    site.wait_for_lists(lists_at(site, log[:end]))
    assert site.read("predictions") == []

    site.send(log[end:])
    live, history = site.results(), read_lines(site.folder / "history.jsonl")
    assert not live.by_id.keys() & {record["id"] for record in history}
    Results(history + live.records, live.profiles.values(), []).assert_same(site.replay(log))
    site.wait_for_lists({})


def test_an_old_backup_catches_up_from_kafka_and_leaves_no_stale_list(deploy, tmp_path, log):
    with Redis(tmp_path / "redis") as redis:
        site = deploy(redis=redis.url)
        backup, failure = cut(site, log, 0.3), cut(site, log, 0.7)
        site.start()
        site.send(log[:backup])
        site.drain()
        client = Path(redis.command()[0]).with_name("redis-cli")
        subprocess.run([client, "-p", str(redis.port), "--rdb", tmp_path / "backup.rdb"], check=True)
        site.send(log[backup:failure])
        site.drain()
        site.wait_for_lists(lists_at(site, log[:failure]))
        site.stop()

        redis.kill()
        shutil.copy(tmp_path / "backup.rdb", redis.folder / "dump.rdb")
        redis.start()
        assert site.status().events == backup
        site.send(log[failure:])
        site.start()
        live = site.results(rescored=True)
        live.assert_same(site.replay(log))
        assert live.status.events == len(log)
        site.wait_for_lists({})


def test_a_rebuild_beside_the_live_name_takes_over_its_topics_and_leaves_no_stale_list(deploy, log):
    old = deploy(rank_window="7d")
    inputs = {f"{role}_topic": old.services.topic(role) for role in INPUTS}
    new = deploy(name=f"{old.name}-new", early_votes=3, min_votes=6, horizon="4d", **inputs)
    archived, switch = cut(new, log, 0.3), cut(new, log, 0.7)
    old.start()
    old.send(log[:switch])
    old.drain()
    old.wait_for_lists(lists_at(old, log[:switch]))

    new.run("replay", new.write(log[:archived]), "--redis", new.settings["redis"], "--out", "history.jsonl")
    new.start()
    new.drain()
    earlier = read_lines(new.folder / "history.jsonl") + new.read("predictions")
    old.stop()
    new.stop()

    new.settings |= {f"{role}_topic": old.services.topic(role) for role in OUTPUTS}
    from_old = old.read("predictions")
    new.start()
    assert lists_at(new, log[:switch]) != lists_at(old, log[:switch])
    old.wait_for_lists(lists_at(new, log[:switch]))
    old.run("reset", "--yes")
    old.send(log[switch:])
    new.drain()
    new.run("profiles", "--out", "profiles.jsonl")
    later = [record for record in old.read("predictions") if record not in from_old]
    Results(earlier + later, read_lines(new.folder / "profiles.jsonl"), []).assert_same(new.replay(log))
    old.wait_for_lists({})
