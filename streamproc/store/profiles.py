"""Reading the profiles held in Redis."""

from collections.abc import Iterator
from contextlib import suppress

from streamproc.engine import Engine
from streamproc.errors import StreamprocError
from streamproc.events.records import Profile
from streamproc.settings import Rules, Services
from streamproc.store.claims import FencedError
from streamproc.store.connection import connect_redis
from streamproc.store.layout import SHARDS, read_meta, require_whole
from streamproc.store.loading import load_learned, read_hash
from streamproc.store.migrations import migrate

_ATTEMPTS = 5


async def read_profiles(services: Services, user: str | None = None) -> Iterator[Profile]:
    """The profile of every voter with evidence, or of this one. Workers may be running."""
    async with connect_redis(services) as connection:
        meta = await read_meta(connection)
        if meta is None:
            raise StreamprocError(f"Redis has no state named {services.name}. Check --name and --redis")
        require_whole(meta, services.name)
        await migrate(connection)
        for _ in range(_ATTEMPTS):
            engine = Engine(Rules(**meta.rules), meta.secret, SHARDS)  # type: ignore[arg-type]
            with suppress(FencedError):
                await load_learned(connection, engine)
                if user is not None:
                    if (found := engine.user(user)) is None or found.profile is None:
                        raise StreamprocError(f"{user!r} has no profile. A voter gets one when a voted item settles")
                    return iter([found.profile])
                stored = (await read_hash(connection, "names")).items()
                names = {int.from_bytes(key, "little", signed=True): name.decode() for key, name in stored}
                return engine.profiles(names)
    raise StreamprocError("The profiles changed faster than they could be read. Try again once the lag is gone")
