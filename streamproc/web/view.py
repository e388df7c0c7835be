"""Follows the output topics, and keeps everything that the routes answer from."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable, Coroutine

import msgspec
from msgspec import Struct

from streamproc.errors import StreamprocError
from streamproc.events.records import Ranking, Rejection
from streamproc.kafka.feed import UNREADABLE, Feed, Message, Sieve
from streamproc.settings import Services
from streamproc.web.catalog import SIGNALS, Catalog
from streamproc.web.recent import RecentRecords
from streamproc.web.results import Scorecard

RECORDS_AN_ITEM = 5  # how far back to start: an item has a few predictions and one outcome
REJECTIONS_KEPT = 500
PULSE_SECONDS = 0.1
HEARTBEAT_SECONDS = 15

_log = logging.getLogger(__name__)
_decode_ranking = msgspec.json.Decoder(Ranking).decode
_decode_rejection = msgspec.json.Decoder(Rejection).decode


class Reason(Struct):
    """One reason among the latest rejections, and how often it was given."""

    reason: str
    count: int


class View:
    """Up to date while its `jobs` run. `problems` says why a topic cannot be read just now."""

    def __init__(self, services: Services, max_items: int) -> None:
        self.catalog, self.recent = Catalog(max_items), RecentRecords()
        self.scorecards = {signal: Scorecard(signal) for signal in SIGNALS}
        self.problems: dict[Feed, str] = {}
        self.loaded = asyncio.Event()
        self._predictions = Feed(services, "predictions", backlog=max(max_items * RECORDS_AN_ITEM, 10_000))
        self._rankings = Feed(services, "rankings")
        self._rejected = Feed(services, "rejected", backlog=REJECTIONS_KEPT * services.partitions)
        self._sieve = Sieve()
        self._reasons: deque[str] = deque(maxlen=REJECTIONS_KEPT)
        self._changed = asyncio.Event()
        self._pulse = asyncio.Event()

    def jobs(self) -> list[Coroutine[None, None, None]]:
        """What has to run, without end, to follow the topics."""
        return [
            self._follow(self._predictions, self._take_records),
            self._follow(self._rankings, self._take_rankings),
            self._follow(self._rejected, self._take_rejections),
            self._beat(),
        ]

    async def pulse(self) -> None:
        """Wait for the next change, or the next heartbeat. Changes close together come as one."""
        await self._pulse.wait()

    def reasons(self) -> list[Reason]:
        """Why the latest events were rejected, commonest first. The events themselves may name users, and stay out."""
        return [Reason(*pair) for pair in Counter(self._reasons).most_common(10)]

    async def _beat(self) -> None:
        while True:
            heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._changed.set)
            await self._changed.wait()
            heartbeat.cancel()
            self._changed.clear()
            self._pulse.set()
            self._pulse.clear()
            await asyncio.sleep(PULSE_SECONDS)

    async def _follow(self, feed: Feed, take: Callable[[list[Message]], None]) -> None:
        try:
            while True:
                try:
                    take(await feed.read())
                except StreamprocError as error:
                    if not self.problems:
                        _log.warning("%s. Trying again.", error)
                    self.problems[feed] = str(error)
                    await asyncio.sleep(1)
                    continue
                if self.problems.pop(feed, None) and not self.problems:
                    _log.warning("Kafka answers again.")
                if self._predictions.caught_up and self._rankings.caught_up:
                    self.loaded.set()
                await asyncio.sleep(0)  # the consumer does not yield while it has records at hand
        finally:
            await feed.close()

    def _take_records(self, messages: list[Message]) -> None:
        self.recent.begin(self._predictions.origins)
        for message, record in self._sieve.sift(messages):
            self.recent.append(message, record)
            if first := self.catalog.note(record, message.value):
                self.scorecards[record.signal].note(first, record)
        if messages:
            self._changed.set()

    def _take_rankings(self, messages: list[Message]) -> None:
        for message in messages:
            try:
                self.catalog.replace(_decode_ranking(message.value))
            except UNREADABLE:
                continue
            self._changed.set()

    def _take_rejections(self, messages: list[Message]) -> None:
        for message in messages:
            try:
                self._reasons.append(_decode_rejection(message.value).reason)
            except UNREADABLE:
                continue
