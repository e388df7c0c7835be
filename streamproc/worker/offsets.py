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
from streamproc.worker.gaps import RECOVERY
from streamproc.worker.origin import Origin, read_origin, write_origin


async def begin_topics(
    kafka: Kafka, connection: Connection, meta: Meta, inputs: Mapping[str, Input], *, skip: bool
) -> None:
    """Store a first offset for each partition of a topic that is new to this state, all at once."""
    stored = await read_hash(connection, "partitions")
    starts: dict[TopicPartition, int] = {}
    for topic, source in inputs.items():
        if partition_field(topic, 0).encode() not in stored:
            starts |= await kafka.offsets(await kafka.partitions([topic]), source.start)
    origin, begun = (
        await read_origin(kafka),
        {partition_field(*partition): start for partition, start in starts.items()},
    )
    if origin and not (stored or skip or meta.from_history):
        with connection.asking():
            loss = _find_loss(origin, begun, was_reset=await connection.redis.exists(connection.key("was_reset")))
        if loss and not await read_hash(connection, "partitions"):  # or else another worker has just begun
            raise StreamprocError(
                f"Redis has no state for {connection.name}, though {loss}, and Kafka cannot give those events again. "
                f"{RECOVERY}"
            )
    if begun or not (origin and origin.is_lasting):
        earlier = (origin.starts if origin else dict.fromkeys(map(bytes.decode, stored), 0)) if stored else {}
        await write_origin(kafka, Origin(meta.from_history, earlier | begun))
    with connection.asking():
        async with connection.redis.pipeline() as writes:
            for name, start in begun.items():
                writes.hsetnx(connection.key("partitions"), name, msgspec.json.encode(PartitionState(start)))
            writes.set(connection.key("topics"), ",".join(inputs)).unlink(connection.key("was_reset"))
            await writes.execute()


def _find_loss(origin: Origin, starts: Mapping[str, int], *, was_reset: bool) -> str | None:
    """What an earlier state of this name had, that one begun at these offsets would lack."""
    if origin.from_history and not was_reset:
        return "a history was once loaded under that name"
    for name, start in starts.items():
        if start > origin.starts.get(name, start):
            return f"its workers have read {name.rpartition('/')[0]} before"
    return None


async def stored_offsets(connection: Connection, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """The next offset of each partition. One that was added to its topic later starts at 0."""
    stored = decode_partitions(await read_hash(connection, "partitions"))
    return {part: stored.get(partition_field(*part), PartitionState(0)).offset for part in partitions}
