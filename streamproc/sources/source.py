"""What a user says about one file or topic."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from streamproc.errors import UsageError, suggest
from streamproc.events.fields import FORMS
from streamproc.events.types import EVENT_TYPES

TYPES = tuple(event_type.__name__.lower() for event_type in EVENT_TYPES)
FIELDS = ("type", *FORMS)
SKIP, OTHERS, NOT = "skip", "*", "!"


def fold(cell: str) -> str:
    """One spelling for cells that mean the same: `Up` and `up`, or `+1`, `1.0` and `1`."""
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip().casefold()
    try:
        return f"{float(text.replace(',', '.')) + 0:.17g}"
    except ValueError:
        return text


def as_number(word: str) -> float | None:
    """The number in a folded cell."""
    try:
        return number if math.isfinite(number := float(word)) else None
    except ValueError:
        return None


def as_range(key: str) -> tuple[float, float] | None:
    """The ends of a key such as 4..5, -10..-1 or 4.. (4 and above)."""
    start, dots, end = fold(key).partition("..")
    low, high = as_number(fold(start)) if start else -math.inf, as_number(fold(end)) if end else math.inf
    return (low, high) if dots and (start or end) and low is not None and high is not None else None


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
    where: Mapping[str, str] = field(default_factory=dict)  # column, or column! for all but: cell, "" or *
    hide_when: tuple[str, ...] = ()  # columns of which any, while true, hides a post or takes a vote back
    decimals: tuple[str, ...] = ()  # columns of whole decimals, in change records that have no schema to say so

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
        ranges = sorted((span, key) for key in self.values if (span := as_range(key)))
        for at, ((low, high), key) in enumerate(ranges):
            if low > high:
                raise UsageError(f"the range `{key}` of --values is empty. Give its lower end first")
            if at and low <= ranges[at - 1][0][1]:
                raise UsageError(f"the ranges `{ranges[at - 1][1]}` and `{key}` of --values overlap. Part them")

    def named_columns(self) -> Iterator[tuple[str, str, str]]:
        """Each column that the source names: the words that name it, the column, and its field or key."""
        yield from ((f"--map {name}={column}", column, name) for name, column in self.map.items())
        yield from ((f"--where {key}={cell}", key.removesuffix(NOT), "where") for key, cell in self.where.items())
        yield from (("hide_when", column, "hide_when") for column in self.hide_when)

    @property
    def name(self) -> str:
        """What messages call it."""
        return "standard input" if self.path == "-" else self.path

    @property
    def plain(self) -> bool:
        """Whether events in the standard form pass through unchanged."""
        return not (self.map or self.set or self.values or self.prefix or self.delay or self.where or self.hide_when)


@dataclass
class Findings:
    """What reading has shown of a source, for --check."""

    format: str = ""
    columns: dict[str, set[str]] = field(default_factory=dict)  # column: the fields it gave
    skipped: int = 0
    date_order: str | None = None
    matched: set[str] = field(default_factory=set)  # the keys of `values` that some cell has matched
    votes: Counter[str] = field(default_factory=Counter)  # the cells that gave votes

    def note(self, names: Iterable[str], columns: Mapping[str, Iterable[str]]) -> None:
        """Record the columns of a table, and which of them each field was read from."""
        for name in names:
            if len(self.columns) < 200:
                self.columns.setdefault(name, set())
        for name, parts in columns.items():
            for part in parts:
                self.columns.setdefault(part, set()).add(name)
