"""Reads what callers pass: settings as keywords, and events as dictionaries or typed objects."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import msgspec

from streamproc.errors import UsageError
from streamproc.events.types import Event
from streamproc.settings.lookup import read_settings

AnyEvent: TypeAlias = Event | Mapping[str, Any]
Group = TypeVar("Group")


def read_keywords(group: type[Group], keywords: Mapping[str, object], *others: Any) -> Group:
    """The group's settings: keywords first, then as on the command line. A keyword of no group is a UsageError."""
    groups: list[Any] = [group, *others]
    known = [setting.name for each in groups for setting in dataclasses.fields(each)]
    for name in keywords.keys() - known:
        raise UsageError(f"There is no setting `{name}`. The settings are {', '.join(known)}.")
    texts = {
        name: f"{value.total_seconds():f}s" if isinstance(value, timedelta) else value
        for name, value in keywords.items()
    }
    return read_settings(SimpleNamespace(**texts), group)


def _plain(value: Any) -> Any:
    """Data frames and web frameworks have their own kinds of time, mapping, text and number."""
    if isinstance(value, datetime):
        return value.isoformat() if value == value else None  # a missing time is unequal to itself
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return "".join(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"An event may hold text, numbers, times and UUIDs, but not {type(value).__name__}.")


encode_event = msgspec.json.Encoder(enc_hook=_plain).encode
