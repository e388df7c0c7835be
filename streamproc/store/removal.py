"""Removing a name's state."""

from streamproc.store.connection import Connection
from streamproc.store.layout import KEYS


async def remove_state(connection: Connection) -> int:
    """Remove every key of the name at once, and say how many there were."""
    with connection.asking():
        return int(await connection.redis.unlink(*map(connection.key, KEYS)))
