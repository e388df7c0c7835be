"""What a user says about one file or topic."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from streamproc.errors import UsageError, suggest
from streamproc.events.fields import FORMS
from streamproc.events.types import EVENT_TYPES

TYPES = tuple(event_type.__name__.lower() for event_type in EVENT_TYPES)
FIELDS = ("type", *FORMS)
SKIP, OTHERS = "skip", "*"


def fold(cell: str) -> str:
    """One spelling for cells that mean the same: `Up` and `up`, or `+1`, `1.0` and `1`."""
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip().casefold()
    try:
        return f"{float(text.replace(',', '.')) + 0:.17g}"
    except ValueError:
        return text


@dataclass(frozen=True)
class Source:
    """Where events come from, and how to read them. `path` is "-" for standard input. Raises UsageError if wrong."""

    path: str = ""
    map: Mapping[str, str] = field(default_factory=dict)  # field: column
    set: Mapping[str, str] = field(default_factory=dict)  # field: constant
    values: Mapping[str, str] = field(default_factory=dict)  # cell: 1, -1, 0, a type, or skip
    prefix: str = ""  # put before the ids of items and likes
    delay: int = 0  # microseconds added to `ts`, for tables that give only the day
    encoding: str = "utf-8"
    date_order: str | None = None
    timezone: tzinfo | None = None
    shared: frozenset[str] = frozenset()  # fields mapped for several files at once: this one may lack the column

    def __post_init__(self) -> None:
        for name in (*self.map, *self.set):
            if name not in FIELDS:
                raise UsageError(f"--map and --set take FIELD=..., and `{name}` is no field. {suggest(name, FIELDS)}")
            if name in self.map and name in self.set:
                raise UsageError(f"`{name}` is given by both --map and --set. Keep one")
        if fold(kind := self.set.get("type", "vote")) not in TYPES:
            raise UsageError(f"`{kind}` is not a type of event. {suggest(kind, TYPES)}")
        meanings = ("1", "-1", "0", SKIP, *TYPES)
        for meaning in self.values.values():
            if fold(meaning) not in meanings:
                raise UsageError(f"--values cannot translate to `{meaning}`. {suggest(meaning, meanings)}")

    @property
    def name(self) -> str:
        """What messages call it."""
        return "standard input" if self.path == "-" else self.path

    @property
    def plain(self) -> bool:
        """Whether events in the standard form pass through unchanged."""
        return not (self.map or self.set or self.values or self.prefix or self.delay)


@dataclass
class Findings:
    """What reading has shown of a source, for --check."""

    format: str = ""
    columns: dict[str, set[str]] = field(default_factory=dict)  # column: the fields it gave
    skipped: int = 0
    date_order: str | None = None

    def note(self, names: Iterable[str], columns: Mapping[str, Iterable[str]]) -> None:
        """Record the columns of a table, and which of them each field was read from."""
        for name in names:
            if len(self.columns) < 200:
                self.columns.setdefault(name, set())
        for name, parts in columns.items():
            for part in parts:
                self.columns.setdefault(part, set()).add(name)
