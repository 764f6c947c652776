"""What a report says of the impressions that it leaves out, and those that it was asked to list."""

from msgspec import Struct

from interleave.experiment.exclusions import Exclusion


class Filtered(Struct, frozen=True, kw_only=True):
    """The filters that make a report exploratory, and the number of impressions that they left out."""

    where: dict[str, str] = {}
    since: float | None = None
    until: float | None = None
    query: str | None = None
    unit: str | None = None
    exclude_units: tuple[str, ...] = ()
    impressions_left_out: int
    note: str = ""


class AppliedExclusion(Exclusion, frozen=True, kw_only=True):
    """`impressions` are those that it covers. Two exclusions may cover the same ones."""

    impressions: int


class ListedImpression(Struct, frozen=True, kw_only=True):
    id: str
    unit: str
    time: float
    query: str
    arm: str
