"""Sends events from an app server, and reads predictions, from plain or async code."""

import asyncio
import atexit
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Coroutine, Iterable, Mapping
from concurrent.futures import Future
from itertools import islice
from typing import Any, Literal, Self, TypeVar

from msgspec import Struct

from streamproc.api.arguments import AnyEvent, encode_event, read_keywords
from streamproc.errors import StreamprocError, UnreachableError, UsageError
from streamproc.events.records import ItemRecord
from streamproc.kafka.feed import Feed, Sieve
from streamproc.kafka.sender import EventSender, Receipt
from streamproc.settings import Rules, Services

Result = TypeVar("Result")
_log = logging.getLogger("streamproc")


class RejectedError(StreamprocError):
    """Some events were bad. `reasons` says why, by each one's place from 0. The `accepted` others were published."""

    def __init__(self, accepted: int, reasons: dict[int, str]) -> None:
        super().__init__(accepted, reasons)
        self.accepted, self.reasons = accepted, reasons

    def __str__(self) -> str:
        named = "; ".join(f"event {index}: {reason}" for index, reason in islice(self.reasons.items(), 3))
        return f"{len(self.reasons)} of {len(self.reasons) + self.accepted} events are bad ({named})"


class Client:
    """A connection to Kafka that threads may share, and that survives a fork. It connects at first use.

    Keywords are the command's settings, such as `kafka`, `name`, `kafka_password` and `timezone`. Any not given come
    from STREAMPROC_* variables, then streamproc.toml. `timeout` is how many seconds to wait for an acknowledgement.
    """

    def __init__(self, kafka: str | None = None, *, timeout: float = 10, **settings: object) -> None:
        settings["kafka"] = kafka
        self._services = read_keywords(Services, settings, Rules)
        self._timezone = read_keywords(Rules, settings, Services).timezone
        self._timeout = timeout
        self._threads: dict[int, _Thread] = {}  # by process, since a thread does not outlive a fork

    def send(self, events: AnyEvent | Iterable[AnyEvent]) -> None:
        """Publish one event or many, and return once Kafka has acknowledged.

        Raises RejectedError, after publishing the others, if any is bad. After UnreachableError, send all again.
        """
        _raise_if_rejected(self._submit(events).result())

    async def asend(self, events: AnyEvent | Iterable[AnyEvent]) -> None:
        """`send`, for async code."""
        _raise_if_rejected(await asyncio.wrap_future(self._submit(events)))

    def submit(self, events: AnyEvent | Iterable[AnyEvent]) -> Future[Receipt]:
        """Queue events and return at once. Failures are logged, as well as given to the future."""
        answer = self._submit(events)
        answer.add_done_callback(_log_failure)
        return answer

    def predictions(
        self,
        *,
        start: Literal["earliest", "latest"] = "earliest",
        bookmark: str | None = None,
        idle: float | None = None,
    ) -> "Records":
        """Predictions, outcomes and withdrawals, each item's in order and without repeats, for `for` or `async for`.

        With a `bookmark`, a later call of the same name goes on from the last batch that this one finished, and `start`
        applies only the first time. With `idle`, the loop ends after that many seconds without a record.
        """
        if start not in ("earliest", "latest"):
            raise UsageError('`start` must be "earliest" or "latest".')
        group = bookmark and f"{self._services.name}.bookmark.{bookmark}"
        feed = Feed(self._services, "predictions", 0 if start == "latest" else None, group)
        return Records(self._thread(), feed, idle)

    def close(self) -> None:
        """Wait for queued events, and disconnect. This also happens when Python exits."""
        if thread := self._threads.pop(os.getpid(), None):
            atexit.unregister(self.close)
            thread.sender.close()
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, events: AnyEvent | Iterable[AnyEvent]) -> Future[Receipt]:
        many = [events] if isinstance(events, _SINGLE) else events
        answer: Future[Receipt] = Future()
        answer.set_running_or_notify_cancel()
        self._thread().sender.submit(list(map(encode_event, many)), answer)
        return answer

    def _thread(self) -> "_Thread":
        process = os.getpid()
        if process not in self._threads:
            loop = asyncio.new_event_loop()
            thread = _Thread(loop, EventSender(loop, self._services, self._timezone, timeout=self._timeout))
            if self._threads.setdefault(process, thread) is thread:
                thread.start()
                atexit.register(self.close)
            else:
                loop.close()
        return self._threads[process]


_SINGLE = (dict, Struct, Mapping, str, bytes)


class _Thread(threading.Thread):
    """Runs the event loop on which one process talks to Kafka, until its sender is closed."""

    def __init__(self, loop: asyncio.AbstractEventLoop, sender: EventSender) -> None:
        super().__init__(name="streamproc", daemon=True)
        self._loop, self.sender = loop, sender
        self.reads: dict[Feed, Future[Any]] = {}

    def run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self.sender.run())
            for feed, read in list(self.reads.items()):
                read.cancel()
                runner.run(feed.close())

    def call(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)


class Records:
    """An iterator, plain and async, over the predictions topic. Without `idle` it waits out an outage."""

    def __init__(self, thread: _Thread, feed: Feed, idle: float | None) -> None:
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
            if idle is not None or not (feed.positions or feed.caught_up):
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


def _raise_if_rejected(receipt: Receipt) -> None:
    if receipt.rejected:
        raise RejectedError(receipt.accepted, {bad.index: bad.reason for bad in receipt.rejected})


def _log_failure(answer: Future[Receipt]) -> None:
    try:
        _raise_if_rejected(answer.result())
    except Exception as error:
        _log.error("Events were not published: %s", error)
