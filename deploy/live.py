"""`make live`: Kafka, Redis, a worker, the dashboard and a simulated site in real time. Ctrl-C stops them all."""

import re
import signal
import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from confluent_kafka import Producer

from deploy.local import Kafka, Redis, free_port
from deploy.local.server import HOST, Server
from streamproc.logs.simulate import Simulation, Site

# Items live for minutes here, where a real site's live for days.
RULES = ["--horizon", "3m", "--like-horizon", "10m", "--rank-window", "1m"]
ATTENTION = 5  # median seconds from a post to a vote on it
HISTORY = 15 * 60  # seconds of the past that are sent at once, so that the lists start full
DAY = 86_400


class Streamproc(Server):
    """`streamproc run`, `serve` or `sink`."""

    def __init__(self, folder: Path, arguments: list[str], port: int) -> None:
        super().__init__(folder)
        self._arguments = arguments
        self.port = port

    def command(self) -> list[str]:
        return [sys.executable, "-m", "streamproc", *self._arguments, "--port", str(self.port)]

    def ready(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=2)
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


def with_headline(line: bytes) -> bytes:
    """A simulated event. A post gets the first clause of its text as its headline."""
    event = orjson.loads(line)
    if event["type"] != "post":
        return line
    return orjson.dumps(event | {"headline": re.split(r"[.,!]", event["text"])[0]})


def feed(kafka: Kafka, rate: int, servers: list[Server]) -> None:
    """Sends each event of a day-long simulation when its time comes."""
    start = int((time.time() - HISTORY) * 1000)
    site = Site(rate * DAY, kind="mixed", voters=20 * rate, venues=12, days=1, attention=ATTENTION, start=start)
    producer = Producer({"bootstrap.servers": kafka.address, "partitioner": "murmur2_random", "log_level": 0})
    for batch in Simulation(site).batches():
        for ts, key, line in zip(batch.ts.tolist(), batch.keys(), batch.lines, strict=True):
            while ts > time.time() * 1000 or len(producer) > 50_000:
                time.sleep(0.02)
                producer.poll(0)
                for server in servers:
                    server.check()
            producer.produce("streamproc.votes", with_headline(line), key)


def compile_engine(folder: Path) -> None:
    """Replays a few votes and likes, so that the dashboard does not open on a worker that is still compiling."""
    print("Preparing the engine, which takes up to a minute the first time ...", flush=True)
    with (folder / "first.jsonl").open("wb") as log:
        Simulation(Site(2000, kind="mixed")).write(log)
    subprocess.run([sys.executable, "-m", "streamproc", "replay", log.name], capture_output=True, check=False)


def live(folder: Path, stack: ExitStack, port: int, rate: int) -> None:
    compile_engine(folder)
    kafka, redis = Kafka(folder / "kafka"), Redis(folder / "redis")
    services = ["--kafka", kafka.address, "--redis", redis.url]
    worker = Streamproc(folder / "worker", ["run", *services, *RULES], free_port())
    web = Streamproc(folder / "web", ["serve", *services, *RULES, "--half-life", "20s"], port)
    servers = {"Kafka": kafka, "Redis": redis, "a worker": worker, "the dashboard": web}
    for title, server in servers.items():
        print(f"Starting {title} ...", flush=True)
        server.shielded = True
        stack.enter_context(server)
    print(
        f"\nDashboard  http://{HOST}:{web.port}/\n"
        f"Metrics    http://{HOST}:{worker.port}/metrics\n"
        f"Status     {sys.executable} -m streamproc status {' '.join(services)}\n"
        f"Logs       {folder}/*/server.log\n\n"
        f"A simulated site is sending {rate} events a second. Ctrl-C stops everything and removes its data.",
        flush=True,
    )
    feed(kafka, rate, list(servers.values()))


def main() -> None:
    parser = ArgumentParser("python -m deploy.live", description=__doc__)
    parser.add_argument("--port", type=int, default=free_port(preferred=8080), help="the dashboard's (8080 if free)")
    parser.add_argument("--rate", type=int, default=100, help="events a second (default 100)")
    options = parser.parse_args()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="streamproc-live-") as folder, ExitStack() as stack:
        try:
            live(Path(folder), stack, options.port, options.rate)
        except RuntimeError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
