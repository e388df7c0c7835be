"""`streamproc serve` as its own process, on real Kafka and Redis."""

import json
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from deploy.live import Streamproc
from deploy.local import MySQL, Postgres, free_port
from deploy.local.install import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
ROLES = {"score": "scores", "ranking": "rankings"}

expect.set_options(timeout=60_000)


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
            of.create_topics(predictions=2, scores=2, rankings=1)
        records = msgspec.to_builtins(records)
        for role in ("scores", "predictions", "rankings"):
            if own := [each for each in records if ROLES.get(each["kind"], "predictions") == role]:
                of.produce(own, role, key=lambda each: each.get("item"))

    return publish


@pytest.fixture
def vote():
    return lambda item="42", user="ada", **more: (
        {"type": "vote", "user": user, "item": item, "value": 1, "ts": time.time()} | more
    )


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """A page that must raise no error, open no dialog and load from no other host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(params=["postgresql", "mysql", "sqlite"])
def database_url(request, tmp_path, name):
    """An empty database of each kind."""
    if request.param == "mysql":
        with MySQL(tmp_path / "mysql") as server:
            yield server.url
    elif request.param == "postgresql":
        yield request.getfixturevalue("postgres").create_database(name)
    else:
        yield f"sqlite:///{tmp_path}/site.db"
