"""The thread on which a client does its work, and the iterator that takes records from it."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from streamproc.api.calls import Caller
from streamproc.errors import UnreachableError
from streamproc.events.records import ItemRecord
from streamproc.kafka.feed import Feed
from streamproc.kafka.parsing import Sieve
from streamproc.kafka.sender import EventSender

Result = TypeVar("Result")
_log = logging.getLogger("streamproc")


class Background(threading.Thread):
    """Runs the event loop on which one process talks to Kafka and the server, until its sender is closed."""

    def __init__(self, loop: asyncio.AbstractEventLoop, sender: EventSender, caller: Caller) -> None:
        super().__init__(name="streamproc", daemon=True)
        self._loop, self.sender, self.caller = loop, sender, caller
        self.reads: dict[Feed, Future[Any]] = {}

    def run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self.sender.run())
            for feed, read in list(self.reads.items()):
                read.cancel()
                runner.run(feed.close())
            runner.run(self.caller.close())

    def call(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)


class Records:
    """An iterator, plain and async, over the predictions topic. Without `idle` it waits out an outage."""

    def __init__(self, thread: Background, feed: Feed, idle: float | None) -> None:
        self._thread, self._feed, self._idle = thread, feed, idle
        self._sieve = Sieve()
        self._ready: deque[ItemRecord] = deque()
        self._read: Future[list[ItemRecord]] | None = None
        self._reading()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ItemRecord:
        if not self._ready:
            self._ready.extend(self._reading().result())
            self._read = None
        if not self._ready:
            raise StopIteration
        return self._ready.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ItemRecord:
        if not self._ready:
            self._ready.extend(await asyncio.shield(asyncio.wrap_future(self._reading())))
            self._read = None
        if not self._ready:
            raise StopAsyncIteration
        return self._ready.popleft()

    def __del__(self) -> None:
        if (read := self._thread.reads.pop(self._feed, None)) and self._thread.is_alive():
            read.cancel()
            self._thread.call(self._feed.close())

    def _reading(self) -> Future[list[ItemRecord]]:
        # A caller that was interrupted comes back to the same read, so that it loses no record.
        if self._read is None:
            self._read = self._thread.call(_next_batch(self._feed, self._sieve, self._idle))
            self._thread.reads[self._feed] = self._read
        return self._read


async def _next_batch(feed: Feed, sieve: Sieve, idle: float | None) -> list[ItemRecord]:
    """New records, or none once idle. The batch before has been handled, so the bookmark may pass it."""
    heard, warned = time.monotonic(), False
    while True:
        try:
            await feed.save()
            caught_up, messages = feed.caught_up, await feed.read()
        except UnreachableError as error:
            if idle is not None or not (feed.places or feed.caught_up):
                raise
            if not warned:
                _log.warning("%s. Trying again.", error)
            warned = True
            await asyncio.sleep(1)
            continue
        if records := [record for _, record in sieve.sift(messages)]:
            return records
        if messages or not caught_up:
            heard = time.monotonic()
        elif idle is not None and time.monotonic() - heard >= idle:
            await feed.close()
            return []
