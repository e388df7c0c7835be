"""What the output topics say now: every list, and each item's current score, predictions and ending."""

import heapq
from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple, cast, get_args

import msgspec

from streamproc.events.records import ItemRecord, Ranking, Score, Signal
from streamproc.kafka.parsing import ENDING, parse_record, stage
from streamproc.settings import Serving
from streamproc.web.answers import Board, BoardRow, Item, ListSize, Place, Prediction
from streamproc.web.scores import CurrentScores

SIGNALS: tuple[Signal, ...] = get_args(Signal)
NAMED_LISTS = 1000
ENDED_STORIES = 50_000

_Story = list[tuple[int, bytes]]  # the stage and JSON of an item's predictions and its ending, in order
_UNLISTED = {
    "hidden": "It is hidden, so it is on no list and in no feed. It still collects {signal}.",
    "author banned": "Its author is banned, so it is on no list and in no feed.",
    "undated": "It may be old, so it is on no list and in no feed. Send its `post`, or `posted` with its {signal}.",
    "deleted": "It was deleted.",
}


class ListName(NamedTuple):
    """With neither a venue nor a category, the site's list."""

    signal: Signal
    venue: str | None
    category: str | None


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
    """Holds the predictions of up to `max_items` open items, dropping first the one longest without a prediction."""

    def __init__(self, serving: Serving) -> None:
        self.scores = {signal: CurrentScores(serving.half_life, serving.max_items) for signal in SIGNALS}
        self._capacity = serving.max_items
        self._open: OrderedDict[tuple[Signal, str], _Story] = OrderedDict()
        self._ended: OrderedDict[tuple[Signal, str], _Story] = OrderedDict()
        self._lists: dict[ListName, Listing] = {}
        self._models: dict[Signal, str] = {}
        self._latest = 0

    @property
    def signals(self) -> list[Signal]:
        """The signals that the site has sent."""
        return [
            signal for signal in SIGNALS if self.scores[signal] or self.listing(ListName(signal, None, None)).places
        ]

    def note(self, record: ItemRecord, value: bytes) -> Prediction | None:
        """Take in a record, in place of any from its stage on. If it is an ending, give the earliest prediction."""
        key, now = (record.signal, record.item), stage(record)
        before = [told for told in self._open.pop(key, None) or self._ended.pop(key, []) if told[0] < now]
        stories, capacity = (self._ended, ENDED_STORIES) if now == ENDING else (self._open, self._capacity)
        stories[key] = [*before, (now, value)]
        if len(stories) > capacity:
            stories.popitem(last=False)
        return _prediction(before[0][1]) if before and now == ENDING else None

    def replace(self, ranking: Ranking) -> None:
        """Take in a list's newest version."""
        name = ListName(ranking.signal, ranking.venue, ranking.category)
        self._latest, self._models[ranking.signal] = max(self._latest, ranking.ts), ranking.model
        if ranking.items:
            self._lists[name] = Listing(ranking)
        else:
            self._lists.pop(name, None)

    def listing(self, name: ListName) -> Listing:
        """The list of this name, which is empty if none was ever published."""
        return self._lists.get(name) or Listing(
            Ranking(**name._asdict(), model=self._models.get(name.signal, "forecast"), ts=self._latest, items=[])
        )

    def lists(self) -> list[ListSize]:
        """The longest lists, with the site's first."""
        sizes = (ListSize(*name, len(listing.ranking.items)) for name, listing in self._lists.items())
        return heapq.nsmallest(
            NAMED_LISTS, sizes, key=lambda each: (each.venue is not None, each.category is not None, -each.size)
        )

    def board(self, name: ListName, limit: int) -> Board:
        """The top of a list, with what is known of each item. A category beside a venue narrows the venue's list."""
        ranking = self.listing(name._replace(category=None) if name.venue else name).ranking
        rows: list[BoardRow] = []
        for ranked in ranking.items:
            current = self.scores[name.signal].record(ranked.item)
            if len(rows) < limit and (
                name.category == ranking.category or (current and current.category == name.category)
            ):
                story = self._open.get((name.signal, ranked.item))
                latest = _prediction(story[-1][1]) if story else None
                rows.append(BoardRow(len(rows) + 1, ranked.item, ranked.score, latest, current))
        return Board(ranking.ts, ranking.model, rows)

    def item(self, item: str, early_votes: int) -> Item | None:
        """All that is known of an item, on a site whose lists need this many voters."""
        found = Item(item, [], {}, [], [], [])
        for signal in SIGNALS:
            story = self._open.get((signal, item)) or self._ended.get((signal, item), [])
            records = [parse_record(value) for _, value in story]
            found.predictions += [record for record in records if record.kind == "prediction"]
            found.endings += [record for record in records if record.kind != "prediction"]
            score = self.scores[signal].record(item)
            venue = score.venue if score else records[-1].venue if records else None
            places = self._places(ListName(signal, venue, score.category if score else None), item)
            found.places += places
            if score:
                found.scores.append(score)
                if note := _note(score, places, early_votes):
                    found.notes[signal] = note
        return found if found.scores or found.predictions or found.endings or found.places else None

    def _places(self, home: ListName, item: str) -> list[Place]:
        signal, venue, category = home
        places = []
        for name in dict.fromkeys(ListName(signal, *each) for each in ((None, None), (None, category), (venue, None))):
            if item in (listing := self.listing(name)).places:
                ranked = listing.ranking.items[listing.places[item]]
                places.append(Place(*name, ranked.rank, ranked.score))
        return places


def _note(score: Score, places: list[Place], early_votes: int) -> str | None:
    if score.state == "settled" and score.unlisted != "deleted":
        return "It has settled, so its tally is final."
    if score.state == "withdrawn" and score.unlisted != "deleted":
        return "It was withdrawn, as it turned out to be past its horizon."
    if score.unlisted:
        return _UNLISTED[score.unlisted].format(signal=score.signal)
    if score.private:
        return "It is private, so only its venue's list and feed may carry it."
    if score.signal == "votes" and score.up + score.down < early_votes:
        return f"It has {score.up + score.down} of the {early_votes} voters that a list needs. Feeds carry it."
    if not places:
        return "It is not among the best of any list, or its rank window has ended. Feeds carry it."
    return None


def _prediction(value: bytes) -> Prediction:
    return cast(Prediction, parse_record(value))
