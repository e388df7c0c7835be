"""A worker's health, readiness and Prometheus metrics."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from streamproc.errors import StreamprocError

_UNREADY_SECONDS, _STALLED_SECONDS = 30, 120
_COMMIT_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """What a worker reports of itself. Counters count its own share of the work."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, meaning: str) -> Counter:
            return Counter(f"streamproc_{name}", meaning, registry=self.registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"streamproc_{name}", meaning, registry=self.registry)

        self.events = counter("events", "Events read from Kafka and committed, late and rejected ones too")
        self.late = counter("late", "Votes and likes that came after their item had settled")
        self.rejected = counter("rejected", "Bad events")
        self.records = counter("records", "Predictions, outcomes and withdrawals committed")
        self.lag_events = gauge("lag_events", "Messages in this worker's partitions that it has not committed")
        self.lag_seconds = gauge("lag_seconds", "The machine's time less stream time, while there is a backlog")
        self.open_items = gauge("open_items", "Open items in this worker's shards")
        self.voters = gauge("voters", "Voters with a profile, on the whole site")
        self.shards = gauge("shards", "Shards that this worker owns")
        gauge("ready", "1 unless it is starting, loading or waiting out an outage").set_function(lambda: self.ready)
        self.commit_seconds = Histogram(
            "streamproc_commit_seconds", "Time of one commit to Redis", buckets=_COMMIT_BUCKETS, registry=self.registry
        )
        self._state, self._alive_at = "starting", time.monotonic()

    @property
    def ready(self) -> bool:
        return self._state == "ready" and time.monotonic() - self._alive_at < _UNREADY_SECONDS

    def report(self, state: str) -> None:
        """Say what the worker is doing. One that goes long without saying is stuck."""
        self._state, self._alive_at = state, time.monotonic()

    async def _health(self, _request: web.Request) -> web.Response:
        silent = time.monotonic() - self._alive_at
        if silent > _STALLED_SECONDS and self._state not in ("starting", "loading"):
            return web.Response(status=503, text=f"stuck for {silent:.0f} seconds\n")
        return web.Response(text="ok\n")

    async def _readiness(self, _request: web.Request) -> web.Response:
        state = "busy or stuck" if self._state == "ready" and not self.ready else self._state
        return web.Response(status=200 if self.ready else 503, text=f"{state}\n")

    async def _metrics(self, _request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    @asynccontextmanager
    async def serving(self, host: str, port: int) -> AsyncIterator[None]:
        """Serve /healthz, /readyz and /metrics."""
        app = web.Application()
        routes = {"/healthz": self._health, "/readyz": self._readiness, "/metrics": self._metrics}
        app.add_routes(web.get(path, handler) for path, handler in routes.items())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise StreamprocError(f"Cannot listen on {host}:{port} ({error.strerror}). Use another") from None
            yield
        finally:
            await runner.cleanup()
