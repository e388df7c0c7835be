"""The time from an item's n-th vote to its first prediction, under a steady load of events dated now."""

import sys
import time
from typing import Any

import numpy as np

from benchmarks.arena import Arena, Runner
from benchmarks.contestants import CONTESTANTS
from benchmarks.throughput import follow, warm_up_events
from benchmarks.workload import Progress, Workload
from streamproc.logs.simulate import Simulation, Site

LEAD_IN = 8  # seconds of load before any is measured: the backlog's items settle, and the new ones gather votes
LINGER = 1  # seconds of quiet that end a run


def latency(arena: Arena, workload: Workload, names: list[str], rate: int, seconds: float) -> dict[str, Any]:
    """Percentiles in milliseconds for each contestant, warmed by a backlog first."""
    runs = {}
    for name in names:
        contestant = CONTESTANTS[name]
        backlog = warm_up_events(contestant, workload)
        with arena.topic(workload.messages(backlog)) as topic, arena.start(contestant, topic, "latency") as runner:
            follow(runner, Progress(workload), 0.95 * backlog)
            while runner.records(timeout=LINGER):
                pass
            runs[name] = _feed(arena, runner, topic, workload.site.voter_count, rate, seconds)
        print(name, runs[name], file=sys.stderr)
    return {"seconds": seconds, "runs": runs}


def _feed(arena: Arena, runner: Runner, topic: str, voters: int, rate: int, seconds: float) -> dict[str, float]:
    """Sends each event when its `ts` comes. Delays count from that time, so a late send hides nothing."""
    length = LEAD_IN + seconds
    start = int(_now() + 500 + rate * length / 500)  # leaves time to simulate
    site = Site(int(rate * length), seed=4, voters=voters, days=length / 86_400, attention=0.3, start=start)
    since, until = start + LEAD_IN * 1000, start + length * 1000
    # These items are named apart from the backlog's.
    events = [
        (ts, b"n%d" % item, line.replace(b'"item":"i', b'"item":"n'))
        for batch in Simulation(site).batches()
        for ts, item, line in zip(batch.ts.tolist(), batch.item.tolist(), batch.lines, strict=True)
        if ts < until
    ]
    producer = arena.producer(linger_ms=0)
    producer.list_topics(topic)
    sent, heard, delays = 0, until, []
    while (now := _now()) < heard + LINGER * 1000:
        while sent < len(events) and events[sent][0] <= now:
            producer.produce(topic, key=events[sent][1], value=events[sent][2])
            sent += 1
        producer.poll(0)
        if records := runner.records(timeout=0.001):
            now = _now()
            heard = max(heard, now)
            delays += [
                now - record["ts"] for record in records if record.get("revision") == 0 and record["ts"] >= since
            ]
    p50, p99, most = np.percentile(delays, [50, 99, 100]).round(1).tolist()
    load = sum(ts >= since for ts, _, _ in events) / seconds
    return {"rate": round(load), "predictions": len(delays), "p50": p50, "p99": p99, "max": most}


def _now() -> float:
    return time.time() * 1000
