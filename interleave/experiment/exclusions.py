"""A span of time or a unit that an experiment's reports leave out, with the reason."""

from typing import Annotated

from msgspec import Meta, Struct

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.base.times import as_seconds

MOST_EXCLUSIONS = 100


class NewExclusion(Struct, forbid_unknown_fields=True, kw_only=True):
    """A `unit`, or the span from `since` up to `until`. Times are seconds since 1970, or RFC 3339 text."""

    reason: Annotated[str, Meta(max_length=500)]
    unit: Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)] | int | None = None
    since: float | str | None = None
    until: float | str | None = None

    def recorded(self, id: str, time: float) -> "Exclusion":
        unit = None if self.unit is None else as_text(self.unit, "unit")
        since = None if self.since is None else as_seconds(self.since, "since")
        until = None if self.until is None else as_seconds(self.until, "until")
        return Exclusion(id=id, recorded=time, reason=self.reason.strip(), unit=unit, since=since, until=until)


class Exclusion(Struct, frozen=True, kw_only=True):
    """A `unit`, or the span from `since` up to `until`. Those and `recorded` are seconds since 1970."""

    id: str
    recorded: float
    reason: str
    unit: str | None = None
    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        if not self.reason:
            raise InputError("an exclusion needs a reason, which every report will show")
        if [self.since is None, self.until is None] != [self.unit is not None] * 2:
            raise InputError("an exclusion takes either a unit, or both since and until")
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("since must come before until")


class Exclusions(Struct):
    exclusions: list[Exclusion]
