"""streamproc.toml: its settings, and its [[source]] tables. A misspelt key is an error, never ignored."""

import dataclasses
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from streamproc import settings
from streamproc.errors import UsageError, suggest

SETTINGS_FILE = Path("streamproc.toml")
PAIR_KEYS = ("map", "set", "values", "where")
LIST_KEYS = ("hide_when", "decimals")
_SOURCE_KEYS = (
    "path",
    "topic",
    "start",
    "prefix",
    "delay",
    "encoding",
    "date_order",
    "timezone",
    *PAIR_KEYS,
    *LIST_KEYS,
)
_VARIABLE = "STREAMPROC_"


def setting_names() -> list[str]:
    """The name of every setting of every command."""
    groups = [group for group in vars(settings).values() if dataclasses.is_dataclass(group)]
    return [setting.name for group in groups for setting in dataclasses.fields(group)]


def read_file() -> dict[str, Any]:
    """The file's keys, with underscores for dashes. `source` is always there, as a list."""
    try:
        found = tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig")) if SETTINGS_FILE.exists() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{SETTINGS_FILE} cannot be read as TOML in UTF-8: {error}") from None
    keys = _known(found, [*setting_names(), "source", *PAIR_KEYS], f"{SETTINGS_FILE} has no setting")
    sources = keys.get("source", [])
    sources = sources if isinstance(sources, list) else [sources]
    if not all(isinstance(source, dict) for source in sources):
        raise UsageError(f"`source` in {SETTINGS_FILE} must be tables, each under a line [[source]]")
    return keys | {"source": [_source(source, number) for number, source in enumerate(sources, 1)]}


def require_spelt_variables() -> None:
    """Raise UsageError for a variable that is nearly a setting's. Others may be the environment's own."""
    names = setting_names()
    for variable in os.environ:
        name = variable.removeprefix(_VARIABLE).lower()
        # Kubernetes sets variables such as STREAMPROC_KAFKA_PORT for each service.
        if variable.startswith(_VARIABLE) and name not in names and not re.search("port|service", name):
            from difflib import get_close_matches

            for near in get_close_matches(name, names, 1, 0.8):
                raise UsageError(f"{variable} is not a setting. Did you mean {_VARIABLE}{near.upper()}?")


def pairs(given: Any, key: str) -> dict[str, str]:
    """A map, set, values or where as a dictionary, from a table or from a list of "A=B"."""
    if isinstance(given, Mapping):
        split = list(given.items())
    else:
        texts = [str(text) for text in (given if isinstance(given, list) else [given])]
        for text in (text for text in texts if key == "where" and "=" not in text):
            raise UsageError(f"--where takes `{text}=VALUE`, `{text}=` for an empty cell, or `{text}!=` for any other")
        split = [(text.rpartition("=") if key == "values" else text.partition("="))[::2] for text in texts]
    found: dict[str, str] = {}
    for name, meaning in split:
        name, text = (name if key in ("values", "where") else name.lower()).strip(), str(meaning).strip()
        if not name or not (text or key == "where") or isinstance(meaning, dict | list):
            example = {"map": "user=voter_id", "set": "type=like", "values": "agree=1", "where": "kind=2"}[key]
            raise UsageError(f"--{key} takes pairs such as {example}, and `{name}={text}` is not one")
        if found.setdefault(name, text) != text:
            raise UsageError(f"--{key} gives `{name}` twice. Keep one")
    return found


def column_names(given: Any, key: str) -> tuple[str, ...]:
    """A list of columns, or one alone."""
    names = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise UsageError(f'`{key}` in {SETTINGS_FILE} takes the names of columns, as in {key} = ["removed", "deleted"]')
    return tuple(name.strip() for name in names)


def _source(table: dict[str, Any], number: int) -> dict[str, Any]:
    place = f"[[source]] {number} in {SETTINGS_FILE}"
    for key in table:
        if _spelt(key) in setting_names() and _spelt(key) not in _SOURCE_KEYS:
            raise UsageError(f"`{key}` is inside {place}. Move it above the first [[source]]")
    keys = _known(table, _SOURCE_KEYS, f"{place} has no key")
    if ("path" in keys) == ("topic" in keys) or not keys.get("path", keys.get("topic")):
        raise UsageError(f"{place} needs either a `path` or a `topic`")
    if "start" in keys and "path" in keys:
        raise UsageError(f"{place} has a `start`, which is only for a topic. Remove it")
    return keys


def _known(table: dict[str, Any], names: Iterable[str], complaint: str) -> dict[str, Any]:
    for key, value in table.items():
        if _spelt(key) not in names:
            raise UsageError(f"{complaint} `{key}`. {suggest(_spelt(key), names)}")
        if isinstance(value, dict | list) and _spelt(key) not in ("source", *PAIR_KEYS, *LIST_KEYS):
            raise UsageError(f"`{key}` in {SETTINGS_FILE} takes one value, not a list or a table")
    return {_spelt(key): value for key, value in table.items()}


def _spelt(key: str) -> str:
    return key.lower().replace("-", "_")
