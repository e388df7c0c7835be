"""Settings on the command line: flags first, then STREAMPROC_* variables, then streamproc.toml."""

import dataclasses
import os
import sys
import tomllib
from argparse import ArgumentParser, Namespace
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, TextIO, TypeVar

from streamproc.errors import UsageError
from streamproc.settings import duration, duration_text
from streamproc.sources.source import Source

Group = TypeVar("Group")
SETTINGS_FILE = Path("streamproc.toml")


def add_settings(parser: ArgumentParser, *groups: Any, only: Container[str] | None = None) -> None:
    """Give the parser a flag for each setting of these dataclasses, or `only` for some."""
    for group in groups:
        section = parser.add_argument_group(group.__name__.lower())
        for setting in dataclasses.fields(group):
            if only is not None and setting.name not in only:
                continue
            default = duration_text(setting.default) if setting.metadata["read"] is duration else setting.default  # type: ignore[arg-type]
            meaning = setting.metadata["help"] + ("" if default is None else f" (default {default})")
            section.add_argument("--" + setting.name.replace("_", "-"), metavar="X", help=meaning)


def read_settings(arguments: Namespace, group: type[Group]) -> Group:
    """The group's settings, each from the first place that gives it."""
    in_file = {key.replace("-", "_"): value for key, value in _settings_file().items()}
    chosen = {}
    for setting in dataclasses.fields(group):  # type: ignore[arg-type]
        name, variable = setting.name, f"STREAMPROC_{setting.name.upper()}"
        places = {
            "--" + name.replace("_", "-"): getattr(arguments, name, None),
            variable: os.environ.get(variable) or None,
            f"{name} in {SETTINGS_FILE}": in_file.get(name),
        }
        for place, text in places.items():
            if text is not None:
                try:
                    chosen[name] = setting.metadata["read"](str(text))
                except ValueError as error:
                    raise UsageError(f"{place} {error}") from None
                break
    return group(**chosen)


def add_logs(parser: ArgumentParser) -> None:
    """Give the parser LOG... and the flags that say how to read logs."""
    parser.add_argument("logs", nargs="+", metavar="LOG", help="a file of events, or - for standard input")


def read_sources(arguments: Namespace) -> list[Source]:
    """The logs to read, with how to read each."""
    return [Source(path) for path in arguments.logs]


def tell(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Print lines, to standard error by default. Control characters in users' text cannot reach the terminal."""
    for line in lines:
        print("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line), file=file or sys.stderr)


def _settings_file() -> dict[str, Any]:
    try:
        return tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig")) if SETTINGS_FILE.exists() else {}
    except ValueError as error:
        raise UsageError(f"{SETTINGS_FILE} cannot be read: {error}") from None
