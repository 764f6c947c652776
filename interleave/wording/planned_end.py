"""The sentences of a report on an experiment with a planned end."""

from interleave.experiment.definition import Experiment
from interleave.results.progress import Progress
from interleave.results.report import Finding, Report
from interleave.wording.figures import duration, moment, percent, progress, roughly


def status(report: Report) -> str:
    """Where the plan stands, and what is served."""
    end, control = report.end, report.rankers[0]
    if end is None:
        return ""
    if not end.over:
        when = f", at {moment(end.ends)}" if end.ends else ""
        return f"Planned end: {progress(end)}. After the end{when}, everyone gets {control} until a rollout."
    look = "This is the final look, which later traffic does not move."
    if report.look != "final":
        look = _why_not_final(end)
    return (
        f"Planned end: reached at {moment(end.ends or 0)}; from then on everyone gets {control} until a rollout. {look}"
    )


def done(report: Report) -> float:
    """The share of the plan that is behind it."""
    end = report.end
    if end is None or end.over:
        return 1.0
    if end.days:
        return min(1.0, max(report.days_run, (end.day or 1) - 1) / end.days)
    return min(1.0, end.impressions_so_far / (end.impressions or 1))


def inconclusive(report: Report, withheld: Finding | None) -> tuple[str, str]:
    (a, b), (low, high) = report.between, report.interval
    again = "Do not extend it: for a smaller difference, plan a new, longer experiment."
    if withheld:
        return f"Inconclusive at the planned end: {withheld.evidence}", withheld.next_step
    if not report.metrics[0].units:
        summary = f"Inconclusive at the planned end: no {report.metrics[0].event} earned credit."
        return summary, "Check that events are sent and that the rankings differ, and start anew."
    lead = f"no ranker has beaten all others. Against {a}, {b}" if len(report.rankers) > 2 else b
    summary = (
        f"Inconclusive at the planned end: {lead} has {percent(report.preference)} of credit. "
        f"That rules out more than {percent(high)} for {b}, and more than {percent(1 - low)} for {a}."
    )
    return summary, f"Choose on cost, speed or simplicity. {again}"


def faded_lead(report: Report) -> str:
    """For a final look that does not bear out what an early one showed, and may have announced."""
    if not report.end or not (lead := report.end.faded):
        return ""
    return (
        f" {lead.leader} was ahead of {lead.other} at the early look of {moment(lead.time)}, but that lead did not "
        "last, as happens with novelty. The final look covers the whole plan and replaces it."
    )


def next_step(report: Report, end: Progress, experiment: Experiment) -> str:
    """For a report that is still undecided."""
    if end.over:
        return _why_not_final(end)
    if experiment.state != "running":
        return f"It is {experiment.state} short of its end. Resume it: only the whole plan gets a final look."
    if end.days and end.ends is None:
        return "Its traffic stopped short of the end. Send more: only the whole plan gets a final look."
    if report.days_covered < experiment.min_days:
        lead = f", though {report.early_winner} leads clearly" * bool(report.early_winner)
        days = duration(experiment.min_days) + " of settled pages" * bool(report.metrics[0].provisional)
        return f"Keep it running ({progress(end)}): a verdict waits for {days}{lead}."
    more = f", or in about {roughly(left.impressions)} more impressions" if (left := report.remaining) else ""
    if left and left.impressions and left.days and end.day and end.days and left.days < end.days - end.day:
        return f"Keep it running ({progress(end)}): a verdict comes at the end{more} if the estimate holds."
    return f"Keep it running ({progress(end)}): a verdict comes at the end, or sooner if the difference is large."


def _why_not_final(end: Progress) -> str:
    if end.final_look and end.changes and end.changes <= end.final_look:
        return f"Wait: the final look comes at {moment(end.final_look)}, once the last events are in."
    return "A filtered report is exploratory, and gets no final look: read the verdict from the whole report."
