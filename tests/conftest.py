"""Real servers shared by the whole run. A test that stops or reconfigures a server starts its own from deploy.local."""

import os
import uuid
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from deploy.local import Kafka, Redis

pytest.register_assert_rewrite("tests.integration.deployment", "tests.integration.results")

from tests.integration.deployment import Deployment  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--one-broker", action="store_true", help="start one Kafka for all the processes of pytest-xdist")


def pytest_configure(config):
    if config.getoption("--one-broker") and "STREAMPROC_TEST_KAFKA" not in os.environ:
        config.add_cleanup((stack := ExitStack()).close)
        folder = Path(stack.enter_context(TemporaryDirectory()))
        os.environ["STREAMPROC_TEST_KAFKA"] = stack.enter_context(Kafka(folder)).address


def pytest_collection_modifyitems(items):
    """Begin with the longest, so that no process is left to run them alone at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("chaos"))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker at `.address`: the one that STREAMPROC_TEST_KAFKA names, or else a new one."""
    if address := os.environ.get("STREAMPROC_TEST_KAFKA"):
        yield SimpleNamespace(address=address)
    else:
        with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
            yield broker


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """A Redis at `.url`."""
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def name():
    """A value for --name that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def deploy(tmp_path, kafka, redis_server, name):
    """Makes a Deployment with the given settings, on the shared servers unless `broker` or `redis` names another."""
    with ExitStack() as stack:

        def make(broker=kafka.address, **settings):
            settings = {"name": name, "redis": redis_server.url, **settings}
            return stack.enter_context(closing(Deployment(tmp_path / settings["name"], broker, **settings)))

        yield make


@pytest.fixture
def site(deploy):
    """A Deployment with the usual settings."""
    return deploy()
