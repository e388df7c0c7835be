"""A log run through the engine, kept as each item's predictions, its outcome, and the votes behind them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamproc.engine import Counts, Engine, Posted
from streamproc.evaluation.votes.ballots import Moment, Poll
from streamproc.evaluation.votes.glimpses import Glimpsed, join
from streamproc.events.records import (
    ItemRecord,
    LikeOutcome,
    LikePrediction,
    VoteOutcome,
    VotePrediction,
)
from streamproc.events.table import Events
from streamproc.events.times import MILLISECOND
from streamproc.events.types import LIKE, VOTE
from streamproc.jit import Array
from streamproc.likes.features import FEATURES
from streamproc.settings import Rules
from streamproc.votes.models.popularity import popularity

_CATEGORY_MEDIAN = FEATURES.index(("user/cat", "likes_median"))
_PAGES, _FEWEST_PAGES = 150, 20


class VotedItem(NamedTuple):
    """An item that was predicted and then settled."""

    opened: int
    predictions: list[VotePrediction]  # by revision
    net: float  # as expected at the first
    first_moment: int  # the place of its first prediction among all moments
    final: Poll
    popularity: float

    @property
    def votes(self) -> int:
        """How many it ended with."""
        return len(self.final.voters)

    @property
    def wait(self) -> int:
        """Microseconds from its opening to its first prediction."""
        return max(self.predictions[0].ts * MILLISECOND - self.opened, 0)


class VoteHistory(NamedTuple):
    """Items are in the order they opened, and moments in the order they came."""

    settled: list[VotedItem]
    moments: list[Moment]
    voters: int
    counts: Counts
    glimpsed: Glimpsed


class LikedPost(NamedTuple):
    """A post that was predicted and then settled, with what was known as it was posted."""

    predictions: dict[int, LikePrediction]  # by revision; likes that came before the post make some be skipped
    outcome: LikeOutcome
    author: int  # a hash, or 0 for none
    text: str
    features: Array  # in the order of `FEATURES`

    @property
    def category_median(self) -> float:
        """The median likes of the author's earlier posts in this category."""
        return float(self.features[_CATEGORY_MEDIAN])


class LikeHistory(NamedTuple):
    """Posts are in the order they settled."""

    settled: list[LikedPost]
    predicted: int


def replay_history(log: Sequence[Events], rules: Rules) -> tuple[VoteHistory, LikeHistory]:
    """Run the engine. Items still open at the last event, and withdrawn ones, are not among the settled."""
    engine = Engine(rules)
    posted: list[Posted] = []
    engine.keep_inputs(posted.append)
    records: list[ItemRecord] = []
    page_times = _page_times(log, rules.horizon)
    for events in log:
        times = events.rows["ts"]
        due = page_times[(times[0] <= page_times) & (page_times < times[-1])] if len(times) else page_times[:0]
        for place, rows in enumerate(np.split(events.rows, times.searchsorted(due, "right"))):
            if place:
                engine.glimpse_page()
            records += engine.apply(events._replace(rows=rows))
    votes = _vote_history(records, engine, rules.horizon)
    return votes, _like_history(records, posted)


def count_under(log: Sequence[Events], rules: Rules) -> Counts:
    """What an engine with these rules makes of the log's posts and votes."""
    engine = Engine(rules)
    for events in log:
        engine.apply(events.take(np.flatnonzero(events.rows["kind"] != LIKE)))
    return engine.counts()


def _page_times(log: Sequence[Events], horizon: int) -> Array:
    """When to look at the front page: evenly among the votes, from the first fifth until a horizon before the last.

    A log of few horizons has fewer pages, as each then holds a large share of its items.
    """
    times = np.concatenate([np.empty(0, np.int64), *(events.rows["ts"][events.rows["kind"] == VOTE] for events in log)])
    times = times[times < times.max(initial=0) - horizon]
    if not len(times):
        return np.empty(0, np.int64)
    pages = min(_FEWEST_PAGES + 5 * (times[-1] - times[0]) // horizon, _PAGES)
    return np.unique(times[np.linspace(len(times) // 5, len(times) - 1, pages, dtype=int)])


def _vote_history(records: list[ItemRecord], engine: Engine, horizon: int) -> VoteHistory:
    ballots, glimpsed = engine.kept_ballots(), join(engine.glimpses())
    nets = iter(glimpsed.nets.tolist())
    everyone = Poll(ballots["voter"].copy(), ballots["value"].copy())
    moments: list[Moment] = []
    begun: dict[str, tuple[list[VotePrediction], float, int]] = {}
    settled, start = [], 0
    for record in records:
        if isinstance(record, VotePrediction | VoteOutcome):
            stop = start + record.up + record.down
            poll = Poll(everyone.voters[start:stop], everyone.values[start:stop])
            if isinstance(record, VotePrediction):
                begun.setdefault(record.item, ([], next(nets), len(moments)))[0].append(record)
                moments.append(Moment(record.item, record.revision, poll))
            else:
                opened = record.ts * MILLISECOND - horizon
                settled.append(VotedItem(opened, *begun.pop(record.item), poll, popularity(record.up, record.down)))
                moments.append(Moment(record.item, None, poll))
            start = stop
    settled.sort(key=lambda item: item.opened)
    voters = int(everyone.voters.max(initial=0)) + 1
    return VoteHistory(settled, moments, voters, engine.counts(), glimpsed)


def _like_history(records: list[ItemRecord], posted: list[Posted]) -> LikeHistory:
    known = {
        item: (author, text, features)
        for batch in posted
        for item, author, text, features in zip(batch.items, batch.authors, batch.texts, batch.features, strict=True)
    }
    predictions: dict[str, dict[int, LikePrediction]] = {}
    settled = []
    for record in records:
        if isinstance(record, LikePrediction):
            predictions.setdefault(record.item, {})[record.revision] = record
        elif isinstance(record, LikeOutcome) and record.item in known:
            settled.append(LikedPost(predictions.pop(record.item), record, *known[record.item]))
    return LikeHistory(settled, len(known))
