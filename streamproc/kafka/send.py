"""Publishing a log to the votes topic, one event a message."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable

from streamproc.errors import StreamprocError
from streamproc.events.encode import encode
from streamproc.events.table import Events
from streamproc.events.times import SECOND
from streamproc.kafka.connection import connect
from streamproc.kafka.topics import create_missing_topics
from streamproc.settings import Services


async def reach(services: Services) -> None:
    """Raise StreamprocError unless Kafka answers."""
    async with connect(services):
        pass


async def send(batches: Iterable[Events], services: Services, speed: float | None = None) -> int:
    """Publish events that are in time order, and count them. `speed` paces them by their times, which stay as they are.

    A batch is acknowledged before the next is sent, so no partition runs more than one batch ahead of another.
    """
    sent = 0
    async with connect(services) as kafka:
        await create_missing_topics(kafka)
        async for events in paced(batches, speed or math.inf):
            try:
                await kafka.publish(services.topic("votes"), *encode(events))
            except StreamprocError as error:
                raise type(error)(f"{error} (the first {sent:,} events were sent)") from None
            sent += len(events.rows)
    return sent


async def paced(batches: Iterable[Events], speed: float) -> AsyncIterator[Events]:
    """Give out each event when its time since the first, divided by `speed`, has passed."""
    began = first = None
    for events in batches:
        if began is None:
            began, first = time.monotonic(), events.rows["ts"][0]
        due = began + (events.rows["ts"] - first) / (speed * SECOND)
        start = 0
        while start < len(due):
            await asyncio.sleep(due[start] - time.monotonic())
            end = max(start + 1, int(due.searchsorted(time.monotonic(), "right")))
            yield events.take(slice(start, end))
            start = end
