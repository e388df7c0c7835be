"""Turning the rows that the compiled loop leaves into records."""

from collections.abc import Iterator

import numpy as np

from streamproc.core.memory import Memory
from streamproc.core.records import withdrawals
from streamproc.core.state import DELETED, EXPIRED, LIKES, PREDICTED, SETTLED, VOTES
from streamproc.events.records import ItemRecord
from streamproc.events.table import Events
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array
from streamproc.likes import records as likes
from streamproc.settings import Rules
from streamproc.votes import records as votes

HEADLINE_LENGTH = 200
_MAKERS = {
    (PREDICTED, VOTES): votes.predictions,
    (SETTLED, VOTES): votes.outcomes,
    (PREDICTED, LIKES): likes.predictions,
    (SETTLED, LIKES): likes.outcomes,
}


def names_of(events: Events, rows: Array) -> dict[int, str]:
    """The text at each row's `span`, by its `key`."""
    return dict(zip(rows["key"].tolist(), map(bytes.decode, events.texts(rows["span"])), strict=True))


def take_names(memory: Memory, events: Events) -> None:
    """Keep the text of the items, headlines, venues and categories that these events were the first to give."""
    state = memory.state
    if len(rows := state.new_items.drain()):
        memory.item_names |= names_of(events, rows)
    if len(rows := state.new_headlines.drain()):
        memory.headlines |= {key: text[:HEADLINE_LENGTH] for key, text in names_of(events, rows).items()}
    if len(rows := state.new_labels.drain()):
        memory.labels |= (named := names_of(events, rows))
        memory.new_labels |= named


def drop_names(memory: Memory) -> None:
    """Drop the text of the items that have left the state, and not come back."""
    if len(keys := memory.state.retired.drain()):
        for key in keys[memory.find("items", keys) == 0].tolist():
            memory.item_names.pop(key, None)
            memory.headlines.pop(key, None)


def take_records(memory: Memory, rules: Rules) -> list[ItemRecord]:
    """The records that the last events caused, in order."""
    rows, labels = memory.state.records.drain(), memory.labels
    if not len(rows):
        return []
    makers: dict[int, Iterator[ItemRecord]] = {}
    sorts = rows["kind"] * 2 + rows["signal"]
    for sort in np.flatnonzero(np.bincount(sorts)).tolist():
        (kind, signal), group = divmod(sort, 2), rows.compress(sorts == sort)
        subjects = (
            list(map(memory.item_names.__getitem__, group["key"].tolist())),
            list(map(labels.get, group["venue_key"].tolist())),
            list(map(labels.get, group["category_key"].tolist())),
            group["private"].tolist(),
            (group["ts"] // MILLISECOND).tolist(),
        )
        maker = withdrawals if kind in (DELETED, EXPIRED) else _MAKERS[kind, signal]
        makers[sort] = maker(group, zip(*subjects, strict=True), rules)
    return [next(makers[sort]) for sort in sorts.tolist()]
