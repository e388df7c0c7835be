"""One name on real Kafka and Redis, driven through the command line as an operator would drive it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.local import free_port
from streamproc.settings import Rules, Services
from streamproc.worker.status import watch
from tests.integration.results import Results, read_lines

ROOT = Path(__file__).parents[2]
PATIENCE = 240  # seconds; a first start compiles the engine
QUICK = {"in_flight": "1s", "session_timeout": "3s"}

_replays = {}


class Worker:
    """A `streamproc run` process. Unless `expected_to_end` is set, its end fails whatever its deployment waits for."""

    def __init__(self, command, environment, log):
        self.port, self._log, self.expected_to_end = free_port(), log, False
        with log.open("wb") as output:
            command = [*command, "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=environment, cwd=log.parent, stdout=output, stderr=output)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def get(self, path):
        """The status and text of one of its pages, or (None, "") while it does not answer."""
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}{path}", timeout=5) as reply:
                return reply.status, reply.read().decode()
        except HTTPError as reply:
            return reply.code, reply.read().decode()
        except OSError:
            return None, ""

    @property
    def ready(self):
        return self.get("/readyz")[0] == 200

    def metrics(self):
        lines = (line.rpartition(" ") for line in self.get("/metrics")[1].splitlines() if line[:1] != "#")
        return {name.removeprefix("streamproc_"): float(value) for name, _, value in lines}

    def end(self, how=None):
        """Send a signal, if one is given, and return the exit status."""
        self.expected_to_end = True
        if how:
            self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def stop(self):
        return self.end(signal.SIGTERM)

    def kill(self):
        return self.end(signal.SIGKILL)


class Deployment:
    """`settings` are named as in streamproc.toml, and may be changed between commands. `broker` is a plain listener."""

    def __init__(self, folder, broker, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.settings, self.workers = folder, {"kafka": broker, **QUICK, **settings}, []
        self.name, self._client = settings["name"], {"bootstrap.servers": broker, "log_level": 0}
        self.admin = AdminClient(self._client)
        self.program, self.variables = [sys.executable, "-m", "streamproc"], {"PYTHONPATH": str(ROOT)}

    def environment(self):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("STREAMPROC_")}
        return inherited | self.variables | {f"STREAMPROC_{k.upper()}": str(v) for k, v in self.settings.items()}

    @property
    def services(self):
        return Services(**{key: value for key, value in self.settings.items() if hasattr(Services, key)})

    def run(self, *arguments, status=0, stdin=""):
        """Run a command to its end, and require this exit status."""
        command = [*self.program, *map(str, arguments)]
        options = {"env": self.environment(), "cwd": self.folder, "timeout": PATIENCE}
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, **options)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    def launch(self, *flags):
        """Start a worker, without waiting for it."""
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker([*self.program, "run", *flags], self.environment(), log))
        return self.workers[-1]

    def start(self, *flags, count=1):
        """Start workers, wait until they are ready, and return the first."""
        started = [self.launch(*flags) for _ in range(count)]
        self.wait(lambda: all(worker.ready for worker in started), "the workers to be ready")
        return started[0]

    def stop(self):
        """Stop every worker, and require that each ends well."""
        running = [worker for worker in self.workers if worker.running]
        for worker in running:
            worker.process.terminate()
        assert [worker.end() for worker in running] == [0] * len(running)

    def wait(self, condition, what, seconds=PATIENCE):
        """Poll until `condition` gives a true value, and return that."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            for worker in self.workers:
                assert worker.running or worker.expected_to_end, f"A worker ended:\n{worker.log[-3000:]}"
            assert time.monotonic() < deadline, f"Waited {seconds} s for {what}. {self.status()}"
            time.sleep(0.15)
        return value

    def status(self):
        async def read():
            async with watch(self.services) as watcher:
                return await watcher.status()

        return asyncio.run(read())

    def drain(self, seconds=PATIENCE):
        """Wait until all input is applied and its records are published, and return the status."""
        return self.wait(lambda: (status := self.status()).lag == 0 and status, "the lag to be 0", seconds)

    def create_topics(self, **partitions):
        """Make topics by role, as in votes=3."""
        named = {"origin": f"{self.name}.origin"}
        wanted = [NewTopic(named.get(role) or self.services.topic(role), count) for role, count in partitions.items()]
        for creation in self.admin.create_topics(wanted).values():
            creation.result()
        self.wait(lambda: {new.topic for new in wanted} <= self.admin.list_topics().topics.keys(), "the topics")

    def producer(self, **config):
        return Producer(self._client | {"enable.idempotence": True, "message.max.bytes": 8 << 20} | config)

    def produce(self, messages, role="votes", key=lambda message: None, producer=None, **placing):
        """Publish bytes or None as they are, and anything else as JSON, with librdkafka."""
        producer, failures = self.producer() if producer is None else producer, []
        for message in messages:
            value = message if message is None or isinstance(message, bytes) else json.dumps(message)
            topic = self.services.topic(role)
            producer.produce(topic, value, key(message), on_delivery=lambda error, _: failures.append(error), **placing)
        assert (producer.flush(PATIENCE), [failure for failure in failures if failure]) == (0, [])

    def partitions(self, role):
        topic = self.services.topic(role)
        return [TopicPartition(topic, n, OFFSET_BEGINNING) for n in self.admin.list_topics().topics[topic].partitions]

    def read(self, role):
        """Every record in a topic now, repeats too. Each partition's are in order."""
        reading = {"enable.partition.eof": True, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        consumer = Consumer(self._client | reading | {"group.id": f"{self.name}.test", "fetch.queue.backoff.ms": 10})
        consumer.assign(partitions := self.partitions(role))
        records, unfinished, deadline = [], {part.partition for part in partitions}, time.monotonic() + PATIENCE
        while unfinished:
            assert time.monotonic() < deadline, f"Could not read the {role} topic"
            for message in consumer.consume(10_000, 0.02):
                if not message.error():
                    records.append(json.loads(message.value()))
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        consumer.close()
        return records

    def lists(self):
        """The items of each list as it stands in the topic, by signal, venue and category. Emptied lists too."""
        return Results.lists_of(self.read("rankings"))

    def scores(self):
        """Each item's score record of the highest version, by signal and item."""
        return Results.latest_of(self.read("scores"))

    def wait_for_scores(self, replayed, read=None):
        """Wait until the topic, or the table that `read` gives, has a replay's tallies and states."""
        with suppress(AssertionError):
            self.wait(lambda: not replayed.differing_scores((read or self.scores)()), "the scores", 90)
        assert replayed.differing_scores((read or self.scores)()) == {}

    def wait_for_lists(self, expected):
        """Wait until the lists that have items are these, in any order: live scores may differ from a replay's."""

        def members(lists):
            return {name: set(items) for name, items in lists.items() if items}

        self.wait(lambda: members(self.lists()) == members(expected), f"the lists to be {expected}", 60)

    def refusal(self, *arguments, status=1):
        """The message of a command that must fail. It may follow a worker's log, but is one line."""
        lines = self.run(*arguments, status=status).stderr.splitlines()
        assert [line for line in lines if line.startswith("streamproc: ")] == lines[-1:] != []
        return lines[-1]

    def results(self, *, rescored=False):
        """What the workers have made, once the lag is 0. `rescored` allows a repeated id to differ."""
        status = self.drain()
        self.run("profiles", "--out", "live-profiles.jsonl")
        profiles = read_lines(self.folder / "live-profiles.jsonl")
        return Results(self.read("predictions"), profiles, self.read("rankings"), status, rescored=rescored)

    def write(self, events, name="log.jsonl"):
        """Write a log, and give its path."""
        (path := self.folder / name).write_text("".join(json.dumps(event) + "\n" for event in events))
        return path

    def send(self, events):
        self.run("send", self.write(events, "sent.jsonl"))

    def replay(self, events):
        """What a clean replay makes of these events, under the same settings."""
        log, rules = self.write(events), {key: value for key, value in self.settings.items() if hasattr(Rules, key)}
        if (key := (hash(log.read_bytes()), *rules.items())) not in _replays:
            outputs = {
                kind: self.folder / f"replayed-{kind}.jsonl" for kind in ("out", "profiles", "rankings", "scores")
            }
            self.run("replay", log, *(f"--{kind}={path}" for kind, path in outputs.items()))
            *records, scores = map(read_lines, outputs.values())
            _replays[key] = Results(*records, scores=scores)
        return _replays[key]

    def close(self):
        """End the workers, print their logs for pytest to show on a failure, and delete the name's topics."""
        for number, worker in enumerate(self.workers):
            worker.kill()
            print(f"--- worker {number} of {self.name}\n{worker.log[-6000:]}")
        if topics := [topic for topic in self.admin.list_topics(timeout=30).topics if topic.startswith(self.name)]:
            for deletion in self.admin.delete_topics(topics).values():
                deletion.exception()
