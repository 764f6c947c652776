"""How far an experiment has come towards its planned end, and what is left of it."""

import math

from interleave.analysis.reporting import slices
from interleave.analysis.steps.job import Job
from interleave.analysis.steps.planned_span import after_running, running_time
from interleave.analysis.summary import Summary
from interleave.analysis.verdict.judging import Judgement, pair_winner
from interleave.experiment.definition import DAY
from interleave.results.progress import FadedLead, Progress
from interleave.results.report import Remaining


def progress(job: Job, summary: Summary, planned: int, judged: Judgement) -> Progress | None:
    """`planned` counts the impressions as the end does: with those that are excluded or filtered out."""
    experiment, span = job.experiment, job.span
    if experiment.end is None:
        return None
    days, day = experiment.end.days, None
    closes = [span.closes(metric) for metric in experiment.metrics]
    changes = [span.cutoff, *closes]
    if days and planned:
        # Once the traffic has failed to last until the end, only the days that had some count.
        until = job.as_of if span.reached or job.as_of < span.cutoff else job.end
        day = min(math.ceil(days), math.floor(max(0.0, _days_run(job, until))) + 1)
        changes.append(after_running(experiment.pauses, span.start, day * DAY + span.skipped))
    known = span.cutoff < math.inf and (span.reached or job.as_of < span.cutoff)
    return Progress(
        days=days,
        impressions=experiment.end.impressions,
        day=day,
        impressions_so_far=planned,
        over=job.is_over,
        ends=span.cutoff if known else None,
        final_look=closes[0] if known else None,
        changes=min((time for time in changes if job.as_of < time < math.inf), default=None),
        faded=_faded(job, summary, judged) if job.look(0) == "final" else None,
    )


def _faded(job: Job, summary: Summary, judged: Judgement) -> FadedLead | None:
    """The latest early lead that the verdict goes against. It may have been announced as a win."""
    experiment, outcome, faded = job.experiment, judged.outcome, []
    if outcome.verdict == "invalid":
        return None
    for number, pair in enumerate(experiment.pairs):
        final = pair_winner(pair, judged.preferences[pair])
        for look in slices.history(summary, number, experiment.alpha / len(experiment.pairs), "early"):
            low, high = look.interval
            leader, other = pair[::-1] if low > 0.5 else pair
            if not low <= 0.5 <= high and leader != final and outcome.winner in (None, other):
                faded.append(FadedLead(experiment.rankers[leader], experiment.rankers[other], look.time))
    return max(faded, key=lambda lead: lead.time, default=None)


def remaining_by_end(job: Job, impressions: int, early: Remaining | None) -> Remaining | None:
    """The sooner of an early verdict and the end."""
    end = job.experiment.end
    if end is None or job.question.filters:
        return None if job.is_over else early
    if job.is_over or not impressions:
        return None
    days_run = _days_run(job, job.end) if job.span.start else (job.end - job.start) / DAY
    days = max(0.0, (end.days or job.experiment.min_days) - days_run)
    more = max(0, (end.impressions or 0) - impressions)
    if days_run <= 0:
        return Remaining(impressions=more, days=None) if more else early
    per_day = impressions / days_run
    to_end = Remaining(impressions=max(more, math.ceil(days * per_day)), days=max(days, more / per_day))
    return early if early and early.impressions < to_end.impressions else to_end


def _days_run(job: Job, until: float) -> float:
    return (running_time(job.experiment.pauses, job.span.start, until) - job.span.skipped) / DAY
