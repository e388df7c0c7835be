"""Beginning an assignment: claiming shards and partitions, and loading them from Redis."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import msgspec

from streamproc.errors import StreamprocError
from streamproc.kafka.connection import asking
from streamproc.kafka.fetching import Fetcher, fetching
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
    await begin_topics(session.kafka, connection, meta, job.inputs, skip=job.skip_gaps)
    if not await membership.report(await stored_offsets(connection, list(names))):
        raise FencedError
    session.metrics.report("loading")
    async with claiming(connection, [*map(str, shards), *names.values()]) as claim:
        claimed = await claim.take(meta)
        states = dict.fromkeys(names.values(), PartitionState(0)) | claimed.partitions
        scorer = Scorer(claim, meta, job.rules, {shard: claimed.shards[shard] for shard in shards})
        offsets = {partition: states[name].offset for partition, name in names.items()}
        async with AsyncExitStack() as stack:
            stack.callback(scorer.engine.close)
            fetcher = await stack.enter_async_context(fetching(job.services, offsets, session.wake.set))
            fetcher.marks = {partition: mark for partition, name in names.items() if (mark := states[name].mark)}
            states |= await _pass_gaps(session, claim, fetcher, states)
            await scorer.load(connection)
            decoder = PartitionDecoder(job.inputs, job.rules, states)
            assignment = Assignment(session, claim, scorer, decoder, fetcher)
            for field, records in claimed.outbox.items():
                await assignment.publisher.send(field, Outgoing.unpacked(records))
            await assignment.publisher.flush()
            await assignment.leftovers.read_topic()
            session.metrics.shards.set(len(shards))
            seconds = time.monotonic() - began
            log.info("Working on %d shards and %d partitions, loaded in %.1f s", len(shards), len(names), seconds)
            yield assignment


async def _pass_gaps(
    session: Session, claim: Claim, fetcher: Fetcher, states: dict[str, PartitionState]
) -> dict[str, PartitionState]:
    """Refuse to go on past missing events, unless told to. Gives the states that it has moved."""
    kafka, offsets, moved = session.kafka, fetcher.offsets, {}
    starts = await kafka.offsets(list(offsets), "earliest")
    broken = gaps(offsets, starts, await kafka.written_ends(list(offsets)))
    async with asking(kafka.services):
        broken += await fetcher.find_replaced(offsets.keys() - broken)
    for partition in broken:
        offset, start, name = offsets[partition], starts[partition], partition_field(*partition)
        if not session.job.skip_gaps:
            raise StreamprocError(describe_gap(partition, offset, start))
        log.warning("Going on from offset %d of %s, in place of %d", start, name, offset)
        offsets[partition], moved[name] = start, msgspec.structs.replace(states[name], offset=start, mark=None)
        fetcher.marks.pop(partition, None)
    if moved:
        commit = Commit()
        commit.set_fields("partitions", {name: msgspec.json.encode(state) for name, state in moved.items()})
        await claim.commit(commit)
    return moved
