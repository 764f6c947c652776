"""One point of view for a whole page: every share is that of the side asked for, the winner or the challenger."""

from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from interleave.base.errors import InputError

if TYPE_CHECKING:
    from interleave.results.report import MetricResult, Report

S = TypeVar("S", bound=Struct)


class View(Struct, frozen=True):
    """What a page was asked that its report does not hold: the `side` whose shares it gives, and a table's `search`."""

    side: str | None = None
    search: str | None = None


USUAL = View()


def turned(estimate: S) -> S:
    """The same estimate as the other ranker's share."""
    given: Any = estimate
    low, high = given.interval
    pair = {"between": given.between[::-1]} if hasattr(given, "between") else {}
    return replace(estimate, preference=1 - given.preference, interval=(1 - high, 1 - low), **pair)


def headline_side(headline: S, side: str | None = None) -> S:
    """A report's own estimate, with `side` as the second of `between`. By default that is its summary's ranker."""
    given: Any = headline
    return turned(headline) if (side or given.winner) == given.between[0] else headline


def from_one_side(report: "Report", side: str | None = None) -> "Report":
    """The report for display, with all its shares on the headline's side. Lifts stay changes from the first ranker."""
    if side not in (None, *report.rankers):
        raise InputError(f"side: there is no ranker {side!r}; there are {', '.join(report.rankers)}")
    if (shown := headline_side(report, side)) is report:
        return report
    lists = ("history", "days", "segments", "exposures", "weeks")
    return replace(
        shown,
        metrics=list(map(_turned_metric, report.metrics)),
        pairs=list(map(headline_side, report.pairs)),
        queries={ranker: list(map(turned, top)) for ranker, top in report.queries.items()},
        exploratory=report.exploratory and turned(report.exploratory),
        **{name: list(map(turned, getattr(report, name))) for name in lists},
    )


def _turned_metric(metric: "MetricResult") -> "MetricResult":
    return replace(
        turned(metric),
        wins=metric.losses,
        losses=metric.wins,
        provisional=metric.provisional and turned(metric.provisional),
        by_value=metric.by_value and turned(metric.by_value),
    )
