"""Removing from Redis what nobody needs any longer, and summing up the voters."""

import time
from collections.abc import Callable

import msgspec

from streamproc.store.claims import CommitReply, position_id
from streamproc.store.commits import Commit
from streamproc.store.layout import ShardState
from streamproc.worker.scoring import Scorer

_LEAST_PAUSE_SECONDS = 2.0
_SHARE = 1 / 1000  # of the time, for each chore: predictions wait while one is done


class Upkeep:
    """One worker's part in it. Each deletes the log's entries, and the one that `leads` does the rest."""

    def __init__(self, scorer: Scorer, *, leads: bool) -> None:
        self._scorer, self._leads = scorer, leads
        self.slowest = ShardState()  # the shard that has read least of the log
        self._in_log = set(scorer.pool.held)  # entries that this worker has seen, and not yet deleted
        self._needed = self._kept = {"journal": 0, "lessons": 0}  # each stream's first position
        self._due: dict[Callable[[Commit], None], float] = {}  # empty until the first commit

    def committed(self, reply: CommitReply, own: ShardState, read: int) -> None:
        """Take note of where every shard stands. Before the commit, this worker had `read` so much of the log."""
        states = reply.shards.values() or [own]
        self.slowest = min(states, key=lambda state: state.cursor)
        self._in_log.update(range(read + 1, reply.counts.get("log", 0) + 1))
        if self._leads:
            learned = min(reply.counts.get("snapshot", 0), *(state.lessons for state in states))
            self._needed = {"journal": min(state.oldest for state in states), "lessons": learned + 1}
        self._due = self._due or dict.fromkeys([self._sweep, self._sum_up] if self._leads else [self._sweep], 0.0)

    def add_to(self, commit: Commit) -> None:
        """Add whatever is due."""
        cursor, held = self.slowest.cursor, self.slowest.held
        finished = {position for position in self._in_log if position <= cursor and position not in held}
        commit.write_each("XDEL", "log", map(position_id, finished))
        self._in_log -= finished
        for stream, position in self._needed.items():
            if position > self._kept[stream]:
                commit.write("XTRIM", stream, "MINID", position_id(position))
        self._kept = self._needed
        for chore, due in self._due.items():
            if (began := time.monotonic()) >= due:
                chore(commit)
                self._due[chore] = began + max(_LEAST_PAUSE_SECONDS, (time.monotonic() - began) / _SHARE)

    def _sweep(self, commit: Commit) -> None:
        self._scorer.find_oldest()
        needed = min([self.slowest.cursor + 1, *self.slowest.held])
        commit.write("XTRIM", "log", "MINID", position_id(needed))  # what crashed workers left

    def _sum_up(self, commit: Commit) -> None:
        commit.write("SET", "spread", msgspec.json.encode(self._scorer.engine.spread()))
