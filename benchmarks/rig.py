"""Workers with default settings and a Redis of their own, watched from outside."""

import asyncio
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from benchmarks.arena import REDIS_CONFIG, cpu_seconds
from benchmarks.contestants import ROOT
from deploy.local import Redis
from deploy.local.server import Server
from streamproc.settings import Services
from streamproc.worker.status import Status, watch

Message = tuple[bytes | None, bytes]  # a key and a value
PATIENCE = 1800


class Cost(NamedTuple):
    workers: float
    redis: float
    rewrites: float  # of the append-only file, which Redis leaves to a child process

    def __str__(self) -> str:
        parts = ", ".join(f"{part} {cost:.2f}" for part, cost in self._asdict().items())
        return f"{sum(self):.2f} us of CPU an event ({parts})"


class Worker(Server):
    def __init__(self, folder: Path, flags: list[str]) -> None:
        super().__init__(folder)
        self._flags = flags

    def command(self) -> list[str]:
        return ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "streamproc", "run", *self._flags]

    def ready(self) -> bool:
        return "Working on" in self.log.read_text()


class Rig:
    """One name. Its servers end with `stack`."""

    def __init__(self, kafka: str, folder: Path, stack: ExitStack, flags: Iterable[str]) -> None:
        name = f"capacity-{uuid.uuid4().hex[:8]}"
        self._folder, self._stack = folder / name, stack
        self.redis = stack.enter_context(Redis(self._folder, config=REDIS_CONFIG))
        self.services = Services(name, kafka, self.redis.url)
        self._flags = ["--name", name, "--kafka", kafka, "--redis", self.redis.url, *flags]
        self.workers: list[Worker] = []
        self._events = 0  # before the messages now being sent

    def add_worker(self) -> Worker:
        """Starts a worker, and returns once it has loaded its shards."""
        worker = self._stack.enter_context(Worker(self._folder / uuid.uuid4().hex[:8], self._flags))
        self.workers = [*(other for other in self.workers if other.running), worker]
        return worker

    def wait(self, condition: Callable[[Status], bool]) -> Status:
        async def poll() -> Status:
            async with asyncio.timeout(PATIENCE), watch(self.services) as watcher:
                while not condition(status := await watcher.status()):
                    for worker in self.workers:
                        worker.check()
                    await asyncio.sleep(0.25)
                return status

        return asyncio.run(poll())

    def cpu(self) -> Cost:
        """CPU seconds so far."""
        serving = sum(psutil.Process(self.redis.pid).cpu_times()[:2])
        workers = sum(cpu_seconds(worker.pid) for worker in self.workers)
        return Cost(workers, serving, cpu_seconds(self.redis.pid) - serving)

    def work_off(self, messages: Iterable[Message]) -> Cost:
        """Gives the workers a backlog, and returns its cost in microseconds of CPU a message.

        It is written in one transaction, so that running workers see all of it at once.
        """
        producer = self._producer({"transactional.id": self.services.name, "transaction.timeout.ms": 900_000})
        producer.init_transactions()
        producer.begin_transaction()
        count = self._produce(producer, messages, None)
        before = self.cpu()
        producer.commit_transaction()
        self._drain(count)
        return Cost._make((after - start) * 1e6 / count for start, after in zip(before, self.cpu(), strict=True))

    def trickle(self, messages: Iterable[Message], rate: int) -> None:
        """Sends so many messages a second, and returns when they are applied."""
        self._drain(self._produce(self._producer({"linger.ms": 5}), messages, rate))

    def bytes_in(self, *keys: str) -> int:
        """Redis's own account of the memory that these keys take."""
        return sum(self.redis.call("MEMORY USAGE", self.key(key), "SAMPLES", 0) or 0 for key in keys)

    def key(self, part: str) -> str:
        return f"{{{self.services.name}}}:{part}"

    def _producer(self, config: dict[str, str | int]) -> Producer:
        self._events = self.wait(lambda _: True).events
        return Producer({"bootstrap.servers": self.services.kafka, "linger.ms": 50, **config})

    def _produce(self, producer: Producer, messages: Iterable[Message], rate: int | None) -> int:
        topic, count, began = self.services.topic("votes"), 0, time.monotonic()
        for count, (key, value) in enumerate(messages, 1):
            producer.produce(topic, value, key)
            if rate:
                time.sleep(max(began + count / rate - time.monotonic(), 0))
            if count % 90_000 == 0:
                producer.flush()
        producer.flush()
        return count

    def _drain(self, count: int) -> None:
        self.wait(lambda status: status.events == self._events + count and status.lag == 0)


@contextmanager
def rig(kafka: str, folder: Path, *flags: str, workers: int = 1) -> Iterator[Rig]:
    """A rig with empty state, once all its workers have their share."""
    admin = AdminClient({"bootstrap.servers": kafka})
    with ExitStack() as stack:
        made = Rig(kafka, folder, stack, flags)
        try:
            for _ in range(workers):
                made.add_worker()
            made.wait(lambda status: status.workers == workers)
            yield made
        finally:
            stack.close()
            if topics := [topic for topic in admin.list_topics().topics if topic.startswith(made.services.name)]:
                for deletion in admin.delete_topics(topics).values():
                    deletion.result()
