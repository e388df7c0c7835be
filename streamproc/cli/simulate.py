"""`streamproc simulate`: write a synthetic log."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext

from streamproc.cli.terminal import tell

OPTIONS = {
    "seed": (int, "the same seed and options give the same log (default 0)"),
    "kind": (
        str,
        "ordinary (the default), unanimous, polarised, drifting, approving, young-up-only, pooled, likes, rare-likes, "
        "many-likes or mixed",
    ),
    "voters": (int, "users of the site (default: one for 25 events)"),
    "items": (int, "items posted (default: one for 40 events, and more on a likes site)"),
    "venues": (int, "venues (default: grows with the items)"),
    "days": (float, "the length of the log (default 60; 4 for young-up-only, 180 for mixed, 360 for likes)"),
    "changed": (float, "share of votes, likes and follows that change an earlier one (default 0.02)"),
    "moderation": (float, "share of events that delete, hide, ban or forget (default 0)"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--events", type=int, default=50_000, metavar="N", help="lines to write (default 50000)")
    parser.add_argument("--out", default="-", metavar="F", help="JSON Lines; .gz and .zst compress (default -)")
    parser.add_argument("--truth", metavar="F", help="also write each item's quality and each voter's personality")
    for option, (read, meaning) in OPTIONS.items():
        parser.add_argument(f"--{option}", type=read, metavar="X", help=meaning)


def run(arguments: Namespace) -> int:
    from streamproc.logs.output import open_output, require_distinct
    from streamproc.logs.progress import progress
    from streamproc.logs.simulate import Simulation, Site

    given = {option: value for option in OPTIONS if (value := getattr(arguments, option)) is not None}
    site = Site(arguments.events, **given)
    require_distinct([], [arguments.out, arguments.truth])
    with (
        open_output(arguments.out) as log,
        open_output(arguments.truth) if arguments.truth else nullcontext() as truth,
        progress("events", site.events, "") as advance,
    ):
        Simulation(site).write(log, truth, advance)
    sizes = f"{site.item_count:,} items, {site.voter_count:,} users, {site.venue_count:,} venues"
    tell([f"{site.events:,} events simulated: {sizes}"])
    return 0
