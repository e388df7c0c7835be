"""The routes that give what is known of a user. They alone read their answers from Redis."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from aiohttp import web

from streamproc.errors import StreamprocError
from streamproc.events.records import User
from streamproc.settings import Services
from streamproc.web.exchange import Problem, Route, respond, unavailable
from streamproc.web.guard import RequestError
from streamproc.web.queries import IdQuery, Query

if TYPE_CHECKING:
    from streamproc.store.users import Users


class UserRoutes:
    """Connects at first use, and disconnects when `run` is cancelled."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._users: Users | None = None
        answers = {200: User, 404: Problem}
        self.routes = [
            Route("GET", "/v1/users/{id}", self.get_user, answers, privileged=True),
            Route("GET", "/v1/users", self.find_user, answers, IdQuery, privileged=True),
        ]

    async def run(self) -> None:
        """Hold the connection until cancelled."""
        try:
            await asyncio.Event().wait()
        finally:
            if self._users:
                await self._users.close()

    async def get_user(self, request: web.Request, _: Query) -> web.Response:
        """A voter's profile and an author's record. The read token is not enough."""
        return await self.find_user(request, IdQuery(request.match_info["id"]))

    async def find_user(self, _: web.Request, query: IdQuery) -> web.Response:
        """A user, for ids such as `..` that browsers and proxies rewrite in a path."""
        if self._users is None:
            module = await asyncio.to_thread(import_module, "streamproc.store.users")  # it loads numba, which is slow
            self._users = self._users or module.Users(self._services)
        try:
            user = await self._users.find(query.id)
        except StreamprocError as error:
            raise unavailable(error) from None
        if user is None:
            raise RequestError(404, "Nothing has been learned about a user with this id.")
        return respond(user)
