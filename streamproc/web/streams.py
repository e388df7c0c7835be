"""`GET /v1/stream`: records and lists as server-sent events."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from streamproc.web.catalog import SIGNALS, Listing, ListName
from streamproc.web.guard import HEADERS, RequestError
from streamproc.web.queries import StreamQuery
from streamproc.web.recent import Cursor, Interest
from streamproc.web.view import HEARTBEAT_SECONDS, View

STALLED_SECONDS = 30
_HEADERS = HEADERS | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}


class Streams:
    """Serves up to `limit` readers. One that takes nothing for 30 seconds is dropped, and may resume."""

    def __init__(self, view: View, limit: int) -> None:
        self._view, self._limit = view, limit
        self._readers: set[asyncio.Transport] = set()

    def close(self) -> None:
        """Disconnect every reader."""
        for transport in self._readers:
            transport.abort()

    async def serve(self, request: web.Request, query: StreamQuery) -> web.StreamResponse:
        """Answer one reader for as long as it stays."""
        transport = request.transport
        try:
            cursor = self._view.recent.cursor(request.headers.get("Last-Event-ID"))
        except ValueError as error:
            raise RequestError(400, str(error)) from None
        if transport is None or len(self._readers) >= self._limit:
            raise RequestError(503, f"{self._limit} streams are open. Raise --max-connections.", {"Retry-After": "5"})
        response = web.StreamResponse(headers=_HEADERS)
        self._readers.add(transport)
        try:
            with suppress(ConnectionError, TimeoutError):
                await response.prepare(request)
                await response.write(b"retry: 1000\n\n")
                await self._relay(response, query, cursor)
        finally:
            self._readers.discard(transport)
            transport.abort()
        return response

    async def _relay(self, response: web.StreamResponse, query: StreamQuery, cursor: Cursor) -> None:
        view, kinds = self._view, frozenset(query.kind.split(","))
        interest = Interest(kinds, query.signal, query.venue or None, query.item or None)
        names = [
            ListName(signal, query.venue or None, query.category or None)
            for signal in SIGNALS
            if "ranking" in kinds and query.signal in (None, signal)
        ]
        sent: dict[ListName, Listing] = {}
        written = time.monotonic()
        while True:
            chunk, cursor = view.recent.read(cursor, interest)
            for name in names:
                listing, known = view.catalog.listing(name), sent.get(name)
                if listing is not known and (listing.ranking.items or (known and known.ranking.items)):
                    chunk += cursor.event("ranking", listing.json())
                    sent[name] = listing
            if chunk or time.monotonic() > written + HEARTBEAT_SECONDS / 2:
                async with asyncio.timeout(STALLED_SECONDS):
                    await response.write(chunk or b":\n\n")
                written = time.monotonic()
                # A change may have come, and its pulse gone, while the write waited.
                await asyncio.sleep(0)
            else:
                await (asyncio.sleep(0) if view.recent.behind(cursor) else view.pulse())
