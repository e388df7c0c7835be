"""Deciding when to make the current scores of a worker's open items.

Those records are not stored. A worker that takes over publishes every open item's again, which makes up for any lost.
"""

import time

from streamproc.engine import Engine
from streamproc.events.records import Score

_ROUND_SECONDS = 0.25  # changes within one round share a record
_SLICE, _LARGE_SLICE = 256, 4096  # predictions wait while a slice is made
_SWEPT_A_SECOND = 15_000  # open items, in looking for those that have been silent


class ScoreRounds:
    """Each round scores, a slice in each cycle, the items that had changed when it began."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.left = 0  # in this round
        self._round_due = self._sweep_due = 0.0
        self._signals = (False, False)

    def pause(self) -> float | None:
        """Seconds until the next round, or None if nothing waits for one."""
        return max(self._round_due - time.monotonic(), 0) if self._engine.count_unscored() else None

    def take(self, open_items: int, *, backlog: bool) -> list[Score]:
        """The records that are due now."""
        engine, began = self._engine, time.monotonic()
        if began >= self._round_due and not self.left:
            stream = engine.stream_state()
            signals, self._signals = self._signals, (stream.votes_seen, stream.likes_seen)
            if signals != self._signals or (began >= self._sweep_due and not backlog):
                engine.queue_scores()
                self._sweep_due = began + max(1, open_items / _SWEPT_A_SECOND)
            self.left = engine.count_unscored()
            self._round_due = began + _ROUND_SECONDS if self.left else began
        if not self.left:
            return []
        most = min(self.left, _LARGE_SLICE if self.left > 8 * _LARGE_SLICE and not backlog else _SLICE)
        self.left = 0 if backlog else self.left - most  # a backlog gets one slice a round, so that it clears sooner
        return engine.score_changed(most)
