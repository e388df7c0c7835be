"""Running tasks so that none outlives the failure of another."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from streamproc.errors import UnreachableError

_CLOSING_SECONDS = 5


async def supervise(main: Coroutine[Any, Any, None], *background: Coroutine[Any, Any, None]) -> None:
    """Run `main` beside background work, until it ends or any of them fails. Raises that failure.

    A TaskGroup cancels only once, and the Redis and Kafka clients can both swallow a cancellation.
    """
    running = {asyncio.create_task(work) for work in background} | {leader := asyncio.create_task(main)}
    try:
        while leader in running:
            ended, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            failures = [UnreachableError("A connection was closed") if t.cancelled() else t.exception() for t in ended]
            for failure in sorted(filter(None, failures), key=lambda error: isinstance(error, UnreachableError)):
                raise failure
    finally:
        while running:
            for task in running:
                task.cancel()
            ended, running = await asyncio.wait(running, timeout=_CLOSING_SECONDS)
            for task in ended:
                if not task.cancelled():
                    task.exception()  # it failed while closing, and the first failure says more
