"""The routes that give lists, feeds and items."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import chain

import msgspec
from aiohttp import web

from streamproc.events.records import Ranking
from streamproc.kafka.parsing import UNREADABLE
from streamproc.web.answers import Board, Item, ListSize, Page, Scores
from streamproc.web.catalog import SIGNALS, Catalog
from streamproc.web.exchange import Problem, Route, read_body, respond
from streamproc.web.guard import RequestError
from streamproc.web.memo import Memo
from streamproc.web.queries import BoardQuery, FeedQuery, IdQuery, ListQuery, Query, SearchQuery, WantedScores
from streamproc.web.view import View

_decode_wanted = msgspec.json.Decoder(WantedScores).decode


class ItemRoutes:
    """Answers from a view, once it has loaded. `early_votes` gives the voters that a list needs."""

    def __init__(self, view: View, early_votes: Callable[[], int]) -> None:
        self._view, self._early_votes = view, early_votes
        self._memo, self._searching = Memo[bytes](), asyncio.Lock()
        self.routes = [
            Route("GET", "/v1/feed", self.get_feed, {200: Page}, FeedQuery),
            Route("POST", "/v1/scores", self.get_scores, {200: Scores}, body=WantedScores),
            Route("GET", "/v1/search", self.search, {200: Scores}, SearchQuery),
            Route("GET", "/v1/items/{id}", self.get_item, {200: Item, 404: Problem}),
            Route("GET", "/v1/items", self.find_item, {200: Item, 404: Problem}, IdQuery),
            Route("GET", "/v1/rankings", self.get_ranking, {200: Ranking}, ListQuery),
            Route("GET", "/v1/board", self.get_board, {200: Board}, BoardQuery),
            Route("GET", "/v1/lists", self.get_lists, {200: list[ListSize]}),
        ]

    async def _catalog(self) -> Catalog:
        await self._view.require_loaded()
        return self._view.catalog

    async def get_feed(self, _: web.Request, query: FeedQuery) -> web.Response:
        """A page of the open items that may be shown, best first. A private item is there only if its venue is named.

        `score` is the expected popularity or likes, and `net` the expected up minus down votes. `hot` is `net` halved
        for each half-life of age, and `rising` is its recent gain. Ties go to the newer item, and then by id.
        """
        scores = (await self._catalog()).scores[query.signal]

        def page() -> bytes:
            slots, last = scores.feeds.page(query.sort, query.venue, query.category or None, query.limit, query.after())
            following = msgspec.json.encode(last and query.cursor_after(last))
            return b'{"items":[%b],"next":%b}' % (b",".join(map(scores.values.__getitem__, slots)), following)

        return respond(page() if query.venue else self._memo.get(query, page))

    async def get_scores(self, request: web.Request, _: Query) -> web.Response:
        """The score records of up to 1,000 items, in the order asked. An unknown item is left out.

        Items that must not be shown are given too: check `unlisted` and `private`. Either token will do.
        """
        try:
            wanted = _decode_wanted(await read_body(request))
        except UNREADABLE as error:
            raise RequestError(400, f'The body must be {{"items": [...]}}, with up to 1,000 ids: {error}') from None
        scores = (await self._catalog()).scores
        items = dict.fromkeys(map(str, wanted.items))
        signals = [signal for signal in SIGNALS if wanted.signal in (None, signal) and scores[signal]]
        found = [list(map(scores[signal].json.get, items)) for signal in signals]
        return _scores(chain.from_iterable(zip(*found, strict=True)))

    async def search(self, _: web.Request, query: SearchQuery) -> web.Response:
        """The item of this id, then others whose id or headline holds every word. Hidden and private ones too."""
        scores = (await self._catalog()).scores[query.signal]
        async with self._searching:  # one at a time, so that pages are never far down the queue
            return _scores(await scores.search(query.q, query.limit))

    async def get_item(self, request: web.Request, _: Query) -> web.Response:
        """An item's current scores, why it is unlisted, its predictions, how it ended, and its places on the lists."""
        return await self.find_item(request, IdQuery(request.match_info["id"]))

    async def find_item(self, _: web.Request, query: IdQuery) -> web.Response:
        """An item, for ids such as `..` that browsers and proxies rewrite in a path."""
        if item := (await self._catalog()).item(query.id, self._early_votes()):
            return respond(item)
        raise RequestError(404, "No item is known by this id. No event has named it, or it ended long ago.")

    async def get_ranking(self, _: web.Request, query: ListQuery) -> web.Response:
        """The site's list, a venue's or a category's, best first. An unknown venue or category has an empty list."""
        return respond((await self._catalog()).listing(query.name).json(query.limit))

    async def get_board(self, _: web.Request, query: BoardQuery) -> web.Response:
        """A list with each item's current score record and latest prediction."""
        return respond((await self._catalog()).board(query.name, query.limit))

    async def get_lists(self, _: web.Request, query: Query) -> web.Response:
        """The names of up to 1,000 lists that hold items: the site's, then the longest of categories and of venues."""
        catalog = await self._catalog()
        return respond(self._memo.get(query, lambda: msgspec.json.encode(catalog.lists())))


def _scores(values: Iterable[bytes | None]) -> web.Response:
    return respond(b'{"items":[%b]}' % b",".join(filter(None, values)))
