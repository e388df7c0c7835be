"""`streamproc send`."""

import gc
import math
from argparse import ArgumentParser, Namespace

from streamproc.cli.options import add_logs, add_settings, read_sources
from streamproc.cli.terminal import tell
from streamproc.errors import UsageError
from streamproc.settings import Rules, Services
from streamproc.settings.lookup import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("--speed", type=float, metavar="X", help="X times the log's own pace (default: full speed)")
    parser.add_argument("--rejected", metavar="FILE", help="write the bad events, which are not sent")
    add_settings(parser, Services, Rules)


def run(arguments: Namespace) -> int:
    if arguments.speed is not None and not 0 < arguments.speed <= math.inf:
        raise UsageError("--speed must be above 0: 1 is the log's own pace, and 60 plays an hour in a minute")
    services, sources = read_settings(arguments, Services), read_sources(arguments)

    import asyncio

    from streamproc.events.records import Rejection
    from streamproc.kafka.send import reach, send
    from streamproc.logs.output import open_records, require_distinct
    from streamproc.logs.reading import read_logs

    require_distinct([source.path for source in sources], [arguments.rejected])
    gc.set_threshold(100_000)
    asyncio.run(reach(services))  # before a long read
    with open_records(arguments.rejected, Rejection) as reject:
        log = read_logs(sources, reject=reject, show_progress=True)
    sent = asyncio.run(send(log, services, arguments.speed))
    tell([*log.report(), f"{sent:,} events sent to {services.topic('votes')}"])
    log.require_sound()
    return 0
