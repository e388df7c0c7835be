"""The topics of a name, and the settings that they are created with."""

from streamproc.events.times import DAY, MILLISECOND
from streamproc.kafka.connection import Kafka

INPUTS = ("votes", "likes", "activity")
_LARGE = {"max.message.bytes": str(8 << 20)}  # so that a message over our limit is rejected with a reason
# Only closed segments are compacted. Confluent Cloud takes no smaller segment, and no shorter lag.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(50 << 20),
    "segment.ms": str(DAY // MILLISECOND),
    "max.compaction.lag.ms": str(7 * DAY // MILLISECOND),
}
_TOPIC_CONFIGS = {
    "predictions": {"retention.ms": str(45 * DAY // MILLISECOND)},  # outlasts the default horizons
    "scores": _COMPACTED | {"cleanup.policy": "compact,delete", "retention.ms": str(60 * DAY // MILLISECOND)},
    "rankings": _COMPACTED,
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
