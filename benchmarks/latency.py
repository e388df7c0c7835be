"""The time from an item's n-th vote to its first prediction, under a steady load of events dated now."""

import sys
import time
from collections import defaultdict
from typing import Any

import numpy as np
import orjson

from benchmarks.arena import Arena, Runner
from benchmarks.commands import FLOOR
from benchmarks.contestants import CONTESTANTS, Contestant
from benchmarks.throughput import PATIENCE, follow, warm_up_events
from benchmarks.workload import Progress, Workload
from streamproc.logs.simulate import Simulation, Site

LEAD_IN = 8000  # milliseconds of load before any is measured, in which the backlog's items settle
SURELY_PREDICTED = 10  # voters
RELAY = Contestant("Floor", lambda job: [*FLOOR, "relay", *job.arguments])


class Feed:
    """A steady load of about `rate` events a second, on items named apart from the backlog's."""

    def __init__(self, voters: int, rate: int, seconds: float) -> None:
        length = LEAD_IN / 1000 + seconds
        site = Site(int(rate * length), seed=4, voters=voters, days=length / 86_400, attention=0.3, start=0)
        self.events: list[tuple[int, str, bytes]] = []  # milliseconds from the start, item, and all but the time
        voters_of = defaultdict(set)
        for batch in Simulation(site).batches():
            for event in map(orjson.loads, batch.lines):
                event["item"] = item = "n" + event["item"]
                self.events.append((event.pop("ts"), item, orjson.dumps(event)[:-1]))
                voters_of[item].add(event.get("user"))
        self.predicted = {item for item, users in voters_of.items() if len(users) > SURELY_PREDICTED}
        self.rate = round(sum(offset >= LEAD_IN for offset, _, _ in self.events) / seconds)

    def delays(self, arena: Arena, runner: Runner, topic: str) -> list[float]:
        """Sends each event at its `ts`. Delays count from that time, so a late send hides nothing."""
        producer = arena.producer(linger_ms=1)  # a request for each event would saturate the broker
        producer.list_topics(topic)
        unsent, awaited, delays, start = self.events[::-1], set(self.predicted), [], int(_now())
        while unsent or awaited:
            elapsed = _now() - start
            if elapsed > self.events[-1][0] + PATIENCE * 1000:
                raise RuntimeError(f"{len(awaited):,} predictions never came. Try a lower --rate.")
            while unsent and unsent[-1][0] <= elapsed and len(producer) < 50_000:
                offset, item, fields = unsent.pop()
                producer.produce(topic, b'%s,"ts":%d}' % (fields, start + offset), item)
            producer.poll(0)
            firsts = [record for record in runner.records(timeout=0.001) if record.get("revision") == 0]
            awaited.difference_update(record["item"] for record in firsts)
            delays += [_now() - record["ts"] for record in firsts if record["ts"] >= start + LEAD_IN]
        producer.flush()
        return delays


def latency(
    arena: Arena, workload: Workload, names: list[str], repeats: int, rate: int, seconds: float
) -> dict[str, Any]:
    """Percentiles in milliseconds, for each run of each contestant and of the floor."""
    feed = Feed(workload.site.voter_count, rate, seconds)
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in [*names, "floor"]}
    for _ in range(repeats):
        for name, own in runs.items():
            own.append(_run(arena, workload, CONTESTANTS.get(name, RELAY), feed))
            print(name, own[-1], file=sys.stderr)
    return {"seconds": seconds, "rate": feed.rate, "runs": runs}


def _run(arena: Arena, workload: Workload, contestant: Contestant, feed: Feed) -> dict[str, float]:
    backlog = 0 if contestant is RELAY else warm_up_events(contestant, workload)
    with arena.topic(workload.messages(backlog)) as topic, arena.start(contestant, topic, "latency") as runner:
        if backlog:
            follow(runner, Progress(workload), 0.95 * backlog)
        while runner.records(timeout=1):
            pass
        delays = feed.delays(arena, runner, topic)
    p50, p99, most = np.percentile(delays, [50, 99, 100]).round(1).tolist()
    return {"predictions": len(delays), "p50": p50, "p99": p99, "max": most}


def _now() -> float:
    return time.time() * 1000
