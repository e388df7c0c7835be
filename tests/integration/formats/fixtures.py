"""A state of each stored format, as a crash left it, with the log that it was made from.

To add one for a new format: python -m tests.integration.formats.fixtures
"""

import gzip
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from deploy.local import Kafka, Redis
from streamproc.engine.changes import stored_types
from streamproc.engine.engine import Engine
from streamproc.settings import Rules
from streamproc.store.layout import FORMAT
from streamproc.worker.pool import ENTRY_TYPES
from tests.integration.deployment import Deployment
from tests.integration.results import closed, simulated

FOLDER = Path(__file__).parent
RULES = {"horizon": "2d", "like_horizon": "4d"}


def array_types():
    types = stored_types(Engine(Rules()).state) | {f"entry {name}": kind for name, kind in ENTRY_TYPES.items()}
    return {name: f"{kind.descr} in {kind.itemsize} bytes" for name, kind in types.items()}


def read(number):
    return msgspec.msgpack.decode(gzip.decompress((FOLDER / f"{number}.msgpack.gz").read_bytes()))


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


def make(folder):
    log = closed(simulated(3000, 1, kind="mixed", moderation=0.02, days=12, voters=150))
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
        site = Deployment(folder / "site", kafka.address, name=f"format-{FORMAT}", redis=redis.url, **RULES)
        with closing(site):
            site.program = [sys.executable, str(FOLDER.parent / "chaos" / "crashing.py")]
            worker = site.start()
            for part in (log[:1500], log[1500:1600]):  # a snapshot, and then lessons that it does not hold
                produce(site, part)
                site.drain()
                site.wait(lambda: redis.call("EXISTS", f"{{{site.name}}}:snapshot"), "a snapshot")
            (site.folder / f"crash-{worker.process.pid}").write_text("after commit of records")
            produce(site, log[1600:1700])
            worker.end()
            fixture = {"name": site.name, "types": array_types(), "log": log, "sent": 1700}
            fixture |= {"published": site.read("predictions"), "commands": dump(redis.client())}
    (FOLDER / f"{FORMAT}.msgpack.gz").write_bytes(gzip.compress(msgspec.msgpack.encode(fixture), mtime=0))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        make(Path(scratch))
