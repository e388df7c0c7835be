"""A log run through the engine, kept as each item's predictions, its outcome, and the votes behind them."""

from collections.abc import Iterable
from typing import NamedTuple

from streamproc.engine import Counts, Engine, Posted
from streamproc.evaluation.votes.ballots import Moment, Poll
from streamproc.events.records import (
    ItemRecord,
    LikeOutcome,
    LikePrediction,
    VoteOutcome,
    VotePrediction,
)
from streamproc.events.table import Events
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array
from streamproc.likes.features import FEATURES
from streamproc.settings import Rules
from streamproc.votes.models.popularity import popularity

_CATEGORY_MEDIAN = FEATURES.index(("user/cat", "likes_median"))


class VotedItem(NamedTuple):
    """An item that was predicted and then settled."""

    opened: int
    predictions: list[VotePrediction]  # by revision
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


def replay_history(log: Iterable[Events], rules: Rules) -> tuple[VoteHistory, LikeHistory]:
    """Run the engine. Items still open at the last event, and withdrawn ones, are not among the settled."""
    engine = Engine(rules)
    posted: list[Posted] = []
    engine.keep_inputs(posted.append)
    records = [record for events in log for record in engine.apply(events)]
    votes = _vote_history(records, engine.kept_ballots(), engine.counts(), rules.horizon)
    return votes, _like_history(records, posted)


def _vote_history(records: list[ItemRecord], ballots: Array, counts: Counts, horizon: int) -> VoteHistory:
    everyone = Poll(ballots["voter"].copy(), ballots["value"].copy())
    moments: list[Moment] = []
    begun: dict[str, tuple[list[VotePrediction], int]] = {}
    settled, start = [], 0
    for record in records:
        if isinstance(record, VotePrediction | VoteOutcome):
            stop = start + record.up + record.down
            poll = Poll(everyone.voters[start:stop], everyone.values[start:stop])
            if isinstance(record, VotePrediction):
                begun.setdefault(record.item, ([], len(moments)))[0].append(record)
                moments.append(Moment(record.item, record.revision, poll))
            else:
                opened = record.ts * MILLISECOND - horizon
                settled.append(VotedItem(opened, *begun.pop(record.item), poll, popularity(record.up, record.down)))
                moments.append(Moment(record.item, None, poll))
            start = stop
    return VoteHistory(
        sorted(settled, key=lambda item: item.opened), moments, int(everyone.voters.max(initial=0)) + 1, counts
    )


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
