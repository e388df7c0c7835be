"""`streamproc simulate`: write a synthetic log."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

from streamproc.errors import UsageError

OPTIONS = {
    "seed": (int, "the same seed and options give the same log (default 0)"),
    "kind": (str, "ordinary (the default), unanimous, polarised, drifting, likes, rare-likes or mixed"),
    "voters": (int, "users of the site (default: one for 25 events)"),
    "items": (int, "items posted (default: one for 40 events, and more on a likes site)"),
    "venues": (int, "venues (default: grows with the items)"),
    "days": (float, "how long posting goes on (default 60; 180 for mixed, 360 for likes)"),
    "changed": (float, "share of votes, likes and follows that change an earlier one (default 0.02)"),
    "moderation": (float, "share of events that delete, hide, ban or forget (default 0)"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--events", type=int, default=50_000, metavar="N", help="lines to write (default 50000)")
    parser.add_argument("--out", default="-", metavar="F", help="JSON Lines, gzipped if F ends in .gz (default -)")
    parser.add_argument("--truth", metavar="F", help="also write each item's quality and each voter's personality")
    for option, (read, meaning) in OPTIONS.items():
        parser.add_argument(f"--{option}", type=read, metavar="X", help=meaning)


def run(arguments: Namespace) -> int:
    from tqdm import tqdm

    from streamproc.logs.simulate import Simulation, Site

    given = {option: value for option in OPTIONS if (value := getattr(arguments, option)) is not None}
    site = Site(arguments.events, **given)
    if arguments.truth and Path(arguments.truth).resolve() == Path(arguments.out).resolve():
        raise UsageError("--out and --truth must name different files.")
    with ExitStack() as files:
        log = _open(arguments.out, files)
        truth = _open(arguments.truth, files) if arguments.truth else None
        with tqdm(total=site.events, unit=" events", unit_scale=True, delay=1, leave=False, disable=None) as bar:
            Simulation(site).write(log, truth, bar.update)
    print(
        f"Simulated {site.events:,} events: {site.item_count:,} items, {site.voter_count:,} users, "
        f"{site.venue_count:,} venues.",
        file=sys.stderr,
    )
    return 0


def _open(path: str, files: ExitStack) -> IO[bytes]:
    from gzip import GzipFile

    file = sys.stdout.buffer if path == "-" else files.enter_context(Path(path).open("wb"))  # noqa: SIM115
    if path.endswith(".gz"):
        return files.enter_context(cast(IO[bytes], GzipFile("", "wb", 1, file, mtime=0)))
    return file
