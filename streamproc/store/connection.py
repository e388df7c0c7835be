"""Finding the Redis server that holds a name's keys, alone, behind Sentinel or in a Cluster.

All of a name's keys share one hash slot, so they are always on one server, and fall back together if it does.

redis-py's Sentinel and Cluster pools cannot serve: they reconnect by themselves, which would drop the WATCH that fences
a commit, and its Sentinel class reports a wrong password as a missing primary. So only its commands are used.
"""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.crc import key_slot

from streamproc.cancellation import heeding_cancellation
from streamproc.errors import StreamprocError, UnreachableError, UsageError
from streamproc.settings import Services

_TIMEOUT_SECONDS = 10
_REFUSALS = ("unknown command", "unknown subcommand", "DB index is out of range", "SELECT is not allowed")


class Location:
    """A Redis URL. It may list several hosts, of which any one is enough to find the rest."""

    def __init__(self, services: Services) -> None:
        try:
            url = urlsplit(services.redis)
        except ValueError:
            raise UsageError("--redis is not a URL. Percent-encode any special characters in its password") from None
        self.scheme, _, self.arrangement = url.scheme.partition("+")
        self._login, _, hosts = url.netloc.rpartition("@")
        if "@" in url.path + url.query + url.fragment:  # a password was cut short, and would pass for an address
            raise UsageError("--redis has a password with special characters in it. Percent-encode them")
        self.hosts, self._path, self._options = hosts.split(","), url.path, dict(parse_qsl(url.query))
        self.shown = hosts or url.path
        self._slot = key_slot(services.name.encode())
        self._sentinel_password = self._options.pop("sentinel_password", None)
        if self.arrangement == "sentinel":
            self._service, _, database = url.path.strip("/").partition("/")
            self._path = f"/{database}"
            if not self._service:
                raise UsageError("--redis must name the service: redis+sentinel://HOST:PORT,HOST:PORT/SERVICE")

    def client(self, host: str, *, sentinel: bool = False) -> Redis:
        """A client that never repeats a command: its caller must decide what a lost reply means."""
        login = f":{quote(self._sentinel_password or '', safe='')}" if sentinel else self._login
        url = f"{self.scheme}://{login}@{host}{'' if sentinel else self._path}?{urlencode(self._options)}"
        timeouts: dict[str, Any] = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
        try:
            client = Redis.from_url(url, protocol=2, retry=Retry(NoBackoff(), 0), **timeouts)
            client.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # checks the options
        except ValueError:
            raise UsageError("--redis is not a valid URL. Percent-encode any special characters in it") from None
        except TypeError:
            remedy = "Check their spelling, and that TLS options go with rediss://"
            raise UsageError(f"--redis has an unknown option among {', '.join(self._options)}. {remedy}") from None
        return client

    async def primary(self) -> str:
        """The host and port to write to now."""
        for host in self.hosts[:-1]:
            with suppress(exceptions.RedisError, OSError):
                return await self._ask(host)
        return await self._ask(self.hosts[-1])

    async def _ask(self, host: str) -> str:
        async with self.client(host, sentinel=self.arrangement == "sentinel") as client:
            ask: Any = client.execute_command
            if self.arrangement == "sentinel":
                found: Any = await client.sentinel_get_master_addr_by_name(self._service, return_responses=True)
                if not found:
                    raise StreamprocError(f"The Sentinel at {host} watches no service named {self._service}")
                return _address(host, *found)
            if not (await client.info("cluster")).get("cluster_enabled"):
                return host
            for first, last, owner, *_ in await ask("CLUSTER", "SLOTS"):
                if first <= self._slot <= last:
                    return _address(host, *owner[:2])
            raise exceptions.ClusterDownError("no node serves this name's slot")

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Turn the client's failures into our errors. They name the host, and never the password."""
        try:
            with heeding_cancellation():
                yield
        except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
            remedy = "Check the user and password in --redis, and the user's rights"
            raise StreamprocError(f"Redis at {self.shown} refused access ({_words(error)}). {remedy}") from None
        except exceptions.OutOfMemoryError:
            raise UnreachableError(f"Redis at {self.shown} is full. Raise its maxmemory") from None
        except exceptions.RedisError as error:
            if (cause := _words(error)).startswith(_REFUSALS):
                remedy = "Check the database in --redis, and that the server allows the command"
                raise StreamprocError(f"Redis at {self.shown} refused ({cause}). {remedy}") from None
            remedy = "Check that it is running, and the setting --redis"
            raise UnreachableError(f"Redis at {self.shown} cannot be used ({cause}). {remedy}") from None


def _words(error: Exception) -> str:
    """What Redis said, without any arguments that it repeats: one may be a password."""
    return " ".join(str(error).partition(", with args")[0].split())[:160].rstrip(".") or type(error).__name__


def _address(asked: str, host: bytes | str | None, port: bytes | int) -> str:
    name = os.fsdecode(host) if host else asked.rpartition(":")[0].strip("[]")  # no host means the one that was asked
    return f"[{name}]:{int(port)}" if ":" in name else f"{name}:{int(port)}"


class Connection:
    """A client of the server that holds a name's keys. Use it inside `asking`."""

    def __init__(self, location: Location, host: str, name: str) -> None:
        self._location, self._host, self.name = location, host, name
        self.redis: Any = location.client(host)
        self.asking = location.asking

    def key(self, part: str) -> str:
        """One of this name's keys."""
        return f"{{{self.name}}}:{part}"

    async def require_safe(self) -> None:
        """Refuse a server that could lose keys silently, or that is no longer the primary."""
        with self.asking():
            server = await self.redis.info("server") | await self.redis.info("memory")
            moved = await self._location.primary() != self._host
        if int(str(server["redis_version"]).partition(".")[0]) < 7:
            raise StreamprocError(f"Redis {server['redis_version']} is too old. Use 7.0 or later")
        # The other policies evict only keys that expire, and ours do not. Some managed services do not name theirs.
        if server.get("maxmemory_policy", "").startswith("allkeys"):
            raise StreamprocError(
                f"Redis may evict keys (maxmemory-policy {server['maxmemory_policy']}), which would lose state "
                "silently. Set maxmemory-policy to noeviction"
            )
        if moved:
            raise UnreachableError(f"Redis at {self._host} is no longer the primary")


@asynccontextmanager
async def connect_redis(services: Services) -> AsyncIterator[Connection]:
    """A connection, closed on leaving. After any error, connect again: the primary may have moved."""
    location = Location(services)
    with location.asking():
        connection = Connection(location, await location.primary(), services.name)
    try:
        yield connection
    finally:
        with suppress(exceptions.RedisError, OSError):
            await connection.redis.aclose()
