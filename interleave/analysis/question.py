"""What a report is asked."""

from collections.abc import Container, Iterable, Mapping
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import asdict, force_setattr

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.base.times import as_seconds
from interleave.serving.search import context_text

Sort = Literal["units", "label", "for_a", "for_b"]

IN_ORDER = ("hour", "day", "week", "exposure")
BUILT_IN = (*IN_ORDER, "query")  # the keys of `by`, beside those of the context
MOST_KEYS = 5
_BOUNDS = {
    "offset": (0, limits.SEGMENT_OFFSET),
    "limit": (1, limits.LISTED_SEGMENTS),
    "newest": (0, limits.LISTED_IMPRESSIONS),
}


class Question(Struct, frozen=True, kw_only=True):
    """What to leave out of a report, and what to add to it. A bad value raises `InputError`, which names the field.

    Attributes:
        where: Only impressions with this context. The value "" stands for a missing key.
        since: Only impressions from this time on: a `datetime`, a date, RFC 3339 text or seconds since 1970.
        until: Only impressions before this time. A time without a zone is in UTC.
        query: Only impressions of this query.
        unit: Only impressions of this unit.
        exclude_units: Leave these units out.
        by: Add `segments` by these keys: of the context, or `hour`, `day`, `week`, `exposure` and `query`.
        metric: The event of the metric that `segments` and `queries` count. By default, the first.
        search: Only the segments whose label holds this text, in any case.
        sort: The order of the segments. By default by `label` for times and exposures, and else by `units`.
        offset: The number of segments to pass over.
        limit: The most segments to give. By default 50, or 10,000 where they are in order of time.
        pair: The two rankers that the report's figures are about.
        credit: Add the result under another rule.
        newest: List this many of the newest impressions.
        from_clicks: Add `position_bias`. Where there are no judgments, the offline metrics take them from the clicks.
    """

    by: tuple[str, ...] = ()
    credit: str | None = None
    where: dict[str, str] = {}
    since: float | None = None
    until: float | None = None
    query: str | None = None
    unit: str | None = None
    exclude_units: tuple[str, ...] = ()
    metric: str | None = None
    pair: tuple[str, ...] = ()
    search: str | None = None
    sort: Sort | None = None
    offset: int = 0
    limit: int | None = None
    newest: int = 0
    from_clicks: bool = False

    def __post_init__(self) -> None:
        for name in ("by", "exclude_units", "pair"):
            force_setattr(self, name, _texts(getattr(self, name), name))
        for name in ("since", "until", "query", "unit", "metric", "search"):
            if (value := getattr(self, name)) is not None:
                force_setattr(self, name, (as_seconds if name in ("since", "until") else as_text)(value, name))
        force_setattr(self, "where", _as_logged(self.where or {}))
        for name, (least, most) in _BOUNDS.items():
            value = getattr(self, name)
            if not (isinstance(value, int) and least <= value <= most) and (name, value) != ("limit", None):
                raise InputError(f"{name} takes a whole number from {least} to {most:,}, not {value!r:.100}")
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("since must come before until")
        if len(self.pair) not in (0, 2):
            raise InputError("pair takes the names of two rankers")
        if self.sort not in (None, *get_args(Sort)):
            raise InputError(f"sort takes one of {', '.join(get_args(Sort))}, not {self.sort!r:.100}")
        if len(self.by) > MOST_KEYS:
            raise InputError(f"by takes at most {MOST_KEYS} keys")
        if repeated := [key for key in self.by if self.by.count(key) > 1]:
            raise InputError(f"by names {repeated[0]!r:.100} twice")
        if not self.by and (given := [name for name in ("search", "sort", "offset", "limit") if getattr(self, name)]):
            raise InputError(f"{given[0]} applies to segments, so it needs by")

    @property
    def filters(self) -> dict[str, Any]:
        """The fields that leave impressions out, where they are given."""
        names = ("where", "since", "until", "query", "unit", "exclude_units")
        return {name: value for name in names if (value := getattr(self, name)) not in (None, (), {})}

    def parameters(self) -> dict[str, Any]:
        """The query string of `GET …/report` that asks this."""
        if any(":" in key for key in self.where):
            raise InputError("over HTTP, a key in where cannot hold a colon; read the store, or analyze an export")
        given = {name: value for name, value in asdict(self).items() if value != getattr(Question(), name)}
        if self.where:
            given["where"] = [":".join(each) for each in self.where.items()]
        return {"exclude_unit" if name == "exclude_units" else name: value for name, value in given.items()}


def keys_in(by: Iterable[str], whole_keys: Container[str] = ()) -> list[str]:
    """The keys of `by`, with those that commas join taken apart, unless the comma is part of a key."""
    return [part for key in by for part in ([key] if key in whole_keys else map(str.strip, key.split(",")))]


def conditions(texts: Iterable[str], separator: str) -> dict[str, str]:
    """`where`, from texts that each hold a key, the separator and a value."""
    where: dict[str, str] = {}
    for text in texts:
        key, found, value = text.partition(separator)
        if not (key and found):
            raise InputError(f"where takes KEY{separator}VALUE, such as device{separator}mobile, not {text!r:.100}")
        if where.setdefault(key, value) != value:
            raise InputError(f"where gives {key!r:.100} two values, and no impression has both")
    return where


def _texts(given: object, name: str) -> tuple[str, ...]:
    """One text stands for a list of one."""
    if given is None:
        return ()
    several = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    return tuple(as_text(each, f"each of {name}") for each in several)


def _as_logged(where: object) -> dict[str, str]:
    """With the values as a client logs them."""
    if not isinstance(where, Mapping):
        raise InputError(f"where takes a dict such as {{'device': 'mobile'}}, not {where!r:.100}")
    for key, value in where.items():
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise InputError(f"where takes one value for {key!r:.100}, not {value!r:.100}")
    return {as_text(key, "a key of where"): "" if each is None else context_text(each) for key, each in where.items()}
