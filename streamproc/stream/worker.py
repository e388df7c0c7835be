"""A worker's life: connecting, taking its share of the work, and beginning again after any failure."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

import msgspec
from aiokafka import TopicPartition

from streamproc.engine.warming import compile_kernels
from streamproc.errors import StreamprocError, UnreachableError
from streamproc.events.times import wall_clock
from streamproc.settings import Rules, Services, Timing
from streamproc.store.commits import Claim, Commit, FencedError
from streamproc.store.connection import connect_redis
from streamproc.store.layout import PartitionState, open_state, partition_field
from streamproc.stream.agents import Agents, running_agents
from streamproc.stream.clock import Survey, Surveys
from streamproc.stream.fetching import OffsetGoneError, fetching
from streamproc.stream.gaps import describe_gap, gaps
from streamproc.stream.intake import Input, Intake
from streamproc.stream.kafka import connect
from streamproc.stream.membership import Membership, joining
from streamproc.stream.monitor import Monitor
from streamproc.stream.offsets import begin_topics, stored_offsets
from streamproc.stream.outlet import Parcel
from streamproc.stream.scoring import Scorer
from streamproc.stream.tenure import Session, Tenure

_SURVEY_SECONDS = 0.25
_CHECK_SECONDS = 3
_RETRY_SECONDS = 1
_STOP_SECONDS = 10

log = logging.getLogger("streamproc")


@dataclass(frozen=True)
class Job:
    """What a worker is asked to do."""

    services: Services
    rules: Rules
    timing: Timing
    inputs: Mapping[str, Input]
    skip_gaps: bool = False
    listen: tuple[str, int] | None = None


class Worker:
    """Runs until a signal, or a failure that waiting cannot mend."""

    def __init__(self, job: Job) -> None:
        self._job, self._monitor = job, Monitor()
        self._wake, self._stopping = asyncio.Event(), asyncio.Event()
        self._has_connected = False
        self._everywhere: list[TopicPartition] = []  # every input partition, at the last survey
        self._tenure: Tenure | None = None

    async def run(self) -> None:
        """Work. On SIGTERM or SIGINT, commit and return."""
        loop, job = asyncio.get_running_loop(), self._job
        async with AsyncExitStack() as stack:
            if job.listen:
                await stack.enter_async_context(self._monitor.serving(*job.listen))
            working = asyncio.create_task(
                self._work(await stack.enter_async_context(running_agents(job.services.name)))
            )
            for stop in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(stop, self._stop, working)
            with suppress(asyncio.CancelledError):
                await working
        log.info("Stopped")

    def _stop(self, working: asyncio.Task[None]) -> None:
        self._stopping.set()
        self._wake.set()
        asyncio.get_running_loop().call_later(_STOP_SECONDS if self._tenure else 0, working.cancel)

    async def _work(self, agents: Agents) -> None:
        reported = None
        while not self._stopping.is_set():
            try:
                await self._connect_and_work(agents)
            except UnreachableError as error:
                if not self._has_connected:
                    raise
                if self._monitor.ready or str(error) != reported:
                    log.warning("%s. Waiting for it", error)
                reported = str(error)
                self._monitor.report("waiting out an outage")
                await asyncio.sleep(_RETRY_SECONDS)

    async def _connect_and_work(self, agents: Agents) -> None:
        job = self._job
        async with connect_redis(job.services) as connection:
            await connection.require_safe()
            async with connect(job.services) as kafka:
                await open_state(connection, job.rules)
                await kafka.create_topics()
                if missing := sorted(job.inputs.keys() - await kafka.topics()):
                    raise StreamprocError(f"The topic {missing[0]} does not exist. Check its [[source]]")
                self._has_connected = True
                session = Session(kafka, connection, agents, self._monitor, Surveys(job.timing.in_flight), self._wake)
                try:
                    await self._work_in(session)
                except ExceptionGroup as failures:
                    raise _first(failures) from None

    async def _work_in(self, session: Session) -> None:
        job = self._job
        await self._survey(session)
        async with asyncio.TaskGroup() as tasks:
            surveying = tasks.create_task(self._keep_surveying(session))
            await _in_background(compile_kernels)
            gc.freeze()
            async with joining(job.services, job.timing, job.inputs, self._wake) as membership:
                while not self._stopping.is_set():
                    self._wake.clear()
                    if membership.partitions and membership.shards(self._everywhere):
                        await self._try_tenure(session, membership)
                    else:
                        self._monitor.report("joining" if membership.partitions is None else "ready")
                        await membership.check()
                        await self._wake.wait()
            surveying.cancel()

    async def _survey(self, session: Session) -> None:
        asked, wall = time.monotonic_ns() // 1000, wall_clock()
        self._everywhere = await session.kafka.partitions(self._job.inputs)
        ends = await session.kafka.offsets(self._everywhere, "latest")
        by_name = {partition_field(*partition): end for partition, end in ends.items()}
        session.surveys.add(Survey(asked, time.monotonic_ns() // 1000, wall, by_name))
        self._wake.set()

    async def _keep_surveying(self, session: Session) -> None:
        while True:
            await asyncio.sleep(_SURVEY_SECONDS)
            await self._survey(session)

    async def _try_tenure(self, session: Session, membership: Membership) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._hold_tenure(session, membership, tasks)
        except* (FencedError, OffsetGoneError):  # a gap is reported when the next tenure begins
            log.info("Lost its place, and will load again")
            self._monitor.report("joining")
            await asyncio.sleep(_RETRY_SECONDS / 2)
        finally:
            self._tenure = None
            self._monitor.shards.set(0)
            for stage in session.agents:
                stage.drop()

    async def _hold_tenure(self, session: Session, membership: Membership, tasks: asyncio.TaskGroup) -> None:
        job, connection, began = self._job, session.connection, time.monotonic()
        assigned, shards = membership.partitions, membership.shards(self._everywhere)
        partitions = sorted(assigned or ())
        meta = await open_state(connection, job.rules)
        await begin_topics(session.kafka, connection, meta, job.inputs, skip=job.skip_gaps)
        if not await membership.report(await stored_offsets(connection, partitions)):
            raise FencedError
        self._monitor.report("loading")
        claim = Claim(connection, meta, [*map(str, shards), *(partition_field(*part) for part in partitions)])
        claimed = await claim.take()
        states = {partition_field(*part): PartitionState(0) for part in partitions} | claimed.partitions
        offsets = {part: states[partition_field(*part)].offset for part in partitions}
        scorer = Scorer(connection, meta, job.rules, {shard: claimed.shards[shard] for shard in shards})
        await self._pass_gaps(session, claim, offsets, states)
        await scorer.load()

        async with fetching(job.services, offsets, self._wake.set) as fetcher:
            tenure = Tenure(session, claim, scorer, Intake(job.inputs, job.rules.timezone, states), fetcher)
            for commit, records in claimed.outbox.items():
                await tenure.outlet.send(commit, Parcel.unpacked(records))
            self._tenure = tenure
            self._monitor.shards.set(len(shards))
            log.info(
                "Working on %d shards and %d partitions, loaded in %.1f s",
                len(shards),
                len(partitions),
                time.monotonic() - began,
            )
            background = [tasks.create_task(self._keep_checking(session, membership, tenure))]
            if tenure.ranker.leads:
                background.append(tasks.create_task(tenure.ranker.learn_topic()))

            def is_assigned() -> bool:
                return membership.partitions == assigned and membership.shards(self._everywhere) == shards

            while is_assigned() and not self._stopping.is_set():
                await tenure.run(lambda: is_assigned() and not self._stopping.is_set())
                while membership.partitions is None and not self._stopping.is_set():  # it may get the same again
                    self._wake.clear()
                    await membership.check()
                    await self._wake.wait()
            for task in background:
                task.cancel()
            if is_assigned():
                await tenure.finish()
                await membership.report(tenure.committed_offsets)

    async def _pass_gaps(
        self, session: Session, claim: Claim, offsets: dict[TopicPartition, int], states: dict[str, PartitionState]
    ) -> None:
        """Refuse to go on past missing events, unless told to."""
        starts = await session.kafka.offsets(list(offsets), "earliest")
        for partition in gaps(offsets, starts, await session.kafka.offsets(list(offsets), "latest")):
            start = starts[partition]
            if not self._job.skip_gaps:
                raise StreamprocError(describe_gap(partition, offsets[partition], start))
            name = partition_field(*partition)
            log.warning("Going on from offset %d of %s, in place of %d", start, name, offsets[partition])
            offsets[partition], states[name] = start, msgspec.structs.replace(states[name], offset=start)
            commit = Commit()
            commit.set_fields("partitions", {name: msgspec.json.encode(states[name])})
            await claim.commit(commit, 2**50, None, has_peers=False)

    async def _keep_checking(self, session: Session, membership: Membership, tenure: Tenure) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            await session.connection.require_safe()
            if membership.partitions:
                await membership.report(tenure.committed_offsets)


async def _in_background(work: Callable[[], None]) -> None:
    """Run long work in a thread that does not keep a stopped worker from exiting."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            work()
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    done.set_running_or_notify_cancel()
    Thread(target=run, daemon=True).start()
    await asyncio.wrap_future(done)


def _first(failures: BaseExceptionGroup[Any]) -> BaseException:
    """The failure that says most: one that ends the worker, if there is any."""
    failures = failures.split(UnreachableError)[1] or failures
    first = failures.exceptions[0]
    return _first(first) if isinstance(first, BaseExceptionGroup) else first
