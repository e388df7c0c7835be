"""A worker's time as the owner of some shards and partitions: one turn after another, each around one commit.

Nothing here recovers from a failure. The worker drops the whole tenure, and begins another from Redis.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import msgspec
from aiokafka import TopicPartition

from streamproc.events.times import NEVER, SECOND
from streamproc.store.claims import Claim, Standing
from streamproc.store.commits import Commit
from streamproc.store.layout import SHARDS, ShardState, partition_field
from streamproc.store.loading import read_fields
from streamproc.store.snapshots import Snapshots
from streamproc.stream.clock import StreamClock
from streamproc.stream.fetching import Fetcher
from streamproc.stream.intake import Intake, Taken
from streamproc.stream.job import Session
from streamproc.stream.outlet import Outlet, Parcel
from streamproc.stream.pacing import entry_of, paced
from streamproc.stream.pool import Entry, Run, merge
from streamproc.stream.ranker import Ranker
from streamproc.stream.scoring import Scorer
from streamproc.stream.upkeep import Upkeep

_MOST_ENTRIES_AHEAD = 32  # of the slowest shard
_PEER_POLL_SECONDS = 0.01
_BACKLOG_EVENTS = 10_000


class Tenure:
    """Takes turns. The steps of `_turn` are the commit order of docs/guarantees.md."""

    def __init__(self, session: Session, claim: Claim, scorer: Scorer, intake: Intake, fetcher: Fetcher) -> None:
        self._session, self._claim, self._scorer, self._intake, self._fetcher = session, claim, scorer, intake, fetcher
        self._has_peers = len(scorer.shards) < SHARDS
        self._clock = StreamClock(session.surveys, scorer.engine.now)
        self._snapshots = Snapshots()
        self.outlet = Outlet(session.kafka, session.agents)
        self.ranker = Ranker(session.kafka, session.connection, scorer)
        self._upkeep = Upkeep(scorer, leads=self.ranker.leads)
        self.committed_offsets = dict(fetcher.offsets)
        self._names = {partition: partition_field(*partition) for partition in fetcher.offsets}
        self._standing: Standing | None = None  # after the last commit
        self._ranking: asyncio.Future[None] | None = None
        self._lag, self._backlog = 0, False

    async def run(self, goes_on: Callable[[], bool]) -> None:
        """Take turns while `goes_on` says so."""
        while goes_on():
            self._session.wake.clear()
            is_first = self._standing is None  # that turn only catches up with the log
            await self._turn(reading=True)
            self._session.monitor.report("ready")
            if not (is_first or self._has_work()):
                await self._wait()

    def _has_work(self) -> bool:
        if self._scorer.changed or self.ranker.changed or self._snapshots.writing:
            return True
        return self._may_read() and (any(map(self._wants, self._fetcher.ready)) or bool(self._entry(merge([]))))

    def _may_read(self) -> bool:
        return self._standing is not None and self._count("log") - self._upkeep.slowest.cursor < _MOST_ENTRIES_AHEAD

    def _wants(self, partition: TopicPartition) -> bool:
        return self._intake.wants(partition, self._scorer.pool.frontier)

    async def finish(self) -> None:
        """Commit and publish what has been worked out."""
        await self._turn(reading=False)
        await self.outlet.flush()
        await self._turn(reading=False)

    async def _wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.ranker.pause(self._count("lists")) if self._may_rank() else None):
                while self._has_peers and not self._session.wake.is_set():
                    await asyncio.sleep(_PEER_POLL_SECONDS)
                    watched = "news" if self.ranker.leads else "log"  # the leader waits for the others to keep up
                    (count,) = await read_fields(self._session.connection, "counts", [watched])
                    if int(count or 0) != self._count(watched):
                        return
                await self._session.wake.wait()

    def _count(self, name: str) -> int:
        return self._standing.counts.get(name, 0) if self._standing else 0

    async def _turn(self, *, reading: bool) -> None:
        scorer, session = self._scorer, self._session
        may_read = reading and self._may_read()
        batches = await self._fetcher.take(lambda partition: may_read and self._wants(partition))
        if self._backlog:  # without one, messages asked for now would wait out the turn, and newer ones behind them
            self._fetcher.fetch_on()
        taken = await (
            session.agents.decode.ask(partial(self._intake.take, batches)) if batches else self._intake.take([])
        )
        del batches
        entry, after = self._entry(taken.run) if may_read else None, (scorer.cursor, scorer.learned)
        if entry and not self._has_peers:  # no other entry can come first, so one commit does for both
            entry = await session.agents.score.ask(partial(scorer.apply_ahead, entry))

        commit = Commit(entry=entry.packed() if entry else b"")
        parcel, scorer.records = Parcel.of(scorer.records, taken.rejections), []
        is_news = bool(entry or scorer.changed or self.ranker.changed)
        state, late = scorer.add_to(commit)
        lists = self.ranker.add_to(commit)
        self._add_reading(commit, taken, parcel, is_news)
        for part in (self.outlet, self._snapshots, self._upkeep):
            part.add_to(commit)
        with session.monitor.commit_seconds.time():
            standing = await self._claim.commit(commit, after, has_peers=self._has_peers)
        self._upkeep.committed(standing, state, after[0])
        self._take_standing(standing, state)

        if commit.records:
            await self.outlet.send(standing.parcel, parcel)
        self._fetcher.fetch_on()
        if lists:
            topic = session.kafka.services.topic("rankings")
            await self._rank(partial(session.kafka.publish, topic, list(lists), list(lists.values())))
        self._measure(taken, parcel, late)
        if reading:
            await self._follow(standing, entry if self._has_peers else None)

    def _entry(self, run: Run) -> Entry | None:
        """What to add to the log, if anything."""
        pool, now = self._scorer.pool, self._scorer.engine.now
        tick = self._clock.tick(self._intake.partitions, now)
        tick = tick._replace(now=min(tick.now, self._scorer.furthest_step()))
        if self._has_peers:
            tick = paced(tick, pool, run, self._upkeep.slowest.released, leads=self.ranker.leads)
        return entry_of(run, tick, pool, now)

    def _add_reading(self, commit: Commit, taken: Taken, parcel: Parcel, is_news: bool) -> None:
        commit.records = parcel.packed()
        commit.set_fields("partitions", {name: msgspec.json.encode(state) for name, state in taken.partitions.items()})
        logged, rejected = len(taken.run.turns), len(taken.rejections)
        commit.count(logged=logged, events=logged + rejected, rejected=rejected, news=int(is_news))
        if commit.erasures:
            self._snapshots.note_erasure()

    def _take_standing(self, standing: Standing, own: ShardState) -> None:
        self._standing, self.committed_offsets = standing, dict(self._fetcher.offsets)
        self._intake.partitions |= standing.partitions
        ends = self._session.surveys.last.ends
        self._lag = sum(max(ends.get(name, 0) - self.committed_offsets[part], 0) for part, name in self._names.items())
        self._backlog = self._lag + self._count("logged") - own.released > _BACKLOG_EVENTS

    def _measure(self, taken: Taken, parcel: Parcel, late: int) -> None:
        monitor, progress, lag = self._session.monitor, self._scorer.engine.state.progress[0], self._lag
        monitor.events.inc(len(taken.run.turns) + len(taken.rejections))
        monitor.rejected.inc(len(taken.rejections))
        monitor.late.inc(late)
        monitor.records.inc(len(parcel.keys))
        monitor.lag_events.set(lag)
        behind = self._session.surveys.last.wall - self._scorer.engine.now
        monitor.lag_seconds.set(behind / SECOND if lag and behind < NEVER else 0)
        monitor.open_items.set(progress["open_items"])
        monitor.voters.set(progress["profiled"])

    async def _rank(self, work: Callable[[], Awaitable[None]]) -> None:
        if self._ranking:
            await self._ranking
        self._ranking = await self._session.agents.rank.send(work)
        self._ranking.add_done_callback(lambda _: self._session.wake.set())

    def _may_rank(self) -> bool:
        if self._ranking and self._ranking.done():
            self._ranking.result()
            self._ranking = None
        return self._ranking is None

    async def _follow(self, standing: Standing, own: Entry | None) -> None:
        scorer, backlog = self._scorer, self._backlog
        entries = [*map(Entry.unpacked, standing.entries), *filter(None, [own])]
        await scorer.prepare(entries)
        scorer.learn(standing)
        if self.ranker.leads:
            self._snapshots.consider(scorer.engine.state, standing.counts, busy=backlog)
        if entries:
            await self._session.agents.score.ask(partial(scorer.apply, entries))
        if self._may_rank() and self.ranker.pause(self._count("lists")) == 0:
            await self._rank(partial(self.ranker.refresh, self._count("lists"), backlog=backlog))
