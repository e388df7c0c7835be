"""What each route takes. These types both read a request and describe it in the OpenAPI document."""

import base64
from functools import cache, lru_cache
from typing import Annotated, Any
from urllib.parse import unquote_plus

import msgspec
from msgspec import Meta, Struct

from streamproc.events.records import Signal
from streamproc.events.types import Id
from streamproc.web.catalog import ListName
from streamproc.web.feeds import Position, Sort
from streamproc.web.guard import RequestError

KINDS = ("prediction", "outcome", "withdrawal", "ranking")
MOST_ITEMS = 1000
_KIND = f"({'|'.join(KINDS)})"


class Query(Struct, frozen=True):
    """No parameters. Those of a route add to this."""


class SignalQuery(Query, frozen=True):
    """Chooses votes or likes."""

    signal: Signal = "votes"


class BoardQuery(SignalQuery, frozen=True):
    """Chooses a list, or a category within a venue's list."""

    venue: Annotated[str, Meta(description="That venue's list, in place of the site's.")] = ""
    category: Annotated[str, Meta(description="That category's list. Only a board takes it with `venue`.")] = ""
    limit: Annotated[int, Meta(ge=0, description="The most items to give.")] = 1000

    @property
    def name(self) -> ListName:
        """The list chosen."""
        return ListName(self.signal, self.venue or None, self.category or None)


class ListQuery(BoardQuery, frozen=True):
    """Chooses a list."""

    def __post_init__(self) -> None:
        _one_list(self.venue, self.category)


class FeedQuery(SignalQuery, frozen=True):
    """Chooses a page of a feed."""

    venue: Annotated[frozenset[str], Meta(description="Only these venues, private items too.")] = frozenset()
    category: Annotated[str, Meta(description="Only this category.")] = ""
    sort: Sort = "score"
    limit: Annotated[int, Meta(ge=1, le=MOST_ITEMS, description="The most items to give.")] = 25
    cursor: Annotated[str, Meta(description="The `next` of the page before.")] = ""

    def after(self) -> Position | None:
        """The position that the cursor stands for."""
        if not self.cursor:
            return None
        try:
            sort, position = _decode_cursor(base64.urlsafe_b64decode(self.cursor + "=="))
        except (ValueError, msgspec.DecodeError):
            sort = None
        if sort != self.sort:
            raise RequestError(400, "`cursor` must be the `next` of a page with the same `sort`.")
        return position

    def cursor_after(self, position: Position) -> str:
        """The cursor of the page after this position. It needs no escaping in an address."""
        return base64.urlsafe_b64encode(msgspec.json.encode((self.sort, position))).decode().rstrip("=")


_decode_cursor = msgspec.json.Decoder(tuple[str, Position]).decode


class SearchQuery(SignalQuery, frozen=True, kw_only=True):
    """Looks for items."""

    q: Annotated[str, Meta(min_length=1, max_length=512, description="An id, or words of an id or headline.")]
    limit: Annotated[int, Meta(ge=1, le=MOST_ITEMS, description="The most items to give.")] = 50


class IdQuery(Query, frozen=True):
    """Chooses an item or a user."""

    id: Annotated[str, Meta(min_length=1)]


class StreamQuery(Query, frozen=True):
    """Narrows the event stream."""

    kind: Annotated[str, Meta(pattern=f"^{_KIND}(,{_KIND})*$", description="Kinds of record.")] = ",".join(KINDS)
    signal: Annotated[Signal | None, Meta(description="Only this signal.")] = None
    venue: Annotated[str, Meta(description="Only this venue's items, and its list in place of the site's.")] = ""
    category: Annotated[str, Meta(description="This category's list in place of the site's. Not with `venue`.")] = ""
    item: Annotated[str, Meta(description="Only this item's predictions and endings.")] = ""

    def __post_init__(self) -> None:
        _one_list(self.venue, self.category)


class WantedScores(Struct, forbid_unknown_fields=True):
    """The items whose scores are wanted. Without a `signal`, each has a record for every signal that the site sends."""

    items: Annotated[list[Id], Meta(max_length=MOST_ITEMS)]
    signal: Signal | None = None


def _one_list(venue: str, category: str) -> None:
    if venue and category:
        raise ValueError("a list is of one venue or of one category, so give only one of them")


@lru_cache(maxsize=256)
def read_query(text: str, shape: type[Query]) -> Any:
    """A query string as a `shape`. An empty parameter is an absent one, and a wrong one is a RequestError."""
    repeats = _repeats(shape)
    given: dict[str, Any] = {name: [] for name, repeated in repeats.items() if repeated}
    try:
        # With parse_qsl, a feed's query would take twice as long to read.
        pairs = [pair.partition("=")[::2] for pair in text.split("&") if pair]
        if "%" in text or "+" in text:
            pairs = [(unquote_plus(name), unquote_plus(value, errors="strict")) for name, value in pairs]
        for name, value in pairs:
            if repeats.get(name):
                if value:
                    given[name].append(value)
            elif name not in repeats:
                raise ValueError(f"this route takes {', '.join(repeats) or 'no parameters'}, and not `{name[:40]}`")
            elif name in given:
                raise ValueError(f"`{name}` may be given only once")
            else:
                given[name] = value
        return msgspec.convert({name: value for name, value in given.items() if value}, shape, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        raise RequestError(400, f"The query is wrong: {error}. /openapi.json says what is accepted.") from None


@cache
def _repeats(shape: type[Query]) -> dict[str, bool]:
    """Whether each parameter may be given several times."""
    return {field.name: isinstance(field.default, frozenset) for field in msgspec.structs.fields(shape)}
