"""Where reading starts."""

from collections.abc import Mapping

import msgspec
from aiokafka import TopicPartition

from streamproc.errors import StreamprocError
from streamproc.kafka.connection import Kafka
from streamproc.store.connection import Connection
from streamproc.store.layout import Meta, PartitionState, decode_partitions, partition_field
from streamproc.store.loading import read_hash
from streamproc.worker.decoding import Input
from streamproc.worker.gaps import FROM_HISTORY, RECOVERY


async def begin_topics(
    kafka: Kafka, connection: Connection, meta: Meta, inputs: Mapping[str, Input], *, skip: bool
) -> None:
    """Store a first offset for each partition of a topic that is new to this state, all at once."""
    stored = await read_hash(connection, "partitions")
    starts: dict[TopicPartition, int] = {}
    for topic, source in inputs.items():
        if partition_field(topic, 0).encode() not in stored:
            starts |= await kafka.offsets(await kafka.partitions([topic]), source.start)
    if not (stored or skip or meta.from_history):
        loss = await _find_loss(kafka, starts)
        if loss and not await read_hash(connection, "partitions"):  # or else another worker has just begun
            raise StreamprocError(
                f"Redis has no state for {connection.name}, though {loss}, and Kafka cannot give those events again. "
                f"{RECOVERY}"
            )
    with connection.asking():
        async with connection.redis.pipeline() as writes:
            for partition, start in starts.items():
                state = msgspec.json.encode(PartitionState(start))
                writes.hsetnx(connection.key("partitions"), partition_field(*partition), state)
            writes.set(connection.key("topics"), ",".join(inputs))
            await writes.execute()


async def _find_loss(kafka: Kafka, starts: Mapping[TopicPartition, int]) -> str | None:
    """What an earlier state of this name had, that one begun at these offsets would lack."""
    for partition, (offset, note) in (await kafka.group_offsets(kafka.services.name)).items():
        if note == FROM_HISTORY:
            return "a history was once loaded under that name"
        if offset > 0 and starts.get(partition):
            return f"its workers have read {partition.topic} before"
    return None


async def stored_offsets(connection: Connection, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """The next offset of each partition. One that was added to its topic later starts at 0."""
    stored = decode_partitions(await read_hash(connection, "partitions"))
    return {part: stored.get(partition_field(*part), PartitionState(0)).offset for part in partitions}
