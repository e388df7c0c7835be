"""When contests end: a binary heap, soonest first. An entry may be out of date, so the taker checks it."""

from streamproc.core.containers import USED, Buffer, extend
from streamproc.core.state import State
from streamproc.jit import Record, compiled


@compiled
def deadline(state: State, item: Record, signal: int) -> int:
    """The first time at which the item no longer collects this signal."""
    ends: int = item.opened + state.setup[0].horizons[signal]
    return ends


@compiled
def schedule(state: State, item: Record, signal: int) -> None:
    """Add the contest's deadline."""
    schedule_at(state, item, signal, deadline(state, item, signal))


@compiled
def schedule_at(state: State, item: Record, signal: int, ts: int) -> None:
    """Have the contest looked at when stream time reaches `ts`."""
    heap, at = state.due.rows, extend(state.due, 1)
    while at and heap[(at - 1) >> 1].ts > ts:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at].ts, heap[at].key, heap[at].signal = ts, item.key, signal


@compiled
def drop_soonest(due: Buffer) -> None:
    """Remove the first entry."""
    due.sizes[USED] -= 1
    heap, last, at = due.rows, due.sizes[USED], 0
    while 2 * at + 1 < last:
        child = 2 * at + 1
        child += child + 1 < last and heap[child + 1].ts < heap[child].ts
        if heap[child].ts >= heap[last].ts:
            break
        heap[at], at = heap[child], child
    heap[at] = heap[last]
