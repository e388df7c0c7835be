"""Keeping a task's cancellation from being lost inside a client library."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heeding_cancellation() -> Iterator[None]:
    """End the task on leaving, if it was cancelled inside the block and went on regardless.

    aiokafka and redis-py both drop a cancellation that comes together with a timeout or a reply, as after a long
    pause. A loop that outlived its cancellation would keep its task group, and so the whole worker, waiting for ever.
    """
    task = asyncio.current_task()
    before = task.cancelling() if task else 0
    yield
    if task and task.cancelling() > before:
        raise asyncio.CancelledError
