"""`streamproc run`."""

import gc
import logging
from argparse import ArgumentParser, Namespace

from streamproc.cli.options import add_check, add_settings, read_inputs
from streamproc.settings import Monitoring, Reading, Rules, Services, Timing
from streamproc.settings.lookup import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--skip-gaps", action="store_true", help="go on without events that Kafka no longer has")
    add_check(parser)
    add_settings(parser, Monitoring, Services, Rules, Timing, Reading)


def run(arguments: Namespace) -> int:
    services, rules = read_settings(arguments, Services), read_settings(arguments, Rules)
    timing, monitoring = read_settings(arguments, Timing), read_settings(arguments, Monitoring)
    readers = read_inputs(arguments)

    gc.set_threshold(200_000)  # a batch makes many objects, and no cycles
    import uvloop

    from streamproc.events.text_model import embedder
    from streamproc.worker.decoding import Input
    from streamproc.worker.job import Job
    from streamproc.worker.worker import Worker

    embedder(rules.text_model)  # so that a wrong name stops the command at once
    inputs = {topic: Input(*reader) for topic, reader in readers.items()}
    logging.basicConfig(format="%(asctime)s streamproc: %(message)s", level=logging.ERROR)
    logging.getLogger("streamproc").setLevel(logging.INFO)
    listen = (monitoring.host, monitoring.port) if monitoring.port else None
    uvloop.run(Worker(Job(services, rules, timing, inputs, arguments.skip_gaps, listen)).run())
    return 0
