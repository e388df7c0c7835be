"""Reads the whole of one output topic, through outages, with no consumer group to wait for."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple

from aiokafka import TopicPartition

from streamproc.errors import StreamprocError
from streamproc.events.times import MILLISECOND
from streamproc.kafka.bookmarks import Bookmark, Place, Places
from streamproc.kafka.connection import Kafka, asking, client_options, connect
from streamproc.kafka.fetching import Fetcher, OffsetGoneError, fetching
from streamproc.settings import Services

PATIENCE_SECONDS = 10
CHECK_SECONDS = 3  # between looks for new partitions, which also tell a quiet topic from a dead broker

_log = logging.getLogger(__name__)


class Message(NamedTuple):
    """One record as Kafka holds it."""

    partition: int
    offset: int
    value: bytes


class Feed:
    """Starts at `places` or at a saved `bookmark`, or else `backlog` records from the topic's end, or at its beginning.

    `places` holds how far each partition has been read, and `origins` the first offsets. `caught_up` turns true once
    all that the topic held at the start has been read. A topic that does not exist yet counts as empty.
    """

    def __init__(
        self,
        services: Services,
        role: str,
        backlog: int | None = None,
        bookmark: str | None = None,
        places: Places | None = None,
    ) -> None:
        self._services, self._topic, self._backlog = services, services.topic(role), backlog
        self._bookmark = Bookmark(services, self._topic, bookmark) if bookmark else None
        client_options(services)  # refuses wrong settings now
        self.places = dict(places or {})
        self.origins: dict[int, int] = {}
        self.caught_up = False
        self._connections, self._arrived = AsyncExitStack(), asyncio.Event()
        self._kafka: Kafka | None = None
        self._fetcher: Fetcher | None = None
        self._ends: dict[TopicPartition, int] = {}
        self._checked = 0.0

    @property
    def lag(self) -> int:
        """How many offsets were still to be read at the last look."""
        return sum(max(end - self.places[part.partition].offset, 0) for part, end in self._ends.items())

    async def read(self) -> list[Message]:
        """What arrives within half a second. After a StreamprocError, the next call goes on from the same place."""
        async with self._connected() as kafka:
            self._fetcher = fetcher = await self._fetcher_of(kafka)
            if not self.caught_up:
                self.caught_up = not self.lag
                if self.caught_up:
                    return []
            if fetcher:
                fetcher.fetch_on()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), 0.5)
            self._arrived.clear()
            messages = []
            for batch in await fetcher.take(lambda _: True) if fetcher else ():
                number, records = batch.partition.partition, batch.records()
                messages += [Message(number, each.offset, each.value) for each in records if each.value]
                before = self.places[number].timestamp
                latest = max([before or 0, *(each.timestamp or 0 for each in records)])
                self.places[number] = Place(batch.next_offset, latest or None)
            return messages
        return []

    async def save(self) -> None:
        """Move the bookmark past all that has been read."""
        if self._bookmark and self._ends:
            async with self._connected() as kafka:
                await self._bookmark.save(kafka, self.places)

    async def close(self) -> None:
        """Disconnect."""
        self._kafka, self._fetcher, self._ends = None, None, {}
        await self._connections.aclose()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Kafka]:
        try:
            async with asking(self._services, PATIENCE_SECONDS):
                self._kafka = self._kafka or await self._connections.enter_async_context(connect(self._services))
                yield self._kafka
        except StreamprocError as error:
            await self.close()
            if not isinstance(error, OffsetGoneError):  # the next read starts from what Kafka still holds
                raise

    async def _fetcher_of(self, kafka: Kafka) -> Fetcher | None:
        """A fetcher of every partition that the topic now has, or None if there is no such topic."""
        if self._fetcher and time.monotonic() < self._checked + CHECK_SECONDS:
            return self._fetcher
        parts = await kafka.partitions([self._topic]) if await kafka.existing([self._topic]) else []
        self._checked = time.monotonic()
        if self._fetcher and self._fetcher.offsets.keys() != set(parts):
            raise OffsetGoneError
        if not parts:
            return None
        if self._fetcher:
            if self.caught_up:  # until then, the ends are the goal
                self._ends = await kafka.offsets(parts, "latest")
            return self._fetcher
        if self._bookmark and not self.places:
            self.places = await self._bookmark.load(kafka)
        starts, ends = await kafka.offsets(parts, "earliest"), await kafka.offsets(parts, "latest")
        for part in parts:
            if place := self.places.get(part.partition):
                self.places[part.partition] = await self._resume(kafka, part, place, starts[part], ends[part])
            elif self._backlog is None or self.caught_up:
                self.places[part.partition] = Place(starts[part])
            else:
                self.places[part.partition] = Place(max(ends[part] - self._backlog // len(parts), starts[part]))
        offsets = {part: self.places[part.partition].offset for part in parts}
        self.origins, self._ends = {part.partition: at for part, at in offsets.items()} | self.origins, ends
        return await self._connections.enter_async_context(fetching(self._services, offsets, self._arrived.set))

    async def _resume(self, kafka: Kafka, part: TopicPartition, place: Place, start: int, end: int) -> Place:
        """Where to go on. If the log was cut or made anew, records newer than any read may lie before the place."""
        if place.offset < start:
            _log.warning("Kafka expired records of %s/%d before they were read.", *part)
        if not start <= place.offset <= end:
            return Place(start)
        if place.timestamp is None:
            return place
        first_newer = (await kafka.offsets([part], (place.timestamp + 1) * MILLISECOND))[part]
        return place._replace(offset=min(place.offset, first_newer))
