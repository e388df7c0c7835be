"""`streamproc sink`: the current scores, in the site's own database."""

import logging
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from streamproc.cli.options import add_settings
from streamproc.errors import StreamprocError, UsageError
from streamproc.settings import Monitoring, Services, Sinking
from streamproc.settings.lookup import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's flags."""
    meaning = "postgresql://..., mysql://... or sqlite:///FILE (default: STREAMPROC_DATABASE, which hides a password)"
    parser.add_argument("database", nargs="?", metavar="URL", help=meaning)
    add_settings(parser, Sinking, only={"table"})
    add_settings(parser, Monitoring, Services)


def run(arguments: Namespace) -> int:
    """Write until interrupted."""
    sinking, services = read_settings(arguments, Sinking), read_settings(arguments, Services)
    monitoring = read_settings(arguments, Monitoring)
    if sinking.database is None:
        raise UsageError("give the database's URL, or set STREAMPROC_DATABASE")
    if not all(map(find_spec, ("sqlalchemy", "psycopg", "pymysql"))):
        raise StreamprocError("`sink` needs the `sql` extra. In the project's folder, run: pip install '.[sql]'")

    import uvloop

    from streamproc.sink.database import Database
    from streamproc.sink.sink import Sink

    logging.basicConfig(format="%(asctime)s streamproc: %(message)s", level=logging.ERROR)
    logging.getLogger("streamproc").setLevel(logging.INFO)
    uvloop.run(Sink(services, Database(sinking.database, sinking.table, services.topic("scores"))).run(monitoring))
    return 0
