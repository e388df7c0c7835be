import asyncio
from contextlib import suppress

import pytest

from streamproc.errors import UnreachableError
from streamproc.kafka.connection import asking, close_quietly
from streamproc.settings import Services
from streamproc.store.connection import Location


async def drop_a_cancellation():
    asyncio.current_task().cancel()
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(0)


async def ask_kafka():
    async with asking(Services()):
        await drop_a_cancellation()


async def ask_redis():
    with Location(Services()).asking():
        await drop_a_cancellation()


@pytest.mark.parametrize("ask", [ask_kafka, ask_redis])
def test_a_cancellation_that_a_client_drops_still_ends_the_task(ask):
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(ask())


def test_silence_is_an_outage_and_no_cancellation():
    async def ask():
        async with asking(Services(), 0):
            await asyncio.Event().wait()

    with pytest.raises(UnreachableError):
        asyncio.run(ask())


def test_a_client_that_raises_cancelled_as_it_closes_does_not_end_its_caller():
    async def close():
        raise asyncio.CancelledError

    async def leave():
        await close_quietly(close)
        return "went on"

    assert asyncio.run(leave()) == "went on"
