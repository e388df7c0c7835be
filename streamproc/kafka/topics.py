"""The topics of a name, and the settings that they are created with."""

from streamproc.events.times import DAY, MILLISECOND
from streamproc.kafka.connection import Kafka

INPUTS = ("votes", "likes", "activity")
_LARGE = {"max.message.bytes": str(8 << 20)}  # so that a message over our limit is rejected with a reason
_TOPIC_CONFIGS = {
    "predictions": {"retention.ms": str(45 * DAY // MILLISECOND)},  # outlasts the default horizons
    "scores": {"cleanup.policy": "compact,delete", "retention.ms": str(60 * DAY // MILLISECOND)},
    "rankings": {"cleanup.policy": "compact", "segment.bytes": str(16 << 20), "min.cleanable.dirty.ratio": "0.1"},
}


async def create_missing_topics(kafka: Kafka) -> None:
    """Create those of the name's topics that do not exist."""
    services, existing = kafka.services, await kafka.topics()
    wanted = {
        topic: (1 if role in ("rankings", "rejected") else services.partitions, _LARGE | _TOPIC_CONFIGS.get(role, {}))
        for role in ("rejected", "rankings", "predictions", "scores", *INPUTS)
        if (topic := services.topic(role)) not in existing
    }
    if wanted:
        await kafka.create_topics(wanted)
