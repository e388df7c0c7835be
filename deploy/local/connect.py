"""Kafka Connect with Debezium's connectors for PostgreSQL and MySQL."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from deploy.local.install import java_libraries, require
from deploy.local.kafka import SMALL_JVM, write_properties
from deploy.local.server import HOST, Server, free_port, wait_until

POM = Path(__file__).with_name("connect.pom.xml")
_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Connect(Server):
    """One standalone worker for the broker at `kafka`. Its connectors come back after a restart, at their offsets."""

    def __init__(self, folder: Path, kafka: str) -> None:
        super().__init__(folder)
        self.url = f"http://{HOST}:{free_port()}"
        self._connectors: dict[str, Mapping[str, object]] = {}
        self._properties = self.folder / "worker.properties"
        properties = {
            "bootstrap.servers": kafka,
            "listeners": self.url,
            "key.converter": _JSON,
            "value.converter": _JSON,
            "offset.storage.file.filename": self.folder / "offsets",
            "offset.flush.interval.ms": 1000,
            "plugin.discovery": "service_load",
        }
        write_properties(self._properties, properties)

    def command(self) -> list[str]:
        java = [require("java"), *SMALL_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return [*java, "-cp", f"{java_libraries(POM)}/*", main, str(self._properties), *map(str, self._files())]

    def ready(self) -> bool:
        try:
            return bool(self.ask("GET", "/health")["status"] == "healthy")
        except (OSError, RuntimeError):
            return False

    def add(self, name: str, config: Mapping[str, object]) -> None:
        """Starts a connector, whose topics are made as it needs them, and returns once its task runs."""
        making = {"topic.creation.default.replication.factor": 1, "topic.creation.default.partitions": 1}
        self._connectors[name] = {key: str(value) for key, value in {**making, **config}.items()}
        self.ask("PUT", f"/connectors/{name}/config", self._connectors[name])
        wait_until(lambda: self.is_running(name), f"the connector {name} to start (see {self.log})")

    def remove(self, name: str) -> None:
        del self._connectors[name]
        self.ask("DELETE", f"/connectors/{name}")

    def is_running(self, name: str) -> bool:
        """Whether a connector's task runs. Raises RuntimeError if it has failed."""
        tasks = self.ask("GET", "/connectors?expand=status").get(name, {}).get("status", {}).get("tasks", [])
        for task in tasks:
            if task["state"] == "FAILED":
                raise RuntimeError(f"The connector {name} failed: {task['trace'][:3000]}")
        return any(task["state"] == "RUNNING" for task in tasks)

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """One call of its REST API."""
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
                return json.loads(reply.read() or "null")
        except HTTPError as reply:
            raise RuntimeError(f"Kafka Connect refused {method} {path}: {reply.read().decode()}") from None

    def _files(self) -> list[Path]:
        files = [self.folder / f"{name}.json" for name in self._connectors]
        for file, (name, config) in zip(files, self._connectors.items(), strict=True):
            file.write_text(json.dumps({"name": name, "config": config}))
        return files
