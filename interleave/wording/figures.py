"""How numbers are worded, wherever they are shown."""

from datetime import UTC, datetime
from itertools import groupby

from interleave.results.progress import Progress


def moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"


def exact_moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC" if time % 60 else moment(time)


def thousands(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def percent(share: float) -> str:
    return f"{share:.1%}"


def round_percent(share: float) -> str:
    """For settings and scales, which need no trailing zeros."""
    return f"{100 * share:g}%"


def span(interval: tuple[float, float]) -> str:
    return "{:.1%} to {:.1%}".format(*interval)


def signed_percent(change: float) -> str:
    return f"{change:+.1%}"


def lift_span(interval: tuple[float, float | None]) -> str:
    low, high = interval
    return f"{signed_percent(low)} or more" if high is None else f"{signed_percent(low)} to {signed_percent(high)}"


def roughly(count: int) -> str:
    """To two digits, as a forecast of traffic is no more exact than that."""
    return f"{float(f'{count:.2g}'):,.0f}"


def duration(days: float) -> str:
    for unit, per_day in (("day", 1), ("hour", 24), ("minute", 1_440), ("second", 86_400)):
        count = max(1, round(days * per_day))
        if days * per_day >= 1.5 or unit == "second":
            break
    return counted(count, unit)


def ago(seconds: float) -> str:
    return "just now" if seconds < 5 else f"{duration(seconds / 86_400)} ago"


def progress(end: Progress) -> str:
    """Such as "day 9 of 14"."""
    if end.over:
        return "ended"
    if end.days:
        return f"day {end.day} of {end.days:g}" if end.day and end.days >= 1 else f"{duration(end.days)} in all"
    return f"{min(end.impressions_so_far, end.impressions or 0):,} of {end.impressions:,} impressions"


def weekdays(days: set[int]) -> str:
    """Days since 1970, such as "Friday to Sunday, Tuesday (UTC)"."""
    spans = []
    for _, numbered in groupby(enumerate(sorted(days)), lambda each: each[1] - each[0]):
        first, *rest = (f"{datetime.fromtimestamp(day * 86_400, UTC):%A}" for _, day in numbered)
        spans.append(f"{first} {'to' if rest[1:] else 'and'} {rest[-1]}" if rest else first)
    return f"{', '.join(spans)} (UTC)"
