"""What every route shares: its description, reading a body, and answering with JSON."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from msgspec import Struct
from multidict import CIMultiDict

from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.web.guard import HEADERS, RequestError
from streamproc.web.queries import Query

PATIENCE_SECONDS = 10
_JSON_HEADERS = CIMultiDict(HEADERS | {"Content-Type": "application/json"})


class Problem(Struct):
    """What went wrong, and what to do about it."""

    error: str


class Route(NamedTuple):
    """One operation, for the router and for the OpenAPI document. Its handler's docstring describes it to users."""

    method: str
    path: str
    handler: Callable[[web.Request, Any], Awaitable[web.StreamResponse]]  # also given the query
    answers: dict[int, Any]
    query: type[Query] = Query
    body: Any = None
    privileged: bool = False  # whether the read token is not enough


def respond(value: Any, status: int = 200) -> web.Response:
    """A JSON response. Bytes are JSON already."""
    body = value if isinstance(value, bytes) else msgspec.json.encode(value)
    return web.Response(body=body, status=status, headers=_JSON_HEADERS)


def unavailable(reason: object) -> RequestError:
    """The error that asks the caller to try again soon."""
    return RequestError(503, str(reason), {"Retry-After": "2"})


async def read_body(request: web.Request) -> bytes:
    """The body, which must be marked as JSON, and be within the limits of size and time."""
    if request.content_type != "application/json" or "Content-Encoding" in request.headers:
        raise RequestError(415, "Send uncompressed JSON, with `Content-Type: application/json`.")
    try:
        if (request.content_length or 0) <= MAX_MESSAGE_BYTES:
            if request.content.is_eof():  # it has all come, so a timer would only cost time
                return await request.read()
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except (TimeoutError, web.RequestPayloadError):
        raise RequestError(408, f"The whole body did not arrive within {PATIENCE_SECONDS} seconds.") from None
    raise RequestError(413, "The body is over the limit of 1 MiB. Send smaller arrays.")
