"""How much more traffic a verdict needs, if the present estimates and rate hold."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable

from interleave.analysis.verdict.health import Evidence
from interleave.results.report import Remaining

FEWEST_UNITS_TO_EXTRAPOLATE = 30
_GROWTHS = [1.05**step for step in range(240)]  # up to about 100,000 times the traffic so far


def growth_until(decided: Callable[[float], bool], evidence: Evidence, pairs: Iterable[int]) -> float:
    """How many times their settled traffic these pairs need. It is infinite if none will do, or it is too early."""
    if any(evidence.summary.total("credit", 0, pair).units < FEWEST_UNITS_TO_EXTRAPOLATE for pair in pairs):
        return math.inf
    return [*_GROWTHS, math.inf][bisect_left(_GROWTHS, True, key=decided)]


def remaining(evidence: Evidence, growth: float) -> Remaining | None:
    """Until there is `growth` times the settled traffic. Impressions that are yet to settle go towards that."""
    if growth == math.inf:
        return None
    impressions, unsettled = evidence.counts.impressions, evidence.summary.count("unsettled", 0)
    more, days_run = (growth - 1) * (impressions - unsettled), evidence.days_run
    days = max(more / impressions * days_run, evidence.experiment.min_days - evidence.days_covered)
    return Remaining(impressions=max(0, math.ceil(more - unsettled)), days=days if days_run else None)
