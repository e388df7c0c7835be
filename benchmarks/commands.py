"""Whole commands, timed on the contestant's core: replay, its scaling, the cost of likes, and start-up."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from benchmarks.arena import contestant_core
from benchmarks.contestants import ROOT, STREAMPROC
from benchmarks.workload import Workload
from streamproc.logs.simulate import Simulation, Site

FLOOR = [sys.executable, "-m", "benchmarks.floor"]


class Timing(NamedTuple):
    seconds: float
    cpu: float
    output: bytes


def timed(*command: str | Path) -> Timing:
    """Runs a command to its end."""
    before, start = os.times(), time.perf_counter()
    with contestant_core():
        done = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode()}")
    return Timing(seconds, sum(os.times()[2:4]) - sum(before[2:4]), done.stdout)


def replay(workload: Workload, repeats: int) -> dict[str, Any]:
    """Microseconds of CPU an event, start-up included, for each run of replay and of its floor."""
    _replay(_tiny_log(workload.log.parent))
    runs = [(_replay(workload.log).cpu, timed(*FLOOR, "file", workload.log).cpu) for _ in range(repeats)]
    ours, floor = (np.array(runs).T * 1e6 / workload.site.events).tolist()
    return {"events": workload.site.events, "replay": ours, "floor": floor}


def scaling(folder: Path, events: int, repeats: int) -> dict[str, Any]:
    """Microseconds of replay's CPU an event, less start-up, for a site and for ten times each of its sizes."""
    sizes = {"events": events, "voters": max(events // 20, 1), "items": max(events // 40, 1), "venues": 100}
    base = Site(events, seed=2, voters=sizes["voters"], items=sizes["items"], venues=sizes["venues"])
    costs = {}
    for grown in ["nothing", *sizes]:
        change: dict[str, Any] = {grown: 10 * sizes[grown]} if grown in sizes else {}
        site = replace(base, **change)
        log, _ = _write(folder, site)
        costs[grown] = (_warm_replays(log, repeats) * 1e6 / site.events).tolist()
    return {"sizes": sizes, "costs": costs}


def likes(folder: Path, events: int, repeats: int) -> dict[str, Any]:
    """Microseconds of replay's CPU for a vote, a like and a post with text.

    Two logs of posts and likes, in different proportions, give two equations for the last two.
    """
    sites = [Site(events, seed=3), *(Site(events, seed=3, kind="likes", items=events // share) for share in (40, 4))]
    counts, seconds = [], []
    for site in sites:
        log, count = _write(folder, site, types=(b"post", b"like", b"vote"))
        counts.append([count - site.item_count, site.item_count])
        seconds.append(_warm_replays(log, repeats))
    like, post = (np.linalg.solve(counts[1:], seconds[1:]) * 1e6).tolist()
    return {"events": events, "vote": (seconds[0] * 1e6 / events).tolist(), "like": like, "post": post}


def start_up(folder: Path, repeats: int) -> dict[str, list[float]]:
    """Milliseconds of wall time for each run, after one that is not counted."""
    log, _ = _write(folder, Site(10))
    commands = {
        "python": [sys.executable, "-c", "pass"],
        "help": [*STREAMPROC, "--help"],
        "replay": [*STREAMPROC, "replay", str(log)],
    }
    return {name: [timed(*run).seconds * 1000 for _ in range(3 * repeats + 1)][1:] for name, run in commands.items()}


def _replay(log: Path) -> Timing:
    return timed(*STREAMPROC, "replay", log, "--out", log.with_name("records.jsonl"))


def _warm_replays(log: Path, repeats: int) -> NDArray[np.float64]:
    """The CPU seconds of each replay, without start-up."""
    run = timed(sys.executable, "-m", "benchmarks.warm_replay", _tiny_log(log.parent), log, str(repeats))
    return np.array(orjson.loads(run.output))


def _tiny_log(folder: Path) -> Path:
    """A log whose replay compiles and loads all the code that a large one needs."""
    return _write(folder, Site(2000, kind="mixed"), name="tiny")[0]


def _write(folder: Path, site: Site, types: tuple[bytes, ...] = (b"",), name: str = "site") -> tuple[Path, int]:
    """Writes the site's events, or those of the given types, and counts them."""
    path, count, starts = folder / f"{name}.jsonl", 0, tuple(b'{"type":"' + kind for kind in types)
    with path.open("wb") as log:
        for batch in Simulation(site).batches():
            lines = [line + b"\n" for line in batch.lines if line.startswith(starts)]
            log.writelines(lines)
            count += len(lines)
    return path, count
