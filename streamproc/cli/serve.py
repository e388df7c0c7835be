"""`streamproc serve`: the dashboard and the HTTP API."""

from argparse import ArgumentParser, Namespace

from streamproc.cli.options import add_settings
from streamproc.settings import Rules, Services, Serving
from streamproc.settings.lookup import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's flags."""
    add_settings(parser, Serving, Services, Rules)


def run(arguments: Namespace) -> int:
    """Serve until interrupted."""
    settings = read_settings(arguments, Serving), read_settings(arguments, Services), read_settings(arguments, Rules)

    import uvloop

    from streamproc.web.server import serve

    uvloop.run(serve(*settings))
    return 0
