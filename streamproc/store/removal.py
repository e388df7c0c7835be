"""Removing a name's state."""

from streamproc.store.connection import Connection
from streamproc.store.layout import KEYS, KEYS_OF_FORMAT_1, MIGRATED_KEYS


async def remove_state(connection: Connection) -> int:
    """Remove every key of the name at once, and say how many there were."""
    keys = (*KEYS, *KEYS_OF_FORMAT_1, *(f"unmigrated:{key}" for key in MIGRATED_KEYS))
    with connection.asking():
        return int(await connection.redis.unlink(*map(connection.key, keys)))
