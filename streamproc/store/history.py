"""Leaving a replay's state in Redis, for workers to continue from."""

import asyncio
from collections import deque
from collections.abc import Iterator

import msgspec

from streamproc.engine import Engine, Notes
from streamproc.errors import StreamprocError
from streamproc.events.table import SIZE_BITS, SIZE_MASK
from streamproc.settings import Rules, Services
from streamproc.store.claims import FencedError, claiming
from streamproc.store.commits import Commit, split
from streamproc.store.connection import connect_redis
from streamproc.store.layout import SHARDS, ShardState, new_meta, read_meta
from streamproc.store.packing import ENGINE_ARRAYS
from streamproc.store.removal import remove_state
from streamproc.store.snapshots import finish_draft, pack_pieces, write_piece

_ROWS = 50_000  # in one commit


class History:
    """A load in progress. Until `save` ends, workers refuse the name, and another load may take its place."""

    def __init__(self, services: Services, rules: Rules) -> None:
        self._services, self._meta = services, new_meta(rules, whole=False)
        self.engine = Engine(rules, self._meta.secret, SHARDS)

    async def begin(self) -> None:
        """Mark the name as loading."""
        async with connect_redis(self._services) as connection:
            await connection.require_safe()
            found = await read_meta(connection)
            if found and not found.whole:
                await remove_state(connection)
            with connection.asking():
                if not await connection.redis.set(connection.key("meta"), msgspec.json.encode(self._meta), nx=True):
                    raise StreamprocError(
                        f"{self._services.name} already has state in Redis. Use another --name, or `streamproc reset`"
                    )

    def save(self, rejected: int, accepted: int) -> None:
        """Write the engine's state, and mark it whole."""
        try:
            asyncio.run(self._save(rejected, accepted))
        except FencedError:
            raise StreamprocError("The state in Redis was reset or lost during the load. Run it again") from None

    async def _save(self, rejected: int, accepted: int) -> None:
        shards = [str(shard) for shard in range(SHARDS)]
        async with connect_redis(self._services) as connection, claiming(connection, shards) as claim:
            await claim.take(self._meta)
            for commit in self._commits(rejected, accepted):
                await claim.commit(commit)

    def _commits(self, rejected: int, accepted: int) -> Iterator[Commit]:
        engine, counts, changes = self.engine, self.engine.counts(), self.engine.take_changes(everything=True)
        closed = changes.closures
        arrays, names = changes.notes.arrays, list(changes.notes.names.items())
        for name in sorted(arrays, key="items".__ne__):  # the journal is kept from an item's first note on
            for start in range(0, len(arrays[name]), _ROWS):
                yield Commit(notes=ENGINE_ARRAYS.pack({name: arrays[name][start : start + _ROWS]}, {}))
        for start in range(0, len(names), _ROWS):
            yield Commit(notes=ENGINE_ARRAYS.pack({}, dict(names[start : start + _ROWS])))
        for start in range(0, len(closed), _ROWS):
            commit = Commit()
            commit.write_each("SADD", "closed", split(closed[start : start + _ROWS]))
            yield commit
        for number, piece in enumerate(pack_pieces(deque(engine.snapshot()), 0)):
            commit = Commit()
            write_piece(commit, piece, first=number == 0)
            yield commit

        for start in range(0, len(changes.erasures), _ROWS):  # first, so that the script passes over forgotten ids
            yield Commit(erasures=changes.erasures[start : start + _ROWS].tobytes())
        namings = changes.namings
        for start in range(0, len(namings), _ROWS):
            part = namings[start : start + _ROWS].copy()
            first, last = part["span"][0] >> SIZE_BITS, part["span"][-1]
            part["span"] -= first << SIZE_BITS
            text = changes.names[first : (last >> SIZE_BITS) + (last & SIZE_MASK)]
            yield Commit(namings=part.tobytes(), names=text.tobytes())

        commit, none = Commit(), namings[:0]
        commit.add_changes(
            changes._replace(notes=Notes({}, {}), namings=none, names=none, erasures=none, closures=closed[:0])
        )
        finish_draft(commit, {})
        commit.count(events=accepted + rejected, rejected=rejected, late=counts.late)
        state = ShardState(**engine.stream_state()._asdict())
        states = [msgspec.structs.replace(state, open_items=counts.open_items), *[state] * (SHARDS - 1)]
        commit.set_fields("shards", dict(enumerate(map(msgspec.json.encode, states))))
        commit.write("SET", "spread", msgspec.json.encode(engine.spread()))
        meta = msgspec.structs.replace(self._meta, whole=True, history_end=engine.now)
        commit.write("SET", "meta", msgspec.json.encode(meta))
        commit.write("DEL", "owners")
        yield commit


def begin_history(services: Services, rules: Rules) -> History:
    """Begin a load under a name that has no state."""
    history = History(services, rules)
    asyncio.run(history.begin())
    return history
