"""`streamproc reset`."""

import sys
from argparse import ArgumentParser, Namespace

from streamproc.cli.options import add_settings
from streamproc.cli.terminal import tell
from streamproc.errors import StreamprocError
from streamproc.settings import Services
from streamproc.settings.lookup import read_settings

_KAFKA_SECONDS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    add_settings(parser, Services)
    parser.epilog = "Stop the name's workers first, or they begin again from Kafka. Its topics are left as they are."


def run(arguments: Namespace) -> int:
    services = read_settings(arguments, Services)

    import asyncio

    from streamproc.kafka.connection import connect
    from streamproc.store.connection import Location, connect_redis
    from streamproc.store.removal import note_reset, remove_state
    from streamproc.worker.origin import disown_history

    if not arguments.yes:
        question = f"Remove every profile and open item of {services.name} from Redis at {Location(services).shown}?"
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes", services.name.lower()):
            raise StreamprocError("Nothing was removed. Answer yes, or pass --yes")

    async def remove() -> bool:
        async with connect_redis(services) as connection:
            removed, may_have_had_history = await remove_state(connection)
            try:
                async with asyncio.timeout(_KAFKA_SECONDS), connect(services) as kafka:
                    await disown_history(kafka)
            except (StreamprocError, TimeoutError):
                if may_have_had_history:
                    await note_reset(connection)
            return removed

    tell([f"Removed the state of {services.name}" if asyncio.run(remove()) else f"{services.name} had no state"])
    return 0
