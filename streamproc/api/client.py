"""Sends events from an app server, and reads predictions and scores, from plain or async code."""

import asyncio
import atexit
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from itertools import islice
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from streamproc.api.arguments import AnyEvent, encode_event, read_keywords
from streamproc.api.background import Background, Records
from streamproc.api.calls import Caller
from streamproc.errors import StreamprocError, UsageError
from streamproc.events.records import Score, Signal, User
from streamproc.events.types import Id
from streamproc.kafka.feed import Feed
from streamproc.kafka.parsing import parse_record, parse_score
from streamproc.kafka.sender import EventSender, Receipt
from streamproc.settings import Calling, Rules, Services
from streamproc.web.answers import Item, Page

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
    """Connections to Kafka and the server, made at first use. Threads may share it, and it survives a fork.

    Keywords are the command's settings, such as `kafka`, `name`, `kafka_password` and `timezone`, with `server` and
    `token` for the HTTP API. Any not given come from STREAMPROC_* variables, then streamproc.toml. `timeout` is how
    many seconds to wait for an answer.
    """

    def __init__(self, kafka: str | None = None, *, timeout: float = 10, **settings: object) -> None:
        settings["kafka"] = kafka
        self._services = read_keywords(Services, settings, Rules, Calling)
        self._timezone = read_keywords(Rules, settings, Services, Calling).timezone
        self._calling = read_keywords(Calling, settings, Services, Rules)
        self._timeout = timeout
        self._threads: dict[int, Background] = {}  # by process, since a thread does not outlive a fork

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
    ) -> Records:
        """Predictions, outcomes and withdrawals, each item's in order and without repeats, for `for` or `async for`.

        After Redis has fallen back, an `id` may come again with other figures. An item's last record is the true one.
        With a `bookmark`, a later call of the same name goes on from the last batch that this one finished, and `start`
        applies only the first time. With `idle`, the loop ends after that many seconds without a record.
        """
        if start not in ("earliest", "latest"):
            raise UsageError('`start` must be "earliest" or "latest".')
        feed = Feed(self._services, "predictions", 0 if start == "latest" else None, bookmark)
        return Records(self._thread(), feed, idle)

    def feed(
        self,
        *,
        signal: Signal = "votes",
        venues: Iterable[Id] | Id | None = None,
        category: Id | None = None,
        sort: Literal["score", "net", "hot", "rising", "new"] = "score",
        limit: int = 25,
        cursor: str | None = None,
    ) -> Page:
        """A page of score records, best first: of the whole site, or of `venues`. Its `next` is the next `cursor`."""
        named = [] if venues is None else [venues] if isinstance(venues, str | int) else list(venues)
        if venues is not None and not (named := [venue for venue in named if venue != ""]):
            return Page([], None)  # a subscriber to nothing
        chosen = {"signal": signal, "category": category, "sort": sort, "limit": limit, "cursor": cursor}
        query = [(name, value) for name, value in chosen.items() if value is not None]
        found = self._call("/v1/feed", query + [("venue", venue) for venue in named])
        return Page([_typed(each, parse_score) for each in found["items"]], found["next"])

    def scores(self, items: Iterable[Id], *, signal: Signal = "votes") -> dict[str, Score]:
        """The score records of up to 1,000 items, by id. An unknown item is left out."""
        found = self._call(
            "/v1/scores",
            body=encode_event({"items": items if isinstance(items, str) else list(items), "signal": signal}),
        )
        return {each["item"]: _typed(each, parse_score) for each in found["items"]}

    def item(self, item: Id) -> Item | None:
        """An item's scores, why it is unlisted, its predictions, its endings and its places. None if it is unknown."""
        if (found := self._call("/v1/items", [("id", item)])) is None:
            return None
        typed = msgspec.convert(found, Item)
        for field, parse in (("scores", parse_score), ("predictions", parse_record), ("endings", parse_record)):
            setattr(typed, field, [_typed(each, parse) for each in found[field]])
        return typed

    def user(self, user: Id) -> User | None:
        """A voter's profile and an author's record, or None if nothing is known. It needs the write token."""
        found = self._call("/v1/users", [("id", user)])
        return None if found is None else msgspec.convert(found, User)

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

    def _call(self, path: str, query: Iterable[tuple[str, object]] = (), body: bytes | None = None) -> Any:
        thread = self._thread()
        return thread.call(thread.caller.ask(path, [(name, str(value)) for name, value in query], body)).result()

    def _thread(self) -> Background:
        process = os.getpid()
        if process not in self._threads:
            loop = asyncio.new_event_loop()
            sender = EventSender(loop, self._services, self._timezone, timeout=self._timeout)
            thread = Background(loop, sender, Caller(self._calling, self._timeout))
            if self._threads.setdefault(process, thread) is thread:
                thread.start()
                atexit.register(self.close)
            else:
                loop.close()
        return self._threads[process]


_SINGLE = (dict, Struct, Mapping, str, bytes)


def _typed(fields: dict[str, Any], parse: Callable[[bytes], Any]) -> Any:
    return parse(msgspec.json.encode(fields))


def _raise_if_rejected(receipt: Receipt) -> None:
    if receipt.rejected:
        raise RejectedError(receipt.accepted, {bad.index: bad.reason for bad in receipt.rejected})


def _log_failure(answer: Future[Receipt]) -> None:
    try:
        _raise_if_rejected(answer.result())
    except Exception as error:
        _log.error("Events were not published: %s", error)
