"""A note in Kafka of how a name's state began. It outlives Redis, and tells whether Kafka alone could rebuild that."""

import msgspec

from streamproc.kafka.connection import Kafka
from streamproc.kafka.fetching import read_topic
from streamproc.kafka.topics import create_compacted
from streamproc.store.layout import partition_field

_KEY = b"origin"
_NOTE_ON_OFFSETS = "from history"


class Origin(msgspec.Struct, frozen=True):
    """Whether the state began with a loaded history, and the offset at which it began to read each partition."""

    from_history: bool
    starts: dict[str, int]
    is_lasting: bool = True  # false if it was read from offsets, which Kafka expires


def _topic(kafka: Kafka) -> str:
    return f"{kafka.services.name}.origin"


async def read_origin(kafka: Kafka) -> Origin | None:
    """The note, unless no worker of this name has run. With format 1 it was kept on the consumer group's offsets."""
    if await kafka.existing([_topic(kafka)]) and (
        notes := [note.value async for note in read_topic(kafka, _topic(kafka))]
    ):
        return msgspec.json.decode(notes[-1], type=Origin)
    offsets = await kafka.group_offsets(kafka.services.name)
    from_history = any(note == _NOTE_ON_OFFSETS for _, note in offsets.values())
    starts = {partition_field(*partition): 0 for partition, (offset, _) in offsets.items() if offset > 0}
    return Origin(from_history, starts, is_lasting=False) if from_history or starts else None


async def write_origin(kafka: Kafka, origin: Origin) -> None:
    """Replace the note."""
    await create_compacted(kafka, _topic(kafka))
    await kafka.publish(_topic(kafka), [_KEY], [msgspec.json.encode(origin)])


async def disown_history(kafka: Kafka) -> None:
    """Record that the name's history was removed on purpose."""
    if (origin := await read_origin(kafka)) and origin.from_history:
        await write_origin(kafka, Origin(False, origin.starts))
