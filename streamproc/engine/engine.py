"""The engine as its callers see it. Replay, evaluation and live workers all use this one class."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamproc.core.containers import USED
from streamproc.core.keys import SECRET_BYTES, twin
from streamproc.core.memory import Memory
from streamproc.core.state import LISTING, OPEN, SIGNALS, VOTES
from streamproc.engine import changes, restoring
from streamproc.engine.changes import Arrays, Changes, Notes
from streamproc.engine.lists import Listed, ListName, best, changed_lists, find_contenders, listed, ranking
from streamproc.engine.loop import KEYED, apply_events, key_events
from streamproc.engine.records import drop_names, names_of, take_names, take_records
from streamproc.engine.score_records import take_scores
from streamproc.engine.scoring import queue_due, score_changed
from streamproc.engine.state import new_state
from streamproc.engine.users import user_of
from streamproc.engine.visibility import dates_its_items
from streamproc.events.columns import tabulate
from streamproc.events.records import ItemRecord, Profile, Ranking, Score, Signal, User
from streamproc.events.table import Events, concatenate
from streamproc.events.times import NEVER
from streamproc.events.types import Delete
from streamproc.jit import Array
from streamproc.jit.references import release_references
from streamproc.likes.learn import compile_likes, take_steps
from streamproc.likes.records import Posted, posted_of
from streamproc.settings import Rules
from streamproc.votes.glimpses import glimpse_page
from streamproc.votes.records import profiles_of, spread_of

_SCORES_AT_ONCE = 1 << 16


class Counts(NamedTuple):
    """What an engine has seen since it was made."""

    votes: int
    likes: int
    posts: int
    late: int
    late_deleted: int  # of those, the ones for a deleted item
    late_stray: int  # dated a horizon before their item opened, or behind stream time
    late_unposted: int  # votes after the horizon of an item with no post or `posted`
    opened: int
    predicted: int
    undated: int  # predicted with no time of publication, on a site that dates its items
    undated_open: int  # those that this kept off the lists when they were last made
    open_items: int
    profiled: int  # voters with evidence
    late_ages: list[int]  # late votes whose age was 1 to 2 horizons, 2 to 4, and so on


class StreamState(NamedTuple):
    """What an engine has made of the stream as a whole. It is the same on every shard."""

    now: int = -NEVER
    votes_seen: bool = False
    likes_seen: bool = False


class Engine:
    """Takes events in order, and gives records. `secret` keys the hashes of ids, and changes no output."""

    def __init__(self, rules: Rules, secret: bytes = bytes(SECRET_BYTES), shards: int = 1) -> None:
        self.rules = rules
        self._memory = Memory(new_state(rules, secret, shards))
        self._progress = self._memory.state.progress[0]
        self._on_posts: Callable[[Posted], None] | None = None
        self.version = 0  # that of the last score record. Raise it to keep above another engine's
        self._ended: list[Score] = []
        self._contenders = np.empty(0, LISTING)  # when the lists were last taken

    @property
    def now(self) -> int:
        """Stream time."""
        return int(self._progress["now"])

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
        key_events(self._memory.state, _plain(events), keyed)
        return keyed

    def apply_keyed(self, events: Events, keyed: Array, clock: Array) -> list[ItemRecord]:
        """Apply events in the order given. `clock` has the stream time before each, and after the last."""
        memory, events = self._memory, _plain(events)
        memory.run(apply_events, events, keyed, clock, np.zeros(1, np.int64))
        take_names(memory, events)
        if memory.state.likes.steps.sizes[USED]:
            posts, features = take_steps(memory, events)
            if self._on_posts:
                self._on_posts(posted_of(memory, events, posts, features))
        records = take_records(memory, self.rules)
        if memory.state.scores.sizes[USED]:
            self._ended += self._take_scores()
        drop_names(memory)
        return records

    def listed(self) -> list[Listed]:
        """Every item that may be on a list now."""
        return listed(self._memory, find_contenders(self._memory, self.rules.top))

    def rankings(self) -> list[Ranking]:
        """The lists that have any items, as they stand: votes first, and the site's before the others."""
        lists = best(self.listed(), self.rules.top)
        order = sorted(lists, key=lambda name: (name[0] != SIGNALS[VOTES], name[1] or "", name[2] or ""))
        return [ranking(name, lists[name], self.now, self.rules) for name in order]

    def scores(self) -> Iterator[Score]:
        """The current score of every open item."""
        self._memory.run(queue_due, True)
        while self.count_unscored():
            yield from self.score_changed(_SCORES_AT_ONCE)

    def user(self, name: str) -> User | None:
        """What has been learned of one user."""
        return user_of(self._memory, name)

    def profiles(self, names: dict[int, str] | None = None) -> Iterator[Profile]:
        """The profile of each voter with evidence. An engine that has handed over its voters' ids needs `names`."""
        state = self._memory.state
        if names is None:
            names = names_of(concatenate([])._replace(strings=state.names.rows), state.namings.filled())
        return profiles_of(state, names)

    def spread(self) -> list[int]:
        """How many voters have a pi_conformer in each twentieth of its range."""
        return spread_of(self._memory.state)

    def counts(self) -> Counts:
        """What this engine has seen."""
        counts = Counts(*(self._progress[name].tolist() for name in Counts._fields))
        return counts if dates_its_items(self._memory.state.dating.view(np.recarray)[0]) else counts._replace(undated=0)

    # For an evaluation.

    def keep_inputs(self, on_posts: Callable[[Posted], None]) -> None:
        """From now on, keep the ballots behind each record of votes, and show each predicted post's features."""
        self._memory.state.setup["keeps_ballots"], self._on_posts = True, on_posts

    def kept_ballots(self) -> Array:
        """The ballots that stood at each prediction and outcome of votes, one record after another."""
        return self._memory.state.kept_ballots.filled()

    def glimpse_page(self) -> None:
        """Add to the glimpses the expected net of every open item that has a vote."""
        self._memory.run(glimpse_page)

    def glimpses(self) -> Array:
        """Forecasts of votes at small tallies and on pages, and the ending of every item, in the order made."""
        return self._memory.state.votes.glimpses.filled()

    # For an engine that shares a store with others.

    def share(self, stream: StreamState, history_end: int = -NEVER) -> None:
        """Go on from this point of the stream, and keep changes and lessons for `take_changes`."""
        self._memory.state.setup["shared"], self._memory.state.setup["history_end"] = True, history_end
        for name, value in stream._asdict().items():
            self._progress[name] = value

    def own(self, shards: Array | list[bool]) -> None:
        """Say, shard by shard, whether its events are applied here."""
        self._memory.state.owned[:] = shards

    def stream_state(self) -> StreamState:
        """What `share` needs in order to go on from here."""
        return StreamState(*(self._progress[name].item() for name in StreamState._fields))

    def closures_to_ask(self, keyed: Array) -> Array:
        """The keys under which a store would hold those of these events' items that the engine does not know."""
        unknown = np.unique(keyed["item"][keyed["unknown"]])
        return np.append(unknown, twin(unknown))  # type: ignore[arg-type]

    def mark_closed(self, keys: Array) -> None:
        """Tell the engine which of those keys are among the store's closures."""
        self._memory.insert("closed", keys)

    def next_deadline(self) -> int:
        """No open item settles before this time. There must be an open item."""
        return int(self._memory.state.due.rows["ts"][0])

    def has_lessons(self) -> bool:
        """Whether items that got no record have taught something since the changes were last taken."""
        return bool(self._memory.state.votes.lessons.sizes[USED])

    def learned_rows(self) -> int:
        """The size of a snapshot."""
        return sum(int(self._memory[path].sizes[USED]) for path in changes.LEARNED_TABLES)

    def set_journal_position(self, position: int) -> None:
        """Say where in the journal the next notes will go, at the earliest."""
        self._progress["entry"] = position

    def oldest_journal_position(self) -> int:
        """No entry of the journal before this one mentions an open item."""
        items = self._memory.state.items.rows[: self._memory.state.items.sizes[USED]]
        return int(items["entry"].min(where=items["key"] != 0, initial=self._progress["entry"]))

    def queue_scores(self) -> None:
        """Queue for a new score each open item that has had none from this engine, or has been silent for long."""
        self._memory.run(queue_due, False)

    def count_unscored(self) -> int:
        """The length of the queue, to which a shared engine also adds each item that changes."""
        return int(self._memory.state.unscored.sizes[USED])

    def score_changed(self, most: int) -> list[Score]:
        """The score records of the first so many in the queue."""
        self._memory.run(score_changed, most, np.zeros(1, np.int64))
        return self._take_scores()

    def are_not_open(self, contests: Sequence[tuple[Signal, str]]) -> list[bool]:
        """For each signal and item: whether it is in an owned shard, and has no open contest there."""
        if not contests:
            return []
        events, _ = tabulate([Delete(item=item, ts=10**9) for _, item in contests], NEVER // 2)  # any time will do
        keyed, signals = self.key(events), [SIGNALS.index(signal) for signal, _ in contests]
        stages = self._memory.state.contests.rows["stage"][2 * self._memory.find("items", keyed["item"]) + signals]
        return list((keyed["mine"] & (stages != OPEN)).tolist())

    def take_ended_scores(self) -> list[Score]:
        """The last score records of the items that have ended since the last call."""
        ended, self._ended = self._ended, []
        return ended

    def _take_scores(self) -> list[Score]:
        scores = take_scores(self._memory, self.version + 1)
        self.version += len(scores)
        return scores

    def lists_are_stale(self) -> bool:
        """Whether an ending, a new score or the end of a rank window may have changed a list since they were made."""
        return bool(self._progress["lists_stale"] or self._progress["lists_expire"] <= self._progress["now"])

    def take_changed_lists(self) -> dict[ListName, list[Listed]]:
        """The lists that may have changed since the last call, emptied ones too."""
        before, self._contenders = self._contenders, find_contenders(self._memory, self.rules.top)
        return changed_lists(self._memory, before, self._contenders, self.rules.top)

    def close(self) -> None:
        """Free the state now, whatever still refers to this engine. It cannot be used again."""
        vars(self).clear()
        release_references()

    def take_changes(self, *, everything: bool = False) -> Changes:
        """The changes since the last call, valid until the engine runs again; or all, from one that has run alone."""
        return (changes.take_everything if everything else changes.take_changes)(self._memory)

    def snapshot(self) -> Iterator[Arrays]:
        """Copies of all that has been learned, in pieces. The engine must not run until the last is taken."""
        return changes.snapshot(self._memory)

    def learn(self, lessons: Arrays) -> None:
        """Learn the lessons in another engine's changes."""
        restoring.learn(self._memory, lessons)

    def restore_snapshot(self, piece: Arrays) -> None:
        """Take in one piece of a snapshot, before any lesson."""
        restoring.restore_snapshot(self._memory, piece)

    def restore_items(self, journal: Iterable[tuple[int, Notes]], restrictions: Array, labels: dict[int, str]) -> None:
        """Take in the open items, hides and bans of the owned shards. The journal's entries come oldest first."""
        restoring.restore_items(self._memory, journal)
        owned = self._memory.state.owned[restrictions["shard"]]
        restoring.restore_rows(self._memory, "restrictions", restrictions.compress(owned))
        self._memory.labels = labels


def compile_kernels(*, likes: bool = False) -> None:
    """Compile, or load from the cache, every kernel that a worker calls for votes, or else for likes."""
    engine, no_rows = Engine(Rules()), np.empty(0, np.int64)
    memory = engine._memory  # noqa: SLF001
    if likes:
        compile_likes(memory)
        return
    engine.finish()
    engine.listed()
    engine.spread()
    engine.queue_scores()
    engine.score_changed(0)
    engine.learn({"votes.lessons": memory.state.votes.lessons.rows[:0]})
    engine.learn({"dating_lessons": memory.state.dating_lessons.rows[:0]})
    memory.find("items", no_rows)
    for table in ("items", "restrictions", "closed", "votes.cases", "votes.meanings", "voters", "votes.venues"):
        memory.insert(table, no_rows)
    restoring.reopen_contests(memory.state, no_rows)
    memory.run(restoring.restore_ballots, memory.state.changed_ballots.rows[:0], np.zeros(1, np.int64))
    memory.make_room({"items": 1 << 12})


def _plain(events: Events) -> Events:
    """The table as the contiguous, writable arrays that a kernel takes."""
    if all(array.flags.carray for array in events):
        return events
    return Events._make(np.require(array, requirements=["C", "A", "W"]) for array in events)
