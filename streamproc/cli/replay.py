"""`streamproc replay`."""

import gc
import os
from argparse import ArgumentParser, Namespace

from streamproc.cli.options import add_logs, add_settings, read_sources
from streamproc.cli.terminal import tell
from streamproc.errors import UsageError
from streamproc.settings import Rules, Services
from streamproc.settings.lookup import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_logs(parser)
    files = parser.add_argument_group("outputs", "JSON Lines, CSV or Parquet, by extension; - is standard output")
    files.add_argument("--out", metavar="FILE", help="predictions, outcomes and withdrawals")
    files.add_argument("--profiles", metavar="FILE", help="voter profiles")
    files.add_argument("--rankings", metavar="FILE", help="the lists as they stand at the last event")
    files.add_argument("--scores", metavar="FILE", help="every open item's score at the last event")
    files.add_argument("--rejected", metavar="FILE", help="bad events, with their reasons and lines")
    parser.add_argument("--finish", action="store_true", help="at the end, settle the items that are still open")
    add_settings(parser, Rules)
    add_settings(parser, Services)
    parser.epilog = "With the --redis flag, the replay leaves state there for `streamproc run` to continue from."


def run(arguments: Namespace) -> int:
    rules, sources = read_settings(arguments, Rules), read_sources(arguments)
    if arguments.redis and arguments.finish:
        raise UsageError("--finish would settle items that `run` must continue. Leave out --finish or --redis")

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the engine never calls it, and its threads spin as they start
    gc.disable()  # importing numba makes many objects and little garbage
    from streamproc.engine import Engine
    from streamproc.logs.replay import Outputs, replay

    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    outputs = Outputs(arguments.out, arguments.profiles, arguments.rankings, arguments.rejected, arguments.scores)
    if arguments.redis:
        from streamproc.store.history import begin_history

        history = begin_history(read_settings(arguments, Services), rules)
        log, summary = replay(sources, history.engine, rules, outputs)
        if not log.failed:
            history.save(log.rejected, log.accepted)
        summary.append("Nothing was saved in Redis" if log.failed else "Saved in Redis: `streamproc run` continues it")
    else:
        log, summary = replay(sources, Engine(rules), rules, outputs, finish=arguments.finish)
    gc.freeze()  # or Python walks every object again as it exits
    tell(summary)
    log.require_sound()
    return 0
