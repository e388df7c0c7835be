"""Reading a few messages of each topic for --check. No group is joined, no offset stored and no topic created."""

from collections.abc import Sequence

from streamproc.errors import StreamprocError, suggest
from streamproc.kafka.connection import connect
from streamproc.kafka.fetching import read_spans
from streamproc.settings import Services
from streamproc.sources.topics import TopicSource

_MESSAGES = 1000


async def sample_topics(services: Services, topics: Sequence[TopicSource]) -> dict[str, list[bytes | None]]:
    """Each topic's first messages from its start, or its latest ones if nothing has come since its start."""
    samples = {}
    async with connect(services) as kafka:
        existing = await kafka.topics()
        for source in topics:
            if not await kafka.existing([source.topic]):
                hint = suggest(source.topic, sorted(existing)) if existing else "It has no topics"
                raise StreamprocError(f"Kafka at {services.kafka} has no topic `{source.topic}`. {hint}")
            partitions = await kafka.partitions([source.topic])
            firsts, starts, ends = [await kafka.offsets(partitions, at) for at in ("earliest", source.start, "latest")]
            each = -(-_MESSAGES // len(partitions))
            if starts == ends:
                starts = {part: max(firsts[part], ends[part] - each) for part in partitions}
            spans = {part: range(starts[part], min(starts[part] + each, ends[part])) for part in partitions}
            samples[source.topic] = [record.value async for record in read_spans(kafka, spans)]
    return samples
