"""Runs the benchmarks, and writes their results as JSON, Markdown and a plot."""

import gc
import json
import os
import platform
import re
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks import commands, report
from benchmarks.arena import CORES, HARNESS_CORES, Arena
from benchmarks.contestants import CONTESTANTS, ROOT
from benchmarks.latency import latency
from benchmarks.throughput import throughput
from benchmarks.workload import Workload
from deploy.local import Kafka

RESULTS_IN_PAGE = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def parse_arguments() -> Namespace:
    parser = ArgumentParser("python -m benchmarks", description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter)
    usual = [name for name, contestant in CONTESTANTS.items() if contestant.by_default]
    add = parser.add_argument
    add("--sections", nargs="+", choices=report.SECTIONS, default=list(report.SECTIONS), help="what to measure")
    add("--contestants", nargs="+", choices=CONTESTANTS, default=usual, help="who takes part")
    add("--events", type=int, default=5_000_000, help="events timed; 0.4 as many come first, to warm up")
    add("--voters", type=int, help="a fifth of the events, if not given")
    add("--repeats", type=int, default=3, help="runs of each measurement")
    add("--prefix-seconds", type=float, default=15, help="how long Quix Streams and plain Faust are timed")
    add("--rate", type=int, default=10_000, help="events a second while latency is measured")
    add("--latency-seconds", type=float, default=20, help="how long latency is measured")
    add("--kafka", metavar="HOST:PORT", help="a running broker to use in place of a new one")
    add("--out", type=Path, default=ROOT / ".cache" / "benchmarks", help="the folder for results")
    add("--publish", action="store_true", help="write the results into docs/ instead")
    return parser.parse_args()


def sections(options: Namespace, folder: Path, servers: ExitStack) -> dict[str, Callable[[], dict[str, Any]]]:
    """Each section's measurement. The broker and the log are made when one first needs them."""
    events, names, repeats = options.events, options.contestants, options.repeats

    @cache
    def arena() -> Arena:
        return Arena(options.kafka or servers.enter_context(Kafka(folder / "kafka", full_jit=True)).address, folder)

    @cache
    def workload() -> Workload:
        return Workload(folder, events, events * 2 // 5, options.voters or events // 5)

    return {
        "throughput": lambda: throughput(arena(), workload(), names, repeats, options.prefix_seconds),
        "latency": lambda: latency(arena(), workload(), names, repeats, options.rate, options.latency_seconds),
        "replay": lambda: commands.replay(workload(), repeats),
        "scaling": lambda: commands.scaling(folder, events // 10, repeats),
        "likes": lambda: commands.likes(folder, events // 10, repeats),
        "start-up": lambda: commands.start_up(folder, repeats),
    }


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 2**30
    processor = model[1] if model else platform.machine()
    return f"{processor}, {len(CORES)} cores, {memory:.0f} GiB, Python {platform.python_version()}"


def save(folder: Path, name: str, section: dict[str, Any]) -> str:
    """Replaces one section of the results in `folder`, and gives all of them as Markdown."""
    folder.mkdir(parents=True, exist_ok=True)
    data, page = folder / "benchmarks.json", folder / "benchmarks.md"
    results = (json.loads(data.read_text()) if data.exists() else {}) | {name: section}
    data.write_text(json.dumps(results, indent=1) + "\n")
    tables = report.markdown(results)
    report.plot(results, folder / "benchmarks.png")
    text = page.read_text() if page.exists() else "<!-- results -->\n<!-- end of results -->\n"
    page.write_text(RESULTS_IN_PAGE.sub(lambda _: f"![Throughput and latency](benchmarks.png)\n\n{tables}", text))
    return tables


def main() -> None:
    options = parse_arguments()
    out = ROOT / "docs" if options.publish else options.out
    os.sched_setaffinity(0, HARNESS_CORES)
    gc.disable()  # a pause of the harness would count as the contestant's delay
    with TemporaryDirectory(prefix="streamproc-bench-") as folder, ExitStack() as servers:
        measure = sections(options, Path(folder), servers)
        for name in options.sections:
            tables = save(out, name, measure[name]() | {"machine": machine()})
    print(f"{tables}\nWritten to {out}/benchmarks.json, .md and .png.")


if __name__ == "__main__":
    main()
