"""Removing a name's state."""

from contextlib import suppress

import msgspec

from streamproc.store.connection import Connection
from streamproc.store.layout import KEYS, KEYS_OF_FORMAT_1, MIGRATED_KEYS, Meta


async def remove_state(connection: Connection) -> tuple[bool, bool]:
    """Remove every key of the name at once. Say whether it had state, and whether it may ever have had a history."""
    keys = (*KEYS, *KEYS_OF_FORMAT_1, *(f"unmigrated:{key}" for key in MIGRATED_KEYS))
    with connection.asking():
        meta = await connection.redis.get(connection.key("meta"))
        has_read = await connection.redis.exists(connection.key("partitions"))  # if not, Redis may have been wiped
        await connection.redis.unlink(*map(connection.key, keys))
    with suppress(msgspec.DecodeError):
        return True, msgspec.json.decode(meta or b"", type=Meta).from_history or not has_read
    return meta is not None, True


async def note_reset(connection: Connection) -> None:
    """Leave word for the next worker that the state was removed on purpose, where Kafka could not be told."""
    with connection.asking():
        await connection.redis.set(connection.key("was_reset"), 1)
