"""The records of likes, from the engine's rows: predictions, outcomes, and posts' features for `evaluate`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from streamproc.core.memory import Memory
from streamproc.core.records import columns, fractions
from streamproc.events.records import ItemRecord, LikeModels, LikeOutcome, LikePrediction, LikeReasons
from streamproc.events.table import Events
from streamproc.jit import Array
from streamproc.settings import Rules


def predictions(rows: Array, subjects: Iterator[Any], _rules: Rules) -> Iterator[ItemRecord]:
    models = map(LikeModels, *fractions(rows, "median ols"))
    reasons = map(LikeReasons, *fractions(rows, "base tally author venue text"))
    intervals = zip(*fractions(rows, "low high"), strict=True)
    numbers = *columns(rows, "revision up is_high"), *fractions(rows, "score p_popular"), intervals, reasons, models
    for (item, venue, category, private, ts), revision, likes, is_high, score, p_popular, interval, why, plain in zip(
        subjects, *numbers, strict=True
    ):
        yield LikePrediction(
            id=f"prediction:likes:{item}:{revision}",
            item=item,
            venue=venue,
            category=category,
            private=private,
            ts=ts,
            revision=revision,
            likes=likes,
            score=score,
            p_popular=p_popular,
            level="high" if is_high else "low",
            interval=interval,
            reasons=why,
            models=plain,
        )


def outcomes(rows: Array, subjects: Iterator[Any], rules: Rules) -> Iterator[ItemRecord]:
    for (item, venue, category, private, ts), likes in zip(subjects, rows["up"].tolist(), strict=True):
        popular = likes >= rules.popular_likes
        yield LikeOutcome(
            id=f"outcome:likes:{item}",
            item=item,
            venue=venue,
            category=category,
            private=private,
            ts=ts,
            likes=likes,
            popular=popular,
        )


class Posted(NamedTuple):
    """The posts that a batch predicted, as they stood at posting."""

    items: list[str]
    authors: list[int]  # keyed hashes; 0 where there is none
    categories: list[str | None]
    texts: list[str]
    features: Array  # one row a post, in the order of `FEATURES`


def posted_of(memory: Memory, events: Events, posts: Array, features: Array) -> Posted:
    """Those of a batch's posts that were predicted. Their records must not have been taken yet."""
    predicted = posts["record"] >= 0
    posts = posts.compress(predicted)
    items = list(map(bytes.decode, events.texts(memory.state.records.rows["span"][posts["record"]])))
    categories = list(map(memory.labels.get, posts["category"].tolist()))
    texts = list(map(bytes.decode, events.texts(posts["text"])))
    return Posted(items, posts["author"].tolist(), categories, texts, features[predicted])
