"""Times as people and programs give them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from interleave.base.errors import InputError

LATEST = 1e10
# Each finer unit is read for the years 2001 to 2286 only, so that a number such as 202603011200 is none of them.
PER_SECOND = {1: (0.0, LATEST)} | {unit: (unit * 1e9, unit * LATEST) for unit in (10**3, 10**6, 10**9)}
PRESENT = 900  # seconds; every zone is at least an hour from UTC

When = float | str | date


def as_seconds(when: object, what: str) -> float:
    """Seconds since 1970, from those or a finer unit, a date, a datetime or text. A time without a zone is in UTC."""
    value = _read(when)
    if isinstance(value, datetime):
        with suppress(ValueError):  # pandas' NaT
            if 0 <= (seconds := value.replace(tzinfo=value.tzinfo or UTC).timestamp()) <= LATEST:
                return seconds
    elif value is not None:
        for unit, (least, most) in PER_SECOND.items():
            if least <= value <= most:
                return value / unit
    raise InputError(
        f"{what} takes a time such as 2026-03-01 or 2026-03-01T12:00Z, or seconds or milliseconds since 1970, "
        f"not {when!r:.100}"
    )


def live_seconds(when: object, now: float, *, sent_here: bool) -> float:
    """`as_seconds` for a record that a running program sends, and whose time will meet those of other clocks.

    Such a program may mean its own zone by a time without one. That time stands if the program runs here and the zone
    is UTC, or if it is the present, which shows which clock was read.
    """
    seconds, value = as_seconds(when, "time"), _read(when)
    if not isinstance(value, datetime) or value.tzinfo or abs(seconds - now) <= PRESENT:
        return seconds
    # The method of pandas' Timestamp would take it for UTC.
    if sent_here and ((local := datetime.timestamp(value)) == seconds or abs(local - now) <= PRESENT):
        return local
    raise InputError(f"time needs a zone, as in 2026-03-01T12:00Z, since {value} may be in UTC or in local time")


def _read(when: object) -> datetime | float | None:
    if type(when) is float or type(when) is int or isinstance(when, datetime):
        return when
    # Reports end their times with UTC, and a query string turns an offset's + into a space.
    text = re.sub(r"\s*(UTC|GMT)$", "Z", str(when).strip().upper())
    text = re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text)
    text = re.sub(r"(?<=\d) (?=Z$|[+-][\d:]+$)", "", text)
    # As seconds, the date 20260301 would lie in 1970.
    is_date = re.match(r"\d{4}[-/]|\d{8}(T|$)", text)
    with suppress(ValueError):
        if not is_date:
            return float(text)
        return datetime.fromisoformat(re.sub(r"^([\d-]+)Z$", r"\1T00Z", text.replace("/", "-")))
    return None
