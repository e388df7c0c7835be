"""Measures what docs/operations.md sizes a deployment by, on real Kafka and Redis."""

import time
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import psutil

from benchmarks.__main__ import machine
from benchmarks.arena import cpu_seconds
from benchmarks.commands import timed
from benchmarks.contestants import STREAMPROC
from benchmarks.rig import Message, Rig, rig
from deploy.local import Kafka
from streamproc.logs.simulate import Simulation, Site
from streamproc.logs.simulate.site import DAY, LOG_END

UPKEEP_SECONDS = 5  # for an idle worker to write its snapshot and trim what is old
MIB = 1 << 20


def simulated(site: Site) -> Iterator[Message]:
    for batch in Simulation(site).batches():
        yield from zip(batch.keys(), batch.lines, strict=True)


def votes(count: int, user: Callable[[int], int], item: Callable[[int], int]) -> Iterator[Message]:
    """Votes a millisecond apart, and then one so much later that their items settle."""
    line = b'{"type":"vote","user":"u%d","item":"i%d","value":%d,"ts":%d}'
    for at in range(count):
        yield b"i%d" % item(at), line % (user(at), item(at), 1 if at % 7 else -1, LOG_END + at)
    yield None, line % (0, -1, 1, LOG_END + 100 * DAY)


def open_votes(site: Site) -> int:
    """The votes on items that are open at the end of the log, under the default horizon."""
    end, young, count = site.opening + site.span, set(), 0
    for _, line in simulated(site):
        event = orjson.loads(line)
        if event["type"] == "post" and event["ts"] > end - 7 * DAY:
            young.add(event["item"])
        count += event["type"] == "vote" and event["item"] in young
    return count


def redis(kafka: str, folder: Path, million: int) -> Iterator[str]:
    site = Site(2 * million, seed=4, voters=million // 5, days=28)
    with rig(kafka, folder) as one:
        empty = one.redis.call("INFO", "memory")["used_memory"]
        one.work_off(simulated(site))
        time.sleep(UPKEEP_SECONDS)
        voters, settled = one.redis.call("HLEN", one.key("names")), one.redis.call("SCARD", one.key("closed"))
        parts = {
            "a voter": (one.bytes_in("names", "snapshot", "draft", "lessons"), voters),
            "an open vote, from a backlog": (one.bytes_in("journal"), open_votes(site)),
            "a settled item": (one.bytes_in("closed"), settled),
        }
        for what, (size, count) in parts.items():
            yield f"{size / count:.0f} bytes for {what} (of {count:,})"
        used, named = one.redis.call("INFO", "memory")["used_memory"] - empty, sum(size for size, _ in parts.values())
        yield f"these come to {named / MIB:.1f} MiB, and used_memory grew by {used / MIB:.1f} MiB"
    for rate, seconds in ((10_000, 15), (1000, 30), (150, 120)):
        with rig(kafka, folder) as one:
            site = Site(rate * seconds, seed=4, days=0.002, attention=10, start=int(time.time() - 180) * 1000)
            one.trickle(simulated(site), rate)
            time.sleep(UPKEEP_SECONDS)
            each = one.bytes_in("journal") / open_votes(site)
            yield f"{each:.0f} bytes for an open vote, at {rate:,} events a second"


def year(kafka: str, folder: Path, million: int) -> Iterator[str]:
    site = Site(6 * million, seed=5, voters=million // 50, days=365)
    messages = simulated(site)
    with rig(kafka, folder) as one:
        for month in range(1, 13):
            one.work_off(islice(messages, site.events // 12))
            yield f"month {month}: {_memory(one)}"


def extremes(kafka: str, folder: Path, million: int) -> Iterator[str]:
    shapes: dict[str, tuple[Callable[[int], int], Callable[[int], int]]] = {
        "each by a new voter, 40 an item": (lambda at: at, lambda at: at // 40),
        "each by a new voter, all on one item": (lambda at: at, lambda _: 0),
        "each on a new item, 40 a voter": (lambda at: at // 40, lambda at: at),
        "each on a new item, all by one voter": (lambda _: 0, lambda at: at),
    }
    for shape, (user, item) in shapes.items():
        with rig(kafka, folder, "--min-votes=1") as one:  # so that a lone vote is evidence too
            cost = one.work_off(votes(million, user, item))
            slowest = max((entry["duration"] for entry in _slow_commands(one)), default=0) / 1000
            yield f"{million:,} votes, {shape}: {cost}; slowest Redis command {slowest:.0f} ms"


def restart(kafka: str, folder: Path, million: int) -> Iterator[str]:
    site = Site(5 * million * 41 // 40, seed=6, voters=million, days=6, changed=0)
    with rig(kafka, folder) as one:
        one.work_off(simulated(site))
        yield f"{site.events - site.item_count:,} open votes of {site.voters:,} voters: {_memory(one)}"
        for how in ("stop", "kill"):
            getattr(one.workers[0], how)()
            began, worker = time.monotonic(), one.add_worker()
            seconds, cpu = time.monotonic() - began, cpu_seconds(worker.pid)
            yield f"after a {how}, at work in {seconds:.1f} s, with {cpu:.1f} s of CPU: {_memory(one)}"


def idle(kafka: str, folder: Path, million: int) -> Iterator[str]:
    def crowded() -> Iterator[Message]:
        """Every item has a vote, and every venue one item with enough of them for its list."""
        now, venues = int(time.time() * 1000), million // 10
        for item in range(million):
            for user in range(5 if item < venues else 1):
                vote = {"type": "vote", "user": (item + user) % 9973, "item": item, "value": 1, "ts": now}
                yield str(item).encode(), orjson.dumps(vote | {"venue": item % venues})

    with rig(kafka, folder) as one:
        one.work_off(crowded())
        for minute in range(1, 5):  # it begins by publishing the scores that the backlog held back
            before = one.cpu().workers
            time.sleep(60)
            share = (one.cpu().workers - before) / 60
            yield f"{million:,} open items, quiet minute {minute}: {share:.1%} of a core, {_memory(one)}"


def workers(kafka: str, folder: Path, million: int) -> Iterator[str]:
    site, totals = Site(5 * million, seed=1, voters=million, days=120), []
    for count in (1, 4):
        with rig(kafka, folder, workers=count) as some:
            messages = simulated(site)
            young = some.work_off(islice(messages, million))
            totals.append(sum(cost := some.work_off(messages)))
            yield f"{count} at work: first {million:,} events {young}; next {4 * million:,} {cost}"
            yield f"{count} at work: {_memory(some)}"
    yield f"four workers use {totals[1] / totals[0]:.2f} times the CPU of one"


def features(kafka: str, folder: Path, million: int) -> Iterator[str]:
    for events in (million // 20, million):
        plain = Site(events, seed=6)
        feeds = {
            "votes": simulated(plain),
            "votes with no key": ((None, line) for _, line in simulated(plain)),
            "votes, 1% moderation": simulated(replace(plain, moderation=0.01)),
            "votes, 10,000 venues": simulated(replace(plain, venues=10_000)),
            "likes, follows, check-ins and text": simulated(replace(plain, kind="likes")),
        }
        for feed, messages in feeds.items():
            with rig(kafka, folder) as one:
                yield f"{events:,} {feed}: {one.work_off(messages)}"
        with (log := folder / "features.jsonl").open("wb") as lines:
            Simulation(plain).write(lines)
        for command in (["replay"], ["evaluate"], ["send", "--kafka", kafka, "--name", f"features-{events}"]):
            yield f"{events:,} votes, {command[0]}: {timed(*STREAMPROC, *command, log).cpu:.2f} s of CPU"


def _slow_commands(one: Rig) -> list[dict[str, int]]:
    with one.redis.client() as client:
        return list(client.slowlog_get(128))


def _memory(one: Rig) -> str:
    worker = max(psutil.Process(worker.pid).memory_info().rss for worker in one.workers)
    return (
        f"a worker holds {worker / MIB:.0f} MiB, Redis {one.redis.call('INFO', 'memory')['used_memory'] / MIB:.0f} MiB"
    )


def main() -> None:
    sections = {section.__name__: section for section in (redis, year, extremes, restart, idle, workers, features)}
    parser = ArgumentParser(
        "python -m benchmarks.capacity", None, __doc__, formatter_class=ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections), help="what to measure")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="a running broker to use in place of a new one")
    options = parser.parse_args()
    print(machine())
    with TemporaryDirectory(prefix="streamproc-capacity-") as folder, ExitStack() as servers:
        kafka = options.kafka or servers.enter_context(Kafka(Path(folder) / "kafka", full_jit=True)).address
        for name in options.sections:
            for line in sections[name](kafka, Path(folder), int(options.scale * 1_000_000)):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
