"""Sharing the work through Kafka's consumer group. The group only says who should own what; Redis enforces it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from streamproc.events.times import MILLISECOND
from streamproc.kafka.connection import asking, client_options, close_quietly
from streamproc.settings import Services, Timing
from streamproc.store.layout import SHARDS


def _seats(votes_partitions: int) -> int:
    """How many workers can share the work. Shard or partition number k goes with seat k modulo this."""
    return max(1, min(votes_partitions, SHARDS))


def _assignor(votes_topic: str) -> Any:
    class SeatAssignor(RoundRobinPartitionAssignor):  # type: ignore[misc]
        name = "streamproc"

        @classmethod
        def assign(cls, cluster: Any, members: dict[str, Any]) -> dict[str, Any]:
            seats, workers = _seats(len(cluster.partitions_for_topic(votes_topic) or ())), sorted(members)
            return {
                worker: ConsumerProtocolMemberAssignment(
                    cls.version,
                    [
                        (topic, [number for number in numbers if number % seats % len(workers) == place])
                        for topic in members[worker].subscription
                        for numbers in [sorted(cluster.partitions_for_topic(topic) or ())]
                    ],
                    b"",
                )
                for place, worker in enumerate(workers)
            }

    return SeatAssignor


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """This worker's place in the group. `wake` is set whenever it changes."""

    def __init__(self, services: Services, consumer: Any, wake: asyncio.Event) -> None:
        self._services, self._consumer, self._wake = services, consumer, wake
        self.partitions: frozenset[TopicPartition] | None = None  # None during a rebalance

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.partitions = None
        self._wake.set()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.partitions = frozenset(assigned)
        self._consumer.pause(*self.partitions)  # this consumer fetches nothing
        self._wake.set()

    def shards(self, everywhere: Iterable[TopicPartition]) -> list[int]:
        """The shards that go with this worker's partitions, given all the partitions that there are."""
        votes = self._services.topic("votes")
        seats = _seats(sum(partition.topic == votes for partition in everywhere))
        return [shard for shard in range(SHARDS) if TopicPartition(votes, shard % seats) in (self.partitions or ())]

    async def report(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """Tell Kafka these offsets, for lag tools. True proves that this worker has not been replaced."""
        async with asking(self._services):
            try:
                await self._consumer.commit(dict(offsets))
            except (errors.CommitFailedError, errors.IllegalStateError):
                return False
        return True

    async def check(self) -> None:
        """Raise whatever has made the group's background work fail."""
        async with asking(self._services):
            if self.partitions is None:
                await asyncio.wait([poll := asyncio.create_task(self._consumer.getmany())], timeout=0.05)
                poll.result() if poll.done() else poll.cancel()


@asynccontextmanager
async def joining(
    services: Services, timing: Timing, topics: Iterable[str], wake: asyncio.Event
) -> AsyncIterator[Membership]:
    """Membership of the name's group. Leaving it lets others take over at once."""
    session = timing.session_timeout // MILLISECOND
    consumer = AIOKafkaConsumer(
        **client_options(services),
        group_id=services.name,
        enable_auto_commit=False,
        partition_assignment_strategy=[_assignor(services.topic("votes"))],
        session_timeout_ms=session,
        rebalance_timeout_ms=session,
        heartbeat_interval_ms=min(session // 6, 1000),
        max_poll_interval_ms=2**31 - 1,
        metadata_max_age_ms=2000,
        fetch_max_wait_ms=100,
    )
    membership = Membership(services, consumer, wake)
    try:
        async with asking(services):
            await consumer.start()
            consumer.subscribe(list(topics), listener=membership)
        yield membership
    finally:
        await close_quietly(consumer.stop)
