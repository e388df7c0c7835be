"""The engine as its callers see it. Replay, evaluation and live workers all run this one."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streamproc.engine.containers import Buffer, Table, insert_all
from streamproc.engine.keys import SECRET_BYTES, shard_of
from streamproc.engine.likes.batches import Posted, take_steps
from streamproc.engine.lists import Listed, best, contenders, find_listed, ranking
from streamproc.engine.loop import KEYED, apply_events, key_events
from streamproc.engine.notices import records_of
from streamproc.engine.profiles import profiles_of
from streamproc.engine.state import PREDICTED, SIGNALS, VOTES, State, new_state
from streamproc.events.records import ItemRecord, Profile, Ranking
from streamproc.events.table import Events, concatenate
from streamproc.events.times import NEVER
from streamproc.jit import Array
from streamproc.settings import Rules


class Counts(NamedTuple):
    """What an engine has seen since it was made."""

    votes: int
    likes: int
    late: int
    opened: int
    predicted: int
    undated: int  # predicted, but kept off the lists because the site sends posts and this item had none
    late_ages: list[int]  # late votes whose age was 1 to 2 horizons, 2 to 4, and so on


class Engine:
    """Takes events in order, and gives records. `secret` keys the hashes of ids, and changes no output."""

    def __init__(self, rules: Rules, secret: bytes = bytes(SECRET_BYTES), shards: int = 1) -> None:
        self.rules = rules
        self.state: State = new_state(rules, secret, shards)
        self.item_names: tuple[dict[int, str], ...] = ({}, {})  # by signal: the ids of open, predicted items
        self.labels: dict[int, str] = {}  # the names of venues and categories
        self.new_item_names: dict[int, str] = {}  # of each, those that a store has yet to take
        self.new_labels: dict[int, str] = {}
        self.on_posts: Callable[[Posted], None] | None = None  # is shown the features of each predicted post

    @property
    def now(self) -> int:
        """Stream time."""
        return int(self.state.progress["now"][0])

    def apply(self, events: Events) -> list[ItemRecord]:
        """Apply events that are in time order. Stream time follows them."""
        return self.apply_keyed(events, self.key(events), np.append(events.rows["ts"], -NEVER))

    def finish(self) -> list[ItemRecord]:
        """Settle everything that is still open."""
        events = concatenate([])
        return self.apply_keyed(events, self.key(events), np.array([NEVER]))

    def key(self, events: Events) -> Array:
        """Hash the events' ids, and mark the items of which this engine knows nothing."""
        keyed = np.zeros(len(events.rows), KEYED)
        key_events(self.state, _plain(events), keyed)
        return keyed

    def apply_keyed(self, events: Events, keyed: Array, clock: Array) -> list[ItemRecord]:
        """Apply events in the order given. `clock` has the stream time before each, and after the last."""
        events = _plain(events)
        self.run(apply_events, events, keyed, clock, np.zeros(1, np.int64))
        labels = self.state.new_labels.drain()
        if len(labels):
            named = _names(events, labels)
            self.labels |= named
            self.new_labels |= named
        take_steps(self, events)
        notices = self.state.notices.drain()
        if not len(notices):
            return []
        firsts, endings = notices.compress(notices["span"] != 0), notices.compress(notices["kind"] != PREDICTED)
        named = _names(events, firsts)
        for key, signal in zip(firsts["key"].tolist(), firsts["signal"].tolist(), strict=True):
            self.item_names[signal][key] = named[key]
        if self.state.setup["shared"][0]:
            self.new_item_names |= named
        records = records_of(notices, self.item_names, self.labels, self.rules)
        for key, signal in zip(endings["key"].tolist(), endings["signal"].tolist(), strict=True):
            del self.item_names[signal][key]
        return records

    def listed(self) -> list[Listed]:
        """Every item that may be on a list now."""
        self.run(find_listed)
        found = contenders(self.state.listings.drain(), self.rules.top)
        signals, keys = found["signal"].tolist(), found["key"].tolist()
        columns = (
            (-found["score"]).tolist(),
            (-found["opened"]).tolist(),
            [self.item_names[signal][key] for signal, key in zip(signals, keys, strict=True)],
            map(SIGNALS.__getitem__, signals),
            map(self.labels.get, found["venue"].tolist()),
            map(self.labels.get, found["category"].tolist()),
            found["private"].tolist(),
            self.shards_of(found["key"]).tolist(),
        )
        return list(zip(*columns, strict=True))

    def rankings(self) -> list[Ranking]:
        """The lists that have any items, as they stand: votes first, and the site's before the others."""
        lists = best(self.listed(), self.rules.top)
        order = sorted(lists, key=lambda name: (name[0] != SIGNALS[VOTES], name[1] or "", name[2] or ""))
        return [ranking(name, lists[name], self.now) for name in order]

    def profiles(self) -> Iterator[Profile]:
        """The profile of each voter with evidence, for an engine that has kept its voters' ids."""
        namings = self.state.namings.filled()
        return profiles_of(self.state, _names(concatenate([])._replace(strings=self.state.names.rows), namings))

    def counts(self) -> Counts:
        """What this engine has seen."""
        progress = self.state.progress[0]
        counts = Counts(*(progress[name].tolist() for name in Counts._fields))
        return counts if progress["posts_seen"] else counts._replace(undated=0)

    def shards_of(self, keys: Array) -> Array:
        """The shard of each item."""
        return np.asarray(shard_of(keys, len(self.state.owned)))  # type: ignore[arg-type]

    def run(self, kernel: Callable[..., bool], *arguments: object) -> None:
        """Call a kernel on the state until it has had all the room it asks for."""
        while not kernel(self.state, *arguments):
            self.make_room()

    def make_room(self, **more: int) -> None:
        """Grow every container that is short, and those named by at least so many rows."""
        grown: dict[str, Any] = {}
        for name, held in zip(State._fields, self.state, strict=True):
            if isinstance(held, Buffer | Table) and (larger := held.with_room(more.get(name, 0))) is not held:
                grown[name] = larger
        if grown:
            self.state = self.state._replace(**grown)
        self.state.alarm[0] = False

    def insert(self, table: str, keys: Array) -> Array:
        """The rows of these keys in one of the state's tables, added where they are missing."""
        self.make_room(**{table: len(keys)})
        rows = np.empty(len(keys), np.int64)
        insert_all(getattr(self.state, table), np.array(keys), rows)
        return rows


def _plain(events: Events) -> Events:
    """The table as the contiguous, writable arrays that a kernel takes."""
    if all(array.flags.carray for array in events):
        return events
    return Events._make(np.require(array, requirements=["C", "A", "W"]) for array in events)


def _names(events: Events, rows: Array) -> dict[int, str]:
    return dict(zip(rows["key"].tolist(), map(bytes.decode, events.texts(rows["span"])), strict=True))
