"""Redis: standalone, under a Sentinel, and as a Cluster."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from deploy.local.certificates import Certificates
from deploy.local.install import require
from deploy.local.server import HOST, Server, free_port, wait_until

SLOTS = 16384


class Redis(Server):
    """A server at `url`. It keeps nothing across a restart unless `aof` is set, which syncs every write.

    With `tls` it speaks TLS only. `config` adds or replaces lines of redis.conf.
    """

    def __init__(
        self,
        folder: Path,
        *,
        aof: bool = False,
        password: str | None = None,
        tls: Certificates | None = None,
        config: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(folder)
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.password = password
        self.tls = tls
        login = f":{quote(password, safe='')}@" if password else ""
        self.url = f"redis://{login}{self.address}/0"
        lines: dict[str, object] = {"bind": HOST, "port": self.port, "save": '""', "repl-diskless-sync-delay": 0}
        if aof:
            lines |= {"appendonly": "yes", "appendfsync": "always"}
        if password:
            lines |= dict.fromkeys(["requirepass", "masterauth"], _quoted(password))
        if tls:
            self.url = f"rediss://{login}{self.address}/0?ssl_ca_certs={quote(str(tls.ca))}"
            lines |= {"port": 0, "tls-port": self.port, "tls-auth-clients": "no", "tls-ca-cert-file": _quoted(tls.ca)}
            lines |= dict.fromkeys(["tls-cert-file", "tls-key-file"], _quoted(tls.server))
            lines |= dict.fromkeys(["tls-replication", "tls-cluster"], "yes")
        self._config = self.folder / "redis.conf"
        self._config.write_text("".join(f"{key} {value}\n" for key, value in {**lines, **(config or {})}.items()))

    def command(self) -> list[str]:
        return [require("redis-server"), str(self._config)]

    def client(self) -> redis.Redis:
        """A new client of this one server, which does not retry."""
        return redis.Redis.from_url(self.url, socket_timeout=10, retry=Retry(NoBackoff(), 0))

    def call(self, *command: object) -> Any:
        """Runs one command on a connection of its own."""
        with self.client() as client:
            return client.execute_command(*command)

    def ready(self) -> bool:
        try:
            return bool(self.call("PING"))
        except (redis.ConnectionError, redis.TimeoutError):
            return False


class Watcher(Redis):
    """The Sentinel process itself."""

    def command(self) -> list[str]:
        return [*super().command(), "--sentinel"]


class Group(ABC):
    """Several servers that start and end together. Each of `nodes` can also be stopped or killed alone."""

    nodes: list[Redis]

    @abstractmethod
    def _join(self) -> None:
        """Returns once the running nodes work as one."""

    def start(self) -> Self:
        for node in self.nodes:
            node.start()
        self._join()
        return self

    def stop(self) -> None:
        for node in reversed(self.nodes):
            node.stop()

    def kill(self) -> None:
        for node in reversed(self.nodes):
            node.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Sentinel(Group):
    """A primary and a replica, which a Sentinel at `address` knows as `service`. Options are those of `Redis`.

    The password and TLS apply to the Sentinel too.
    """

    service = "primary"

    def __init__(self, folder: Path, *, config: Mapping[str, object] | None = None, **options: Any) -> None:
        first = Redis(folder / "first", config=config, **options)
        second = Redis(folder / "second", config={**(config or {}), "replicaof": f"{HOST} {first.port}"}, **options)
        watch = {"monitor": f"{HOST} {first.port} 1", "down-after-milliseconds": 1000, "failover-timeout": 3000}
        if first.password:
            watch["auth-pass"] = _quoted(first.password)
        lines = {f"sentinel {key} {self.service}": value for key, value in watch.items()}
        self.sentinel = Watcher(folder / "sentinel", password=first.password, tls=first.tls, config=lines)
        self.address = self.sentinel.address
        self.nodes = [first, second, self.sentinel]

    @property
    def primary(self) -> Redis:
        """The server that the Sentinel now names as the primary."""
        _, port = self.sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service)
        return next(node for node in self.nodes if node.port == int(port))

    @property
    def replica(self) -> Redis:
        primary = self.primary
        return next(node for node in self.nodes if node is not primary)

    def fail_over(self) -> None:
        """Kills the primary, waits for the replica to take over, and brings the old primary back as its replica."""
        old = self.primary
        old.kill()
        wait_until(lambda: self.primary is not old, "the Sentinel to promote the replica")
        old.start().call("REPLICAOF", HOST, self.primary.port)
        self._join()

    def _join(self) -> None:
        def can_fail_over() -> bool:
            with self.sentinel.client() as client:
                replicas = client.sentinel_slaves(self.service)
            return any(r["flags"] == "slave" and r.get("master-link-status") == "ok" for r in replicas)

        # A Sentinel asks its servers about their replicas every 10 seconds, unless told otherwise.
        self.sentinel.call("SENTINEL", "DEBUG", "INFO-PERIOD", 200)
        wait_until(can_fail_over, "the Sentinel to see a replica in step")


class Cluster(Group):
    """Three primaries that share the hash slots. `url` names the first. Options are those of `Redis`."""

    def __init__(self, folder: Path, *, config: Mapping[str, object] | None = None, **options: Any) -> None:
        self._buses = [free_port() for _ in range(3)]
        lines = {"cluster-enabled": "yes", "cluster-announce-ip": HOST, **(config or {})}
        self.nodes = [Redis(folder / str(bus), config={**lines, "cluster-port": bus}, **options) for bus in self._buses]
        self.url = self.nodes[0].url
        self.address = self.nodes[0].address

    def _join(self) -> None:
        if not int(self.nodes[0].call("CLUSTER INFO")["cluster_slots_assigned"]):
            count = len(self.nodes)
            for index, node in enumerate(self.nodes):
                node.call("CLUSTER", "ADDSLOTSRANGE", SLOTS * index // count, SLOTS * (index + 1) // count - 1)
                node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for node, bus in zip(self.nodes[1:], self._buses[1:], strict=True):
                self.nodes[0].call("CLUSTER", "MEET", HOST, node.port, bus)
        wait_until(
            lambda: all(node.call("CLUSTER INFO")["cluster_state"] == "ok" for node in self.nodes),
            "the Cluster's nodes to meet",
        )


def _quoted(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)
