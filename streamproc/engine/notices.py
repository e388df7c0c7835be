"""Turning the compiled loop's notices into records."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamproc.engine.state import DELETED, EXPIRED, LIKES, PREDICTED, SETTLED, SIGNALS, VOTES
from streamproc.events.records import (
    ItemRecord,
    LikeModels,
    LikeOutcome,
    LikePrediction,
    Reasons,
    VoteModels,
    VoteOutcome,
    VotePrediction,
    Withdrawal,
)
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array
from streamproc.models.popularity import popularity
from streamproc.settings import Rules

DECIMALS = 6


def records_of(
    notices: Array, names: Sequence[dict[int, str]], labels: dict[int, str], rules: Rules
) -> list[ItemRecord]:
    """One record for each notice, in order. `names` has the items' ids by signal, and `labels` the venues'."""
    makers: dict[int, Iterator[ItemRecord]] = {}
    sorts = notices["kind"] * 2 + notices["signal"]
    for sort in np.flatnonzero(np.bincount(sorts)).tolist():
        (kind, signal), group = divmod(sort, 2), notices.compress(sorts == sort)
        subjects = (
            list(map(names[signal].__getitem__, group["key"].tolist())),
            list(map(labels.get, group["venue_key"].tolist())),
            (group["ts"] // MILLISECOND).tolist(),
        )
        maker = _withdrawals if kind in (DELETED, EXPIRED) else _MAKERS[kind, signal]
        makers[sort] = maker(group, zip(*subjects, strict=True), rules)
    return [next(makers[sort]) for sort in sorts.tolist()]


def _columns(notices: Array, names: str) -> list[list[Any]]:
    return [notices[name].tolist() for name in names.split()]


def _fractions(notices: Array, names: str) -> list[list[float]]:
    """These fields as lists, rounded and with no negative zero."""
    columns: list[list[float]] = (np.array([notices[name] for name in names.split()]).round(DECIMALS) + 0.0).tolist()
    return columns


def _vote_predictions(notices: Array, subjects: Iterator[Any], _rules: Rules) -> Iterator[ItemRecord]:
    rows = zip(
        subjects,
        *_columns(notices, "revision up down"),
        *_fractions(notices, "score p_popular expected_votes"),
        zip(*_fractions(notices, "low high"), strict=True),
        map(Reasons, *_fractions(notices, "base tally voters author venue")),
        map(VoteModels, *_fractions(notices, "count ncm qcm acm ccmv1 ccmv2")),
        strict=True,
    )
    for (item, venue, ts), revision, up, down, score, p_popular, expected_votes, interval, reasons, models in rows:
        yield VotePrediction(
            id=f"prediction:votes:{item}:{revision}",
            item=item,
            venue=venue,
            ts=ts,
            revision=revision,
            up=up,
            down=down,
            score=score,
            p_popular=p_popular,
            interval=interval,
            expected_votes=expected_votes,
            reasons=reasons,
            models=models,
        )


def _vote_outcomes(notices: Array, subjects: Iterator[Any], rules: Rules) -> Iterator[ItemRecord]:
    for (item, venue, ts), up, down in zip(subjects, *_columns(notices, "up down"), strict=True):
        ended = round(popularity(up, down), DECIMALS) if up + down >= rules.min_votes else None
        yield VoteOutcome(id=f"outcome:votes:{item}", item=item, venue=venue, ts=ts, up=up, down=down, popularity=ended)


def _like_predictions(notices: Array, subjects: Iterator[Any], _rules: Rules) -> Iterator[ItemRecord]:
    models = map(LikeModels, *_fractions(notices, "median ols"))
    columns = *_columns(notices, "revision up is_high"), *_fractions(notices, "score p_popular"), models
    for (item, venue, ts), revision, likes, is_high, score, p_popular, plain in zip(subjects, *columns, strict=True):
        yield LikePrediction(
            id=f"prediction:likes:{item}:{revision}",
            item=item,
            venue=venue,
            ts=ts,
            revision=revision,
            likes=likes,
            score=score,
            p_popular=p_popular,
            level="high" if is_high else "low",
            models=plain,
        )


def _like_outcomes(notices: Array, subjects: Iterator[Any], rules: Rules) -> Iterator[ItemRecord]:
    for (item, venue, ts), likes in zip(subjects, notices["up"].tolist(), strict=True):
        popular = likes >= rules.popular_likes
        yield LikeOutcome(id=f"outcome:likes:{item}", item=item, venue=venue, ts=ts, likes=likes, popular=popular)


def _withdrawals(notices: Array, subjects: Iterator[Any], _rules: Rules) -> Iterator[ItemRecord]:
    for (item, venue, ts), kind, number in zip(subjects, *_columns(notices, "kind signal"), strict=True):
        signal = SIGNALS[number]
        reason: Any = "deleted" if kind == DELETED else "expired"
        yield Withdrawal(id=f"withdrawal:{signal}:{item}", signal=signal, item=item, venue=venue, ts=ts, reason=reason)


_MAKERS = {
    (PREDICTED, VOTES): _vote_predictions,
    (SETTLED, VOTES): _vote_outcomes,
    (PREDICTED, LIKES): _like_predictions,
    (SETTLED, LIKES): _like_outcomes,
}
