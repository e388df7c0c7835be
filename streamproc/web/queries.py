"""The query parameters of each route. These types both read them and describe them in the OpenAPI document."""

from functools import lru_cache
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from streamproc.events.records import Signal
from streamproc.web.catalog import ListName
from streamproc.web.guard import RequestError

KINDS = ("prediction", "outcome", "withdrawal", "ranking")
_KIND = f"({'|'.join(KINDS)})"

Query = TypeVar("Query", bound=Struct)


class SignalQuery(Struct, frozen=True):
    """Chooses votes or likes."""

    signal: Signal = "votes"


class ListQuery(SignalQuery, frozen=True):
    """Chooses a list."""

    venue: Annotated[str, Meta(description="That venue's list, in place of the site's.")] = ""
    category: Annotated[str, Meta(description="That category's list. Not with `venue`.")] = ""
    limit: Annotated[int, Meta(ge=0, description="The most items to give.")] = 1000

    def __post_init__(self) -> None:
        _one_list(self.venue, self.category)

    @property
    def name(self) -> ListName:
        """The list chosen."""
        return ListName(self.signal, self.venue or None, self.category or None)


class ItemQuery(Struct, frozen=True):
    """Chooses an item."""

    id: Annotated[str, Meta(min_length=1)]


class StreamQuery(Struct, frozen=True):
    """Narrows the event stream."""

    kind: Annotated[str, Meta(pattern=f"^{_KIND}(,{_KIND})*$", description="Kinds of record.")] = ",".join(KINDS)
    signal: Annotated[Signal | None, Meta(description="Only this signal.")] = None
    venue: Annotated[str, Meta(description="Only this venue's items, and its list in place of the site's.")] = ""
    category: Annotated[str, Meta(description="This category's list in place of the site's. Not with `venue`.")] = ""
    item: Annotated[str, Meta(description="Only this item's predictions and endings.")] = ""

    def __post_init__(self) -> None:
        _one_list(self.venue, self.category)


def _one_list(venue: str, category: str) -> None:
    if venue and category:
        raise ValueError("a list is of one venue or of one category, so give only one of them")


def read_query(request: web.Request, shape: type[Query]) -> Query:
    """The request's parameters. An empty one is an absent one, and a wrong one is a RequestError."""
    return _read(request.rel_url.raw_query_string, shape)  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def _read(text: str, shape: type[Struct]) -> Struct:
    try:
        return msgspec.convert(dict(parse_qsl(text)), shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RequestError(400, f"The query is wrong: {error}. /openapi.json says what is accepted.") from None
