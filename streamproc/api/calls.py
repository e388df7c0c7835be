"""Requests to `streamproc serve`, over connections that are kept open."""

from typing import TYPE_CHECKING, Any

import msgspec

from streamproc.errors import StreamprocError, UnreachableError, UsageError
from streamproc.settings import Calling

if TYPE_CHECKING:
    from aiohttp import ClientSession


class Caller:
    """Belongs to one event loop, and connects at first use."""

    def __init__(self, calling: Calling, timeout: float) -> None:
        self._server, self._timeout = calling.server.rstrip("/"), timeout
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {"Authorization": f"Bearer {calling.token}"} if calling.token else {}
        self._session: ClientSession | None = None

    async def ask(self, path: str, query: list[tuple[str, str]], body: bytes | None) -> Any:
        """The JSON of a GET, or with a body of a POST. It is None if the route knows no such thing."""
        import aiohttp  # only now, as a client that only sends events has no use for it

        timeout = aiohttp.ClientTimeout(self._timeout)
        self._session = self._session or aiohttp.ClientSession(headers=self._headers, timeout=timeout)
        method = "GET" if body is None else "POST"
        try:
            async with self._session.request(method, self._server + path, params=query, data=body) as response:
                status, answer = response.status, await response.json(loads=msgspec.json.decode)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            raise UnreachableError(
                f"The server at {self._server} cannot be used ({type(error).__name__}). "
                "Check that `streamproc serve` is running, and the setting `server`."
            ) from None
        if status in (200, 404):
            return answer if status == 200 else None
        kind = UnreachableError if status == 503 else UsageError if status < 500 else StreamprocError
        raise kind(answer.get("error", f"The server answered with status {status}."))

    async def close(self) -> None:
        """Disconnect."""
        if self._session:
            await self._session.close()
