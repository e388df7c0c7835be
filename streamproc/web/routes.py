"""The whole HTTP API, and those of its routes that are about neither items nor users."""

import asyncio
from collections.abc import Coroutine

import msgspec
from aiohttp import web
from msgspec import Struct

from streamproc.errors import StreamprocError
from streamproc.events.types import Event
from streamproc.kafka.parsing import UNREADABLE
from streamproc.kafka.sender import EVENTS_A_TRIP, EventSender, Receipt
from streamproc.settings import Rules, Services, Serving
from streamproc.web.exchange import PATIENCE_SECONDS, Route, read_body, respond, unavailable
from streamproc.web.guard import RequestError
from streamproc.web.health import Health, StatusHistory
from streamproc.web.item_routes import ItemRoutes
from streamproc.web.memo import Memo
from streamproc.web.queries import Query, SignalQuery, StreamQuery
from streamproc.web.rejections import Rejections
from streamproc.web.results import Results
from streamproc.web.streams import Streams
from streamproc.web.user_routes import UserRoutes
from streamproc.web.view import View


class Probe(Struct):
    """The answer to a health check that passed."""

    ok: bool = True


class Api:
    """The handlers, and the parts that they answer from. It works while its `jobs` run."""

    def __init__(self, serving: Serving, services: Services, rules: Rules) -> None:
        self._serving, self._name, self._rules = serving, services.name, rules
        self._view, self._statuses = View(services, serving), StatusHistory(services)
        self._refused, self._results = Rejections("http"), Memo[Results]()
        loop = asyncio.get_running_loop()
        self._sender = EventSender(loop, services, rules.timezone, timeout=PATIENCE_SECONDS, create_topics=True)
        self.streams = Streams(self._view, serving.max_connections * 3 // 4)
        self._users = UserRoutes(services)
        receipts = dict.fromkeys((200, 207, 422), Receipt)
        self.routes = [
            *ItemRoutes(self._view, lambda: int(self._rule("early_votes"))).routes,
            *self._users.routes,
            Route("GET", "/v1/stream", self.get_stream, {200: None}, StreamQuery),
            Route("POST", "/v1/events", self.post_events, receipts, body=Event | list[Event], privileged=True),
            Route("GET", "/v1/results", self.get_results, {200: Results}, SignalQuery),
            Route("GET", "/v1/status", self.get_status, {200: Health}),
            Route("GET", "/healthz", self.get_health, {200: Probe}),
            Route("GET", "/readyz", self.get_readiness, {200: Probe}),
        ]

    def jobs(self) -> list[Coroutine[None, None, None]]:
        """What has to run, without end, to follow Kafka and Redis and to publish what is posted."""
        return [*self._view.jobs(), self._statuses.run(), self._sender.run(), self._users.run()]

    def _rule(self, name: str) -> float:
        """A setting that is bound to the stored state: the workers' value, once it is known."""
        status = self._statuses.status
        return float((status.rules if status else {}).get(name, getattr(self._rules, name)))

    async def get_stream(self, request: web.Request, query: StreamQuery) -> web.StreamResponse:
        """New records, and one list for each signal, as server-sent events named by their kind.

        With `Last-Event-ID` the stream goes on after that event. A `gap` event says that some records are too old
        to be sent. A list is sent at the start unless it is empty, and again whenever it changes.
        """
        await self._view.require_loaded()
        return await self.streams.serve(request, query)

    async def post_events(self, request: web.Request, _: Query) -> web.Response:
        """Publish one event or an array of them, in up to 1 MiB, and answer once Kafka has acknowledged.

        The status is 200 if all were published, 207 if some were bad, and 422 if all were. A bad event never holds
        back a good one. After a 503, send everything again.
        """
        try:
            events = _split(await read_body(request))
        except RequestError as error:
            self._refused.note(str(error))
            raise
        answer: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        try:
            self._sender.submit(events, answer)
            receipt = await answer
        except StreamprocError as error:
            raise unavailable(error) from None
        for bad in receipt.rejected:
            self._refused.note(bad.reason)
        return respond(receipt, 200 if not receipt.rejected else 207 if receipt.accepted else 422)

    async def get_results(self, _: web.Request, query: SignalQuery) -> web.Response:
        """How the first predictions of the last 2,000 settled items turned out, beside a plain rival's."""
        await self._view.require_loaded()
        scorecard = self._view.scorecards[query.signal]
        return respond(self._results.get(query, lambda: scorecard.results(self._rule("popular"))))

    async def get_status(self, _request: web.Request, _: Query) -> web.Response:
        """Whether the lists are fresh, the workers' counts, ten minutes of throughput, and why events were rejected."""
        view, statuses = self._view, self._statuses
        outage = next(iter(view.problems.values()), None) or statuses.outage()
        health = Health(
            name=self._name,
            outage=outage,
            warning=outage or statuses.warning(),
            status=statuses.status,
            samples=list(statuses.samples),
            rejections=view.rejections.reasons(statuses.rejected) + self._refused.reasons(),
            signals=view.catalog.signals,
            item_url=self._serving.item_url,
        )
        return respond(health)

    async def get_health(self, _request: web.Request, _: Query) -> web.Response:
        """Answers while the server runs. Needs no token."""
        return respond(Probe())

    async def get_readiness(self, _request: web.Request, _: Query) -> web.Response:
        """Answers 200 once past records have been read from Kafka, and 503 before. Needs no token."""
        if not self._view.loaded.is_set():
            raise RequestError(503, "Past records have not been read from Kafka yet.")
        return respond(Probe())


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
