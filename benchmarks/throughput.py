"""How fast each contestant works through a backlog."""

import sys
import time
from typing import Any, NamedTuple

import orjson

from benchmarks.arena import Arena, Runner, cpu_seconds
from benchmarks.commands import FLOOR, timed
from benchmarks.contestants import CONTESTANTS, Contestant
from benchmarks.workload import Progress, Workload

PATIENCE = 120  # seconds without a record, after which a contestant has stalled


class Mark(NamedTuple):
    events: int
    seconds: float
    worker_cpu: float
    redis_cpu: float


def throughput(arena: Arena, workload: Workload, names: list[str], repeats: int, prefix: float) -> dict[str, Any]:
    """Each run of each contestant and of the floor. They take turns, so that noise falls on all alike."""
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in [*names, "floor"]}
    with arena.topic(workload.messages()) as topic:
        for _ in range(repeats):
            for name in names:
                runs[name].append(_run(arena, workload, CONTESTANTS[name], topic, prefix))
                print(name, runs[name][-1], file=sys.stderr)
            floor = timed(*FLOOR, "kafka", arena.kafka, topic, str(workload.site.events))
            runs["floor"].append(orjson.loads(floor.output) | {"redis_cpu": 0})
    return {"events": workload.site.events, "warm_up": workload.warm_up, "voters": workload.site.voters, "runs": runs}


def warm_up_events(contestant: Contestant, workload: Workload) -> int:
    return workload.warm_up // 50 if contestant.slow else workload.warm_up


def follow(runner: Runner, progress: Progress, events: float, seconds: float = float("inf")) -> Mark:
    """Reads records until the contestant has passed `events`, or finished, or been followed for `seconds`."""
    start = last = time.perf_counter()
    while True:
        records = runner.records(timeout=0.02)
        now = time.perf_counter()
        if records:
            progress.add(records)
            last = now
            if progress.events >= events or progress.finished or now - start > seconds:
                return Mark(progress.events, now, cpu_seconds(runner.process.pid), cpu_seconds(runner.redis.pid))
        elif now - last > PATIENCE:
            log = runner.log.read_text(errors="replace")[-3000:]
            raise RuntimeError(f"The contestant stalled after {progress.events:,} events:\n{log}")


def _run(arena: Arena, workload: Workload, contestant: Contestant, topic: str, prefix: float) -> dict[str, Any]:
    progress = Progress(workload)
    with arena.start(contestant, topic, "throughput") as runner:
        warm = follow(runner, progress, warm_up_events(contestant, workload))
        if progress.finished:
            raise RuntimeError(f"{contestant.title} finished before it could be timed. Give more --events.")
        half = prefix / 2 if contestant.slow else float("inf")
        middle = follow(runner, progress, (warm.events + workload.site.events) / 2, half)
        end = middle if progress.finished else follow(runner, progress, float("inf"), half)
    spent = {field: round(after - before, 3) for field, before, after in zip(Mark._fields, warm, end, strict=True)}
    checked = {"predictions": progress.predictions, "outcomes": progress.outcomes, "wrong": progress.wrong}
    # A contestant that was still warming up shows here, as a first half slower than the whole.
    first_half_rate = round((middle.events - warm.events) / (middle.seconds - warm.seconds))
    return spent | checked | {"finished": progress.finished, "first_half_rate": first_half_rate}
