"""Who takes part, and the command that starts each of them."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from deploy.local.install import CACHE, java_libraries, require

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks" / "peers"
STREAMPROC = [sys.executable, "-m", "streamproc"]
OURS = "streamproc"

# The serial collector has the least overhead on one core.
JVM = ["-Xms4g", "-Xmx4g", "-XX:+UseSerialGC", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages"]
JVM += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "--add-opens=java.base/java.util=ALL-UNNAMED"]


@dataclass(frozen=True)
class Job:
    """One start of a contestant: it reads `topic` and writes `<name>.predictions`."""

    kafka: str
    redis: str
    topic: str
    name: str
    folder: Path
    goal: str  # peers have one tuning for "throughput" and one for "latency"

    @property
    def arguments(self) -> list[str]:
        return [self.kafka, self.topic, self.name, str(self.folder)]


@dataclass(frozen=True)
class Contestant:
    """A `slow` contestant has no JIT to warm and would take minutes, so it is timed on a prefix of the topic."""

    title: str
    command: Callable[[Job], list[str]]
    slow: bool = False
    by_default: bool = True


def _streamproc(job: Job) -> list[str]:
    return [
        *STREAMPROC,
        "run",
        "--kafka",
        job.kafka,
        "--redis",
        job.redis,
        "--name",
        job.name,
        "--votes-topic",
        job.topic,
    ]


def _java(folder: str, main: str, store: str) -> Callable[[Job], list[str]]:
    return lambda job: [require("java"), *JVM, "-cp", _compile(folder), main, *job.arguments, store, job.goal]


def _quix(store: str) -> Callable[[Job], list[str]]:
    return lambda job: [_quix_python(), str(PEERS / "quix" / "job.py"), *job.arguments, store, job.goal]


def _faust(job: Job) -> list[str]:
    return [sys.executable, str(PEERS / "faust_redis" / "job.py"), *job.arguments, job.redis]


@cache
def _compile(folder: str) -> str:
    """Compiles a JVM peer, and gives its class path."""
    jars, classes = f"{java_libraries(PEERS / folder / 'pom.xml')}/*", CACHE / f"classes-{folder}"
    sources = [*(PEERS / "jvm").glob("*.java"), *(PEERS / folder).glob("*.java")]
    subprocess.run([require("javac"), "-proc:none", "-cp", jars, "-d", classes, *sources], check=True)
    return f"{classes}:{jars}"


@cache
def _quix_python() -> str:
    """Quix Streams pins its own confluent-kafka, so it has an environment to itself."""
    uv, environment = [sys.executable, "-m", "uv", "-q"], CACHE / "quix"
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", environment, "-r", PEERS / "quix" / "requirements.txt"], check=True
    )
    return str(environment / "bin" / "python")


CONTESTANTS = {
    OURS: Contestant("streamproc", _streamproc),
    "flink": Contestant("Apache Flink", _java("flink", "FlinkJob", "memory")),
    "flink-rocksdb": Contestant("Apache Flink, RocksDB", _java("flink", "FlinkJob", "rocksdb"), by_default=False),
    "kafka-streams": Contestant("Kafka Streams", _java("kafka_streams", "StreamsJob", "memory")),
    "kafka-streams-rocksdb": Contestant(
        "Kafka Streams, RocksDB", _java("kafka_streams", "StreamsJob", "rocksdb"), by_default=False
    ),
    "quix": Contestant("Quix Streams", _quix("memory"), slow=True),
    "quix-rocksdb": Contestant("Quix Streams, RocksDB", _quix("rocksdb"), slow=True, by_default=False),
    "faust": Contestant("Plain Faust with Redis", _faust, slow=True),
}
