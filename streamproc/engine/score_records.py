"""Turning the rows of current scores into records."""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any, get_args

import msgspec
import numpy as np

from streamproc.core.memory import Memory
from streamproc.core.records import DECIMALS, columns, fractions
from streamproc.core.state import DELETED, PREDICTED, SETTLED, VOTES
from streamproc.engine.visibility import AUTHOR_BANNED, HIDDEN, SHOWN, UNDATED
from streamproc.events.records import NULL_ONCE_ENDED, LikeReasons, Reasons, Score
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array
from streamproc.votes.models.popularity import popularity

_UNLISTED = {SHOWN: None, HIDDEN: "hidden", AUTHOR_BANNED: "author banned", UNDATED: "undated"}


def take_scores(memory: Memory, first_version: int) -> list[Score]:
    """The score records that the last kernel left. Their versions count up in the order of its rows."""
    rows, scores = memory.state.scores.drain(), list[Score]()
    sorts = 2 * (rows["kind"] != PREDICTED) + rows["signal"]
    for sort in np.flatnonzero(np.bincount(sorts)).tolist():
        (has_ended, signal), places = divmod(sort, 2), np.flatnonzero(sorts == sort)
        group = rows.take(places)
        values = _subjects(memory, group) | {"version": (first_version + places).tolist()}
        values |= _endings(group, signal) if has_ended else _forecasts(memory, group, signal)
        scores += map(_MAKERS[signal], *(values[name] for name in _FIELDS[signal]))
    return scores


def _subjects(memory: Memory, rows: Array) -> dict[str, Iterable[Any]]:
    keys, venues, categories, unlisted = columns(rows, "key venue_key category_key unlisted")
    return {
        "item": map(memory.item_names.__getitem__, keys),
        "venue": map(memory.labels.get, venues),
        "category": map(memory.labels.get, categories),
        "unlisted": [
            "deleted" if kind == DELETED else _UNLISTED[why]
            for kind, why in zip(rows["kind"].tolist(), unlisted, strict=True)
        ],
        **{name: (rows[name] // MILLISECOND).tolist() for name in ("opened", "ts")},
        **dict(zip(("private", "up", "likes", "down"), columns(rows, "private up up down"), strict=True)),
    }


def _forecasts(memory: Memory, rows: Array, signal: int) -> dict[str, Iterable[Any]]:
    names = "score p_popular rising" + (" expected_votes net" if signal == VOTES else "")
    reasons = Reasons if signal == VOTES else LikeReasons
    return {
        "state": repeat("open"),
        "headline": map(memory.headlines.get, rows["key"].tolist()),
        "interval": zip(*fractions(rows, "low high"), strict=True),
        "reasons": map(reasons, *fractions(rows, " ".join(reasons.__struct_fields__))),
        **dict(zip(names.split(), fractions(rows, names), strict=True)),
    }


def _endings(rows: Array, signal: int) -> dict[str, Iterable[Any]]:
    settled, (ups, downs) = (rows["kind"] == SETTLED).tolist(), columns(rows, "up down")
    finals = np.round(list(map(popularity, ups, downs)), DECIMALS).tolist() if signal == VOTES else map(float, ups)
    return {
        "state": ["settled" if is_settled else "withdrawn" for is_settled in settled],
        "score": [final if is_settled else None for is_settled, final in zip(settled, finals, strict=True)],
        **dict.fromkeys(NULL_ONCE_ENDED, repeat(None)),
    }


def _maker(record: type[Score], names: list[str]) -> Callable[..., Score]:
    """A function that takes these fields in order. Written out, it is twice as fast as one that unpacks keywords."""
    keywords = ", ".join(f"{name}={name}" for name in names)
    return eval(f"lambda {', '.join(names)}: record({keywords})", {"record": record})  # type: ignore[no-any-return]


_FIELDS = [[field.name for field in msgspec.structs.fields(record) if field.required] for record in get_args(Score)]
_MAKERS = list(map(_maker, get_args(Score), _FIELDS))
