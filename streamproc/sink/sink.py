"""Copies the scores topic to the table, through outages of either side."""

import asyncio
import logging
import signal
import time
from contextlib import AsyncExitStack, suppress

from streamproc.errors import StreamprocError, UsageError
from streamproc.kafka.bookmarks import Places
from streamproc.kafka.feed import Feed
from streamproc.kafka.parsing import scores_in
from streamproc.monitoring import Monitor
from streamproc.settings import Monitoring, Services
from streamproc.sink.database import Database

BATCH_SECONDS = 0.05  # the least time between transactions
CHECK_SECONDS = 3  # between looks at the database while there is nothing to write

_log = logging.getLogger(__name__)


class Sink:
    """After any failure it starts again from the offsets in the database, which may itself have been restored."""

    def __init__(self, services: Services, database: Database) -> None:
        self._services, self._database = services, database
        self._monitor = Monitor("streamproc_sink")
        self._records = self._monitor.counter("records", "Score records read and committed")
        self._failures = self._monitor.counter("failures", "Times that Kafka or the database could not be used")
        self._lag = self._monitor.gauge("lag_records", "Offsets of the scores topic that are still to be written")
        self._problem: str | None = None

    async def run(self, monitoring: Monitoring) -> None:
        """Copy until SIGINT or SIGTERM. A database that cannot be used at the start is an error."""
        async with AsyncExitStack() as stack:
            if monitoring.port:
                await stack.enter_async_context(self._monitor.serving(monitoring.host, monitoring.port))
            copying = asyncio.create_task(self._copy_through_outages(await asyncio.to_thread(self._database.prepare)))
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, copying.cancel)
            _log.info("Writing %s to %s", self._services.topic("scores"), self._database.name)
            with suppress(asyncio.CancelledError):
                await copying

    async def _copy_through_outages(self, places: Places | None) -> None:
        while True:
            try:
                await self._copy(await asyncio.to_thread(self._database.prepare) if places is None else places)
            except UsageError:
                raise
            except StreamprocError as error:
                if str(error) != self._problem:
                    _log.warning("%s. Trying again.", error)
                self._problem = str(error)
                self._failures.inc()
                self._monitor.report("waiting out an outage")
                await asyncio.sleep(1)
            places = None

    async def _copy(self, places: Places) -> None:
        feed, heard = Feed(self._services, "scores", places=places), time.monotonic()
        try:
            while True:
                messages, began = await feed.read(), time.monotonic()
                if scores := [score for score, _ in scores_in(messages)]:
                    await asyncio.to_thread(self._database.write, scores, feed.places)
                    self._records.inc(len(scores))
                    heard = began
                elif began > heard + CHECK_SECONDS:
                    await asyncio.to_thread(self._database.check)
                    heard = began
                self._lag.set(feed.lag)
                self._monitor.report("ready" if feed.caught_up else "catching up")
                if self._problem:
                    _log.info("Kafka and the database answer again.")
                    self._problem = None
                await asyncio.sleep(began + BATCH_SECONDS - time.monotonic())
        finally:
            await feed.close()
