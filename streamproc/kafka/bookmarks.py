"""Readers' places, kept by name in a compacted topic. Unlike a consumer group's offsets, they never expire."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from streamproc.kafka.connection import Kafka
from streamproc.kafka.fetching import read_topic
from streamproc.kafka.topics import create_compacted
from streamproc.settings import Services


class Place(NamedTuple):
    """The next offset of one partition, and the latest Kafka timestamp that was read before it, in milliseconds."""

    offset: int
    timestamp: int | None = None


Places = dict[int, Place]
_decode_places = msgspec.json.Decoder(Places).decode


class Bookmark:
    """One named place in one topic."""

    def __init__(self, services: Services, topic: str, name: str) -> None:
        self._shelf, self._group = f"{services.name}.bookmarks", f"{services.name}.bookmark.{name}"
        self._topic, self._key = topic, msgspec.json.encode([topic, name])
        self._saved: Places = {}

    async def load(self, kafka: Kafka) -> Places:
        """The places last saved, or else the offsets of the consumer group of this bookmark's name."""
        await create_compacted(kafka, self._shelf)
        async for record in read_topic(kafka, self._shelf):
            if record.key == self._key:
                with suppress(msgspec.DecodeError):  # not ours
                    self._saved = _decode_places(record.value or b"{}")
        if self._saved:
            return dict(self._saved)
        offsets = await kafka.group_offsets(self._group)
        return {part.partition: Place(offset) for part, (offset, _) in offsets.items() if part.topic == self._topic}

    async def save(self, kafka: Kafka, places: Places) -> None:
        """Move to these places."""
        if places != self._saved:
            await kafka.publish(self._shelf, [self._key], [msgspec.json.encode(places)])
            self._saved = dict(places)
