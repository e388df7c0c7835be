"""Reading a few messages of each topic for --check. No group is joined, no offset stored and no topic created."""

from collections.abc import Sequence

from aiokafka import AIOKafkaConsumer, TopicPartition

from streamproc.errors import StreamprocError, suggest
from streamproc.settings import Services
from streamproc.sources.topics import TopicSource
from streamproc.stream.kafka import asking, client_options, close_quietly, connect

_MESSAGES = 1000


async def sample_topics(services: Services, topics: Sequence[TopicSource]) -> dict[str, list[bytes | None]]:
    """Each topic's first messages from its start, or its latest ones if nothing has come since its start."""
    samples = {}
    async with connect(services) as kafka:
        existing = await kafka.topics()
        for source in topics:
            if source.topic not in existing:
                hint = suggest(source.topic, sorted(existing)) if existing else "It has no topics"
                raise StreamprocError(f"Kafka at {services.kafka} has no topic `{source.topic}`. {hint}")
            partitions = await kafka.partitions([source.topic])
            firsts, starts, ends = [await kafka.offsets(partitions, at) for at in ("earliest", source.start, "latest")]
            each = -(-_MESSAGES // len(partitions))
            if starts == ends:
                starts = {part: max(firsts[part], ends[part] - each) for part in partitions}
            spans = {part: range(starts[part], min(starts[part] + each, ends[part])) for part in partitions}
            samples[source.topic] = await _fetch(services, {part: span for part, span in spans.items() if span})
    return samples


async def _fetch(services: Services, spans: dict[TopicPartition, range]) -> list[bytes | None]:
    consumer = AIOKafkaConsumer(**client_options(services), isolation_level="read_committed", enable_auto_commit=False)
    values: list[bytes | None] = []
    try:
        async with asking(services):
            await consumer.start()
            consumer.assign(list(spans))
            for partition, span in spans.items():
                consumer.seek(partition, span.start)
            for partition, span in spans.items():
                while await consumer.position(partition) < span.stop:  # offsets have gaps, so counting would not end
                    fetched = await consumer.getmany(partition, timeout_ms=200, max_records=len(span))
                    values += [message.value for message in fetched.get(partition, ()) if message.offset in span]
    finally:
        await close_quietly(consumer.stop)
    return values
