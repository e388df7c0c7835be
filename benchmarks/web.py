"""The HTTP API and the Python client beside their floors. `python -m benchmarks.web` prints Markdown tables.

What is being timed has one core (a worker shares it with Redis). The broker and everything else share the others.
"""

import asyncio
import multiprocessing
import os
import re
import resource
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast
from urllib.request import urlopen

import psutil
import uvloop
from aiohttp import web
from aiokafka import AIOKafkaProducer
from orjson import dumps, loads

from benchmarks.arena import HARNESS_CORES, contestant_core, cpu_seconds
from deploy.live import Streamproc
from deploy.local import Kafka, Redis, free_port, wait_until
from deploy.local.server import HOST
from streamproc import Client
from streamproc.kafka.connection import connect
from streamproc.kafka.topics import create_missing_topics
from streamproc.logs.simulate import Simulation, Site
from streamproc.settings import Services

CONNECTIONS = 64
STREAMS = 1000
SECONDS = 2
ROUNDS = 3
READERS = {"none": None, "1,000 following the list": "?kind=ranking", "1,000 following every record": ""}


def request(path: str, body: bytes = b"") -> bytes:
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n" if body else ""
    return f"{head}\r\n".encode() + body


def fetch(port: int, path: str) -> bytes:
    with urlopen(f"http://{HOST}:{port}{path}") as response:
        return cast(bytes, response.read())


async def load(port: int, pid: int, *messages: bytes) -> tuple[float, float]:
    """Requests a second, and the server's microseconds of CPU for each, over connections that each wait their turn."""

    async def caller() -> int:
        reader, writer = await asyncio.open_connection(HOST, port)
        answered = 0
        while time.monotonic() < start + SECONDS:
            writer.write(next(turns))
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head.decode())
            await reader.readexactly(int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0]))
            answered += 1
        writer.close()
        return answered

    turns, start, used = cycle(messages), time.monotonic(), cpu_seconds(pid)
    total = sum(await asyncio.gather(*(caller() for _ in range(CONNECTIONS))))
    return total / (time.monotonic() - start), (cpu_seconds(pid) - used) / total * 1e6


def serve_nothing(port: int) -> None:
    async def nothing(_: web.Request) -> web.Response:
        return web.Response()

    app = web.Application()
    app.router.add_get("/", nothing)
    web.run_app(app, host=HOST, port=port, access_log=None, print=None, loop=uvloop.new_event_loop())


def routes(server: Streamproc, requests: dict[str, list[bytes]]) -> Iterator[str]:
    """A table of what each kind of request costs, beside aiohttp's empty route."""
    port = free_port()
    floor = multiprocessing.get_context("spawn").Process(target=serve_nothing, args=(port,), daemon=True)
    with contestant_core():
        floor.start()
    wait_until(lambda: any(each.status == "LISTEN" for each in psutil.Process(floor.pid).net_connections()), "aiohttp")
    cases = {"aiohttp's empty route": (port, floor.pid or 0, [request("/")])}
    cases |= {title: (server.port, server.pid, messages) for title, messages in requests.items()}
    rounds = [[uvloop.run(load(at, pid, *messages)) for at, pid, messages in cases.values()] for _ in range(ROUNDS)]
    floor.terminate()
    medians = [sorted(runs)[ROUNDS // 2] for runs in zip(*rounds, strict=True)]
    yield "| Route | Requests a second | Of the empty route | Server CPU a request |\n|---|--:|--:|--:|"
    for title, (rate, cost) in zip(cases, medians, strict=True):
        yield f"| {title} | {rate:,.0f} | {rate / medians[0][0]:.2f} | {cost:,.0f} µs |"


def senders(services: Services, lines: list[bytes]) -> Iterator[str]:
    events, topic = [loads(line) for line in lines], services.topic("votes")
    few, many = events[:1000], events[:50_000]

    def bare(chosen: list[dict[str, str]], one_by_one: bool) -> None:
        for_each = producer.send_and_wait if one_by_one else producer.send

        async def send() -> None:
            sent = [await for_each(topic, dumps(event), event["item"].encode()) for event in chosen]
            await asyncio.gather(*([] if one_by_one else sent))

        runner.run(send())

    async def start() -> AIOKafkaProducer:
        return await AIOKafkaProducer(bootstrap_servers=services.kafka, enable_idempotence=True).__aenter__()

    with asyncio.Runner() as runner, Client(services.kafka, name=services.name) as client:
        producer = runner.run(start())
        cases: dict[str, tuple[int, Callable[[], object]]] = {
            "aiokafka, waiting for each": (len(few), lambda: bare(few, True)),
            "`Client.send`, one at a time": (len(few), lambda: list(map(client.send, few))),
            "aiokafka, waiting at the end": (len(many), lambda: bare(many, False)),
            "`Client.submit`, one at a time": (
                len(many),
                lambda: [client.submit(event) for event in many][-1].result(),
            ),
            "`Client.send`, all at once": (len(many), lambda: client.send(many)),
        }
        yield "| Sender | Events a second | CPU an event |\n|---|--:|--:|"
        for title, (count, case) in cases.items():
            runs = []
            for _ in range(ROUNDS):
                wall, used = time.perf_counter(), time.process_time()
                case()
                runs.append((count / (time.perf_counter() - wall), (time.process_time() - used) / count * 1e6))
            rate, cost = sorted(runs)[ROUNDS // 2]
            yield f"| {title} | {rate:,.0f} | {cost:,.1f} µs |"
        runner.run(producer.stop())


def read_streams(port: int, query: str) -> None:
    async def hold() -> None:
        for _ in range(STREAMS):
            transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, HOST, port)
            transport.write(request(f"/v1/stream{query}"))
        await asyncio.Event().wait()

    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * STREAMS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    uvloop.run(hold())


@contextmanager
def streams(server: Streamproc, query: str | None) -> Iterator[None]:
    """Holds streams open in another process, which reads all that they send."""
    with ExitStack() as stack:
        if query is not None:
            reader = multiprocessing.get_context("spawn").Process(target=read_streams, args=(server.port, query))
            reader.start()
            stack.callback(reader.terminate)
            wait_until(lambda: psutil.Process(server.pid).num_fds() > STREAMS, "the streams to open")
        yield


def drain(worker: Streamproc, events: int) -> tuple[float, float]:
    """Events a second, and microseconds of CPU for each, from the first tenth of a backlog to its end."""

    def reach(count: int) -> tuple[float, float, float]:
        while True:
            done = float(re.findall(rb"^streamproc_events_total (\S+)", fetch(worker.port, "/metrics"), re.M)[0])
            if done >= count:
                return done, time.monotonic(), cpu_seconds(worker.pid)
            time.sleep(0.05)

    done, wall, used = (after - before for before, after in zip(reach(events // 10), reach(events), strict=True))
    return done / wall, used / done * 1e6


async def publish(services: Services, site: Site) -> None:
    async with connect(services) as kafka:
        await create_missing_topics(kafka)
        for batch in Simulation(site).batches():
            await kafka.publish(services.topic("votes"), batch.keys(), batch.lines.tolist())


def measure(folder: Path, stack: ExitStack, events: int) -> Iterator[str]:
    kafka = stack.enter_context(Kafka(folder / "kafka", full_jit=True))
    with contestant_core():
        redis = stack.enter_context(Redis(folder / "redis"))
    backlog = Services(name="backlog", kafka=kafka.address)
    # The log ends now, so that its last items are still listed.
    site = Site(events, days=1, attention=60, start=int((time.time() - 86_400) * 1000))
    uvloop.run(publish(backlog, site))

    def start(command: str, name: str, *more: str) -> Streamproc:
        flags = ["--kafka", kafka.address, "--redis", redis.url, "--name", name, "--horizon", "6h"]
        return Streamproc(folder / f"{command}-{name}", [command, *flags, *more], free_port())

    yield "| Open streams | Worker's events a second | Worker's CPU an event, against none |\n|---|--:|--:|"
    costs = []
    for number, (title, query) in enumerate(READERS.items()):
        name = f"run-{number}"
        worker = start("run", name, "--votes-topic", backlog.topic("votes"))
        with start("serve", name) as server, streams(server, query), ExitStack() as running:
            with contestant_core():
                running.enter_context(worker)
            rate, cost = drain(worker, events)
        costs.append(cost)
        yield f"| {title} | {rate:,.0f} | {cost / costs[0]:.2f} |"
    lines = [line for batch in Simulation(Site(50_000)).batches() for line in batch.lines]
    with contestant_core():
        server = start("serve", "run-0").start()
    with server:
        yield ""
        listed = len(loads(fetch(server.port, "/v1/rankings"))["items"])
        requests = {
            f"`GET /v1/rankings`, {listed} items": [request("/v1/rankings")],
            "`POST /v1/events`, 1 event": [request("/v1/events", lines[0])],
            "`POST /v1/events`, 1,000 events": [request("/v1/events", b"[%b]" % b",".join(lines[:1000]))],
        }
        yield from routes(server, requests)
    yield ""
    with contestant_core():
        yield from senders(Services(name="run-0", kafka=kafka.address), lines)


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.web", description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="the worker's backlog (default 1000000)")
    events = parser.parse_args().events
    os.sched_setaffinity(0, HARNESS_CORES)
    with TemporaryDirectory(prefix="streamproc-web-") as folder, ExitStack() as stack:
        for line in measure(Path(folder), stack, events):
            print(line, flush=True)


if __name__ == "__main__":
    main()
