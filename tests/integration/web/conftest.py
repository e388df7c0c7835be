"""`streamproc serve` as its own process, on real Kafka and Redis."""

import json
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import msgspec
import pytest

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


@pytest.fixture
def serve(site):
    """Starts a server for the site, or for the deployment `of`, with these flags."""
    with ExitStack() as stack:

        def start(*flags, of=site, command="serve"):
            port, services = free_port(), [f"--{key}={of.settings[key]}" for key in ("kafka", "redis", "name")]
            return stack.enter_context(Web(of.folder / str(port), [command, *services, *flags], port))

        yield start


@pytest.fixture
def emit(site):
    """Publishes records as a worker would, for the site or for the deployment `of`."""

    def publish(*records, of=site):
        if of.services.topic("rankings") not in of.admin.list_topics().topics:
            of.create_topics(predictions=2, rankings=1)
        records = msgspec.to_builtins(records)
        of.produce([each for each in records if "item" in each], "predictions", key=lambda each: each["item"])
        of.produce([each for each in records if "items" in each], "rankings")

    return publish


@pytest.fixture
def vote():
    return lambda item="42", user="ada", **more: (
        {"type": "vote", "user": user, "item": item, "value": 1, "ts": time.time()} | more
    )
