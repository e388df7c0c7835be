"""`streamproc verify`."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from streamproc.cli.options import add_logs, add_settings, read_inputs, read_sources
from streamproc.cli.terminal import tell
from streamproc.errors import StreamprocError
from streamproc.settings import Rules, Services
from streamproc.settings.lookup import read_settings

if TYPE_CHECKING:
    from streamproc.logs.verifying import Tally


def add_arguments(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_settings(parser, Services, Rules)


def run(arguments: Namespace) -> int:
    services, rules = read_settings(arguments, Services), read_settings(arguments, Rules)
    sources = read_sources(arguments)
    # --map and the like describe the export, and the workers did not read their topics by them.
    inputs = read_inputs(Namespace(**{**vars(arguments), "map": None, "set": None, "values": None, "where": None}))

    import asyncio

    from streamproc.kafka.send import reach
    from streamproc.logs.reading import read_logs
    from streamproc.logs.verifying import verify

    asyncio.run(reach(services))  # before a long read
    log = read_logs(sources, show_progress=True)
    tell(log.report())
    log.require_sound()
    if not log.accepted:
        raise StreamprocError("there is nothing to compare. Check the export")
    found = asyncio.run(verify(log, {topic: decode for topic, (decode, _) in inputs.items()}, services, rules))
    tell(
        (
            f"{key[1]}: {_shown(ours)} in the export, {_shown(held)} in streamproc"
            for key, ours, held in found.differences
        ),
        sys.stdout,
    )
    lines = [f"{found.compared:,} open tallies compared, after {found.newer_events:,} events newer than the export"]
    if found.changing:
        lines.append(f"{found.changing:,} were changing meanwhile, and could not be judged")
    remedy = "Check that `streamproc status` shows no lag and no rejections (see docs/verify.md)"
    tell([*lines, f"{len(found.differences):,} differ. {remedy}" if found.differences else "None differs"])
    return 1 if found.differences else 0


def _shown(tally: "Tally | None") -> str:
    if tally is None:
        return "not open"
    return f"{tally.likes} likes" if tally.signal == "likes" else f"+{tally.up} -{tally.down}"
