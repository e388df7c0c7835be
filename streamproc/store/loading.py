"""Reading an engine back from Redis. Long steps run in a thread, so that the event loop's heartbeats go on."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Collection
from typing import Any

from streamproc.engine import STORED_TYPES, Engine, Notes
from streamproc.events.table import join_rows
from streamproc.store.claims import HoleError, position_id
from streamproc.store.connection import Connection
from streamproc.store.layout import SHARDS
from streamproc.store.packing import ENGINE_ARRAYS

_PAGE_BYTES = 8 << 20


async def _pages(connection: Connection, key: str, start: str = "-") -> AsyncIterator[list[tuple[int, bytes]]]:
    """A stream's entries, as positions and blobs, a few megabytes at a time."""
    count = 16
    while True:
        with connection.asking():
            page = await connection.redis.xrange(connection.key(key), start, "+", count)
        if entries := [(int(name.partition(b"-")[2]), fields[b""]) for name, fields in page]:
            yield entries
        if len(page) < count:
            return
        start = "(" + page[-1][0].decode()
        count = min(2 * count, 4096) if sum(len(blob) for _, blob in entries) < _PAGE_BYTES else max(count // 2, 1)


def learn_stored(engine: Engine, blobs: Collection[bytes]) -> None:
    """Learn lessons as they are stored."""
    for blob in blobs:
        engine.learn(ENGINE_ARRAYS.unpack(blob)[0])


async def load_learned(connection: Connection, engine: Engine) -> int:
    """Give a new engine all that has been learned, and return the position of the last lesson.

    Raises HoleError if a new snapshot replaces the one being read.
    """
    learned, index, pieces = 0, 0, 1
    while index < pieces:
        with connection.asking():
            blob = await connection.redis.lindex(connection.key("snapshot"), index)
        if blob is None and not index:
            break
        if blob is None:
            raise HoleError
        piece, (position, pieces) = await asyncio.to_thread(ENGINE_ARRAYS.unpack, blob)
        if index and position != learned:
            raise HoleError
        await asyncio.to_thread(engine.restore_snapshot, piece)
        learned, index = position, index + 1
    return await load_lessons(connection, engine, learned)


async def load_lessons(connection: Connection, engine: Engine, learned: int) -> int:
    """Give an engine the lessons after this position, and return that of the last. Raises HoleError if any are gone."""
    (at_least,) = await read_fields(connection, "counts", ["lessons"])
    if learned > int(at_least or 0):  # Redis has fallen back
        raise HoleError
    async for page in _pages(connection, "lessons", position_id(learned + 1)):
        if page[-1][0] != learned + len(page):
            raise HoleError
        await asyncio.to_thread(learn_stored, engine, [blob for _, blob in page])
        learned += len(page)
    if learned < int(at_least or 0):
        raise HoleError
    return learned


async def load_shards(connection: Connection, engine: Engine, shards: Collection[int]) -> None:
    """Give an engine the open items, hides and bans of these shards."""
    engine.own([shard in shards for shard in range(SHARDS)])
    journal = deque([entry async for page in _pages(connection, "journal") for entry in page])
    freeing = (journal.popleft() for _ in range(len(journal)))
    notes = ((position, Notes(*ENGINE_ARRAYS.unpack(blob))) for position, blob in freeing)
    stored = (await read_hash(connection, "restrictions")).values()
    rows = (ENGINE_ARRAYS.unpack(blob)[0]["restrictions"] for blob in stored)
    restrictions = await asyncio.to_thread(join_rows, rows, STORED_TYPES["restrictions"])
    labels = {int(key): name.decode() for key, name in (await read_hash(connection, "labels")).items()}
    await asyncio.to_thread(engine.restore_items, notes, restrictions, labels)


async def read_entry(connection: Connection, position: int) -> bytes:
    """One entry of the log."""
    with connection.asking():
        found = await connection.redis.xrange(connection.key("log"), position_id(position), position_id(position))
    if not found:
        raise HoleError
    return bytes(found[0][1][b""])


async def read_hash(connection: Connection, key: str) -> dict[bytes, bytes]:
    """A hash of any size, without holding the server up."""
    found: dict[bytes, bytes] = {}
    cursor = None
    with connection.asking():
        while cursor != 0:
            cursor, page = await connection.redis.hscan(connection.key(key), cursor or 0, count=10_000)
            found |= page
    return found


async def read_fields(connection: Connection, key: str, fields: Collection[Any]) -> list[Any]:
    """Some fields of a hash, each None if it is missing."""
    with connection.asking():
        return list(await connection.redis.hmget(connection.key(key), list(fields))) if fields else []
