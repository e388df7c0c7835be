"""What the routes about items answer with. The Python client gives the same types."""

from typing import TYPE_CHECKING, Annotated, TypeAlias

from msgspec import Meta, Struct

from streamproc.events import records
from streamproc.events.records import Signal

if TYPE_CHECKING:
    Prediction: TypeAlias = records.VotePrediction | records.LikePrediction
    Ending: TypeAlias = records.VoteOutcome | records.LikeOutcome | records.Withdrawal
    Score: TypeAlias = records.Score
else:

    def _one_of(*names):
        """msgspec cannot describe a union of untagged structs, so the OpenAPI document is told of it by name."""
        references = [{"$ref": f"#/components/schemas/{name}"} for name in names]
        return Annotated[dict, Meta(extra_json_schema={"oneOf": references})]

    Prediction = _one_of("VotePrediction", "LikePrediction")
    Ending = _one_of("VoteOutcome", "LikeOutcome", "Withdrawal")
    Score = _one_of("VoteScore", "LikeScore")


class Scores(Struct):
    """Score records."""

    items: list[Score]


class Page(Struct):
    """One page of a feed. `next` is the cursor of the page after it, or null at the end."""

    items: list[Score]
    next: str | None


class Place(Struct):
    """Where an item stands on one list."""

    signal: Signal
    venue: str | None
    category: str | None
    rank: int
    score: float


class Item(Struct):
    """All that is known of an item. `notes` says, for each signal, what keeps it off the site's list."""

    item: str
    scores: list[Score]
    notes: dict[Signal, str]
    predictions: list[Prediction]
    endings: list[Ending]
    places: list[Place]


class ListSize(Struct):
    """A list that holds items, and how many."""

    signal: Signal
    venue: str | None
    category: str | None
    size: int


class BoardRow(Struct):
    """A place on a list, with the item's latest prediction and its current score record."""

    rank: int
    item: str
    score: float
    prediction: Prediction | None
    current: Score | None


class Board(Struct):
    """A list with what is known of each item. `model` names what each row's `score` is."""

    ts: int
    model: str
    items: list[BoardRow]
