"""What a user says about one file or topic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo


@dataclass(frozen=True)
class Source:
    """Where events come from, and how to read them. `path` is "-" for standard input."""

    path: str = ""
    map: Mapping[str, str] = field(default_factory=dict)  # field: column
    set: Mapping[str, str] = field(default_factory=dict)  # field: constant
    values: Mapping[str, str] = field(default_factory=dict)  # cell: 1, -1, 0, a type, or skip
    prefix: str = ""  # put before the ids of items and likes
    delay: int = 0  # microseconds added to `ts`, for tables that give only the day
    encoding: str | None = None
    date_order: str | None = None
    timezone: tzinfo | None = None

    @property
    def name(self) -> str:
        """What messages call it."""
        return "standard input" if self.path == "-" else self.path

    @property
    def plain(self) -> bool:
        """Whether events in the standard form pass through unchanged."""
        return not (self.map or self.set or self.values or self.prefix or self.delay)
