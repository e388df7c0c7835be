"""The time from a vote to its row in PostgreSQL. `python -m benchmarks.sink` prints its percentiles.

Kafka, Redis, a worker, the sink, PostgreSQL and the load all share the machine. Votes go round the items in turn, so
that as few as possible share a record. Every vote is up, so a row's `up` says which votes it holds.
"""

import time
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psycopg

from benchmarks.arena import REDIS_CONFIG, Arena, cpu_seconds
from deploy.live import Streamproc, compile_engine
from deploy.local import Kafka, Postgres, Redis, free_port
from deploy.local.server import Server

WATCHED = 100  # items whose rows are read
LOOK_SECONDS = 0.02
LEAD_IN, PATIENCE = 10, 60  # seconds
ROWS = "SELECT number, up FROM streamproc_scores WHERE number = ANY(%s) AND signal = 'votes'"


def delays(arena: Arena, url: str, rate: int, items: int, seconds: int) -> list[float]:
    """The seconds that each watched vote took, counted from when it was due, so that a late send hides nothing."""
    producer, total, found = arena.producer(linger_ms=5), rate * (LEAD_IN + seconds), []
    counted = dict.fromkeys(range(0, items, items // WATCHED), 0)
    # A plan that was prepared on the empty table would read every row.
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as database:
        sent, start = 0, time.time()
        while any(votes * items + item < total for item, votes in counted.items()):
            if time.time() > start + LEAD_IN + seconds + PATIENCE:
                raise RuntimeError("Some votes never reached their rows. Try a lower --rate.")
            due = min(int((time.time() - start) * rate), total)
            for number in range(sent, due):
                fields = number % 100_003, number % items, (start + number / rate) * 1000
                vote = b'{"type":"vote","user":%d,"item":%d,"value":1,"ts":%d}' % fields
                producer.produce("streamproc.votes", vote, b"%d" % fields[1])
            sent = due
            producer.poll(0)
            rows, elapsed = database.execute(ROWS, [list(counted)]).fetchall(), time.time() - start
            for item, up in rows:
                times = ((votes * items + item) / rate for votes in range(counted[item], up))
                found += [elapsed - at for at in times if at >= LEAD_IN]
                counted[item] = up
            time.sleep(LOOK_SECONDS)
    return found


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.sink", description=__doc__)
    parser.add_argument("--rate", type=int, default=10_000, help="votes a second (default 10000)")
    parser.add_argument("--items", type=int, default=2000, help="items that are being voted on (default 2000)")
    parser.add_argument("--seconds", type=int, default=30, help="how long to measure (default 30)")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="streamproc-sink-") as scratch, ExitStack() as stack:
        compile_engine(folder := Path(scratch))
        kafka = stack.enter_context(Kafka(folder / "kafka", full_jit=True))
        redis = stack.enter_context(Redis(folder / "redis", config=REDIS_CONFIG))
        postgres = stack.enter_context(Postgres(folder / "postgres", config={"fsync": "on"}))
        servers: dict[str, Server] = {"PostgreSQL": postgres}
        for title, arguments in {"worker": ["run", "--redis", redis.url], "sink": ["sink", postgres.url]}.items():
            server = Streamproc(folder / title, [*arguments, "--kafka", kafka.address], free_port())
            servers[title] = stack.enter_context(server)
        before, began = {title: cpu_seconds(server.pid) for title, server in servers.items()}, time.monotonic()
        found = delays(Arena(kafka.address, folder), postgres.url, options.rate, options.items, options.seconds)
        p50, p99, most = np.percentile(found, [50, 99, 100])
        print(f"{len(found):,} votes watched: p50 {p50:.2f} s, p99 {p99:.2f} s, most {most:.2f} s")
        for title, each in servers.items():
            print(f"{title}: {(cpu_seconds(each.pid) - before[title]) / (time.monotonic() - began):.0%} of a core")


if __name__ == "__main__":
    main()
