"""Running the log through this worker's engine."""

import asyncio
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from streamproc.engine import Engine, StreamState, compile_kernels
from streamproc.events.records import ItemRecord, Score
from streamproc.events.times import NEVER, wall_clock
from streamproc.events.types import CHECKIN, FOLLOW, LIKE
from streamproc.settings import Rules
from streamproc.store.claims import Claim, CommitReply
from streamproc.store.commits import Commit
from streamproc.store.connection import Connection
from streamproc.store.journals import JournalTail
from streamproc.store.layout import SHARDS, Meta, ShardState
from streamproc.store.loading import learn_stored, load_learned, load_shards, read_entry
from streamproc.worker.pool import LogEntry, Pool, clock_of

_MOST_SETTLING = 100_000  # items in one step, if their deadlines are spread evenly


def _has_likes(entry: LogEntry) -> bool:
    return not {LIKE, FOLLOW, CHECKIN}.isdisjoint(np.flatnonzero(np.bincount(entry.run.events.rows["kind"])).tolist())


class Scorer:
    """The engine of some shards, and their place in the log."""

    def __init__(self, claim: Claim, meta: Meta, rules: Rules, stored: Mapping[int, ShardState]) -> None:
        self._claim, self.shards = claim, sorted(stored)
        # Shards that come from different workers stand at different places. Each joins in when the log reaches its own.
        self._cursors = np.array([stored[shard].cursor if shard in stored else 2**62 for shard in range(SHARDS)])
        self._start = start = min(stored.values(), key=lambda state: state.cursor)
        self.cursor, self.learned, self.pool = start.cursor, 0, Pool(start.released)
        self.engine = Engine(rules, meta.secret, SHARDS)
        self.engine.share(StreamState(*(getattr(start, name) for name in StreamState._fields)), meta.history_end)
        self.counts = self.engine.counts()  # at the last commit
        self._tail, self._oldest = JournalTail(), min(held.oldest for held in stored.values())
        checked = {held.checked_topic for held in stored.values()}
        self.checked_topic = checked.pop() if len(checked) == 1 else 0
        self.engine.version = max(held.version for held in stored.values())
        self.records: list[ItemRecord] = []
        self.ended: list[Score] = []  # the last score records of items
        self.changed = False  # whether there is more to commit than the passing of time
        self.reached = start.now  # the time of the latest event applied, which stream time trails
        self._has_likes_models = False

    async def load(self, connection: Connection) -> None:
        """Read the shards, and all that has been learned, from Redis."""
        self.learned = await load_learned(connection, self.engine)
        await load_shards(connection, self.engine, self.shards)
        self.counts = self.engine.counts()
        for position, gone in sorted(self._start.held.items()):
            self.pool.add(position, LogEntry.unpacked(await read_entry(connection, position)).run, gone)

    async def prepare(self, entries: Sequence[LogEntry]) -> None:
        """Compile the likes models, if these entries or the lessons that come with them may need them."""
        if not self._has_likes_models and (self.engine.stream_state().likes_seen or any(map(_has_likes, entries))):
            await asyncio.to_thread(compile_kernels, likes=True)
            self._has_likes_models = True

    def learn(self, reply: CommitReply) -> None:
        """Go on from a commit, and learn other workers' lessons. The engine then holds exactly those in Redis."""
        learn_stored(self.engine, reply.lessons)
        self.learned, journal_end = reply.counts.get("lessons", 0), reply.counts.get("journal", 0)
        self._tail.committed(journal_end)
        self.engine.set_journal_position(journal_end + 1)

    def keep_if_waiting(self, entry: LogEntry) -> LogEntry | None:
        """After applying an entry ahead of its commit: give it back if the log must hold it, as some events wait."""
        if self.cursor in self.pool.held:
            return entry
        self.cursor -= 1
        return None

    async def apply(self, entries: Sequence[LogEntry]) -> None:
        """Apply the log's next entries."""
        self.raise_version()
        for run, tick in entries:
            self.cursor += 1
            self.engine.own(self._cursors < self.cursor)
            self.pool.add(self.cursor, run)
            events, merge_times = released = self.pool.release(tick.frontier)
            keyed = self.engine.key(events)
            if keyed["unknown"].any():
                closed = await self._claim.find_closed(self.engine.closures_to_ask(keyed))
                if len(closed):
                    self.engine.mark_closed(closed)
            self.records += self.engine.apply_keyed(events, keyed, clock_of(released, tick.now))
            self.ended += self.engine.take_ended_scores()
            self.reached = max(self.reached, self.engine.now, *merge_times[-1:].tolist())
            self.changed |= bool(len(merge_times) or self.records or self.ended or self.engine.has_lessons())

    def raise_version(self) -> None:
        """Keep versions up with the clock, so that they also grow through a restore or a rebuild."""
        self.engine.version = max(self.engine.version, wall_clock())

    def furthest_step(self) -> int:
        """How far stream time may go at once. A jump past every deadline could make a commit too large for Redis."""
        rules, open_items = self.engine.rules, self.counts.open_items
        if open_items <= _MOST_SETTLING:
            return NEVER
        return self.engine.next_deadline() + min(rules.horizon, rules.like_horizon) * _MOST_SETTLING // open_items

    def add_to(self, commit: Commit) -> tuple[ShardState, int]:
        """Move the changes into a commit. Give the state that it leaves the shards in, and its late events."""
        commit.add_changes(self.engine.take_changes())
        self._tail.merge_into(commit)
        before, self.counts = self.counts, self.engine.counts()
        late = self.counts.late - before.late
        commit.count(late=late)
        state = ShardState(
            cursor=self.cursor,
            held=dict(self.pool.held),
            released=self.pool.released,
            lessons=self.learned,
            oldest=self._oldest,
            at=wall_clock(),
            version=self.engine.version,
            checked_topic=self.checked_topic,
            **self.engine.stream_state()._asdict(),
        )
        states = dict.fromkeys(np.flatnonzero(self._cursors <= self.cursor).tolist(), msgspec.json.encode(state))
        first = msgspec.structs.replace(state, open_items=self.counts.open_items, undated=self.counts.undated_open)
        commit.set_fields("shards", states | {min(states): msgspec.json.encode(first)})
        self.changed = False
        return state, late

    def find_oldest(self) -> None:
        """Work out how much of the journal the open items need, for the next commit to say."""
        self._oldest = self.engine.oldest_journal_position()
