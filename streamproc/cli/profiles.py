"""`streamproc profiles`."""

from argparse import ArgumentParser, Namespace

from streamproc.cli.options import add_settings
from streamproc.settings import Services
from streamproc.settings.lookup import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "JSON Lines, CSV or Parquet, by extension (default: standard output)"
    parser.add_argument("--out", metavar="FILE", default="-", help=meaning)
    parser.add_argument("--user", metavar="ID", help="only this voter's")
    add_settings(parser, Services)


def run(arguments: Namespace) -> int:
    services = read_settings(arguments, Services)

    import asyncio

    from streamproc.events.records import Profile
    from streamproc.logs.output import open_records
    from streamproc.store.profiles import read_profiles

    with open_records(arguments.out, Profile) as write:
        write(asyncio.run(read_profiles(services, arguments.user)))
    return 0
