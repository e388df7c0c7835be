"""Watches the workers, and says in plain words when the lists cannot be trusted."""

import asyncio
import time
from collections import deque

from msgspec import Struct

from streamproc.events.records import Signal
from streamproc.settings import Services
from streamproc.web.rejections import Reason
from streamproc.worker.status import STALE_SECONDS, Status, watch

SAMPLE_SECONDS = 2
SAMPLES_KEPT = 300


class Sample(Struct, gc=False):
    """At `ts` by the machine's clock: events a second since the sample before, and events waiting. Null is unknown."""

    ts: int
    rate: float | None
    lag: int | None


class Health(Struct):
    """`warning` is null while the lists are fresh, and is also `outage` if Kafka or Redis is the cause.

    `status` is what `streamproc status --json` prints. `signals` are those that the site has sent.
    """

    name: str
    outage: str | None
    warning: str | None
    status: Status | None
    samples: list[Sample]
    rejections: list[Reason]
    signals: list[Signal]
    item_url: str | None


class StatusHistory:
    """Holds the latest status and ten minutes of samples, while `run` runs."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.status: Status | None = None
        self.samples: deque[Sample] = deque(maxlen=SAMPLES_KEPT)
        self.rejected = 0  # as last read
        self._taken = time.monotonic()

    async def run(self) -> None:
        """Take samples until cancelled."""
        async with watch(self._services) as watcher, asyncio.TaskGroup() as tasks:
            while True:
                asking = tasks.create_task(watcher.status())
                while not (await asyncio.wait([asking], timeout=SAMPLE_SECONDS))[0]:
                    self._sample(None, None)
                self.note(asking.result(), time.monotonic())
                await asyncio.sleep(SAMPLE_SECONDS)

    def note(self, status: Status, now: float) -> None:
        """Take in a status read at this monotonic time."""
        before, rate = self.status, None
        if before and before.redis == status.redis == status.kafka == "ok":
            rate = round(max(status.events - before.events, 0) / (now - self._taken), 1)
        self._sample(rate, status.lag)
        self.status, self._taken = status, now
        self.rejected = status.rejected if status.redis == "ok" else self.rejected

    def _sample(self, rate: float | None, lag: int | None) -> None:
        self.samples.append(Sample(int(time.time() * 1000), rate, lag))

    def outage(self) -> str | None:
        """What is wrong with Kafka or Redis."""
        for state in (self.status.kafka, self.status.redis) if self.status else ():
            if state != "ok":
                return state
        if time.monotonic() - self._taken > STALE_SECONDS:
            return "Kafka or Redis is slow to answer, so the workers cannot be checked."
        return None

    def warning(self) -> str | None:
        """Why the lists may be out of date, if there is no outage."""
        if (status := self.status) is None:
            return None
        if not status.workers:
            return "No worker is running. Start one with `streamproc run`."
        if (status.idle_seconds or 0) > STALE_SECONDS:
            return f"A worker has made no progress for {status.idle_seconds:.0f} seconds. Check its log."
        return self._backlog()

    def _backlog(self) -> str | None:
        recent = list(self.samples)[-STALE_SECONDS // SAMPLE_SECONDS :]
        if len(recent) * SAMPLE_SECONDS < STALE_SECONDS or not all(sample.lag for sample in recent):
            return None
        if (lag := recent[-1].lag or 0) > max(sum(sample.rate or 0 for sample in recent) * SAMPLE_SECONDS, 100):
            return f"The workers are {lag:,} events behind. If that keeps growing, start more of them."
        return None
