"""Running the log through this worker's engine."""

import asyncio
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from streamproc.engine.changes import stored_types, take_changes
from streamproc.engine.containers import USED
from streamproc.engine.engine import Engine
from streamproc.engine.likes.batches import compile_likes
from streamproc.events.records import ItemRecord
from streamproc.events.times import NEVER, wall_clock
from streamproc.events.types import CHECKIN, FOLLOW, LIKE
from streamproc.settings import Rules
from streamproc.store.claims import Standing
from streamproc.store.commits import Commit
from streamproc.store.connection import Connection
from streamproc.store.journals import JournalTails
from streamproc.store.layout import JOURNALS, SHARDS, Meta, ShardState
from streamproc.store.loading import find_closed, learn_stored, load_learned, load_shards, read_entry
from streamproc.stream.pool import Entry, Pool

_MOST_SETTLING = 100_000  # items in one step, if their deadlines are spread evenly
_SEEN = ("now", "posts_seen", "votes_seen", "likes_seen")


def _has_likes(entry: Entry) -> bool:
    return not {LIKE, FOLLOW, CHECKIN}.isdisjoint(np.flatnonzero(np.bincount(entry.run.events.rows["kind"])).tolist())


class Scorer:
    """The engine of some shards, and their place in the log."""

    def __init__(self, connection: Connection, meta: Meta, rules: Rules, stored: Mapping[int, ShardState]) -> None:
        self._connection, self.shards = connection, sorted(stored)
        # Shards that come from different workers stand at different places. Each joins in when the log reaches its own.
        self._cursors = np.array([stored[shard].cursor if shard in stored else 2**62 for shard in range(SHARDS)])
        self._start = start = min(stored.values(), key=lambda state: state.cursor)
        self.cursor, self.learned, self.pool = start.cursor, 0, Pool(start.released)
        self.engine = Engine(rules, meta.secret, SHARDS)
        state = self.engine.state
        state.setup["shared"], state.setup["history_end"] = True, meta.history_end
        for name in _SEEN:
            state.progress[name] = getattr(start, name)
        self._tails = JournalTails(stored_types(state))
        self.records: list[ItemRecord] = []
        self.changed = False  # whether there is more to commit than the passing of time
        self.reached = start.now  # the time of the latest event applied, which stream time trails
        self._late, self._has_likes_models = 0, False

    async def load(self) -> None:
        """Read the shards, and all that has been learned, from Redis."""
        self.learned = await load_learned(self._connection, self.engine)
        await load_shards(self._connection, self.engine, self.shards)
        for position, gone in sorted(self._start.held.items()):
            self.pool.add(position, Entry.unpacked(await read_entry(self._connection, position)).run, gone)

    async def learn(self, standing: Standing, entries: Sequence[Entry]) -> None:
        """Learn other workers' lessons. The engine then holds exactly those that are in Redis."""
        progress = self.engine.state.progress
        if not self._has_likes_models and (progress["likes_seen"][0] or any(map(_has_likes, entries))):
            await asyncio.to_thread(compile_likes, Engine(self.engine.rules))
            self._has_likes_models = True
        learn_stored(self.engine, standing.lessons)
        self.learned = standing.counts.get("lessons", 0)
        progress["entry"] = standing.counts["commits"]  # whatever is noted next comes after this commit

    async def apply(self, entries: Sequence[Entry]) -> None:
        """Apply the log's next entries."""
        for run, tick in entries:
            self.cursor += 1
            self.engine.state.owned[:] = self._cursors < self.cursor
            self.pool.add(self.cursor, run)
            events, turns = self.pool.release(tick.frontier)
            keyed = self.engine.key(events)
            if len(unknown := keyed["item"][keyed["unknown"]]):
                closed = await find_closed(self._connection, np.unique(unknown))
                if len(closed):
                    self.engine.insert("closed", closed)
            self.records += self.engine.apply_keyed(events, keyed, np.append(np.minimum(turns, tick.now), tick.now))
            self.reached = max(self.reached, self.engine.now, *turns[-1:].tolist())
            self.changed |= bool(len(turns) or self.records or self.engine.state.lessons.sizes[USED])

    def furthest_step(self) -> int:
        """How far stream time may go at once. A jump past every deadline could make a commit too large for Redis."""
        state, rules = self.engine.state, self.engine.rules
        open_items = int(state.progress["open_items"][0])
        if open_items <= _MOST_SETTLING:
            return NEVER
        return int(state.due.rows["ts"][0]) + min(rules.horizon, rules.like_horizon) * _MOST_SETTLING // open_items

    def add_to(self, commit: Commit) -> tuple[ShardState, int]:
        """Move the changes into a commit. Give the state that it leaves the shards in, and its late events."""
        progress = self.engine.state.progress[0]
        commit.add_changes(take_changes(self.engine))
        self._tails.merge_into(commit, int(progress["entry"]))
        late, self._late = int(progress["late"]) - self._late, int(progress["late"])
        commit.count(late=late)
        state = ShardState(
            cursor=self.cursor,
            held=dict(self.pool.held),
            released=self.pool.released,
            lessons=self.learned,
            at=wall_clock(),
            **{name: progress[name].item() for name in _SEEN},
        )
        states = {shard: state for shard in self.shards if self._cursors[shard] <= self.cursor}
        states[min(states)] = msgspec.structs.replace(state, open_items=int(progress["open_items"]))
        commit.set_fields("shards", {shard: msgspec.json.encode(held) for shard, held in states.items()})
        self.changed = False
        return state, late

    def trim_journals(self, commit: Commit) -> None:
        """Drop the journal entries that come before every open item."""
        state = self.engine.state
        items = state.items.rows[: state.items.sizes[USED]]
        present = items["key"] != 0
        oldest = np.full(SHARDS, state.progress["entry"][0])
        np.minimum.at(oldest, self.engine.shards_of(items["key"][present]), items["entry"][present])
        for shard in self.shards:
            commit.write("XTRIM", JOURNALS[shard], "MINID", int(oldest[shard]))
