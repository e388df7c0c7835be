"""Removing a name's state."""

from contextlib import suppress

import msgspec

from streamproc.store.connection import Connection
from streamproc.store.layout import KEYS, KEYS_OF_FORMAT_1, MIGRATED_KEYS, Meta


async def remove_state(connection: Connection) -> tuple[int, bool]:
    """Remove every key of the name at once. Say how many there were, and whether a history may have been loaded."""
    keys = (*KEYS, *KEYS_OF_FORMAT_1, *(f"unmigrated:{key}" for key in MIGRATED_KEYS))
    with connection.asking():
        meta = await connection.redis.get(connection.key("meta"))
        removed = int(await connection.redis.unlink(*map(connection.key, keys)))
    with suppress(msgspec.DecodeError):
        return removed, msgspec.json.decode(meta or b"", type=Meta).from_history
    return removed, True


async def note_reset(connection: Connection) -> None:
    """Leave word for the next worker that the state was removed on purpose, where Kafka could not be told."""
    with connection.asking():
        await connection.redis.set(connection.key("was_reset"), 1)
