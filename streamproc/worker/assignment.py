"""A worker's time as the owner of some shards and partitions: one cycle after another, each around one commit.

Nothing here recovers from a failure. The worker drops the whole assignment, and begins another from Redis.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from aiokafka import TopicPartition

from streamproc.events.times import NEVER, SECOND
from streamproc.kafka.fetching import Fetcher
from streamproc.store.claims import Claim, CommitReply
from streamproc.store.commits import Commit
from streamproc.store.layout import SHARDS, PartitionState, ShardState, partition_field
from streamproc.store.loading import read_fields
from streamproc.store.snapshots import Snapshots
from streamproc.worker.agents import Stage
from streamproc.worker.clock import StreamClock
from streamproc.worker.decoding import PartitionDecoder, Taken
from streamproc.worker.job import Session
from streamproc.worker.leftovers import Leftovers
from streamproc.worker.pacing import entry_of, paced
from streamproc.worker.pool import LogEntry, Run, merge
from streamproc.worker.publisher import Outgoing, Publisher
from streamproc.worker.ranker import Ranker
from streamproc.worker.scores import ScoreRounds
from streamproc.worker.scoring import Scorer
from streamproc.worker.upkeep import Upkeep

_MOST_ENTRIES_AHEAD = 32  # of the slowest shard
_PEER_POLL_SECONDS = 0.01
_BACKLOG_EVENTS, _CAUGHT_UP_EVENTS = 10_000, 1000
_UNREAD = PartitionState(0)


class Assignment:
    """Runs cycles. The steps of `_cycle` are the commit order of docs/guarantees.md."""

    def __init__(
        self, session: Session, claim: Claim, scorer: Scorer, decoder: PartitionDecoder, fetcher: Fetcher
    ) -> None:
        self._session, self._claim, self._scorer, self._decoder, self._fetcher = (
            session,
            claim,
            scorer,
            decoder,
            fetcher,
        )
        self._has_peers = len(scorer.shards) < SHARDS
        self._clock = StreamClock(session.surveys, scorer.engine.now)
        self._snapshots, self._rounds = Snapshots(), ScoreRounds(scorer.engine)
        self.publisher = Publisher(session.kafka, session.agents)
        self.leftovers = Leftovers(session.kafka, scorer)
        self.ranker = Ranker(session.kafka, session.connection, scorer)
        self._upkeep = Upkeep(scorer, leads=self.ranker.leads)
        self.committed_offsets = dict(fetcher.offsets)
        self._names = {partition: partition_field(*partition) for partition in fetcher.offsets}
        self._reply: CommitReply | None = None  # after the last commit
        self._ranking: asyncio.Future[None] | None = None
        self._lag, self._backlog, self._caught_up = 0, False, False

    async def run(self, goes_on: Callable[[], bool]) -> None:
        """Run cycles while `goes_on` says so."""
        while goes_on():
            self._session.wake.clear()
            is_first = self._reply is None  # that cycle only catches up with the log
            await self._cycle(reading=True)
            self._session.metrics.report("ready")
            if not (is_first or self._has_work()):
                await self._wait()

    def _has_work(self) -> bool:
        if self._scorer.changed or self.ranker.changed or self._snapshots.writing or self._rounds.left:
            return True
        return self._may_read() and (any(map(self._wants, self._fetcher.ready)) or bool(self._entry(merge([]))))

    def _may_read(self) -> bool:
        return self._reply is not None and self._count("log") - self._upkeep.slowest.cursor < _MOST_ENTRIES_AHEAD

    def _wants(self, partition: TopicPartition) -> bool:
        return self._decoder.wants(partition, self._scorer.pool.frontier)

    async def finish(self) -> None:
        """Commit and publish what has been worked out."""
        await self._cycle(reading=False)
        await self.publisher.flush()
        await self._cycle(reading=False)

    async def _wait(self) -> None:
        pauses = self._rounds.pause(), self.ranker.pause(self._count("lists")) if self._may_rank() else None
        with suppress(TimeoutError):
            async with asyncio.timeout(min((pause for pause in pauses if pause is not None), default=None)):
                while self._has_peers and not self._session.wake.is_set():
                    await asyncio.sleep(_PEER_POLL_SECONDS)
                    watched = "news" if self.ranker.leads else "log"  # the leader waits for the others to keep up
                    (count,) = await read_fields(self._session.connection, "counts", [watched])
                    if int(count or 0) != self._count(watched):
                        return
                await self._session.wake.wait()

    def _count(self, name: str) -> int:
        return self._reply.counts.get(name, 0) if self._reply else 0

    async def _cycle(self, *, reading: bool) -> None:
        scorer, session = self._scorer, self._session
        may_read = reading and self._may_read()
        batches = await self._fetcher.take(lambda partition: may_read and self._wants(partition))
        if self._backlog:  # without one, messages asked for now would wait out the cycle, and newer ones behind them
            self._fetcher.fetch_on()
        taken: Taken = await (session.agents.decode.ask(self._decoder, batches) if batches else self._decoder.take([]))
        session.surveys.is_outdated |= bool(batches)
        del batches
        entry, after = self._entry(taken.run) if may_read else None, (scorer.cursor, scorer.learned)
        if entry and not self._has_peers:  # no other entry can come first, so one commit does for both
            await scorer.prepare([entry])
            await session.agents.score.ask(scorer, [entry])
            entry = scorer.keep_if_waiting(entry)

        commit = Commit(entry=entry.packed() if entry else b"")
        scorer.ended += self.leftovers.take(scorer.ended, caught_up=self._caught_up)
        outgoing = Outgoing.of(scorer.records, taken.rejections, scorer.ended)
        scorer.records, scorer.ended = [], []
        scorer.raise_version()
        scores = self._rounds.take(scorer.counts.open_items, backlog=self._backlog) if self._reply else []
        is_news = bool(entry or scorer.changed or self.ranker.changed)
        state, late = scorer.add_to(commit)
        lists = self.ranker.add_to(commit)
        self._add_reading(commit, taken, outgoing, is_news)
        for part in (self.publisher, self._snapshots, self._upkeep):
            part.add_to(commit)
        with session.metrics.commit_seconds.time():
            reply = await self._claim.commit(commit, after, has_peers=self._has_peers)
        self._upkeep.committed(reply, state, after[0])
        self._take_reply(reply, state)

        if commit.records or scores:
            await self.publisher.send(reply.outbox_field if commit.records else None, outgoing.with_scores(scores))
        self._fetcher.fetch_on()
        if lists:
            await self._rank(session.agents.publish_lists, session.kafka, lists)
        self._measure(taken, outgoing, late)
        if reading:
            await self._follow(reply, entry if self._has_peers else None)

    def _entry(self, run: Run) -> LogEntry | None:
        """What to add to the log, if anything."""
        pool, now = self._scorer.pool, self._scorer.engine.now
        tick = self._clock.tick(self._decoder.partitions, now)
        tick = tick._replace(now=min(tick.now, self._scorer.furthest_step()))
        if self._has_peers:
            tick = paced(tick, pool, run, self._upkeep.slowest.released, leads=self.ranker.leads)
        return entry_of(run, tick, pool, now)

    def _add_reading(self, commit: Commit, taken: Taken, outgoing: Outgoing, is_news: bool) -> None:
        commit.records = outgoing.packed()
        commit.set_fields("partitions", {name: msgspec.json.encode(state) for name, state in taken.partitions.items()})
        logged, rejected = len(taken.run.merge_times), len(taken.rejections)
        commit.count(logged=logged, events=logged + rejected, rejected=rejected, news=int(is_news))

    def _take_reply(self, reply: CommitReply, own: ShardState) -> None:
        self._reply, self.committed_offsets = reply, dict(self._fetcher.offsets)
        self._decoder.partitions |= reply.partitions
        ends = self._session.surveys.last.ends
        self._lag = sum(max(ends.get(name, 0) - self.committed_offsets[part], 0) for part, name in self._names.items())
        self._backlog = self._lag + self._count("logged") - own.released > _BACKLOG_EVENTS
        everywhere = sum(end - self._decoder.partitions.get(name, _UNREAD).offset for name, end in ends.items())
        self._caught_up = everywhere + self._count("logged") - own.released < _CAUGHT_UP_EVENTS

    def _measure(self, taken: Taken, outgoing: Outgoing, late: int) -> None:
        metrics, counts, lag = self._session.metrics, self._scorer.counts, self._lag
        metrics.events.inc(len(taken.run.merge_times) + len(taken.rejections))
        metrics.rejected.inc(len(taken.rejections))
        metrics.late.inc(late)
        metrics.records.inc(outgoing.records.count(b"\n"))
        metrics.lag_events.set(lag)
        behind = self._session.surveys.last.wall - self._scorer.engine.now
        metrics.lag_seconds.set(behind / SECOND if lag and behind < NEVER else 0)
        metrics.open_items.set(counts.open_items)
        metrics.undated.set(counts.undated_open)
        metrics.voters.set(counts.profiled)

    async def _rank(self, stage: Stage, *request: object) -> None:
        """Begin making or publishing the lists, once the step before has ended."""
        if self._ranking:
            await self._ranking
        self._ranking = await stage.send(*request)
        self._ranking.add_done_callback(lambda _: self._session.wake.set())

    def _may_rank(self) -> bool:
        if self._ranking and self._ranking.done():
            self._ranking.result()
            self._ranking = None
        return self._ranking is None

    async def _follow(self, reply: CommitReply, own: LogEntry | None) -> None:
        scorer, backlog = self._scorer, self._backlog
        entries = [*map(LogEntry.unpacked, reply.entries), *filter(None, [own])]
        await scorer.prepare(entries)
        scorer.learn(reply)
        if self.ranker.leads:
            self._snapshots.consider(scorer.engine, reply.counts, busy=backlog)
        if entries:
            await self._session.agents.score.ask(scorer, entries)
        if self._may_rank() and self.ranker.pause(self._count("lists")) == 0:
            await self._rank(self._session.agents.rank, self.ranker, self._count("lists"), backlog)
