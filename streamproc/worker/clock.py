"""Stream time on a live feed, and how far partitions may be merged.

Both follow from *surveys* of where each partition ends, and from how far each has been read. No two machines'
clocks are compared.
"""

from collections import defaultdict, deque
from collections.abc import Container, Mapping
from typing import NamedTuple

from streamproc.events.times import MAX_AHEAD, NEVER
from streamproc.store.layout import PartitionState

_UNREAD = PartitionState(0)


class Survey(NamedTuple):
    """Where every input partition ended, at some moment between `asked` and `answered` on a steady clock."""

    asked: int
    answered: int
    wall: int  # the machine's time when asked
    ends: Mapping[str, int]
    blocked: Container[str] = ()  # those that hold more, behind a transaction that is still open


class Tick(NamedTuple):
    """Events up to the time `frontier` may go to the engine, and stream time may then become `now`."""

    frontier: int
    now: int


class Surveys:
    """The last survey, and the last one that is older than it by the time an event may be in flight."""

    def __init__(self, in_flight: int) -> None:
        self.in_flight = in_flight
        self.settled: Survey | None = None
        self._recent: deque[Survey] = deque()
        self.is_outdated = False  # whether messages were read after the last one

    @property
    def last(self) -> Survey:
        return self._recent[-1]

    def are_quiet(self) -> bool:
        """Whether nothing has been written lately, so that fewer surveys will do."""
        return not self.is_outdated and self.settled is not None and self.settled.ends == self.last.ends

    def add(self, survey: Survey) -> None:
        self.is_outdated = False
        self._recent.append(survey)
        while self._recent[0].answered + self.in_flight <= survey.asked:
            self.settled = self._recent.popleft()


class StreamClock:
    """Works out the next tick. `start` is the stream time that was stored."""

    def __init__(self, surveys: Surveys, start: int) -> None:
        self._surveys = surveys
        self._unripe: dict[str, deque[PartitionState]] = defaultdict(deque)
        self._seen: dict[str, int] = {}
        # An event is ripe once it has been in Kafka for so long that no earlier one can still be on its way.
        self._ripe, self._ripe_since = start, surveys.last.asked

    def tick(self, partitions: Mapping[str, PartitionState], now: int) -> Tick:
        """The tick that is safe after the log has taken the partitions this far. `now` is the present stream time."""
        last, settled = self._surveys.last, self._surveys.settled
        backlog = moving = NEVER  # the least progress of partitions with a backlog, and of those being written to
        latest = -NEVER
        for name, end in last.ends.items():
            state, settled_end = partitions.get(name, _UNREAD), settled.ends.get(name, 0) if settled else 0
            self._ripen(name, state, settled_end)
            latest = max(latest, state.latest)
            if state.offset < end:
                backlog = min(backlog, state.progress)
            elif name in last.blocked or (state.offset > settled_end and state.progress >= now):
                moving = min(moving, state.progress)
        is_idle = settled is not None and -NEVER < self._ripe >= latest
        safe = min(self._ripe + (last.asked - self._ripe_since if is_idle else 0), backlog, moving)
        # Fresh events are at most seconds out of order, and go through at once. Old ones sent at full speed can be
        # months out of order between partitions, so they wait until they are ripe.
        frontier = backlog if latest > last.wall - MAX_AHEAD else safe
        return Tick(frontier, min(safe, last.wall - self._surveys.in_flight))

    def _ripen(self, name: str, state: PartitionState, settled_end: int) -> None:
        unripe = self._unripe[name]
        if self._seen.get(name) != state.offset:
            self._seen[name] = state.offset
            unripe.append(state)
        while unripe and unripe[0].offset <= settled_end:
            latest = unripe.popleft().latest
            if latest > self._ripe:
                self._ripe, self._ripe_since = latest, self._surveys.last.asked
