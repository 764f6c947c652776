"""Checking a question against the log, and adding to a report what it asked for and what was left out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import asdict, replace

from interleave.analysis.question import BUILT_IN, Question, keys_in
from interleave.analysis.reporting import slices
from interleave.analysis.reporting.arms import compare_arms
from interleave.analysis.steps.credited import MOST_CONTEXT_KEYS
from interleave.analysis.steps.job import Job
from interleave.analysis.steps.lists import Queries, Segments
from interleave.analysis.summary import Summary, rounded
from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.records.record_types import Impression
from interleave.results.questions import AppliedExclusion, Filtered, ListedImpression
from interleave.results.report import ArmSegment, Finding, Report, Segment, WithoutExclusions
from interleave.stats import Sums
from interleave.wording.left_out import filtered_note, qualified_headline


def listed_keys(whole: Summary) -> list[str]:
    """The log's context keys. With more than MOST_CONTEXT_KEYS, there may be others."""
    return [key for (key,) in whole.counted_by("context")]


def checked(
    question: Question, experiment: Experiment, whole: Summary, look_up: Callable[[Sequence[str]], set[str]]
) -> tuple[Question, set[str]]:
    """With keys that commas join taken apart, and the pair in the experiment's order; and the context's keys."""
    events = [metric.event for metric in experiment.metrics]
    if question.metric not in (None, *events):
        raise InputError(f"metric: {_unknown(question.metric or '', 'metric', events)}")
    for name in question.pair:
        if name not in experiment.rankers:
            raise InputError(f"pair: {_unknown(name, 'ranker', experiment.rankers)}")
    question = replace(question, pair=tuple(sorted(question.pair, key=experiment.rankers.index)))
    if question.pair and tuple(map(experiment.rankers.index, question.pair)) not in experiment.pairs:
        raise InputError(f"pair: {' and '.join(question.pair)} never meet on a page")
    keys = set(listed_keys(whole))
    if not (question.by or question.where) or not whole.count("planned"):
        return question, keys
    if len(keys) > MOST_CONTEXT_KEYS:
        keys |= look_up([*question.by, *keys_in(question.by), *question.where])
    by = keys_in(question.by, keys)
    for key in by:
        if key not in keys and key not in BUILT_IN:
            hint = f". For the segments' {key}, give it as metric" * (key in events)
            raise InputError(f"by: {_unknown(key, 'key', [*BUILT_IN, *sorted(keys - set(BUILT_IN))])}{hint}")
    for key in question.where:
        if key not in keys:
            hint = f". There is a filter named {key}" * (key in ("query", "unit"))
            raise InputError(f"where: {_unknown(key, 'context key', sorted(keys))}{hint}")
    fields = asdict(question)
    fields["by"] = by
    return Question(**fields), keys


def _unknown(name: str, noun: str, known: Iterable[str]) -> str:
    names = list(known)
    near = "".join(f" (did you mean {each!r}?)" for each in get_close_matches(name[:100], names, 1))
    more = " and more" * (len(names) > MOST_CONTEXT_KEYS)
    listed = f"the known ones are {', '.join(names[:MOST_CONTEXT_KEYS])}{more}" if names else "the log has none"
    return f"there is no {noun} {name[:100]!r}{near}; {listed}"


def inherited(findings: Iterable[Finding], whole: Summary, part: Summary) -> Iterator[Finding]:
    """What voids the whole voids every part that holds the hours of the fault, though too little may show in it."""
    pages, held = whole.by_hour("pages"), part.by_hour("pages").keys()
    for finding in findings:
        faults = whole.by_hour(finding.check)
        rate = sum(each.count for each in faults.values()) / max(1, sum(each.count for each in pages.values()))
        hours = {hour for hour, each in faults.items() if each.count >= rate * pages[hour].count} or pages.keys()
        if finding.voids and hours & held:
            yield replace(finding, evidence=f"In the whole experiment: {finding.evidence}")


def with_left_out(report: Report, job: Job, summary: Summary, whole: Summary, unexcluded: Report | None) -> Report:
    """`unexcluded` is the report on the same question, had nothing been excluded."""
    if job.question.filters:
        asked = summary.count("asked" if job.experiment.exclusions else "impressions")
        filtered = Filtered(**job.question.filters, impressions_left_out=whole.count("planned") - asked)
        report = replace(report, filtered=replace(filtered, note=filtered_note(filtered)))
    if unexcluded:
        fields = {name: getattr(unexcluded, name) for name in WithoutExclusions.__struct_fields__}
        exclusions = [
            AppliedExclusion(**asdict(each), impressions=summary.count("excluded", number))
            for number, each in enumerate(job.experiment.exclusions)
        ]
        report = replace(report, exclusions=exclusions, without_exclusions=WithoutExclusions(**fields))
    found, next_step = qualified_headline(report)
    return replace(report, summary=found, next_step=next_step)


def with_queries(report: Report, job: Job, pair: int, queries: dict[int, Queries]) -> Report:
    """Those of another metric than the first."""
    leading = slices.queries(queries.get(pair, Queries()), job.experiment.alpha / len(job.experiment.pairs))
    return replace(report, queries=dict(zip(report.between, leading)), segment_metric=job.question.metric)


def with_segments(report: Report, job: Job, pair: int, segments_of: Callable[[int | None], Segments]) -> Report:
    """All segments share the error rate. Impressions without a key have the value ""."""
    experiment, question, found = job.experiment, job.question, segments_of(pair)
    alpha = experiment.alpha / len(experiment.pairs)

    def named(values: list[str]) -> dict[str, Any]:
        label = values[0] if len(values) == 1 else " / ".join(each or "(none)" for each in values)
        return {"label": label, "values": dict(zip(question.by, values))}

    def of_arms(values: list[str], terms: dict[str, list[float]], among: int) -> ArmSegment:
        def amount(arm: str, term: int) -> float:
            return terms[arm][term] if arm in terms else 0.0

        units = {arm: round(amount(arm, 0)) for arm in experiment.arms}
        return ArmSegment(**named(values), units=units, comparisons=compare_arms(experiment, amount, among))

    segments = [
        Segment(**named(values), **slices.estimate(rounded(Sums(*sums)).preference(alpha, found.among)))
        for values, sums in found.rows
    ]
    mismatched = any(finding.check == "sample_ratio" for finding in report.health)
    # An arm may change how many pages a unit sees, so arms are never compared by exposure.
    if (arms := report.arms) and not mismatched and "exposure" not in job.built_in_keys:
        theirs = segments_of(None)
        arms = replace(arms, segments=[of_arms(*row, theirs.among) for row in theirs.rows], segment_count=theirs.found)
    page = {"segments": segments, "segment_count": found.found, "segment_offset": question.offset}
    return replace(report, segmented_by=",".join(question.by), arms=arms, **page)


def listed(pages: Iterable[Impression]) -> list[ListedImpression]:
    return [
        ListedImpression(**{name: getattr(page, name) for name in ListedImpression.__struct_fields__}) for page in pages
    ]
