"""Puts the routes and the dashboard's files on a port."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from pathlib import Path
from typing import cast

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from streamproc.errors import StreamprocError
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.settings import Rules, Services, Serving
from streamproc.web.exchange import PATIENCE_SECONDS, Problem, Route, respond
from streamproc.web.guard import PAGE_HEADERS, Guard, RequestError
from streamproc.web.openapi import document
from streamproc.web.queries import read_query
from streamproc.web.routes import Api

STATIC = Path(__file__).with_name("static")
IDLE_SECONDS = 75  # longer than the minute for which load balancers usually keep a connection
SPARE_FILES = 256
ADDRESS_BYTES = 64 << 10  # room for a feed of some thousands of venues
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


async def serve(serving: Serving, services: Services, rules: Rules) -> None:
    """Answer requests until SIGINT or SIGTERM. A failure in the background ends it too."""
    guard, api = Guard(serving), Api(serving, services, rules)
    _prepare_process(serving.max_connections)
    runner = web.AppRunner(
        _application(api, guard),
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,
        keepalive_timeout=IDLE_SECONDS,
        max_line_size=ADDRESS_BYTES,
        shutdown_timeout=PATIENCE_SECONDS,
    )
    await runner.setup()
    listener = await _listen(cast(web.Server, runner.server), serving)
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    jobs = list(map(asyncio.create_task, api.jobs()))
    for job in jobs:
        job.add_done_callback(lambda _: stopped.set())
    await stopped.wait()
    ended = [job for job in jobs if job.done()]
    listener.close()
    api.streams.close()
    await runner.cleanup()
    for job in jobs:
        job.cancel()
    await asyncio.wait(jobs, timeout=PATIENCE_SECONDS)
    for job in ended:
        failure = None if job.cancelled() else job.exception()
        raise failure or StreamprocError(
            "A background task ended, so the lists would go stale. Start the server again."
        )


def _prepare_process(connections: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = connections + SPARE_FILES
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
    logging.basicConfig(format="streamproc: %(message)s")
    # A malformed request is reported only to its sender.
    logging.getLogger("aiohttp.server").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
    )
    gc.freeze()
    gc.set_threshold(50_000)  # or most of the start goes on looking for cycles among a batch's messages


def _application(api: Api, guard: Guard) -> web.Application:
    pages = {"/openapi.json": _constant(msgspec.json.encode(document(api.routes)), "application/json")}
    for file in STATIC.iterdir():
        path = "/" if file.name == "index.html" else f"/static/{file.name}"
        pages[path] = _constant(file.read_bytes(), _MEDIA.get(file.suffix, "text/plain"))
    app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
    for route in api.routes:
        path = route.path.replace("{id}", r"{id:[\s\S]+}")
        app.router.add_route(route.method, path, _guarded(guard, _with_query(route), route.privileged))
    for path, handler in pages.items():
        app.router.add_get(path, _guarded(guard, handler, privileged=False))
    return app


def _with_query(route: Route) -> Handler:
    return lambda request: route.handler(request, read_query(request.rel_url.raw_query_string, route.query))


def _constant(body: bytes, media: str) -> Handler:
    async def handler(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=media, charset="utf-8", headers=PAGE_HEADERS)

    return handler


def _guarded(guard: Guard, handler: Handler, privileged: bool) -> Handler:
    """The handler behind the guard. A middleware would do the same, at a higher cost for each request."""

    async def guarded(request: web.Request) -> web.StreamResponse:
        try:
            guard.check(request, privileged)
            return await handler(request)
        except RequestError as error:
            response = respond(Problem(str(error)), error.status)
            response.headers.update(error.headers)
            return response

    return guarded


class _Full(asyncio.Protocol):
    """Turns away a connection that is over the limit."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        head = b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nRetry-After: 2\r\n"
        body = b'{"error":"Too many connections are open. Try again, or raise --max-connections."}'
        cast(asyncio.Transport, transport).write(
            b"%bContent-Length: %d\r\nConnection: close\r\n\r\n%b" % (head, len(body), body)
        )
        # Closing with the request unread would reset the connection, and the answer could be lost.
        asyncio.get_running_loop().call_later(0.1, transport.close)


async def _listen(server: web.Server, serving: Serving) -> asyncio.Server:
    def accept() -> asyncio.Protocol:
        return server() if len(server.connections) < serving.max_connections else _Full()

    try:
        listener = await asyncio.get_running_loop().create_server(accept, serving.host, serving.port, backlog=1024)
    except OSError as error:
        raise StreamprocError(
            f"Cannot listen on {serving.host}:{serving.port}: {error.strerror}. Choose another --port or --host."
        ) from None
    host, port = listener.sockets[0].getsockname()[:2]
    print(f"The dashboard is at http://{f'[{host}]' if ':' in host else host}:{port}/", file=sys.stderr, flush=True)
    return listener
