"""Reading event times. Inside the package a time is a whole number of microseconds since the epoch."""

import time
from datetime import UTC, datetime, timedelta, tzinfo

from streamproc.errors import ZoneDoubt

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 1 << 62  # later than any time, yet safe to add a duration to
MAX_AHEAD = 5 * MINUTE

# A number is seconds, milliseconds or microseconds from the bound beside that unit.
EPOCH_UNITS = ((10**8, SECOND), (10**11, MILLISECOND), (10**14, 1))
EPOCH_END = 10**17

NO_ZONE = ZoneDoubt("has no time zone: set --timezone, as in --timezone UTC")

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def wall_clock() -> int:
    """The machine's time."""
    return time.time_ns() // 1000


def parse_time(value: float | str, timezone: tzinfo | None) -> int:
    """Read an epoch number, or ISO 8601 or PostgreSQL text. Raises ValueError, saying what would be accepted."""
    if isinstance(value, str):
        text = value.strip()
        try:
            value = int(text) if text.isdecimal() else float(text if text[4:5] != "-" else "")
        except ValueError:
            return _parse_date(text, timezone)
    for start, unit in reversed(EPOCH_UNITS):
        if start <= value <= EPOCH_END:
            return round(value * unit)
    raise ValueError("is not epoch seconds, milliseconds or microseconds (1e8 to 1e17)")


def iso_text(time: int) -> str:
    """A time as ISO 8601 text, in UTC."""
    within = max(time, microseconds(datetime.min.replace(tzinfo=UTC)))
    return (_EPOCH + within * _MICROSECOND).isoformat().replace("+00:00", "Z")


def _parse_date(text: str, timezone: tzinfo | None) -> int:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("is not an epoch number or an ISO 8601 time such as 2024-03-01T12:00:00Z") from None
    if moment.tzinfo is None:
        if timezone is None:
            raise ValueError(NO_ZONE)
        moment = moment.replace(tzinfo=timezone)
    return microseconds(moment)


def microseconds(moment: datetime) -> int:
    """The time of a datetime that has a zone."""
    return (moment - _EPOCH) // _MICROSECOND
