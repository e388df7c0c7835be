"""Beginning an assignment: claiming shards and partitions, and loading them from Redis."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import msgspec
from aiokafka import TopicPartition

from streamproc.errors import StreamprocError
from streamproc.kafka.fetching import fetching
from streamproc.store.claims import Claim, FencedError, claiming
from streamproc.store.commits import Commit
from streamproc.store.layout import PartitionState, partition_field
from streamproc.store.opening import open_state
from streamproc.worker.assignment import Assignment
from streamproc.worker.decoding import PartitionDecoder
from streamproc.worker.gaps import describe_gap, gaps
from streamproc.worker.job import Session
from streamproc.worker.membership import Membership
from streamproc.worker.offsets import begin_topics, stored_offsets
from streamproc.worker.publisher import Outgoing
from streamproc.worker.scoring import Scorer

log = logging.getLogger("streamproc")


@asynccontextmanager
async def taking_over(session: Session, membership: Membership, shards: list[int]) -> AsyncIterator[Assignment]:
    """An assignment of these shards, and of the partitions that the group has given this worker."""
    job, connection, began = session.job, session.connection, time.monotonic()
    names = {partition: partition_field(*partition) for partition in sorted(membership.partitions or ())}
    meta = await open_state(connection, job.rules)
    membership.from_history = meta.from_history
    await begin_topics(session.kafka, connection, meta, job.inputs, skip=job.skip_gaps)
    if not await membership.report(await stored_offsets(connection, list(names))):
        raise FencedError
    session.metrics.report("loading")
    async with claiming(connection, [*map(str, shards), *names.values()]) as claim:
        claimed = await claim.take(meta)
        states = dict.fromkeys(names.values(), PartitionState(0)) | claimed.partitions
        states |= await _pass_gaps(session, claim, {partition: states[name] for partition, name in names.items()})
        scorer = Scorer(claim, meta, job.rules, {shard: claimed.shards[shard] for shard in shards})
        offsets = {partition: states[name].offset for partition, name in names.items()}
        async with AsyncExitStack() as stack:
            stack.callback(scorer.engine.close)
            await scorer.load(connection)
            fetcher = await stack.enter_async_context(fetching(job.services, offsets, session.wake.set))
            assignment = Assignment(
                session, claim, scorer, PartitionDecoder(job.inputs, job.rules.timezone, states), fetcher
            )
            for field, records in claimed.outbox.items():
                await assignment.publisher.send(field, Outgoing.unpacked(records))
            session.metrics.shards.set(len(shards))
            seconds = time.monotonic() - began
            log.info("Working on %d shards and %d partitions, loaded in %.1f s", len(shards), len(names), seconds)
            yield assignment


async def _pass_gaps(
    session: Session, claim: Claim, states: dict[TopicPartition, PartitionState]
) -> dict[str, PartitionState]:
    """Refuse to go on past missing events, unless told to. Gives the states that it has moved."""
    offsets = {partition: state.offset for partition, state in states.items()}
    starts, moved = await session.kafka.offsets(list(states), "earliest"), {}
    for partition in gaps(offsets, starts, await session.kafka.offsets(list(states), "latest")):
        offset, start, name = offsets[partition], starts[partition], partition_field(*partition)
        if not session.job.skip_gaps:
            raise StreamprocError(describe_gap(partition, offset, start))
        log.warning("Going on from offset %d of %s, in place of %d", start, name, offset)
        moved[name] = msgspec.structs.replace(states[partition], offset=start)
    if moved:
        commit = Commit()
        commit.set_fields("partitions", {name: msgspec.json.encode(state) for name, state in moved.items()})
        await claim.commit(commit)
    return moved
