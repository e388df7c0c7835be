"""`streamproc serve` as its own process, on real Kafka and Redis."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import msgspec
import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.live import Streamproc
from deploy.local import free_port


class Web(Streamproc):
    """A server, and requests to it."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=30))

    def ask(self, path, body=None, **headers):
        """The status and JSON of a GET, or with a body of a POST."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if body is not None:
            headers.setdefault("Content-Type", "application/json")
            body = json.dumps(body) if isinstance(body, dict | list) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    def listed(self, query=""):
        return [each["item"] for each in self.ask(f"/v1/rankings{query}")[1]["items"]]


class Deployment:
    """One name's topics, servers and workers."""

    def __init__(self, stack, folder, kafka, redis, name):
        self._stack, self._folder, self.kafka, self.name = stack, folder, kafka, name
        self.flags = ["--kafka", kafka, "--redis", redis, "--name", name]
        self._producer = None

    def start(self, *arguments):
        port = free_port()
        server = Web(self._folder / str(port), [arguments[0], *self.flags, *arguments[1:]], port)
        return self._stack.enter_context(server)

    def serve(self, *flags):
        return self.start("serve", *flags)

    def run(self, *flags):
        return self.start("run", "--partitions", "2", *flags)

    def refuse(self, *flags):
        command = [sys.executable, "-m", "streamproc", "serve", *self.flags, *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    def create(self, *roles):
        admin = AdminClient({"bootstrap.servers": self.kafka})
        for created in admin.create_topics([NewTopic(f"{self.name}.{role}", 2) for role in roles]).values():
            created.result()

    def emit(self, *records):
        """Publish records as a worker would."""
        if self._producer is None:
            self.create("predictions", "rankings")
            self._producer = Producer({"bootstrap.servers": self.kafka, "log_level": 0})
        for record in records:
            topic, key = ("rankings", "list") if record.kind == "ranking" else ("predictions", record.item)
            self._producer.produce(f"{self.name}.{topic}", msgspec.json.encode(record), key)
        assert self._producer.flush(30) == 0

    def published(self):
        """The key and event of each message on the votes topic, as another client reads them."""
        config = {"bootstrap.servers": self.kafka, "group.id": self.name, "enable.partition.eof": True}
        with closing(Consumer(config | {"enable.auto.commit": False})) as consumer:
            topic, found = f"{self.name}.votes", []
            unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
            while unread:
                message = consumer.poll(30)
                if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    found.append((message.key().decode(), json.loads(message.value())))
            return found


@pytest.fixture
def deploy(tmp_path, redis_server, name):
    """Makes a deployment on the broker at this address."""
    with ExitStack() as stack:
        yield lambda address: Deployment(stack, tmp_path, address, redis_server.url, name)


@pytest.fixture
def site(deploy, kafka):
    return deploy(kafka.address)


@pytest.fixture
def vote():
    return lambda item="42", user="ada", **more: (
        {"type": "vote", "user": user, "item": item, "value": 1, "ts": time.time()} | more
    )
