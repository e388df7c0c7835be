"""The health, readiness and Prometheus metrics of a command that runs without end."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from streamproc.errors import StreamprocError

_UNREADY_SECONDS, _STALLED_SECONDS = 30, 120


class Monitor:
    """What a process reports of itself. The name of each of its metrics starts with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self.registry = prefix, CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ready = self.gauge("ready", "1 unless it is starting, loading or waiting out an outage")
        ready.set_function(lambda: self.ready)
        self._state, self._alive_at = "starting", time.monotonic()

    def counter(self, name: str, meaning: str) -> Counter:
        """Add a counter."""
        return Counter(f"{self._prefix}_{name}", meaning, registry=self.registry)

    def gauge(self, name: str, meaning: str) -> Gauge:
        """Add a gauge."""
        return Gauge(f"{self._prefix}_{name}", meaning, registry=self.registry)

    @property
    def ready(self) -> bool:
        return self._state == "ready" and time.monotonic() - self._alive_at < _UNREADY_SECONDS

    def report(self, state: str) -> None:
        """Say what the process is doing. One that goes long without saying is stuck."""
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
