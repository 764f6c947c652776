"""Metrics where fewer is better. Ignored items are seldom hidden and never returned, so a lead may be empty."""

from collections.abc import Iterator

from interleave.analysis.verdict.health import Evidence, health_check
from interleave.experiment.definition import CLICK
from interleave.results.report import Finding
from interleave.wording.direction import DISENGAGEMENT, lead


@health_check
def disengagement(evidence: Evidence) -> Iterator[Finding]:
    experiment, summary = evidence.experiment, evidence.summary
    for number, metric in enumerate(experiment.metrics):
        for pair, sides in enumerate(experiment.pairs) if metric.sign < 0 else ():
            # The loosest boundary, so that no verdict can come before this does.
            result = summary.total("credit", number, pair).preference(experiment.alpha, 1, "final")
            if result.interval[0] <= 0.5 <= result.interval[1]:
                continue
            b_leads = result.estimate > 0.5
            if doubt := _doubt(evidence, pair, b_leads, min(result.estimate, 1 - result.estimate)):
                ahead, behind = (experiment.rankers[each] for each in (sides[::-1] if b_leads else sides))
                yield Finding(
                    check=DISENGAGEMENT,
                    voids=False,
                    evidence=f"{lead(ahead, metric.event)}{behind}, but {doubt}.",
                    cause=f"Items that nobody notices or opens get few {metric.event} events too.",
                    next_step=f"Do not launch {ahead} on this alone: weigh it against clicks and conversions.",
                )


def _doubt(evidence: Evidence, pair: int, b_leads: bool, own_share: float) -> str | None:
    """Why the lead may only be a lack of interest. `own_share` is the leader's part of the unwanted events."""
    metrics = evidence.experiment.metrics
    wanted = {len(metrics): CLICK} | {n: each.event for n, each in enumerate(metrics) if each.sign > 0}
    for number, event in wanted.items():
        sums = evidence.summary.total("engaged", number, pair)
        result = sums.preference(evidence.experiment.alpha)
        low, high = result.interval if b_leads else (1 - result.interval[1], 1 - result.interval[0])
        share = result.estimate if b_leads else 1 - result.estimate
        if high < 0.5 or (sums.units and share <= own_share):
            return f"also fewer {event} events: {share:.1%} of their credit"
        if number == len(metrics) and low <= own_share:
            return "too few clicks are logged to tell whether its items are merely ignored"
    return None
