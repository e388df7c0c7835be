"""Watches the workers, and says in plain words when the lists cannot be trusted."""

import asyncio
import time
from collections import deque

from msgspec import Struct

from streamproc.settings import Services
from streamproc.web.view import Reason
from streamproc.worker.status import STALE_SECONDS, Status, watch

SAMPLE_SECONDS = 2
SAMPLES_KEPT = 300


class Sample(Struct, gc=False):
    """At `ts` by the machine's clock: events a second since the sample before, and events waiting."""

    ts: int
    rate: float
    lag: int


class Health(Struct):
    """`warning` is null while the lists are fresh. `status` is what `streamproc status --json` prints."""

    name: str
    warning: str | None
    status: Status | None
    samples: list[Sample]
    rejections: list[Reason]
    item_url: str | None


class StatusHistory:
    """Holds the latest status and ten minutes of samples, while `run` runs."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.status: Status | None = None
        self.samples: deque[Sample] = deque(maxlen=SAMPLES_KEPT)
        self._taken = time.monotonic()

    async def run(self) -> None:
        """Take samples until cancelled."""
        async with watch(self._services) as watcher:
            while True:
                self.note(await watcher.status(), time.monotonic())
                await asyncio.sleep(SAMPLE_SECONDS)

    def note(self, status: Status, now: float) -> None:
        """Take in a status read at this monotonic time."""
        if self.status and self.status.redis == status.redis == "ok":
            rate = max(status.events - self.status.events, 0) / (now - self._taken)
            self.samples.append(Sample(int(time.time() * 1000), round(rate, 1), status.lag or 0))
        self.status, self._taken = status, now

    def warning(self) -> str | None:
        """Why the lists may be out of date."""
        status = self.status
        if time.monotonic() - self._taken > 2 * STALE_SECONDS:
            return "Kafka or Redis is slow to answer, so the workers cannot be checked."
        if status is None:
            return None
        for state in (status.kafka, status.redis):
            if state != "ok":
                return state
        if not status.workers:
            return "No worker is running. Start one with `streamproc run`."
        if (status.idle_seconds or 0) > STALE_SECONDS:
            return f"A worker has made no progress for {status.idle_seconds:.0f} seconds. Check its log."
        return self._backlog()

    def _backlog(self) -> str | None:
        recent = list(self.samples)[-STALE_SECONDS // SAMPLE_SECONDS :]
        if len(recent) * SAMPLE_SECONDS < STALE_SECONDS or not all(sample.lag for sample in recent):
            return None
        if recent[-1].lag > max(sum(sample.rate for sample in recent) * SAMPLE_SECONDS, 100):
            return f"The workers are {recent[-1].lag:,} events behind. If that keeps growing, start more of them."
        return None
