"""The Faust app. Each stage of a worker is an agent that takes whole batches from a channel of its own.

Faust's Kafka layer is off: it costs 66 microseconds a message, and cannot keep offsets in Redis.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeVar

import faust

from streamproc.errors import UnreachableError

Result = TypeVar("Result")

for _library in ("faust", "mode", __name__):
    logging.getLogger(_library).setLevel(logging.ERROR)


class _Batch(NamedTuple):
    work: Callable[[], Awaitable[Any]]
    done: asyncio.Future[Any]


class _App(faust.App):
    class BootStrategy(faust.App.BootStrategy):  # type: ignore[valid-type,misc]
        enable_kafka = False
        enable_web = False
        enable_sensors = False

    def _create_directories(self) -> None:
        """There are no tables, so nothing is kept on disk."""

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False


class Stage:
    """An agent. Faust would restart one that raises without its batch, so each result goes back to its sender."""

    def __init__(self, app: faust.App, name: str) -> None:
        self._channel: Any = app.channel()
        self._pending: set[asyncio.Future[Any]] = set()
        self._agent: Any = app.agent(self._channel, name=name, use_reply_headers=False)(self._serve)

    @staticmethod
    async def _serve(batches: Any) -> None:
        async for work, done in batches:
            if not done.done():
                working = asyncio.ensure_future(work())
                done.add_done_callback(lambda _, working=working: working.cancel())
                await asyncio.wait([working])
                failure = UnreachableError("A connection was closed") if working.cancelled() else working.exception()
                if not done.done():
                    done.set_exception(failure) if failure else done.set_result(working.result())

    async def ask(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """Have one batch worked on, and wait for the result."""
        return await (await self.send(work))

    async def send(self, work: Callable[[], Awaitable[Result]]) -> asyncio.Future[Result]:
        """Queue the work on one batch. Batches are worked on one at a time, in order."""
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._pending.add(done)
        done.add_done_callback(self._forget)
        await self._channel.put(_Batch(work, done))
        return done

    def _forget(self, done: asyncio.Future[Any]) -> None:
        self._pending.discard(done)
        if not done.cancelled():
            done.exception()  # its sender may have given up by now, which is no cause for a warning

    def drop(self) -> None:
        """Give up on every batch that is queued or being worked on."""
        for done in list(self._pending):
            done.cancel()


class Agents(NamedTuple):
    """The stages of a worker."""

    decode: Stage
    score: Stage
    publish: Stage
    rank: Stage


@asynccontextmanager
async def running_agents(name: str) -> AsyncIterator[Agents]:
    """Start the app, and stop it on leaving."""
    app = _App(name, web_enabled=False, autodiscover=False)
    agents = Agents._make(Stage(app, stage) for stage in Agents._fields)
    app.flow_control.resume()
    await app.start()
    try:
        yield agents
    finally:
        await app.stop()
