"""Sentences on what a report leaves out: by its filters, by exclusions, and from its tables."""

from interleave.experiment.exclusions import Exclusion
from interleave.results.questions import AppliedExclusion, Filtered
from interleave.results.report import Arms, Report
from interleave.wording.figures import counted, exact_moment, moment


def qualified_headline(report: Report) -> tuple[str, str]:
    """The `summary` and `next_step`, which travel without the rest of the report."""
    summary, next_step = report.summary, report.next_step
    if not report.counts.impressions and any(each.impressions for each in report.exclusions):
        which = " that passes the filters" * bool(report.filtered)
        reasons = "; ".join(each.reason for each in report.exclusions if each.impressions)
        summary = f"Undecided: every impression{which} is excluded."
        next_step = f"To see them, undo the exclusion ({reasons})."
    elif not report.counts.impressions and report.filtered and report.filtered.impressions_left_out:
        summary, next_step = "Undecided: no impression passes the filters.", _why_none(report.filtered)
    elif report.filtered and report.verdict != "invalid":
        next_step = "Decide on the whole report. Confirm this in a new experiment, or record an exclusion for a fault."
    if report.exclusions:
        summary += f" This is with {counted(len(report.exclusions), 'exclusion')}."
    return "Exploratory. " * bool(report.filtered) + summary, next_step


def _why_none(filtered: Filtered) -> str:
    for text in (filtered.unit, filtered.query, *filtered.where.values()):
        if text and text != text.strip():
            return f"Remove the space at the start or end of {text!r}: a filter matches the exact text."
    if filtered.until is not None and filtered.until < 1e9:
        return "Give each time with its date, as in 2026-03-01 14:00: a number alone counts seconds since 1970."
    return "Check their values, or widen them."


def filters_text(filtered: Filtered) -> str:
    """To follow the word "impressions"."""
    parts = [f"with {key} = {value!r}" if value else f"without {key}" for key, value in filtered.where.items()]
    parts += [
        f"of the {name} {value!r}" for name in ("query", "unit") if (value := getattr(filtered, name)) is not None
    ]
    times = {"from": filtered.since, "before": filtered.until}
    parts += [f"{word} {exact_moment(time)}" for word, time in times.items() if time is not None]
    if filtered.exclude_units:
        parts.append(f"not of {' or '.join(map(repr, filtered.exclude_units))}")
    return ", ".join(parts)


def filtered_note(filtered: Filtered) -> str:
    return (
        f"This report is exploratory. It counts only impressions {filters_text(filtered)}, which leaves out "
        f"{filtered.impressions_left_out:,}. Its intervals do not allow for filters chosen after seeing the data."
    )


def excluded(exclusion: Exclusion) -> str:
    if exclusion.since is None or exclusion.until is None:
        return f"the unit {exclusion.unit!r}"
    return f"{exact_moment(exclusion.since)} to {exact_moment(exclusion.until)}"


def exclusion_line(exclusion: AppliedExclusion) -> str:
    return (
        f"Excluded: {excluded(exclusion)}, {counted(exclusion.impressions, 'impression')}. "
        f"Reason: {exclusion.reason} (recorded {moment(exclusion.recorded)}, id {exclusion.id})"
    )


def without_exclusions(report: Report) -> str:
    other = report.without_exclusions
    return (
        f"With nothing excluded, on {counted(other.counts.impressions, 'impression')}: {other.summary}" if other else ""
    )


def segments_title(report: Report) -> str:
    metric = f" ({report.segment_metric})" * (report.segment_metric != report.metrics[0].event)
    return (report.segmented_by or "").replace(",", " / ") + metric


def segments_note(report: Report) -> str:
    if report.segmented_by and not report.segment_count:
        return f"No segment by {segments_title(report)} that was asked for has credit."
    return _others(len(report.segments), report.segment_count, report.segment_offset)


def arm_segments_note(report: Report, arms: Arms) -> str:
    if (
        report.segmented_by
        and arms.comparisons
        and not arms.segment_count
        and any("exposure" in each.values for each in report.segments)
    ):
        return "Arms are not compared by exposure, since an arm may change how many pages a unit sees."
    return _others(len(arms.segments), arms.segment_count, report.segment_offset)


def shown_of(shown: int, count: int, offset: int, noun: str = "segment") -> str:
    rows = f"{noun.capitalize()}s {offset + 1:,} to {offset + shown:,}" if shown else f"No {noun} after {offset:,}"
    return f"{rows} of {count:,}"


def _others(shown: int, count: int, offset: int) -> str:
    return "" if shown == count else f"{shown_of(shown, count, offset)}. Use offset, limit or search for the others."
