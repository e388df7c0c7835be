"""Dates as people and their tools spell them: 31/01/2024 2:05 PM, Jan 31 2024, Wed, 31 Jan 2024 14:05:00 GMT."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from dateutil import parser

from streamproc.errors import DateOrderDoubt, ZoneDoubt
from streamproc.events.times import NO_ZONE, microseconds, parse_time

NO_ORDER = DateOrderDoubt("could have the day or the month first: set --date-order dmy or --date-order mdy")
_UNREADABLE = "is not an epoch number or a date such as 2024-03-01T12:00:00Z"
_LONGEST = 100

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|(?<!-)\d\d)(?![\d:./-])")
_UNMISTAKABLE = re.compile(r"\d{4}[/.-]\d\d?[/.-]\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?![\d:])")
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+\d+")
# JavaScript writes "GMT+0100 (Central European Time)", and dateutil would read that offset backwards.
_NOISE = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$")
# Go writes "+0100 CET" or "-0300 -03", and may add the reading of its monotonic clock.
_GO_ENDING = re.compile(r"(?<=[+-]\d{4}) ([A-Za-z]{2,5}|[+-]\d\d(\d\d)?)( m=[+-][\d.]+)?$")


def shown_order(texts: Iterable[str]) -> str | None:
    """Whether the day comes first (dmy) or the month (mdy), if some dates can be read in only one way."""
    orders: Counter[str] = Counter()
    for text in texts:
        if (found := _YEAR_LAST.search(text[:_LONGEST])) and (int(found[1]) > 12) != (int(found[3]) > 12):
            orders["dmy" if int(found[1]) > 12 else "mdy"] += 1
    return next(iter(orders)) if len(orders) == 1 else None


def parse_spelled(text: str, timezone: tzinfo | None, order: str | None) -> int:
    """Read a time in any usual spelling, as microseconds. Raises ValueError, saying what would settle a doubt."""
    if len(text) > _LONGEST:
        raise ValueError(_UNREADABLE)
    if _ROUNDED.fullmatch(text):
        raise ValueError("has lost digits in a spreadsheet: export it again, with the column formatted as text")
    text = _GO_ENDING.sub("", text)
    try:
        return parse_time(text.replace(",", "."), timezone)
    except ValueError:
        if not (_YEAR_LAST.search(text) or _UNMISTAKABLE.search(text)):
            raise
    # dateutil is slow, so it sees each hour once, and the minutes and seconds are added here.
    within = timedelta()
    if clock := _CLOCK.search(text):
        within = timedelta(0, int(clock[2]) * 60 + int(clock[3] or 0), int((clock[4] or "").ljust(6, "0")[:6]))
        text = f"{text[: clock.start()]}{clock[1]:0>2}:00{text[clock.end() :]}"
    hour, zone_name, offset = _parse_hour(text, order)
    moment = hour + within
    if offset is not None:
        return microseconds(moment.replace(tzinfo=UTC)) - offset * 1_000_000
    if timezone is None:
        several = ZoneDoubt(f"is in {zone_name}, which may name several zones: set --timezone")
        raise ValueError(several if zone_name else NO_ZONE)
    for fold in (0, 1):
        zoned = moment.replace(tzinfo=timezone, fold=fold)
        if zone_name in (None, zoned.tzname()):
            return microseconds(zoned)
    raise ValueError(ZoneDoubt(f"is in {zone_name}, and {timezone} was not then: change --timezone"))


@lru_cache(maxsize=1 << 16)
def _parse_hour(text: str, order: str | None) -> tuple[datetime, str | None, int | None]:
    """The time with no zone, the name of the zone that it gave, and the offset that it gave in seconds."""
    if found := _YEAR_LAST.search(text):
        order = order or shown_order([text])
        if order is None and int(found[1]) != int(found[3]):
            raise ValueError(NO_ORDER)
        day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
        year = found[4] if len(found[4]) == 4 else datetime.strptime(found[4], "%y").year
        text = f"{text[: found.start()]}{year}-{month:0>2}-{day:0>2}{text[found.end() :]}"
    if (found := re.search(r"\d{4}[/.-](\d\d)[/.-]", text)) and int(found[1]) > 12:  # dateutil would swap them
        raise ValueError(f"has no such month{f' when read as {order} (--date-order)' if order else ''}")
    zones: list[tuple[str | None, int | None]] = []
    try:
        # Two defaults give two results if the text leaves out its year, month or day.
        [hour] = {
            parser.parse(_NOISE.sub(" ", text), default=default, tzinfos=lambda *zone: zones.append(zone))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
    except (ValueError, ArithmeticError):
        raise ValueError(_UNREADABLE) from None
    return hour, *zones[0]
