"""The routes of the HTTP API. Each is described once, for the router and for the OpenAPI document."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from msgspec import Struct
from multidict import CIMultiDict

from streamproc.errors import StreamprocError
from streamproc.events.records import Ranking
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.kafka.feed import UNREADABLE
from streamproc.kafka.sender import EVENTS_A_TRIP, EventSender, Receipt
from streamproc.settings import Rules, Services, Serving
from streamproc.web.catalog import Board, Item, ListSize
from streamproc.web.guard import HEADERS, RequestError
from streamproc.web.health import Health, StatusHistory
from streamproc.web.queries import ItemQuery, ListQuery, SignalQuery, StreamQuery, read_query
from streamproc.web.results import Results
from streamproc.web.streams import Streams
from streamproc.web.view import View

PATIENCE_SECONDS = 10
_JSON_HEADERS = CIMultiDict(HEADERS | {"Content-Type": "application/json"})


class Problem(Struct):
    """What went wrong, and what to do about it."""

    error: str


class Probe(Struct):
    """The answer to a health check that passed."""

    ok: bool = True


class Route(NamedTuple):
    """One operation. Its handler's docstring describes it to users."""

    method: str
    path: str
    handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    answers: dict[int, Any]
    query: type[Struct] | None = None


def respond(value: Any, status: int = 200) -> web.Response:
    """A JSON response."""
    return web.Response(body=msgspec.json.encode(value), status=status, headers=_JSON_HEADERS)


class Api:
    """The handlers, and the parts that they answer from. It works while its `jobs` run."""

    def __init__(self, serving: Serving, services: Services, rules: Rules) -> None:
        self._serving, self._name, self._rules = serving, services.name, rules
        self._view, self._statuses = View(services, serving.max_items), StatusHistory(services)
        loop = asyncio.get_running_loop()
        self._sender = EventSender(loop, services, rules.timezone, timeout=PATIENCE_SECONDS, create_topics=True)
        self.streams = Streams(self._view, serving.max_connections * 3 // 4)
        self.routes = [
            Route("GET", "/v1/rankings", self.get_ranking, {200: Ranking}, ListQuery),
            Route("GET", "/v1/board", self.get_board, {200: Board}, ListQuery),
            Route("GET", "/v1/lists", self.get_lists, {200: list[ListSize]}),
            Route("GET", "/v1/items/{id}", self.get_item, {200: Item, 404: Problem}),
            Route("GET", "/v1/items", self.find_item, {200: Item, 404: Problem}, ItemQuery),
            Route("GET", "/v1/stream", self.get_stream, {200: None}, StreamQuery),
            Route("POST", "/v1/events", self.post_events, dict.fromkeys((200, 207, 422), Receipt)),
            Route("GET", "/v1/results", self.get_results, {200: Results}, SignalQuery),
            Route("GET", "/v1/status", self.get_status, {200: Health}),
            Route("GET", "/healthz", self.get_health, {200: Probe}),
            Route("GET", "/readyz", self.get_readiness, {200: Probe}),
        ]

    def jobs(self) -> list[Coroutine[None, None, None]]:
        """What has to run, without end, to follow Kafka and Redis and to publish what is posted."""
        return [*self._view.jobs(), self._statuses.run(), self._sender.run()]

    async def _loaded(self) -> View:
        """A half-read topic would give old lists and false 404s, so a request waits for the rest."""
        view = self._view
        if not view.loaded.is_set():
            try:
                async with asyncio.timeout(0 if view.problems else PATIENCE_SECONDS):
                    await view.loaded.wait()
            except TimeoutError:
                raise self._unready() from None
        return view

    def _unready(self) -> RequestError:
        reason = next(iter(self._view.problems.values()), "The server is still reading past predictions from Kafka.")
        return RequestError(503, reason, {"Retry-After": "2"})

    async def get_ranking(self, request: web.Request) -> web.Response:
        """The site's list, a venue's or a category's, best first. An unknown venue or category has an empty list."""
        query = read_query(request, ListQuery)
        listing = (await self._loaded()).catalog.listing(query.name)
        return web.Response(body=listing.json(query.limit), headers=_JSON_HEADERS)

    async def get_board(self, request: web.Request) -> web.Response:
        """A list with each item's latest prediction."""
        query = read_query(request, ListQuery)
        return respond((await self._loaded()).catalog.board(query.name, query.limit))

    async def get_lists(self, _: web.Request) -> web.Response:
        """The names of up to 1,000 lists that hold items: the site's, then the longest of categories and of venues."""
        return respond((await self._loaded()).catalog.lists())

    async def get_item(self, request: web.Request) -> web.Response:
        """An open item's predictions, oldest first, with their reasons, and its places on the lists."""
        return await self._item(request.match_info["id"])

    async def find_item(self, request: web.Request) -> web.Response:
        """An open item, for ids such as `..` that browsers and proxies rewrite in a path."""
        return await self._item(read_query(request, ItemQuery).id)

    async def _item(self, name: str) -> web.Response:
        if item := (await self._loaded()).catalog.item(name):
            return respond(item)
        raise RequestError(404, "No open item has this id. It may have too few votes, have settled, or be deleted.")

    async def get_stream(self, request: web.Request) -> web.StreamResponse:
        """New records, and one list for each signal, as server-sent events named by their kind.

        With `Last-Event-ID` the stream goes on after that event. A `gap` event says that some records are too old
        to be sent. A list is sent at the start unless it is empty, and again whenever it changes.
        """
        await self._loaded()
        return await self.streams.serve(request)

    async def post_events(self, request: web.Request) -> web.Response:
        """Publish one event or an array of them, in up to 1 MiB, and answer once Kafka has acknowledged.

        The status is 200 if all were published, 207 if some were bad, and 422 if all were. A bad event never holds
        back a good one. After a 503, send everything again.
        """
        events = _split(await _body(request))
        answer: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        try:
            self._sender.submit(events, answer)
            receipt = await answer
        except StreamprocError as error:
            raise RequestError(503, str(error), {"Retry-After": "2"}) from None
        return respond(receipt, 200 if not receipt.rejected else 207 if receipt.accepted else 422)

    async def get_results(self, request: web.Request) -> web.Response:
        """How the first predictions of the last 2,000 settled items turned out, beside a plain rival's."""
        signal, status = read_query(request, SignalQuery).signal, self._statuses.status
        threshold = (status.rules if status else {}).get("popular", self._rules.popular)
        return respond((await self._loaded()).scorecards[signal].results(float(threshold)))

    async def get_status(self, _: web.Request) -> web.Response:
        """Whether the lists are fresh, the workers' counts, ten minutes of throughput, and why events were rejected."""
        view, statuses = self._view, self._statuses
        warning = next(iter(view.problems.values()), None) or statuses.warning()
        samples = list(statuses.samples)
        return respond(Health(self._name, warning, statuses.status, samples, view.reasons(), self._serving.item_url))

    async def get_health(self, _: web.Request) -> web.Response:
        """Answers while the server runs. Needs no token."""
        return respond(Probe())

    async def get_readiness(self, _: web.Request) -> web.Response:
        """Answers 200 once past records have been read from Kafka, and 503 before. Needs no token."""
        if not self._view.loaded.is_set():
            raise RequestError(503, "Past records have not been read from Kafka yet.")
        return respond(Probe())


async def _body(request: web.Request) -> bytes:
    if request.content_type != "application/json" or "Content-Encoding" in request.headers:
        raise RequestError(415, "Send uncompressed JSON, with `Content-Type: application/json`.")
    too_large = RequestError(413, "The body is over the limit of 1 MiB. Send the events in smaller arrays.")
    if (request.content_length or 0) > MAX_MESSAGE_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (TimeoutError, web.RequestPayloadError):
        raise RequestError(408, f"The whole body did not arrive within {PATIENCE_SECONDS} seconds.") from None


_decode_one = msgspec.json.Decoder(msgspec.Raw).decode
_decode_many = msgspec.json.Decoder(list[msgspec.Raw]).decode


def _split(body: bytes) -> list[bytes]:
    try:
        events = _decode_many(body) if body.lstrip()[:1] == b"[" else [_decode_one(body)]
    except UNREADABLE as error:
        raise RequestError(400, f"The body must be one JSON event or an array of them: {error}") from None
    if len(events) > EVENTS_A_TRIP:
        raise RequestError(413, f"The array is over the limit of {EVENTS_A_TRIP:,} events. Send smaller ones.")
    return list(map(bytes, events))
