"""The preference of one pair over time, and by day, segment and query."""

from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import msgspec

from interleave.analysis.steps.lists import Queries
from interleave.analysis.summary import Summary, rounded
from interleave.experiment.definition import DAY
from interleave.results.report import Estimate, Look, Slice
from interleave.stats import Preference, Sums
from interleave.stats.fading import STAGES
from interleave.stats.sequential import LookKind


def estimate(preference: Preference) -> dict[str, Any]:
    """The fields of an `Estimate`."""
    return dict(zip(Estimate.__struct_fields__, msgspec.structs.astuple(preference)))


def history(summary: Summary, pair: int, alpha: float, kind: LookKind) -> list[Look]:
    growth = summary.by_period("look", pair)
    return [
        Look(time=summary.looks[pair, look].last, **estimate(rounded(sums).preference(alpha, look=kind)))
        for look, sums in zip(growth, accumulate(growth.values()))
    ]


def days(summary: Summary, pair: int, alpha: float) -> list[Slice]:
    by_day = summary.by_period("day", pair).items()
    return _slices([(f"{datetime.fromtimestamp(day * DAY, UTC):%Y-%m-%d}", sums) for day, sums in by_day], alpha)


def stages(summary: Summary, scale: str, pair: int, alpha: float) -> list[Slice]:
    """By a unit's page, or by the experiment's week."""
    return _slices([(STAGES[stage], sums) for stage, sums in summary.by_period(scale, pair).items()], alpha)


def queries(found: Queries, alpha: float) -> list[list[Slice]]:
    """Those that favour A most, and B. Their intervals allow for being picked out of all queries."""
    return [_slices(side, alpha, found.count) for side in found.leading]


def _slices(groups: list[tuple[str, Sums]], alpha: float, among: int = 0) -> list[Slice]:
    among = among or len(groups)
    return [Slice(label=label, **estimate(rounded(sums).preference(alpha, among))) for label, sums in groups]
