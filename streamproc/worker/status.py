"""How a name is doing, read from Kafka and Redis. It needs no worker, and changes nothing."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import msgspec

from streamproc.errors import StreamprocError, UsageError
from streamproc.events.times import MILLISECOND, NEVER, SECOND, wall_clock
from streamproc.kafka.connection import Kafka, connect
from streamproc.kafka.topics import INPUTS
from streamproc.settings import Services
from streamproc.settings.values import duration_text
from streamproc.store.connection import Connection, connect_redis
from streamproc.store.layout import (
    PartitionState,
    decode_partitions,
    decode_shards,
    partition_field,
    read_meta,
    require_whole,
)
from streamproc.worker.gaps import describe_gap, gaps

STALE_SECONDS = 10
_NEARLY_FULL = 0.85


class Status(msgspec.Struct):
    """`kafka` and `redis` are "ok" or the problem. `advice` says what to fix."""

    name: str
    kafka: str = "ok"
    redis: str = "ok"
    lag: int | None = None  # messages not yet read, events not yet applied, and commits not yet published
    events: int = 0
    late: int = 0
    rejected: int = 0
    open_items: int = 0
    undated: int = 0  # open, predicted items that are unlisted for having no time of publication
    voters: int = 0
    workers: int = 0
    stream_time: int | None = None  # in milliseconds
    idle_seconds: float | None = None  # since the quietest shard last committed
    rules: dict[str, float | str] = {}
    spread: list[int] = []  # voters by pi_conformer, in 20 steps from 0 to 1
    advice: list[str] = []


class Watcher:
    """Reads the status as often as asked, and connects again after a failure."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._stacks = {"redis": AsyncExitStack(), "kafka": AsyncExitStack()}
        self._clients: dict[str, Any] = {}

    async def close(self, *services: str) -> None:
        """Close these connections."""
        for service in services:
            self._clients.pop(service, None)
            await self._stacks[service].aclose()

    async def status(self) -> Status:
        """The status now. An outage is part of it, not an error."""
        status, stored = Status(self._services.name), _Stored()
        steps: Any = (("redis", connect_redis, _read_redis), ("kafka", connect, _read_kafka))
        for service, connector, read in steps:
            try:
                if service not in self._clients:
                    self._clients[service] = await self._stacks[service].enter_async_context(connector(self._services))
                await read(self._clients[service], status, stored)
            except UsageError:
                raise
            except StreamprocError as error:
                setattr(status, service, str(error))
                await self.close(service)
        return status


class _Stored(msgspec.Struct):
    topics: list[str] = []
    partitions: dict[str, PartitionState] = {}
    unfinished: int = 0


async def _read_redis(connection: Connection, status: Status, stored: _Stored) -> None:
    await connection.require_safe()
    with connection.asking():
        memory = await connection.redis.info("memory")
    if 0 < memory.get("maxmemory", 0) * _NEARLY_FULL < memory.get("used_memory", 0):
        share = memory["used_memory"] / memory["maxmemory"]
        status.advice.append(f"Redis is {share:.0%} full, and workers will wait once it is. Raise its maxmemory")
    meta = await read_meta(connection)
    if meta is None:
        status.advice.append(f"{status.name} has no state yet. Start `streamproc run`")
        return
    require_whole(meta, status.name)
    with connection.asking():
        async with connection.redis.pipeline() as reads:
            for key in ("counts", "shards", "partitions", "owners"):
                reads.hgetall(connection.key(key))
            reads.hlen(connection.key("outbox")).get(connection.key("topics")).get(connection.key("spread"))
            counts, shard_states, partitions, owners, outbox, topics, spread = await reads.execute()
    shards, now = decode_shards(shard_states), wall_clock()
    status.events, status.late, status.rejected, logged = (
        int(counts.get(name, 0)) for name in (b"events", b"late", b"rejected", b"logged")
    )
    stored.topics, stored.partitions = topics.decode().split(",") if topics else [], decode_partitions(partitions)
    stored.unfinished = logged - min(state.released for state in shards.values()) + outbox
    status.open_items = sum(state.open_items for state in shards.values())
    status.undated = sum(state.undated for state in shards.values()) if meta.format > 1 else 0
    status.spread = msgspec.json.decode(spread or b"[]")
    status.voters = sum(status.spread)
    working = [b"%d" % shard for shard, state in shards.items() if now - state.at < STALE_SECONDS * SECOND]
    status.workers = len({owners[shard] for shard in working if shard in owners})
    stream_time, quietest = min(state.now for state in shards.values()), min(state.at for state in shards.values())
    status.stream_time = stream_time // MILLISECOND if stream_time > -NEVER else None
    status.idle_seconds = round(max(now - quietest, 0) / SECOND, 1) if quietest else None
    status.rules = {
        rule: duration_text(int(value)) if rule.endswith("horizon") else value if rule == "popular" else int(value)
        for rule, value in meta.rules.items()
    }
    if len(working) < len(shards):
        status.advice.append(
            f"{len(shards) - len(working)} of {len(shards)} shards have no worker. Start `streamproc run`"
        )
    if status.undated:
        status.advice.append(
            f"{status.undated:,} predicted items are not listed, as nothing says when they were published, and on this "
            "site most items do. Send a `post` for each, or `posted` on its votes"
        )
    if status.events >= 100 and status.rejected > status.events / 100:
        status.advice.append("Over 1% of events were rejected. Read the reasons on the rejected topic")
    if status.events >= 100 and status.late > status.events / 5:
        status.advice.append("Over 20% of events came late. `streamproc replay` on a log suggests a better --horizon")


async def _read_kafka(kafka: Kafka, status: Status, stored: _Stored) -> None:
    wanted = stored.topics or [kafka.services.topic(role) for role in INPUTS]
    existing = sorted(await kafka.existing(wanted))
    partitions = await kafka.partitions(existing) if existing else []
    starts, ends = await kafka.offsets(partitions, "earliest"), await kafka.written_ends(partitions)
    readable = await kafka.offsets(partitions, "latest")
    known = {part: stored.partitions.get(partition_field(*part)) for part in partitions}
    offsets = {part: state.offset if state else starts[part] for part, state in known.items()}
    if status.redis == "ok":
        status.lag = stored.unfinished + sum(max(ends[part] - offset, 0) for part, offset in offsets.items())
    for partition in [part for part in partitions if offsets[part] == readable[part] < ends[part]][:1]:
        status.advice.append(
            f"Events in {partition_field(*partition)} wait behind an open transaction, and no item settles "
            "meanwhile. If that lasts, end the transaction"
        )
    for partition in gaps(offsets, starts, ends)[:1]:
        status.advice.append(describe_gap(partition, offsets[partition], starts[partition]))


@asynccontextmanager
async def watch(services: Services) -> AsyncIterator[Watcher]:
    """A watcher, closed on leaving."""
    watcher = Watcher(services)
    try:
        yield watcher
    finally:
        await watcher.close("kafka", "redis")
