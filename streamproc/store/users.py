"""Looking up single users in the state that Redis holds."""

import asyncio
from contextlib import suppress

from streamproc.engine import Engine
from streamproc.errors import UnreachableError
from streamproc.events.records import User
from streamproc.settings import Rules, Services
from streamproc.store.claims import HoleError
from streamproc.store.connection import connect_redis
from streamproc.store.layout import FORMAT, SHARDS, Meta, read_meta
from streamproc.store.loading import load_learned, load_lessons

_ATTEMPTS = 5


class Users:
    """Loads all that has been learned at the first question, and before each later one reads the lessons since."""

    def __init__(self, services: Services) -> None:
        self._services, self._lock = services, asyncio.Lock()
        self._engine: Engine | None = None
        self._meta: Meta | None = None
        self._learned = 0

    async def find(self, user: str) -> User | None:
        """The user, or None if nothing is known of them. Raises StreamprocError in an outage."""
        async with self._lock, connect_redis(self._services) as connection:
            meta = await read_meta(connection)
            if meta is None or not meta.whole:
                return None
            if meta.format < FORMAT or meta.migrating:
                raise UnreachableError("The state has an older format. Start a worker of this release to migrate it")
            for _ in range(_ATTEMPTS):
                engine = self._engine if meta == self._meta else None
                self._engine = None  # it is unsound until it has read all
                with suppress(HoleError):  # lessons that it lacked have given way to a snapshot
                    if engine:
                        self._learned = await load_lessons(connection, engine, self._learned)
                    else:
                        engine = Engine(Rules(**meta.rules), meta.secret, SHARDS)  # type: ignore[arg-type]
                        self._learned = await load_learned(connection, engine)
                    self._engine, self._meta = engine, meta
                    return await asyncio.to_thread(engine.user, user)
        raise UnreachableError("The profiles changed faster than they could be read. Try again once the lag is gone")

    async def close(self) -> None:
        """Drop what was loaded."""
        self._engine = None
