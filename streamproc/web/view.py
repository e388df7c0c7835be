"""Follows the output topics, and keeps everything that the routes answer from."""

import asyncio
import logging
from collections.abc import Callable, Coroutine

import msgspec

from streamproc.errors import StreamprocError
from streamproc.events.records import Ranking, Rejection
from streamproc.kafka.feed import Feed, Message
from streamproc.kafka.parsing import UNREADABLE, Sieve, scores_in
from streamproc.settings import Services, Serving
from streamproc.web import rejections
from streamproc.web.catalog import SIGNALS, Catalog
from streamproc.web.exchange import PATIENCE_SECONDS, unavailable
from streamproc.web.recent import RecentRecords
from streamproc.web.results import Scorecard

RECORDS_AN_ITEM = 5  # how far back to start: an item has a few predictions and one outcome
PULSE_SECONDS = 0.1
HEARTBEAT_SECONDS = 15

_log = logging.getLogger(__name__)
_decode_ranking = msgspec.json.Decoder(Ranking).decode
_decode_rejection = msgspec.json.Decoder(Rejection).decode


class View:
    """Up to date while its `jobs` run. `problems` says why a topic cannot be read just now."""

    def __init__(self, services: Services, serving: Serving) -> None:
        self.catalog, self.recent = Catalog(serving), RecentRecords()
        self.scorecards = {signal: Scorecard(signal) for signal in SIGNALS}
        self.rejections = rejections.Rejections("kafka")
        self.problems: dict[Feed, str] = {}
        self.loaded = asyncio.Event()
        self._predictions = Feed(services, "predictions", backlog=max(serving.max_items * RECORDS_AN_ITEM, 10_000))
        self._rankings, self._scores = Feed(services, "rankings"), Feed(services, "scores")
        self._rejected = Feed(services, "rejected", backlog=rejections.KEPT)
        self._sieve = Sieve()
        self._changed = asyncio.Event()
        self._pulse = asyncio.Event()

    def jobs(self) -> list[Coroutine[None, None, None]]:
        """What has to run, without end, to follow the topics."""
        return [
            self._follow(self._predictions, self._take_records),
            self._follow(self._scores, self._take_scores),
            self._follow(self._rankings, self._take_rankings),
            self._follow(self._rejected, self._take_rejections),
            self._beat(),
        ]

    async def pulse(self) -> None:
        """Wait for the next change, or the next heartbeat. Changes close together come as one."""
        await self._pulse.wait()

    async def require_loaded(self) -> None:
        """A half-read topic would give old lists and false 404s, so a request waits for the rest, or gets a 503."""
        if not self.loaded.is_set():
            try:
                async with asyncio.timeout(0 if self.problems else PATIENCE_SECONDS):
                    await self.loaded.wait()
            except TimeoutError:
                starting = "The server is still reading past records from Kafka."
                raise unavailable(next(iter(self.problems.values()), starting)) from None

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
                if self._predictions.caught_up and self._rankings.caught_up and self._scores.caught_up:
                    self.loaded.set()
                await asyncio.sleep(0)  # the consumer does not yield while it has records at hand
        finally:
            await feed.close()

    def _take_records(self, messages: list[Message]) -> None:
        self.recent.begin(self._predictions.origins)
        for message, record in self._sieve.sift(messages):
            self.recent.append(message, record)
            self.scorecards[record.signal].note(self.catalog.note(record, message.value), record)
        if messages:
            self._changed.set()

    def _take_scores(self, messages: list[Message]) -> None:
        records = list(scores_in(messages))
        for signal, scores in self.catalog.scores.items():
            scores.take([record for record in records if record[0].signal == signal])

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
                self.rejections.note(_decode_rejection(message.value).reason)
            except UNREADABLE:
                continue
