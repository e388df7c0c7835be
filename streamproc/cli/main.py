"""The `streamproc` command.

Each subcommand is the module of its name, with `add_arguments(parser)` and `run(arguments) -> int`. It imports what
is slow to load inside `run`.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from streamproc.errors import StreamprocError, UsageError

COMMANDS = {
    "replay": "run logs through the engine, with no servers",
    "run": "start a worker",
    "send": "publish logs to Kafka",
    "profiles": "write the voter profiles held in Redis",
    "status": "show connections, lag, counts and what to fix",
    "reset": "remove one name's state from Redis",
    "evaluate": "compare the models on a site's own history",
    "simulate": "write a synthetic log",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 on success, 2 for wrong usage or settings, and 1 otherwise."""
    argv = sys.argv[1:] if argv is None else argv
    parser = ArgumentParser(prog="streamproc", description="Tells a site which new items will end up popular.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, meaning in COMMANDS.items():
        command = commands.add_parser(name, help=meaning, description=meaning.capitalize() + ".", allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"streamproc.cli.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    try:
        return int(module.run(arguments))
    except (StreamprocError, OSError) as error:
        print(f"streamproc: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("streamproc: interrupted", file=sys.stderr)
        return 1
