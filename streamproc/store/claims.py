"""Claiming shards and partitions, and committing to them. docs/guarantees.md gives the order of a commit.

A commit is a transaction rather than a script, as Lua would hash every byte of it. It is fenced by WATCH: on one
connection that is never reopened, the worker watches `owners`, checks that it is still there, and only then commits.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec
import numpy as np
from hiredis import pack_command
from redis.exceptions import TimeoutError as RedisTimeoutError

from streamproc.jit import Array
from streamproc.store.commits import Commit, split
from streamproc.store.connection import Connection
from streamproc.store.layout import KEYS, Meta, PartitionState, ShardState, decode_partitions, decode_shards

_CLAIM, _NAMING = (files(__package__).joinpath(name).read_text() for name in ("claim.lua", "naming.lua"))
_CLAIM_KEYS = ("meta", "owners", "own_commits", "best", "counts", "shards", "partitions", "outbox")
_PATIENCE_SECONDS = 20


class FencedError(Exception):
    """What this worker has in memory is no longer what Redis holds. It must drop it all and claim again."""


class HoleError(FencedError):
    """Part of the log, the lessons or the snapshot is missing. Once, it was trimmed while being read."""


class Claimed(NamedTuple):
    """What Redis held at a claim."""

    shards: dict[int, ShardState]
    partitions: dict[str, PartitionState]
    outbox: dict[str, bytes]  # oldest first: records that may not have reached Kafka


class CommitReply(NamedTuple):
    """What Redis held just after a commit."""

    outbox_field: str  # where the commit's records wait
    entries: list[bytes]  # of the log, from after the worker's cursor to before its own
    lessons: list[bytes]  # likewise
    counts: dict[str, int]
    shards: dict[int, ShardState]  # these two only if the worker has peers
    partitions: dict[str, PartitionState]


def position_id(position: int) -> str:
    """The stream id of a position in the log, the lessons or the journal. Positions count from 1, with no gaps."""
    return f"0-{position}"


def _fields(flat: list[Any]) -> dict[Any, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


class Claim:
    """One worker's right to write, until another claims any part of it."""

    def __init__(self, connection: Connection, line: Any, owns: Sequence[str]) -> None:
        self._connection, self._line, self._owns = connection, line, owns
        self._token, self._own_commits, self._commits = secrets.token_hex(8), 0, 0
        self._keys = {key: connection.key(key) for key in KEYS}
        self._is_watching = False

    async def take(self, meta: Meta) -> Claimed:
        """Make the claim, on the state that has this meta."""
        keys = [self._keys[key] for key in _CLAIM_KEYS]
        (reply,) = await self._ask(
            ("EVAL", _CLAIM, len(keys), *keys, msgspec.json.encode(meta), self._token, *self._owns)
        )
        if reply is None:
            raise FencedError
        self._commits, (shards, partitions, outbox) = reply[0], map(_fields, reply[1:])
        unsent = {field.decode(): records for field, records in sorted(outbox.items())}
        return Claimed(decode_shards(shards), decode_partitions(partitions), unsent)

    async def commit(
        self, commit: Commit, after: tuple[int, int] | None = None, *, has_peers: bool = False
    ) -> CommitReply:
        """Commit, and fetch the log's entries and the lessons that come `after` these two positions."""
        keys, field = self._keys, f"{self._commits:016}{self._token}"
        streams = dict(zip(("log", "lessons"), after or (), strict=False))
        reads = [("XRANGE", keys[name], position_id(position + 1), "+") for name, position in streams.items()]
        checks = [("HGETALL", keys[name]) for name in (("shards", "partitions") if has_peers else ())]
        transaction = [
            ("MULTI",),
            *reads,
            *self._writes(commit, field),
            *checks,
            ("HGETALL", keys["counts"]),
            ("EXEC",),
        ]
        results = None
        while results is None:  # any worker's claim aborts it
            if not self._is_watching:
                self._require_owned(await self._ask(*self._watch()))
            *_, results, _, owners, own_commits = await self._ask(*transaction, *self._watch())
            self._own_commits += results is not None
            self._is_watching = self._owns_all(owners, own_commits)
        for result in results:
            if isinstance(result, Exception):
                with self._connection.asking():
                    raise result
        counts = {name.decode(): int(count) for name, count in _fields(results[-1]).items()}
        self._commits = counts["commits"]
        fetched = [[blob for _, (_, blob) in found] for found in results[: len(reads)]]
        for (name, position), blobs, own in zip(streams.items(), fetched, (commit.entry, commit.lessons), strict=False):
            if position + len(blobs) + bool(own) != counts.get(name, 0):
                raise HoleError
        entries, lessons = fetched or ([], [])
        if not has_peers:
            return CommitReply(field, entries, lessons, counts, {}, {})
        shards, partitions = map(_fields, results[-3:-1])
        return CommitReply(field, entries, lessons, counts, decode_shards(shards), decode_partitions(partitions))

    async def find_closed(self, keys: Array) -> Array:
        """Those of these items that have closed."""
        (found,) = await self._ask(("SMISMEMBER", self._keys["closed"], *split(keys)))
        return keys[np.array(found, np.bool_)]

    def _writes(self, commit: Commit, field: str) -> Iterator[tuple[Any, ...]]:
        keys = self._keys
        yield "HINCRBY", keys["own_commits"], self._token, 1
        yield "HINCRBY", keys["counts"], "commits", 1
        for name, blob in (("log", commit.entry), ("lessons", commit.lessons), ("journal", commit.notes)):
            if blob:
                yield "XADD", keys[name], "0-*", "", blob
                yield "HINCRBY", keys["counts"], name, 1
        if commit.records:
            yield "HSET", keys["outbox"], field, commit.records
        if commit.erasures or commit.namings:
            yield "EVAL", _NAMING, 2, keys["names"], keys["forgotten"], commit.erasures, commit.namings, commit.names
        for command, key, *arguments in commit.writes:
            yield command, keys[key], *arguments
        if commit.snapshot_is_whole:
            yield "RENAME", keys["draft"], keys["snapshot"]

    def _watch(self) -> list[tuple[Any, ...]]:
        keys = self._keys
        return [
            ("WATCH", keys["owners"], keys["meta"]),
            ("HMGET", keys["owners"], *self._owns),
            ("HGET", keys["own_commits"], self._token),
        ]

    def _owns_all(self, owners: list[bytes | None], own_commits: bytes | None) -> bool:
        """The count of this worker's commits differs if Redis has fallen back to an earlier state."""
        return set(owners) == {self._token.encode()} and own_commits == b"%d" % self._own_commits

    def _require_owned(self, watched: list[Any]) -> None:
        if not self._owns_all(*watched[1:]):
            raise FencedError

    async def _ask(self, *commands: tuple[Any, ...]) -> list[Any]:
        line = self._line
        with self._connection.asking():
            if not line.is_connected:  # the client would connect again, without the WATCH
                raise FencedError
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await line.send_packed_command(map(pack_command, commands), check_health=False)
                    return [await line.read_response() for _ in commands]
            except BaseException as error:
                await line.disconnect(nowait=True)  # replies may be left unread
                if isinstance(error, TimeoutError):
                    raise RedisTimeoutError("no reply in time") from None
                raise


@asynccontextmanager
async def claiming(connection: Connection, owns: Sequence[str]) -> AsyncIterator[Claim]:
    """A claim that is yet to be taken, on a connection of its own."""
    line = connection.redis.connection_pool.make_connection()
    try:
        with connection.asking():
            await line.connect()
        line.socket_timeout = None  # a claim times each exchange as a whole
        yield Claim(connection, line, owns)
    finally:
        await line.disconnect(nowait=True)
