"""What a worker adds to the log. With peers, events go through in steps, so each soon has the others' lessons."""

from streamproc.events.times import NEVER
from streamproc.worker.clock import Tick
from streamproc.worker.pool import NO_TICK, LogEntry, Pool, Run

# A young site learns most from each event, so a step is a share of all the events so far.
_STEP_SHARE, _LEAST_STEP, _MOST_STEP = 1 / 25, 256, 131_072


def paced(tick: Tick, pool: Pool, run: Run, slowest: int, *, leads: bool) -> Tick:
    """As much of a tick as keeps within a step of the slowest shard, which has had so many events.

    Only the leader takes part of a tick, and only a large part, as every worker must commit after each.
    """
    step = min(max(int(pool.released * _STEP_SHARE), _LEAST_STEP), _MOST_STEP)
    room = step - (pool.released - slowest)
    limit = pool.merge_time_of(max(room, 0), run)
    if limit > tick.frontier or limit == NEVER:
        return tick if leads or len(run.merge_times) else NO_TICK
    return Tick(limit, min(tick.now, limit)) if leads and 2 * room > step else NO_TICK


def entry_of(run: Run, tick: Tick, pool: Pool, now: int) -> LogEntry | None:
    """The entry for these events and this tick, unless it would change nothing. `now` is stream time."""
    is_due = len(run.merge_times) or tick.now > now or pool.frontier < tick.frontier
    return LogEntry(run, tick) if is_due or pool.merge_time_of(0, run) <= min(tick.frontier, NEVER - 1) else None
