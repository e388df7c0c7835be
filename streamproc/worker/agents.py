"""The Faust app: one agent for each stage of a worker, each taking whole batches from a channel in memory.

Faust starts, supervises and stops the agents. Its Kafka layer is off: that costs 66 microseconds a message, and cannot
keep offsets in Redis.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import faust

from streamproc.errors import UnreachableError

for _library in ("faust", "mode", __name__):
    logging.getLogger(_library).setLevel(logging.ERROR)


async def decode(requests: Any) -> None:
    """Turn fetched messages into events and rejections."""
    async for reply, decoder, batches in requests:
        await _answer(reply, decoder.take, batches)


async def score(requests: Any) -> None:
    """Run entries of the log through the engine."""
    async for reply, scorer, entries in requests:
        await _answer(reply, scorer.apply, entries)


async def publish(requests: Any) -> None:
    """Write committed records to Kafka."""
    async for reply, publisher, previous in requests:
        await _answer(reply, publisher.publish_waiting, previous)


async def rank(requests: Any) -> None:
    """Make the lists again."""
    async for reply, ranker, version, backlog in requests:
        await _answer(reply, ranker.refresh, version, backlog)


async def publish_lists(requests: Any) -> None:
    """Write the lists that changed to Kafka."""
    async for reply, kafka, lists in requests:
        await _answer(reply, kafka.publish, kafka.services.topic("rankings"), list(lists), list(lists.values()))


async def _answer(reply: asyncio.Future[Any], step: Callable[..., Awaitable[Any]], *arguments: Any) -> None:
    """Give the sender the step's result or failure. Faust would restart an agent that raised, and lose its batch."""
    if not reply.done():
        working = asyncio.ensure_future(step(*arguments))
        reply.add_done_callback(lambda _: working.cancel())
        await asyncio.wait([working])
        failure = UnreachableError("A connection was closed") if working.cancelled() else working.exception()
        if not reply.done():
            reply.set_exception(failure) if failure else reply.set_result(working.result())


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
    """An agent, as those who send it work see it."""

    def __init__(self, app: faust.App, body: Any) -> None:
        self._channel: Any = app.channel()
        self._pending: set[asyncio.Future[Any]] = set()
        self._agent: Any = app.agent(self._channel, name=body.__name__, use_reply_headers=False)(body)

    async def ask(self, *request: Any) -> Any:
        """Have one request worked on, and wait for the result."""
        return await (await self.send(*request))

    async def send(self, *request: Any) -> asyncio.Future[Any]:
        """Queue a request. Requests are worked on one at a time, in order."""
        reply = asyncio.get_running_loop().create_future()
        self._pending.add(reply)
        reply.add_done_callback(self._forget)
        await self._channel.put((reply, *request))
        return reply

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
    publish_lists: Stage


@asynccontextmanager
async def running_agents(name: str) -> AsyncIterator[Agents]:
    """Start the app, and stop it on leaving."""
    app = _App(name, web_enabled=False, autodiscover=False)
    agents = Agents._make(Stage(app, body) for body in (decode, score, publish, rank, publish_lists))
    app.flow_control.resume()
    await app.start()
    try:
        yield agents
    finally:
        await app.stop()
