import pytest

from deploy.local import Redis
from streamproc.store.packing import ENGINE_ARRAYS
from streamproc.worker.pool import LogEntry
from streamproc.worker.publisher import Outgoing
from tests.integration.results import closed, simulated

USER = "forget-me-5f3a9c"


def strings_of(entry):
    return LogEntry.unpacked(entry).run.events.strings.tobytes()


def places_of(redis, text):
    """The keys whose name or value holds the text, and "dump" if a saved dump does."""
    with redis.client() as client:
        places = [key for key in client.scan_iter() if text.encode() in key + (client.dump(key) or b"")]
        for key in client.scan_iter("*:log"):  # entries and records are compressed
            places += [key for _, held in client.xrange(key) if text.encode() in strings_of(held[b""])]
        for key in client.scan_iter("*:outbox"):
            places += [key for held in client.hvals(key) if text in str(Outgoing.unpacked(held))]
        client.save()
    return places + ["dump"] * (text.encode() in (redis.folder / "dump.rdb").read_bytes())


@pytest.mark.parametrize("begins_with", ["kafka", "history"])
def test_a_forgotten_id_is_nowhere_in_redis_and_older_events_do_not_bring_it_back(deploy, tmp_path, begins_with):
    log = simulated()
    regular = max({event.get("author") for event in log} - {None}, key=[event.get("user") for event in log].count)
    log = [{field: USER if value == regular else value for field, value in event.items()} for event in log]
    theirs, forget = [event for event in log if USER in event.values()], {"type": "forget", "user": USER}
    with Redis(tmp_path / "redis", config={"rdbcompression": "no"}) as redis:
        site = deploy(redis=redis.url)
        site.run("replay", site.write(log), "--redis", redis.url) if begins_with == "history" else site.send(log)
        site.start(count=2)
        assert USER in site.results().profiles
        assert "dump" in places_of(redis, USER)

        site.produce([{"type": "vote", "user": USER}, forget := forget | {"ts": log[-1]["ts"] + 1}], "activity")
        site.drain()
        site.wait(lambda: not places_of(redis, USER), "the id to go", 60)

        site.stop()
        site.start()
        site.send(closed(theirs))
        site.results().assert_same_profiles(site.replay(closed([*log, forget])))
        assert USER not in site.replay(closed([*log, forget])).profiles
        site.wait(lambda: not places_of(redis, USER), "the id to stay away", 60)


def test_a_restart_straight_after_a_forget_still_takes_the_profile_out_of_the_snapshot(site, redis_server):
    def evidence_in_snapshot():
        pieces = (
            ENGINE_ARRAYS.unpack(piece)[0] for piece in redis_server.call("LRANGE", f"{{{site.name}}}:snapshot", 0, -1)
        )
        return sum(int(piece["voters"]["evidence"].sum()) for piece in pieces if "voters" in piece)

    log = closed(simulated())
    site.run("replay", site.write(log), "--redis", redis_server.url)
    profile, before = (
        max(site.replay(log).profiles.values(), key=lambda profile: profile["votes"]),
        evidence_in_snapshot(),
    )
    worker = site.start()
    site.produce([{"type": "forget", "user": profile["user"], "ts": log[-1]["ts"] + 1}])
    site.drain()
    worker.kill()
    site.start()
    site.wait(lambda: evidence_in_snapshot() == before - profile["votes"], "a new snapshot", 60)
