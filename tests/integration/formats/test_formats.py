import asyncio
import json
import subprocess
from itertools import count

import msgspec
import pytest
from redis.asyncio.client import Pipeline

from deploy.local import Redis
from streamproc.engine import STORED_TYPES
from streamproc.settings import Services
from streamproc.store.connection import connect_redis
from streamproc.store.layout import FORMAT
from streamproc.store.migrations import migrate
from streamproc.store.packing import describe
from tests.integration.deployment import ROOT
from tests.integration.formats.fixtures import ORIGINS, RULES, dump, produce, read, restore
from tests.integration.results import Results, closed, simulated

FORMAT_1_COMMIT = "0049af0"
DROPPED_FIELDS = {("voters", "erased")}  # `forgotten` says the same
DROPPED_FIELDS |= {(cases, name) for cases in ("votes.cases", "votes.lesson_cases") for name in ("pace", "steady_z")}
DROPPED_FIELDS |= {("votes.site", name) for name in ("usual_pace", "spread", "surprise", "misses")}  # of an older model
every_fixture = pytest.mark.parametrize(("number", "origin"), [(n + 1, o) for n in range(FORMAT) for o in ORIGINS])


def migrate_on(redis, name, processes=1):
    async def one():
        async with connect_redis(Services(name=name, redis=redis.url)) as connection:
            await migrate(connection)

    async def every():
        await asyncio.gather(*(one() for _ in range(processes)))

    asyncio.run(every())


def contents(redis):
    return sorted((*command[:2], *sorted(map(repr, command[2:]))) for command in dump(redis.client()))


@every_fixture
def test_a_state_of_each_format_is_continued_whole(deploy, redis_server, number, origin):
    fixture = read(number, origin)
    site, log = deploy(**RULES), fixture["log"]
    site.create_topics(votes=8)
    produce(site, log[: fixture["sent"]])
    restore(fixture, redis_server, site.name)
    assert site.status().redis == "ok"
    assert json.loads(redis_server.call("GET", f"{{{site.name}}}:meta"))["format"] == number, "`status` changed it"
    produce(site, log[fixture["sent"] + fixture.get("loaded", 0) :])
    site.start()

    live, replayed = site.results(), site.replay(log)
    assert {record["id"] for record in fixture["published"]}.isdisjoint(live.by_id), "It began again"
    # Records that an older release made lack the fields that were added since.
    published = [replayed.by_id[record["id"]] | record for record in fixture["published"] + live.records]
    whole = Results(published, live.profiles.values(), [])
    whole.assert_same(replayed)
    assert live.status.events == len(log)
    for signal, model in (("votes", "ncm"), ("likes", "median")):  # these rest on voters' and authors' records
        made = [record for record in live.records if (record["kind"], record["signal"]) == ("prediction", signal)]
        found, expected = (
            [record["models"][model] for record in each] for each in (made, [replayed.by_id[r["id"]] for r in made])
        )
        assert found == pytest.approx(expected, abs=1e-4)
        assert any(found)


@every_fixture
def test_no_stored_field_is_lost_to_a_new_name(tmp_path, number, origin):
    with Redis(tmp_path) as redis:
        restore(read(number, origin), redis, "kept")
        migrate_on(redis, "kept")
        streams = ("journal", "lessons")
        blobs = [fields[b""] for key in streams for _, fields in redis.client().xrange(f"{{kept}}:{key}")]
        blobs += redis.call("LRANGE", "{kept}:snapshot", 0, -1) + redis.call("HVALS", "{kept}:restrictions")
    arrays = {name: fields for blob in blobs for name, ((_, fields), _) in msgspec.msgpack.decode(blob)[1].items()}
    assert {"voters", "items", "ballots", "restrictions", "likes.histories"} <= arrays.keys()
    lost = {(name, field) for name in arrays for field in arrays[name].keys() - describe(STORED_TYPES[name])[1].keys()}
    assert {(name, field) for name, field in lost if "@" not in field} <= DROPPED_FIELDS


def test_a_migration_that_is_interrupted_at_every_step_or_run_twice_at_once_gives_the_same_state(tmp_path, monkeypatch):
    fixture, execute, results = read(1, "worker"), Pipeline.execute, []

    async def crashing(self):
        await execute(self)
        raise InterruptedError

    for way in ("straight", "at once", "interrupted"):
        with Redis(tmp_path / way) as redis:
            restore(fixture, redis, "kept")
            if way == "interrupted":
                monkeypatch.setattr(Pipeline, "execute", crashing)
            for crashes in count():  # noqa: B007
                try:
                    migrate_on(redis, "kept", 3 if way == "at once" else 1)
                    break
                except InterruptedError:
                    continue
            results.append(contents(redis))
    assert crashes > 8
    assert results[0] == results[1] == results[2]
    assert not [key for _, key, *_ in results[0] if b"unmigrated" in key]


def test_a_running_worker_of_format_1_is_fenced_and_says_why(site, tmp_path):
    archive = subprocess.run(["git", "-C", ROOT, "archive", FORMAT_1_COMMIT, "streamproc"], capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the history that holds release 0.1.0")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    log, present = closed(simulated(4000, 2, moderation=0.01)), site.variables
    site.variables = {"PYTHONPATH": str(tmp_path)}
    old = site.start()
    produce(site, log[:2000])
    site.drain()
    site.variables, old.expected_to_end = present, True
    site.launch()
    produce(site, log[2000:])
    assert old.end() == 1
    assert f"has format {FORMAT}, not 1. Use a newer release" in old.log
    live, replayed = site.results(), site.replay(log)
    live.assert_same_profiles(replayed)
    assert (live.tallies, live.endings.keys()) == (replayed.tallies, replayed.endings.keys())


def test_a_state_of_a_later_format_is_refused(site, redis_server):
    redis_server.call("SET", f"{{{site.name}}}:meta", f'{{"format": {FORMAT + 1}}}')
    assert "Use a newer release" in site.run("run", status=1).stderr
