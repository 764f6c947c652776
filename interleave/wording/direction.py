"""Words for metrics and guardrails where fewer is better."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a web worker loads this file, and no statistics
    from interleave.results.report import MetricResult, Report

DISENGAGEMENT = "disengagement"


def lead(ranker: str, event: str) -> str:
    """How the finding on an empty lead starts."""
    return f"{ranker} has fewer {event} events than "


def qualified(report: "Report", summary: str, next_step: str) -> tuple[str, str]:
    """The headline of a win, with what it means where fewer is better, and any doubt about it."""
    deciding = report.metrics[0]
    if deciding.better != "fewer":
        return summary, next_step
    start = lead(str(report.winner), deciding.event)
    for finding in report.health:
        if finding.check == DISENGAGEMENT and finding.evidence.startswith(start):
            return f"{summary} {finding.evidence}", finding.next_step
    return f"{summary} It has fewer {deciding.event} events.", next_step


def judged(interval: tuple[float, float], better: str | None) -> str:
    """Whether a difference in events is "better" or "worse"; empty if it is not clear, or has no direction."""
    low, high = interval
    if better is None or low <= 0 <= high:
        return ""
    return "better" if (low > 0) == (better == "more") else "worse"


def explained(metric: "MetricResult") -> str:
    if metric.better != "fewer":
        return ""
    return f"Fewer is better for {metric.event}: each is credit, and a win, for the ranker that did not place the item."
