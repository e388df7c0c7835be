"""Claiming shards and partitions, and committing to them. docs/guarantees.md gives the order of a commit."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import orjson

from streamproc.engine.changes import Changes
from streamproc.jit import Array
from streamproc.store.connection import Connection
from streamproc.store.layout import (
    JOURNALS,
    KEYS,
    Meta,
    PartitionState,
    ShardState,
    decode_partitions,
    decode_shards,
    pack,
)

_KEY_NUMBERS = {key: number for number, key in enumerate((*KEYS, *JOURNALS), 1)}
_MOST_ARGUMENTS = 4000  # Lua cannot spread many more


class FencedError(Exception):
    """What this worker has in memory is no longer what Redis holds. It must drop it all and claim again."""


def _script(name: str) -> str:
    # The first line makes a full server refuse the script before it starts.
    return f"#!lua\nlocal {', '.join(KEYS)} = unpack(KEYS)\n" + files(__package__).joinpath(name).read_text()


@dataclass
class Commit:
    """Writes that take effect together."""

    entry: bytes = b""  # for the log
    lessons: bytes = b""
    records: bytes = b""  # for the outbox
    namings: bytes = b""
    names: bytes = b""
    erasures: bytes = b""
    writes: list[Any] = field(default_factory=list)

    def write(self, command: str, key: str, *arguments: Any) -> None:
        """Add a Redis command on one of the name's keys."""
        self.writes += (len(arguments), command, _KEY_NUMBERS[key], *arguments)

    def write_each(self, command: str, key: str, arguments: Iterable[Any]) -> None:
        """Add a command that takes any number of arguments or of pairs, if there are any."""
        listed = list(arguments)
        for start in range(0, len(listed), _MOST_ARGUMENTS):
            self.write(command, key, *listed[start : start + _MOST_ARGUMENTS])

    def set_fields(self, key: str, values: dict[Any, Any]) -> None:
        """Set fields of a hash."""
        self.write_each("HSET", key, chain.from_iterable(values.items()))

    def count(self, **amounts: int) -> None:
        """Add to counters."""
        for name, amount in amounts.items():
            if amount:
                self.write("HINCRBY", "counts", name, amount)

    def add_changes(self, changes: Changes) -> None:
        """Add an engine's changes."""
        for shard, notes in changes.notes.items():
            self.write("XADD", JOURNALS[shard], pack(notes.arrays, notes.names))
        if changes.lessons:
            self.lessons = pack(changes.lessons)
            self.count(lesson_bytes=len(self.lessons) + 16)
        if len(changes.switches):
            latest = dict(zip(split(changes.switches["key"]), changes.switches, strict=True))
            self.set_fields("switches", {key: row.tobytes() for key, row in latest.items() if row["value"] >= 0})
            self.write_each("HDEL", "switches", (key for key, row in latest.items() if row["value"] < 0))
        self.write_each("SADD", "closed", split(changes.closures))
        self.set_fields("labels", changes.labels)
        self.namings, self.names = changes.namings.tobytes(), changes.names.tobytes()
        self.erasures = changes.erasures.tobytes()


def split(keys: Array) -> list[bytes]:
    """Keys as the 8-byte strings that Redis holds."""
    return list(keys.astype("<i8").view("V8").tolist())


class Claimed(NamedTuple):
    """What Redis held at a claim."""

    shards: dict[int, ShardState]
    partitions: dict[str, PartitionState]
    outbox: dict[int, bytes]  # by commit, oldest first: records that may not have reached Kafka


class Standing(NamedTuple):
    """What Redis held just after a commit."""

    entries: list[bytes]  # of the log, from after the worker's cursor to before its own
    lessons: list[bytes]  # likewise
    counts: dict[str, int]
    log: list[int]  # the positions still in the log
    shards: dict[int, ShardState]  # these two only if the worker has peers
    partitions: dict[str, PartitionState]


class Claim:
    """One worker's right to write, until another claims any part of it."""

    def __init__(self, connection: Connection, meta: Meta, owns: Sequence[str]) -> None:
        self._connection, self._meta, self._owns = connection, meta, owns
        self._token, self._turn = secrets.token_hex(8), 0
        self._keys = [connection.key(key) for key in _KEY_NUMBERS]
        self._commit = connection.redis.register_script(_script("commit.lua"))

    async def take(self) -> Claimed:
        """Make the claim."""
        arguments = [msgspec.json.encode(self._meta), self._token, *self._owns]
        with self._connection.asking():
            reply = await self._connection.redis.eval(_script("claim.lua"), len(self._keys), *self._keys, *arguments)
        if reply is None:
            raise FencedError
        shards, partitions, outbox = (dict(zip(flat[::2], flat[1::2], strict=True)) for flat in reply)
        return Claimed(
            decode_shards(shards),
            decode_partitions(partitions),
            dict(sorted((int(commit), records) for commit, records in outbox.items())),
        )

    async def commit(self, commit: Commit, cursor: int, learned: int | None, *, has_peers: bool) -> Standing:
        """Commit, and fetch the log after `cursor`, and the lessons after `learned` unless that is None."""
        head = {"token": self._token, "turn": str(self._turn), "owns": self._owns, "has_peers": has_peers}
        head |= {"cursor": cursor, "learns": learned is not None, "learned": learned}
        blobs = (commit.entry, commit.lessons, commit.records, commit.namings, commit.names, commit.erasures)
        with self._connection.asking():
            reply = await self._commit(self._keys, [orjson.dumps(head), *blobs, *commit.writes])
        if reply is None or None in reply[1]:
            raise FencedError
        self._turn += 1
        standing = msgspec.msgpack.decode(reply[0])
        return Standing(
            reply[1],
            reply[2],
            {name: int(count) for name, count in standing["counts"].items()},
            list(map(int, standing["log"])),
            decode_shards(standing["shards"] or {}) if has_peers else {},
            decode_partitions(standing.get("partitions") or {}),
        )
