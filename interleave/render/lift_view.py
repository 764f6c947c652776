"""The lift of counterfactual pages: its rows, its scale and its sentences."""

import math
from collections.abc import Iterable

from msgspec import Struct

from interleave.render.charts import share_axis
from interleave.render.terminal import table
from interleave.results.report import Report
from interleave.stats.lift import Lift
from interleave.wording.figures import lift_span, round_percent, signed_percent

NOT_YET = "Too few events yet"
_REACHES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)


class Row(Struct, frozen=True):
    """`measure` tells apart the two rows of a metric with a cap."""

    event: str
    measure: str
    lift: Lift | None
    better: str

    @property
    def interval(self) -> tuple[float, float]:
        low, high = self.lift.interval if self.lift else (-1.0, None)
        return low, math.inf if high is None else high

    @property
    def reading(self) -> str:
        low, high = self.interval
        return "Higher" if low > 0 else "Lower" if high < 0 else "No clear difference"


def rows(report: Report) -> list[Row]:
    """Empty for a method that gives no lift."""
    found = []
    for each in report.metrics if report.lift_caveat else ():
        found.append(Row(each.event, "capped value" if each.count_lift else "", each.lift, each.better))
        if each.count_lift:
            found.append(Row(each.event, "count", each.count_lift, each.better))
    return found


def reach(lifts: Iterable[Lift | None]) -> float:
    """How far the scale goes on each side of 0. An interval with no upper end runs off it."""
    edges = [
        abs(edge) for low, high in (each.interval for each in lifts if each) if high is not None for edge in (low, high)
    ]
    return next((each for each in _REACHES if each >= max(edges, default=1)), _REACHES[-1])


def places(lift: Lift, reach: float) -> list[str]:
    """Where the interval's start, the estimate and the interval's end lie on a bar."""
    (low, high), axis = lift.interval, share_axis(reach, 0)
    return [
        f"{min(1, max(0, axis.fraction(each))):.2%}" for each in (low, lift.estimate, reach if high is None else high)
    ]


def lift_table(report: Report) -> str:
    header = ["Lift per search", f"for {report.between[1]}", f"{round_percent(1 - report.alpha)} interval"]
    return table([header, *map(_cells, rows(report))])


def _cells(row: Row) -> list[str]:
    name = f"{row.event}, {row.measure}" if row.measure else row.event
    name += ", fewer is better" * (row.better == "fewer")
    return [name, signed_percent(row.lift.estimate), lift_span(row.lift.interval)] if row.lift else [name, "", NOT_YET]
