"""Checks events and publishes them. Callers that wait at the same time share one check and one trip to Kafka."""

import asyncio
import concurrent.futures
import threading
from contextlib import AsyncExitStack
from datetime import tzinfo
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from streamproc.errors import UnreachableError
from streamproc.events.decode import MAX_ARRAY_EVENTS
from streamproc.events.table import SIZE_MASK
from streamproc.events.times import wall_clock
from streamproc.kafka.connection import Kafka, connect
from streamproc.kafka.topics import create_missing_topics
from streamproc.settings import Services
from streamproc.sources.messages import decode_events

MAX_WAITING_BYTES = 64 << 20
EVENTS_A_TRIP = MAX_ARRAY_EVENTS


class BadEvent(Struct, gc=False):
    """An event that was not published: its place among those given, from 0, and what is wrong with it."""

    index: int
    reason: str


class Receipt(Struct):
    """How many events Kafka has acknowledged, and each one that was refused."""

    accepted: int
    rejected: list[BadEvent]


Answer: TypeAlias = "asyncio.Future[Receipt] | concurrent.futures.Future[Receipt]"


class _Submission(NamedTuple):
    events: list[bytes]
    answer: Answer


class EventSender:
    """Publishes to the votes topic, in the order given, while `run` runs on `loop`.

    Events of every type go to the one topic, keyed by item or else by user, so that an item's events keep their order.
    """

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        services: Services,
        timezone: tzinfo | None,
        *,
        timeout: float,
        create_topics: bool = False,
    ) -> None:
        self._loop, self._services, self._timezone = loop, services, timezone
        self._timeout, self._create_topics = timeout, create_topics
        self._lock = threading.Lock()
        self._waiting: list[_Submission] = []
        self._waiting_bytes = 0
        self._closed = False
        self._wake = asyncio.Event()
        self._connection = AsyncExitStack()
        self._kafka: Kafka | None = None

    def submit(self, events: list[bytes], answer: Answer) -> None:
        """Queue JSON events, from any thread. `answer` gets their receipt, or the reason that Kafka gave none."""
        size = sum(map(len, events))
        with self._lock:
            if self._closed:
                raise UnreachableError("No more events are taken: the connection to Kafka is closing.")
            if self._waiting_bytes > MAX_WAITING_BYTES:
                raise UnreachableError("64 MiB of events already wait for Kafka. Try again when it has caught up.")
            if not self._waiting:
                self._loop.call_soon_threadsafe(self._wake.set)
            self._waiting.append(_Submission(events, answer))
            self._waiting_bytes += size

    def close(self) -> None:
        """Let `run` end once every queued event has its answer."""
        with self._lock:
            self._closed = True
        self._loop.call_soon_threadsafe(self._wake.set)

    async def run(self) -> None:
        """Publish until closed. A failure goes to the callers that it touches, and the next trip connects anew."""
        closed = False
        async with self._connection:
            while not closed:
                await self._wake.wait()
                self._wake.clear()
                with self._lock:
                    submissions, self._waiting, self._waiting_bytes, closed = self._waiting, [], 0, self._closed
                try:
                    await self._deliver(submissions)
                except Exception as error:
                    for submission in submissions:
                        if not submission.answer.done():
                            submission.answer.set_exception(error)
                    self._kafka = None
                    await self._connection.aclose()

    async def _deliver(self, submissions: list[_Submission]) -> None:
        events = [event for submission in submissions for event in submission.events]
        keys, values, faults = check(events, self._timezone)
        receipts, start = [], 0
        for own, answer in submissions:
            places = range(start, start + len(own))
            rejected = [BadEvent(at - start, faults[at]) for at in places if at in faults] if faults else []
            receipts.append(Receipt(len(own) - len(rejected), rejected))
            start += len(own)
            if not receipts[-1].accepted and not answer.done():
                answer.set_result(receipts[-1])
        for start in range(0, len(values), EVENTS_A_TRIP):
            await self._publish(keys[start : start + EVENTS_A_TRIP], values[start : start + EVENTS_A_TRIP])
        for submission, receipt in zip(submissions, receipts, strict=True):
            if not submission.answer.done():
                submission.answer.set_result(receipt)

    async def _publish(self, keys: list[bytes], values: list[bytes]) -> None:
        topic = self._services.topic("votes")
        try:
            async with asyncio.timeout(self._timeout):
                if self._kafka is None:
                    self._kafka = await self._connection.enter_async_context(connect(self._services))
                    if self._create_topics:
                        await create_missing_topics(self._kafka)
                await self._kafka.publish(topic, keys, values)
        except TimeoutError:
            raise UnreachableError(
                f"Kafka at {self._services.kafka} did not acknowledge within {self._timeout:g} s. "
                f"Check that it is up and has the topic {topic}, which a worker creates, and send again."
            ) from None


def check(events: list[bytes], timezone: tzinfo | None) -> tuple[list[bytes], list[bytes], dict[int, str]]:
    """The keys and values of the good events, and why each of the others is bad, by its place."""
    # A message may hold an array but an event may not be one, so an array is checked as the member of another.
    messages = [b"[%b]" % event if event[:1] == b"[" else event for event in events]
    table, places, refusals = decode_events(messages, wall_clock(), timezone)
    faults = {refusal.message: refusal.reason for refusal in refusals}
    if faults or len(places) != len(events) or (places[1:] == places[:-1]).any():  # a change may give two events
        places, firsts = np.unique(places, return_index=True)
        good = ~np.isin(places, list(faults))
        table, events = table.take(firsts[good]), [events[at] for at in places[good].tolist()]
    items = table.rows["item"]
    return table.texts(np.where(items & SIZE_MASK, items, table.rows["user"])), events, faults
