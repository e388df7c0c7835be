"""`streamproc status`."""

import sys
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from streamproc.cli.options import add_settings
from streamproc.cli.terminal import tell
from streamproc.errors import StreamprocError
from streamproc.settings import Services
from streamproc.settings.lookup import read_settings

if TYPE_CHECKING:
    from streamproc.worker.status import Status


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_settings(parser, Services)


def run(arguments: Namespace) -> int:
    services = read_settings(arguments, Services)

    import asyncio

    import msgspec

    from streamproc.worker.status import watch

    async def read() -> "Status":
        async with watch(services) as watcher:
            return await watcher.status()

    status = asyncio.run(read())
    if arguments.json:
        print(msgspec.json.encode(status).decode())
    elif status.redis == "ok":
        tell(_lines(status), sys.stdout)
    if problems := [problem for problem in (status.redis, status.kafka) if problem != "ok"]:
        raise StreamprocError(". ".join(problems))
    return 0


def _lines(status: "Status") -> list[str]:
    time = None if status.stream_time is None else datetime.fromtimestamp(status.stream_time // 1000, UTC)
    shown = {"name": status.name, "kafka": "ok" if status.kafka == "ok" else "not ok", "redis": status.redis}
    for name in ("workers", "lag", "events", "late", "rejected", "open_items", "undated", "voters"):
        count = getattr(status, name)
        shown[name.replace("_", " ")] = "unknown" if count is None else f"{count:,}"
    shown["stream time"] = f"{time:%Y-%m-%d %H:%M:%S} UTC" if time else "not started"
    return [f"{name:<12} {value}" for name, value in shown.items()] + [f"To fix: {line}" for line in status.advice]
