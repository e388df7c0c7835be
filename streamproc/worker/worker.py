"""A worker's life: connecting, taking its share of the work, and beginning again after any failure."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from itertools import cycle
from threading import Thread

from aiokafka import TopicPartition

from streamproc.engine import compile_kernels
from streamproc.errors import StreamprocError, UnreachableError
from streamproc.events.table import concatenate
from streamproc.events.times import MAX_AHEAD, iso_text, wall_clock
from streamproc.kafka.connection import connect
from streamproc.kafka.fetching import OffsetGoneError
from streamproc.kafka.topics import create_missing_topics, review_outputs
from streamproc.store.claims import FencedError, HoleError
from streamproc.store.connection import Connection, connect_redis
from streamproc.store.layout import partition_field
from streamproc.store.opening import open_state
from streamproc.worker.agents import Agents, running_agents
from streamproc.worker.assignment import Assignment
from streamproc.worker.clock import Survey, Surveys
from streamproc.worker.job import Job, Session
from streamproc.worker.membership import Membership, joining
from streamproc.worker.metrics import Metrics
from streamproc.worker.pool import run_of
from streamproc.worker.supervision import supervise
from streamproc.worker.takeover import taking_over

_SURVEY_SECONDS = 0.25
_CHECK_SECONDS = 3
_RETRY_SECONDS = 1
_MOST_HOLES = 10  # in a row
_STOP_SECONDS = 10

log = logging.getLogger("streamproc")


class Worker:
    """Runs until a signal, or a failure that waiting cannot mend."""

    def __init__(self, job: Job) -> None:
        self._job, self._metrics = job, Metrics()
        self._wake, self._stopping = asyncio.Event(), asyncio.Event()
        self._has_connected = self._has_compiled = False
        self._everywhere: list[TopicPartition] = []  # every input partition, at the last survey
        self._readable: dict[TopicPartition, int] = {}  # and how far each could then be read
        self._has_assignment, self._holes = False, 0

    async def run(self) -> None:
        """Work. On SIGTERM or SIGINT, commit and return."""
        loop, job = asyncio.get_running_loop(), self._job
        async with AsyncExitStack() as stack:
            if job.listen:
                await stack.enter_async_context(self._metrics.serving(*job.listen))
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
        asyncio.get_running_loop().call_later(_STOP_SECONDS if self._has_assignment else 0, working.cancel)

    async def _work(self, agents: Agents) -> None:
        reported = None
        while not self._stopping.is_set():
            try:
                await self._connect_and_work(agents)
            except UnreachableError as error:
                if not self._has_connected:
                    raise
                if self._metrics.ready or str(error) != reported:
                    log.warning("%s. Waiting for it", error)
                reported = str(error)
                self._metrics.report("waiting out an outage")
                await asyncio.sleep(_RETRY_SECONDS)

    async def _connect_and_work(self, agents: Agents) -> None:
        job = self._job
        async with connect_redis(job.services) as connection:
            await _require_sound(connection)
            async with connect(job.services) as kafka:
                await open_state(connection, job.rules)
                await create_missing_topics(kafka, job.rules)
                await review_outputs(kafka, job.rules)
                if missing := sorted(job.inputs.keys() - await kafka.existing(job.inputs)):
                    raise StreamprocError(f"The topic {missing[0]} does not exist. Check its [[source]]")
                self._has_connected = True
                surveys = Surveys(job.timing.in_flight)
                session = Session(job, kafka, connection, agents, self._metrics, surveys, self._wake)
                await self._survey(session)
                await supervise(self._work_in(session), self._keep_surveying(session))

    async def _work_in(self, session: Session) -> None:
        job = self._job
        if not self._has_compiled:
            await _in_background(_compile)
            gc.freeze()
            self._has_compiled = True
        async with joining(job.services, job.timing, job.inputs, self._wake) as membership:
            while not self._stopping.is_set():
                if shards := membership.shards(self._everywhere):
                    await self._try_assignment(session, membership, shards)
                else:
                    self._metrics.report("joining" if membership.partitions is None else "ready")
                    await self._await_group(membership)

    async def _await_group(self, membership: Membership) -> None:
        self._wake.clear()
        await membership.check()
        await self._wake.wait()

    async def _survey(self, session: Session) -> None:
        asked, wall = time.monotonic_ns() // 1000, wall_clock()
        self._everywhere = await session.kafka.partitions(self._job.inputs)
        written = await session.kafka.written_ends(self._everywhere)
        if written != self._readable:
            self._readable = await session.kafka.offsets(self._everywhere, "latest")
        ends = {partition_field(*partition): end for partition, end in self._readable.items()}
        blocked = {partition_field(*partition) for partition, end in written.items() if end > self._readable[partition]}
        session.surveys.add(Survey(asked, time.monotonic_ns() // 1000, wall, ends, blocked))
        self._wake.set()

    async def _keep_surveying(self, session: Session) -> None:
        for is_due in cycle([False, False, True]):
            await asyncio.sleep(_SURVEY_SECONDS)
            if is_due or not session.surveys.are_quiet():
                await self._survey(session)

    async def _try_assignment(self, session: Session, membership: Membership, shards: list[int]) -> None:
        assigned = membership.partitions

        def is_assigned() -> bool:
            return membership.partitions == assigned and membership.shards(self._everywhere) == shards

        try:
            async with taking_over(session, membership, shards) as assignment:
                self._has_assignment = True
                background = [self._keep_checking(session, membership, assignment), assignment.ranker.learn_topic()]
                await supervise(self._hold(assignment, membership, is_assigned), *background)
        except (FencedError, OffsetGoneError) as error:  # a gap is reported when the next assignment begins
            self._holes = self._holes + 1 if isinstance(error, HoleError) else 0
            if self._holes >= _MOST_HOLES:
                raise StreamprocError(
                    f"The state of {self._job.services.name} is damaged, as if some of its keys were changed or "
                    "restored alone. Restore a whole backup of Redis, or rebuild (see docs/operations.md)"
                ) from None
            log.info("Lost its place, and will load again")
            self._metrics.report("joining")
            await asyncio.sleep(_RETRY_SECONDS / 2)
        finally:
            self._has_assignment = False
            self._metrics.shards.set(0)
            for stage in session.agents:
                stage.drop()
            await asyncio.sleep(0)  # lets the agents give up their batches
            gc.collect()  # what an assignment leaves is held in cycles, and the collector seldom runs by itself

    async def _hold(self, assignment: Assignment, membership: Membership, is_assigned: Callable[[], bool]) -> None:
        while is_assigned() and not self._stopping.is_set():
            await assignment.run(lambda: is_assigned() and not self._stopping.is_set())
            while membership.partitions is None and not self._stopping.is_set():  # it may be given the same again
                await self._await_group(membership)
        if is_assigned():
            await assignment.finish()
            await membership.report(assignment.committed_offsets)

    async def _keep_checking(self, session: Session, membership: Membership, assignment: Assignment) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            await _require_sound(session.connection)
            if membership.partitions:
                await membership.report(assignment.committed_offsets)


def _compile() -> None:
    compile_kernels()
    run_of(concatenate([]))


async def _require_sound(connection: Connection) -> None:
    """Refuse an unsafe Redis, or a clock so wrong that good events would be rejected, or records refused by Kafka."""
    await connection.require_safe()
    with connection.asking():
        asked, server = wall_clock(), await connection.redis.info("server")
    theirs, now = server.get("server_time_usec", asked), wall_clock()
    if not asked - MAX_AHEAD < theirs < now + MAX_AHEAD:
        raise StreamprocError(
            f"This machine's clock says {iso_text(now)[:19]} UTC, and that of Redis {iso_text(theirs)[:19]}. "
            "Set the one that is wrong, and keep it by NTP"
        )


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
