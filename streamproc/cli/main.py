"""The `streamproc` command.

Each subcommand is the module of its name, with `add_arguments(parser)` and `run(arguments) -> int`. It imports what
is slow to load inside `run`.
"""

import os
import re
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from streamproc.cli.terminal import tell
from streamproc.errors import StreamprocError, UsageError, suggest

COMMANDS = {
    "replay": "run logs through the engine, with no servers",
    "run": "start a worker",
    "send": "publish logs to Kafka",
    "verify": "compare an export's tallies with those of the open items",
    "profiles": "write the voter profiles held in Redis",
    "status": "show connections, lag, counts and what to fix",
    "reset": "remove one name's state from Redis",
    "evaluate": "compare the models on a site's own history",
    "serve": "serve the dashboard and the HTTP API",
    "sink": "keep every item's current score in a SQL table",
    "simulate": "write a synthetic log",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 on success, 2 for wrong usage or settings, and 1 otherwise."""
    argv = list(sys.argv[1:] if argv is None else argv)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that unfinished files are removed
    try:
        module, arguments = _parse(argv)
        if getattr(arguments, "check", False):
            module = import_module("streamproc.cli.check")
        return int(module.run(arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 1
    except (StreamprocError, OSError) as error:
        tell(f"streamproc: {error}".split("\n"))
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        tell(["streamproc: out of memory. Give it more, or shorten --horizon so that fewer items are open"])
        return 1
    except KeyboardInterrupt:
        tell(["streamproc: interrupted"])
        return 1


def _parse(argv: list[str]) -> tuple[ModuleType, Namespace]:
    if not argv or argv[0] not in COMMANDS:
        parser = ArgumentParser(prog="streamproc", description="Tells a site which new items will end up popular.")
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        for name, meaning in COMMANDS.items():
            commands.add_parser(name, help=meaning)
        if argv and not argv[0].startswith("-"):
            raise UsageError(f"there is no command `{argv[0]}`. {suggest(argv[0], COMMANDS)}")
        parser.print_help(sys.stdout if {"-h", "--help"} & set(argv) else sys.stderr)
        parser.exit(0 if {"-h", "--help"} & set(argv) else 2)
    name, meaning = argv[0], COMMANDS[argv[0]]
    parser = ArgumentParser(f"streamproc {name}", description=f"{meaning[0].upper()}{meaning[1:]}.", allow_abbrev=False)
    module = import_module(f"streamproc.cli.{name}")
    module.add_arguments(parser)
    words = iter(argv[1:])  # argparse would take the -1=1 of `--values -1=1` for a flag
    arguments, unknown = parser.parse_known_intermixed_args(
        [f"{word}={next(words, '')}" if word == "--values" else word for word in words]
    )
    if unknown:
        flags = re.findall(r"--[a-z][\w-]+", parser.format_usage())
        flag = unknown[0].split("=")[0]
        raise UsageError(f"`{name}` does not take `{flag}`. {suggest(flag, flags)}")
    arguments.command = name
    return module, arguments
