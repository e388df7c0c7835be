"""What the output topics say now: every list, and the predictions of every open item."""

from collections import OrderedDict
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeAlias, cast, get_args

import msgspec
from msgspec import Struct

from streamproc.events.records import ItemRecord, LikePrediction, Ranking, Signal, VotePrediction
from streamproc.kafka.feed import parse_record

if TYPE_CHECKING:
    Prediction: TypeAlias = VotePrediction | LikePrediction
else:
    # msgspec cannot describe a union of untagged structs, so the OpenAPI document is told of it by name.
    _REFERENCES = [{"$ref": f"#/components/schemas/{name}"} for name in ("VotePrediction", "LikePrediction")]
    Prediction = Annotated[dict, msgspec.Meta(extra_json_schema={"oneOf": _REFERENCES})]

SIGNALS: tuple[Signal, ...] = get_args(Signal)
NAMED_LISTS = 1000


class ListName(NamedTuple):
    """With neither a venue nor a category, the site's list."""

    signal: Signal
    venue: str | None
    category: str | None


class ListSize(Struct):
    """A list that holds items, and how many."""

    signal: Signal
    venue: str | None
    category: str | None
    size: int


class Place(Struct):
    """Where an item stands on one list."""

    signal: Signal
    venue: str | None
    category: str | None
    rank: int
    score: float


class Item(Struct):
    """An open item. One that was predicted while history was loaded has places, but no predictions until its next."""

    item: str
    predictions: list[Prediction]
    places: list[Place]


class BoardRow(Struct):
    """A place on a list, with the item's latest prediction. `score` has followed the tally since."""

    rank: int
    item: str
    score: float
    prediction: Prediction | None


class Board(Struct):
    """A list with each item's latest prediction."""

    ts: int
    items: list[BoardRow]


class Listing:
    """One version of one list."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking
        self._cut = (-1, b"")

    @cached_property
    def places(self) -> dict[str, int]:
        """Each item's index."""
        return {ranked.item: index for index, ranked in enumerate(self.ranking.items)}

    def json(self, limit: int = 1000) -> bytes:
        """The ranking record, cut to `limit` items. The last cut is kept."""
        if self._cut[0] != limit:
            cut = msgspec.structs.replace(self.ranking, items=self.ranking.items[:limit])
            self._cut = limit, msgspec.json.encode(cut)
        return self._cut[1]


class Catalog:
    """Holds up to `capacity` open items, dropping first the one longest without a prediction."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        # Predictions are kept as JSON, in half the memory of their objects.
        self._open: OrderedDict[tuple[Signal, str], list[bytes]] = OrderedDict()
        self._lists: dict[ListName, Listing] = {}
        self._latest = 0

    def note(self, record: ItemRecord, value: bytes) -> Prediction | None:
        """Take in a new record. If it ends an item, give that item's earliest known prediction."""
        key = record.signal, record.item
        if record.kind != "prediction":
            ended = self._open.pop(key, None)
            return _prediction(ended[0]) if ended else None
        self._open.setdefault(key, []).append(value)
        self._open.move_to_end(key)
        if len(self._open) > self._capacity:
            self._open.popitem(last=False)
        return None

    def replace(self, ranking: Ranking) -> None:
        """Take in a list's newest version."""
        name = ListName(ranking.signal, ranking.venue, ranking.category)
        self._latest = max(self._latest, ranking.ts)
        if ranking.items:
            self._lists[name] = Listing(ranking)
        else:
            self._lists.pop(name, None)

    def listing(self, name: ListName) -> Listing:
        """The list of this name, which is empty if none was ever published."""
        return self._lists.get(name) or Listing(
            Ranking(signal=name.signal, venue=name.venue, category=name.category, ts=self._latest, items=[])
        )

    def lists(self) -> list[ListSize]:
        """The longest lists, with the site's first."""
        sizes = [ListSize(*name, len(listing.ranking.items)) for name, listing in self._lists.items()]
        sizes.sort(key=lambda each: (each.venue is not None, each.category is not None, -each.size))
        return sizes[:NAMED_LISTS]

    def board(self, name: ListName, limit: int) -> Board:
        """The top of a list, with each item's latest prediction."""
        ranking, entries = self.listing(name).ranking, []
        for ranked in ranking.items[:limit]:
            values = self._open.get((name.signal, ranked.item))
            entries.append(
                BoardRow(ranked.rank, ranked.item, ranked.score, _prediction(values[-1]) if values else None)
            )
        return Board(ranking.ts, entries)

    def item(self, item: str) -> Item | None:
        """All that is known of an open item."""
        predictions = [_prediction(value) for signal in SIGNALS for value in self._open.get((signal, item), ())]
        places = []
        for name, listing in self._lists.items():
            if item in listing.places:
                ranked = listing.ranking.items[listing.places[item]]
                places.append(Place(*name, ranked.rank, ranked.score))
        places.sort(key=lambda each: (each.signal != "votes", each.venue is not None, each.category is not None))
        return Item(item, predictions, places) if predictions or places else None


def _prediction(value: bytes) -> Prediction:
    return cast(Prediction, parse_record(value))
