"""A state of each stored format, as a crash left it and as a loaded history, with the log that each was made from.

To add those of a new format: python -m tests.integration.formats.fixtures
Give the folder of another checkout as an argument to have that release write them.
"""

import gzip
import json
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from deploy.local import Kafka, Redis
from streamproc.store.layout import PartitionState
from tests.integration.deployment import ROOT, Deployment
from tests.integration.results import closed, read_lines, simulated

FOLDER = Path(__file__).parent
RULES = {"horizon": "2d", "like_horizon": "4d"}
ORIGINS = ("worker", "history")


def read(number, origin):
    return msgspec.msgpack.decode(gzip.decompress((FOLDER / f"{number}-{origin}.msgpack.gz").read_bytes()))


def restore(fixture, redis, name):
    """Put the fixture's state in Redis, under this name."""
    with redis.client() as client:
        for command, key, *arguments in fixture["commands"]:
            if key.endswith((b":partitions", b":topics", b":owners")):  # these hold the names of topics
                arguments = [part.replace(fixture["name"].encode(), name.encode()) for part in arguments]
            if key.endswith(b":partitions"):  # messages that are produced again have other timestamps, and so marks
                state = msgspec.json.decode(arguments[1], type=PartitionState)
                arguments[1] = msgspec.json.encode(msgspec.structs.replace(state, mark=None))
            client.execute_command(command, key.replace(fixture["name"].encode(), name.encode()), *arguments)


def produce(site, events):
    site.produce(events, key=lambda event: event.get("item") or event["user"])


def dump(client):
    """Every key as the commands that would make it, which any version of Redis takes."""
    commands = []
    for key in sorted(client.keys()):
        match client.type(key):
            case b"string":
                commands.append(("SET", key, client.get(key)))
            case b"hash":
                commands += (("HSET", key, *pair) for pair in client.hgetall(key).items())
            case b"set":
                commands.append(("SADD", key, *client.smembers(key)))
            case b"list":
                commands.append(("RPUSH", key, *client.lrange(key, 0, -1)))
            case b"stream":
                entries, last = client.xrange(key), client.xinfo_stream(key)["last-generated-id"]
                commands += (("XADD", key, name, "", fields[b""]) for name, fields in entries)
                commands.append(("XSETID", key, last) if entries else ("XADD", key, "MAXLEN", 0, last, "", ""))
    return commands


def crash_a_worker(site, redis, log, checkout):
    site.program = [sys.executable, str(checkout / "tests" / "integration" / "chaos" / "crashing.py")]
    worker = site.start()
    for part in (log[:1500], log[1500:1600]):  # a snapshot, and then lessons that it does not hold
        produce(site, part)
        site.drain()
        site.wait(lambda: redis.call("EXISTS", f"{{{site.name}}}:snapshot"), "a snapshot")
    (site.folder / f"crash-{worker.process.pid}").write_text("after commit of records")
    produce(site, log[1600:1700])
    worker.end()
    return {"sent": 1700, "loaded": 0, "published": site.read("predictions")}


def load_a_history(site, redis, log, _checkout):
    site.run("replay", site.write(log[:1700]), "--redis", redis.url, "--out", "out.jsonl")
    return {"sent": 0, "loaded": 1700, "published": read_lines(site.folder / "out.jsonl")}


def make(folder, checkout):
    log = closed(simulated(3000, 1, kind="mixed", moderation=0.02, days=12, voters=150))
    with Kafka(folder / "kafka") as kafka:
        for origin, fill in zip(ORIGINS, (crash_a_worker, load_a_history), strict=True):
            with (
                Redis(folder / origin) as redis,
                closing(
                    Deployment(folder / origin, kafka.address, name=f"from-{origin}", redis=redis.url, **RULES)
                ) as site,
            ):
                site.variables = {"PYTHONPATH": str(checkout)}
                fixture = fill(site, redis, log, checkout) | {"name": site.name, "log": log}
                packed = msgspec.msgpack.encode(fixture | {"commands": dump(redis.client())})
                number = json.loads(redis.call("GET", f"{{{site.name}}}:meta"))["format"]
            if not (path := FOLDER / f"{number}-{origin}.msgpack.gz").exists():
                path.write_bytes(gzip.compress(packed, mtime=0))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        make(Path(scratch), Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT)
