"""Finding a setting's value: a flag or keyword first, then its STREAMPROC_* variable, then streamproc.toml."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, TypeVar

from streamproc.errors import UsageError
from streamproc.settings.file import SETTINGS_FILE, read_file, require_spelt_variables

Group = TypeVar("Group")


def read_settings(given: object, group: type[Group]) -> Group:
    """The group's settings, each from the first place that gives it. `given` has flags as attributes."""
    require_spelt_variables()
    in_file = read_file()
    chosen = {}
    for setting in dataclasses.fields(group):  # type: ignore[arg-type]
        name, variable = setting.name, f"STREAMPROC_{setting.name.upper()}"
        places = {
            "--" + name.replace("_", "-"): getattr(given, name, None),
            variable: os.environ.get(variable) or None,
            f"{name} in {SETTINGS_FILE}": in_file.get(name),
        }
        for place, text in places.items():
            if text is not None:
                chosen[name] = read_value(setting.metadata["read"], text, place)
                break
    return group(**chosen)


def read_value(read: Callable[[str], Any], value: object, place: str) -> Any:
    """The value as `read` understands it, or a UsageError that names its place."""
    try:
        return read(str(int(value) if isinstance(value, float) and value.is_integer() else value))
    except ValueError as error:
        raise UsageError(f"{place} {error}") from None
