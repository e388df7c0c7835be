"""The topics of a name, and the settings that they are created with."""

import logging

from streamproc.events.times import DAY, MILLISECOND
from streamproc.kafka.connection import Kafka
from streamproc.settings import Rules

INPUTS, OUTPUTS = ("votes", "likes", "activity"), ("rejected", "rankings", "predictions", "scores")
_LARGE = {"max.message.bytes": str(8 << 20)}  # so that a message over our limit is rejected with a reason
# Only closed segments are compacted. Confluent Cloud takes no smaller segment, and no shorter lag.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(50 << 20),
    "segment.ms": str(DAY // MILLISECOND),
    "max.compaction.lag.ms": str(7 * DAY // MILLISECOND),
}
_ROLE_SETTINGS = {"scores": _COMPACTED | {"cleanup.policy": "compact,delete"}, "rankings": _COMPACTED}
_KEPT_AFTER_THE_HORIZON = {"predictions": 15 * DAY, "scores": 30 * DAY}
_USUAL_MESSAGE_BYTES = 1 << 20

log = logging.getLogger("streamproc")


def _retention(role: str, rules: Rules) -> dict[str, str]:
    """An open item's records must outlast its horizons. No topic gets less than the default horizons need."""
    if role not in _KEPT_AFTER_THE_HORIZON:
        return {}
    longest = max(rules.horizon, rules.like_horizon, Rules.like_horizon)
    return {"retention.ms": str((longest + _KEPT_AFTER_THE_HORIZON[role]) // MILLISECOND)}


async def create_missing_topics(kafka: Kafka, rules: Rules = Rules()) -> None:  # noqa: B008
    """Create those of the name's topics that do not exist."""
    services, existing = kafka.services, await kafka.topics()
    wanted = {
        topic: (
            1 if role in ("rankings", "rejected") else services.partitions,
            _LARGE | _ROLE_SETTINGS.get(role, {}) | _retention(role, rules),
        )
        for role in (*OUTPUTS, *INPUTS)
        if (topic := services.topic(role)) not in existing
    }
    if wanted:
        await kafka.create_topics(wanted)


async def create_compacted(kafka: Kafka, topic: str) -> None:
    """Create a topic that keeps the last message of each key for ever, unless it exists."""
    if not await kafka.existing([topic]):
        await kafka.create_topics({topic: (1, _COMPACTED)})


async def review_outputs(kafka: Kafka, rules: Rules) -> None:
    """Learn how large a message each output topic takes, and see that it keeps records for long enough."""
    for role in OUTPUTS:
        topic = kafka.services.topic(role)
        settings, own = await kafka.settings_of(topic)
        kafka.message_limits[topic] = int(settings.get("max.message.bytes") or _USUAL_MESSAGE_BYTES)
        kept, wanted = int(settings.get("retention.ms") or -1), _retention(role, rules)
        if wanted and "delete" in settings.get("cleanup.policy", "") and 0 <= kept < int(wanted["retention.ms"]):
            is_as_created = _LARGE.items() <= own.items() and kept >= int(_retention(role, Rules())["retention.ms"])
            was_raised = is_as_created and await kafka.replace_settings(topic, own | wanted)
            if not was_raised and kept * MILLISECOND < max(rules.horizon, rules.like_horizon):
                log.warning("%s drops the records of open items. Set its retention.ms to %s", topic, *wanted.values())
