"""The broker and the two cores: one for the contestant and its Redis, the other for the broker and the harness."""

import os
import subprocess
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from benchmarks.contestants import ROOT, Contestant, Job
from deploy.local import Redis
from streamproc.settings import Services

PARTITIONS = Services().partitions
REDIS_CONFIG = {"appendonly": "yes", "rdbcompression": "no"}  # as in deploy/compose.yaml
CORES = sorted(os.sched_getaffinity(0))
CONTESTANT_CORE = {CORES[-1]}
HARNESS_CORES = set(CORES[:-1]) or CONTESTANT_CORE


@contextmanager
def contestant_core() -> Iterator[None]:
    """Processes started in this block stay on the contestant's core."""
    os.sched_setaffinity(0, CONTESTANT_CORE)
    try:
        yield
    finally:
        os.sched_setaffinity(0, HARNESS_CORES)


def cpu_seconds(pid: int) -> float:
    """CPU time of a process, its threads, and its children living and dead."""
    process = psutil.Process(pid)
    return sum(sum(member.cpu_times()[:4]) for member in [process, *process.children(recursive=True)])


@dataclass
class Runner:
    """A running contestant, and a reader of its output."""

    process: subprocess.Popen[bytes]
    redis: Redis
    consumer: Consumer
    log: Path

    def records(self, timeout: float) -> list[dict[str, Any]]:
        """The records that arrive within `timeout` seconds."""
        if self.process.poll() is not None:
            raise RuntimeError(f"The contestant exited:\n{self.log.read_text(errors='replace')[-3000:]}")
        return [orjson.loads(message.value() or b"") for message in self.consumer.consume(20_000, timeout)]


class Arena:
    """Makes and fills topics on the broker at `kafka`, and runs contestants against it."""

    def __init__(self, kafka: str, folder: Path) -> None:
        self.kafka = kafka
        self._folder = folder
        self._admin = AdminClient({"bootstrap.servers": kafka})

    def producer(self, linger_ms: int) -> Producer:
        """A producer that partitions as Java's does, and like it has at most 5 requests in flight."""
        as_java = {"partitioner": "murmur2_random", "enable.idempotence": True}
        return Producer({"bootstrap.servers": self.kafka, "linger.ms": linger_ms, "log_level": 3, **as_java})

    @contextmanager
    def topic(self, messages: Iterable[tuple[bytes | None, bytes]]) -> Iterator[str]:
        """A new topic that holds these keys and values."""
        topic = f"bench-{uuid.uuid4().hex[:8]}.input"
        self._create({topic: PARTITIONS})
        producer = self.producer(linger_ms=20)
        for count, (key, value) in enumerate(messages):
            producer.produce(topic, value, key)
            if count % 50_000 == 0:
                producer.flush()
        producer.flush()
        try:
            yield topic
        finally:
            self._delete(topic)

    @contextmanager
    def start(self, contestant: Contestant, topic: str, goal: str) -> Iterator[Runner]:
        """Runs a contestant from empty state, with a new Redis that has an append-only file."""
        name = f"bench-{uuid.uuid4().hex[:8]}"
        folder = self._folder / name
        self._create({f"{name}.predictions": PARTITIONS, f"{name}.evidence": 1})
        # Reading uncommitted records spares the transactional peers their commit interval.
        reading = {"isolation.level": "read_uncommitted", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        consumer = Consumer({"bootstrap.servers": self.kafka, "group.id": f"{name}.harness", **reading})
        consumer.assign([TopicPartition(f"{name}.predictions", index, OFFSET_BEGINNING) for index in range(PARTITIONS)])
        redis = Redis(folder / "redis", config=REDIS_CONFIG)
        command = contestant.command(Job(self.kafka, redis.url, topic, name, folder, goal))
        with contestant_core(), (folder / "log").open("wb") as log:
            redis.start()
            process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        try:
            yield Runner(process, redis, consumer, folder / "log")
        finally:
            process.kill()
            process.wait()
            redis.kill()
            consumer.close()
            self._delete(name)

    def _create(self, partitions: dict[str, int]) -> None:
        for creation in self._admin.create_topics([NewTopic(*topic) for topic in partitions.items()]).values():
            creation.result()

    def _delete(self, prefix: str) -> None:
        topics = [topic for topic in self._admin.list_topics().topics if topic.startswith(prefix)]
        for deletion in self._admin.delete_topics(topics).values():
            deletion.result()
