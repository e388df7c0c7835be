"""What is kept in Redis, and in what form. docs/architecture.md describes each key."""

import os
import secrets
from typing import Any

import msgspec

from streamproc.errors import StreamprocError
from streamproc.events.times import NEVER
from streamproc.settings import BOUND_RULES, Rules
from streamproc.store.connection import Connection

FORMAT = 2
SHARDS = 16

KEYS = (
    *("meta", "counts", "owners", "own_commits", "partitions", "topics", "shards", "log", "outbox", "best", "spread"),
    *("lessons", "snapshot", "draft", "restrictions", "closed", "labels", "names", "forgotten", "journal"),
    "was_reset",
)
KEYS_OF_FORMAT_1 = ("turns", "switches")
MIGRATED_KEYS = ("log", "lessons", "journal", "snapshot", "outbox", "restrictions")  # each waits under "unmigrated:"


class Meta(msgspec.Struct, frozen=True):
    """What never changes in a name's state, once it is whole."""

    format: int
    secret: bytes  # keys the hashes of ids
    rules: dict[str, int | float]
    whole: bool = True  # false while a history is being loaded
    history_end: int = -NEVER
    migrating: bool = False  # true while some values still have the format before

    @property
    def from_history(self) -> bool:
        return self.history_end > -NEVER


class PartitionState(msgspec.Struct, frozen=True, array_like=True):
    """How far an input partition has been read into the log."""

    offset: int
    progress: int = -NEVER  # the event time it has reached
    latest: int = -NEVER  # the latest event time it has held
    mark: tuple[int, int] | None = None  # the offset and checksum of its last message


class ShardState(msgspec.Struct, frozen=True, array_like=True):
    """How far a shard has got. Stream time and the flags follow from the log alone."""

    cursor: int = 0  # the last entry of the log that it has read
    held: dict[int, int] = {}  # earlier entries that it has not finished, and how many of their events it has
    released: int = 0  # the events that have been let through to the engine, on all shards
    now: int = -NEVER
    undated: int | bool = 0  # like `open_items`; format 1 has a flag here
    votes_seen: bool = False
    likes_seen: bool = False
    lessons: int = 0  # the last lesson its worker has learned
    oldest: int = 0  # no earlier entry of the journal mentions one of its open items
    open_items: int = 0  # on its worker, and only in that worker's first shard
    at: int = 0  # the machine's time of the commit
    version: int = 0  # of its worker's last score record
    checked_topic: int = 0  # a hash of the scores topic that has been rid of the open items of earlier states


_decode_shard = msgspec.json.Decoder(ShardState).decode
_decode_partition = msgspec.json.Decoder(PartitionState).decode


def decode_shards(stored: dict[Any, Any]) -> dict[int, ShardState]:
    """The state of every shard, from the hash `shards`."""
    blank = dict.fromkeys(range(SHARDS), ShardState())
    return blank | {int(shard): _decode_shard(state) for shard, state in stored.items()}


def decode_partitions(stored: dict[Any, Any]) -> dict[str, PartitionState]:
    """The state of every partition, from the hash `partitions`."""
    return {os.fsdecode(name): _decode_partition(state) for name, state in stored.items()}


def new_meta(rules: Rules, *, whole: bool = True) -> Meta:
    """The meta of a state that starts now."""
    return Meta(FORMAT, secrets.token_bytes(16), {name: getattr(rules, name) for name in BOUND_RULES}, whole)


async def read_meta(connection: Connection) -> Meta | None:
    """The name's meta, if it has state that this release can open. It may need a migration first."""
    with connection.asking():
        stored = await connection.redis.get(connection.key("meta"))
    if stored is None:
        return None
    found = msgspec.json.decode(stored)["format"]
    if found > FORMAT:
        raise StreamprocError(f"The state of {connection.name} has format {found}, not {FORMAT}. Use a newer release")
    return msgspec.json.decode(stored, type=Meta)


def require_whole(meta: Meta, name: str) -> None:
    """Refuse state whose history was never fully loaded."""
    if not meta.whole:
        raise StreamprocError(
            f"The history of {name} is still loading, or its load was interrupted. "
            "Run `streamproc replay --redis` to its end, or `streamproc reset` to start without it"
        )


def partition_field(topic: str, partition: int) -> str:
    """An input partition's name in `partitions` and `owners`."""
    return f"{topic}/{partition}"
