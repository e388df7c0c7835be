"""Why events were rejected, by the workers or by this server. The events themselves may name users, and stay out."""

import re
from collections import Counter, deque
from typing import Literal, TypeAlias

from msgspec import Struct

KEPT = 10_000
ROWS = 10

Source: TypeAlias = Literal["kafka", "http"]
_POSITION = re.compile(r" \(byte \d+\)")


class Reason(Struct):
    """How many events were rejected for one reason: by the workers from `kafka`, or by this server from `http`."""

    reason: str
    count: int
    source: Source


class Rejections:
    """Counts those of one source, and keeps the reasons for the latest."""

    def __init__(self, source: Source) -> None:
        self._source: Source = source
        self._latest: deque[str] = deque(maxlen=KEPT)
        self._total = 0

    def note(self, reason: str) -> None:
        """Count one. The same mistake at another place in a message is the same reason."""
        self._latest.append(_POSITION.sub("", reason))
        self._total += 1

    def reasons(self, total: int = 0) -> list[Reason]:
        """The commonest reasons and a row for the rest, which add up to all that were seen, or to a higher `total`."""
        rows = [Reason(*pair, self._source) for pair in Counter(self._latest).most_common(ROWS)]
        rest = max(total, self._total) - sum(row.count for row in rows)
        return [*rows, Reason("Rarer or earlier reasons", rest, self._source)] if rest else rows
