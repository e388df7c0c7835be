"""Turning the rows that the compiled loop leaves into records."""

from collections.abc import Iterator, Sequence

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

_MAKERS = {
    (PREDICTED, VOTES): votes.predictions,
    (SETTLED, VOTES): votes.outcomes,
    (PREDICTED, LIKES): likes.predictions,
    (SETTLED, LIKES): likes.outcomes,
}


def names_of(events: Events, rows: Array) -> dict[int, str]:
    """The text at each row's `span`, by its `key`."""
    return dict(zip(rows["key"].tolist(), map(bytes.decode, events.texts(rows["span"])), strict=True))


def take_records(memory: Memory, events: Events, rules: Rules) -> list[ItemRecord]:
    """The records that these events have caused, in order."""
    rows = memory.state.records.drain()
    if not len(rows):
        return []
    firsts, endings = rows.compress(rows["span"] != 0), rows.compress(rows["kind"] != PREDICTED)
    named = names_of(events, firsts)
    for key, signal in zip(firsts["key"].tolist(), firsts["signal"].tolist(), strict=True):
        memory.item_names[signal][key] = named[key]
    if memory.state.setup["shared"][0]:
        memory.new_item_names |= named
    records = _records_of(rows, memory.item_names, memory.labels, rules)
    for key, signal in zip(endings["key"].tolist(), endings["signal"].tolist(), strict=True):
        del memory.item_names[signal][key]
    return records


def _records_of(rows: Array, names: Sequence[dict[int, str]], labels: dict[int, str], rules: Rules) -> list[ItemRecord]:
    """One record for each row, in order. `names` has the items' ids by signal, and `labels` the venues'."""
    makers: dict[int, Iterator[ItemRecord]] = {}
    sorts = rows["kind"] * 2 + rows["signal"]
    for sort in np.flatnonzero(np.bincount(sorts)).tolist():
        (kind, signal), group = divmod(sort, 2), rows.compress(sorts == sort)
        subjects = (
            list(map(names[signal].__getitem__, group["key"].tolist())),
            list(map(labels.get, group["venue_key"].tolist())),
            list(map(labels.get, group["category_key"].tolist())),
            group["private"].tolist(),
            (group["ts"] // MILLISECOND).tolist(),
        )
        maker = withdrawals if kind in (DELETED, EXPIRED) else _MAKERS[kind, signal]
        makers[sort] = maker(group, zip(*subjects, strict=True), rules)
    return [next(makers[sort]) for sort in sorts.tolist()]
