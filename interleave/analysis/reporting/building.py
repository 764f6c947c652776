"""A report, as a pure function of an experiment and the total of its summaries."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.reporting import slices
from interleave.analysis.reporting.answers import listed_keys
from interleave.analysis.reporting.arms import compare_arms
from interleave.analysis.reporting.offline import offline_report, offline_scores, sampled_page
from interleave.analysis.reporting.planned_progress import progress, remaining_by_end
from interleave.analysis.steps.credited import MOST_CONTEXT_KEYS
from interleave.analysis.steps.job import Job
from interleave.analysis.steps.lists import Listed, Queries, Suspects
from interleave.analysis.steps.planned_span import time_with_traffic
from interleave.analysis.steps.summarising import SUPPLY
from interleave.analysis.summary import Summary
from interleave.analysis.verdict import health
from interleave.analysis.verdict.accounting import accounting, clipped_share, late_events
from interleave.analysis.verdict.doubts import Checked
from interleave.analysis.verdict.judging import Judgement, judge
from interleave.analysis.verdict.standings import Standings, standings
from interleave.crediting.fairness import bias
from interleave.experiment.definition import DAY, Experiment
from interleave.metrics import Catalog, Judgments
from interleave.mixing import METHODS
from interleave.results.report import (
    Arms,
    Counts,
    Estimate,
    Finding,
    MetricResult,
    Pair,
    Provisional,
    Recredited,
    Report,
    Supply,
    Unchecked,
)
from interleave.stats.fixed_horizon import sign_test
from interleave.stats.lift import LiftSums
from interleave.wording.sentences import LIFT_CAVEAT, headline, recredit_caveat

_WITHOUT_CLICK = ("without_click", "before_click", "after_unshown_click", "of_misspelled_units")
_NOTHING_LISTED = Listed({}, [], 0)


class Judged(Struct, frozen=True):
    """A verdict, with all that it was made from."""

    job: Job
    evidence: health.Evidence
    contest: Standings
    unchecked: list[Unchecked]
    queries: dict[int, Queries]


def judged(job: Job, summary: Summary, whole: Summary, suspects: Suspects, known: Checked) -> Judged:
    experiment = job.experiment
    evidence = health.Evidence(
        experiment=experiment,
        summary=summary,
        counts=_counts(summary, whole),
        supply=_supply(experiment, summary),
        busiest=suspects.busiest,
        departures=health.departures(experiment, summary),
        whole=whole,
        scripted=suspects.scripted,
        days_run=(job.end - job.start) / DAY * known.timed,
        days_covered=time_with_traffic(experiment.pauses, job.settled_hours) / DAY * known.timed,
    )
    late = [late_events(experiment, job.awaited)] if job.awaited else []
    findings, unchecked = health.run_checks(evidence, [*known.results, *late], known.replaces)
    judgement = judge(evidence, findings, job.look(0), known.doubts)
    return Judged(job, evidence, standings(evidence, judgement, job.look(0)), unchecked, suspects.queries)


def build_report(
    found: Judged, listed: Listed = _NOTHING_LISTED, judgments: Judgments | None = None, catalog: Catalog | None = None
) -> Report:
    job, evidence, contest = found.job, found.evidence, found.contest
    experiment, summary, whole, counts = job.experiment, evidence.summary, evidence.whole, evidence.counts
    rankers, judged, leading = experiment.rankers, contest.judged, contest.shown
    verdict, winner = judged.outcome.verdict, None if judged.outcome.winner is None else rankers[judged.outcome.winner]

    shown = _chosen_pair(job) or leading
    pair, pair_alpha = experiment.pairs.index(shown), experiment.alpha / len(experiment.pairs)
    names, preference = (rankers[shown[0]], rankers[shown[1]]), judged.preferences[shown]
    metrics = [_metric(job, summary, number, pair) for number in range(len(experiment.metrics))]
    sample = [sampled_page(page, at < listed.uniform) for at, page in enumerate(listed.sample) if experiment.offline]
    scores, keys = offline_scores(experiment, sample, judgments, catalog, leading[1]), listed_keys(whole)
    report = Report(
        experiment=experiment.name,
        state=experiment.state,
        simulated=experiment.simulated,
        rankers=rankers,
        method=experiment.method,
        credit=experiment.credit,
        alpha=experiment.alpha,
        verdict=verdict,
        winner=winner,
        summary="",
        next_step="",
        between=names,
        preference=preference.estimate,
        interval=preference.interval,
        p_value=preference.p_value,
        counts=counts,
        contested_share=counts.contested_impressions / max(1, summary.count("mixed")),
        days_run=evidence.days_run,
        days_covered=evidence.days_covered,
        remaining=remaining_by_end(job, whole.count("planned"), judged.remaining) if verdict == "undecided" else None,
        look=job.look(0),
        end=progress(job, summary, whole.count("planned"), judged),
        health=sorted(judged.findings, key=lambda finding: not finding.voids),
        unchecked=found.unchecked,
        supply=evidence.supply,
        accounting=accounting(experiment, whole),
        early_winner=None if judged.early is None else rankers[judged.early],
        metrics=metrics,
        lift_caveat=LIFT_CAVEAT if METHODS[experiment.method].whole_pages else None,
        leaderboard=contest.leaderboard,
        pairs=_pairs(experiment, judged),
        beaten=[rankers[loser] for loser in sorted({sum(met) - won for met, won in judged.won.items()})],
        offline=offline_report(scores, summary, verdict, winner),
        arms=_arms(job, summary, judged.findings),
        history=slices.history(summary, pair, pair_alpha, job.look()),
        days=slices.days(summary, pair, pair_alpha),
        exposures=slices.stages(summary, "exposure", pair, pair_alpha),
        weeks=slices.stages(summary, "week", pair, pair_alpha),
        context_keys=keys[:MOST_CONTEXT_KEYS],
        more_context_keys=len(keys) > MOST_CONTEXT_KEYS,
        segmented_by=None,
        segments=[],
        segment_metric=experiment.metrics[0].event,
        queries=dict(zip(names, slices.queries(found.queries.get(pair, Queries()), pair_alpha))),
        fixed_horizon=sign_test(metrics[0].wins, metrics[0].losses),
        exploratory=_recredited(job, summary, pair),
        examples=[(page.id, page.query) for page in listed.examples.get(pair, [])],
    )
    # The verdict's sentence is about the leading pair, whichever is shown.
    lead, between = judged.preferences[leading], (rankers[leading[0]], rankers[leading[1]])
    deciding = _metric(job, summary, 0, experiment.pairs.index(leading))
    told = replace(
        report, between=between, preference=lead.estimate, interval=lead.interval, metrics=[deciding, *metrics[1:]]
    )
    days = {int(each.first // DAY) for each in job.settled_hours if evidence.days_run}
    result, next_step = headline(told, experiment, judged.withheld, days)
    return replace(report, summary=result, next_step=next_step)


def _chosen_pair(job: Job) -> tuple[int, int] | None:
    numbers = [job.experiment.rankers.index(name) for name in job.question.pair]
    return (numbers[0], numbers[1]) if numbers else None


def _counts(summary: Summary, whole: Summary) -> Counts:
    events = {f"events_{status}": count for (status,), count in summary.counted_by("events").items()}
    given = {name: events.get(name, summary.count(name)) for name in Counts.__struct_fields__}
    given |= {"events": sum(events.values()), "contested_impressions": summary.count("contested")}
    given["events_without_click"] = sum(summary.count("events", status) for status in _WITHOUT_CLICK)
    for (records, *_), count in whole.counted_by("refused").items():
        given[f"dropped_{records}"] += count
    return Counts(**given)


def _supply(experiment: Experiment, summary: Summary) -> dict[str, Supply]:
    supply = {}
    for number, ranker in enumerate(experiment.rankers):
        full, short, empty, failed = (summary.count("supply", number, state) for state in SUPPLY)
        asked = full + short + empty + failed
        supply[ranker] = Supply(
            impressions=asked, failed=failed, empty=empty, short=short, failure_rate=failed / max(1, asked)
        )
    return supply


def _estimate(job: Job, summary: Summary, reading: str, metric: int, pair: int) -> dict[str, Any]:
    sums = summary.total(reading, metric, pair)
    look = job.look(metric if reading == "credit" else None)
    return slices.estimate(sums.preference(job.experiment.alpha, len(job.experiment.pairs), look))


def _metric(job: Job, summary: Summary, number: int, pair: int) -> MetricResult:
    metric, provisional = job.experiment.metrics[number], None
    if job.settled_until[number] < job.end and (waiting := summary.count("unsettled", number)):
        fields = _estimate(job, summary, "provisional", number, pair)
        provisional = Provisional(impressions=waiting, settles=job.end + metric.seconds, **fields)
    wins, losses, ties = (summary.count("wins", number, pair, sign) for sign in (1, -1, 0))
    fields = _estimate(job, summary, "credit", number, pair) | _lifts(job, summary, number, pair)
    if metric.transform:
        fields["by_value"] = Estimate(**_estimate(job, summary, "by_value", number, pair))
    fields["better"] = metric.better or "more"
    fields["added"] = job.experiment.added_metrics.get(metric.event)
    fields["look"] = job.look(number)
    fields["clipped"] = clipped_share(summary, number) if metric.cap else None
    return MetricResult(event=metric.event, wins=wins, losses=losses, ties=ties, provisional=provisional, **fields)


def _lifts(job: Job, summary: Summary, metric: int, pair: int) -> dict[str, Any]:
    """By their fields in a `MetricResult`. The pairs share the error rate, as one is picked for its result."""
    alpha, lifts = job.experiment.alpha / len(job.experiment.pairs), {}
    for (field, *key), sums in summary.lifts.items():
        if key == [metric, pair]:  # rounded, since the last digits depend on the order of addition
            lifts[field] = LiftSums.from_totals([float(f"{each:.12g}") for each in sums.totals]).lift(alpha)
    return lifts


def _pairs(experiment: Experiment, judged: Judgement) -> list[Pair]:
    rankers = experiment.rankers
    return [
        Pair(
            between=(rankers[a], rankers[b]),
            winner=rankers[judged.won[a, b]] if (a, b) in judged.won else None,
            **slices.estimate(judged.preferences[a, b]),
        )
        for a, b in experiment.pairs
    ]


def _arms(job: Job, summary: Summary, findings: list[Finding]) -> Arms | None:
    experiment = job.experiment
    if len(experiment.arms) == 1:
        return None
    mismatched = any(finding.check == "sample_ratio" for finding in findings)
    comparisons = [] if mismatched else compare_arms(experiment, lambda arm, term: summary.amount("arm", arm, term))
    return Arms(units={arm: summary.count("arm", arm, 0) for arm in experiment.arms}, comparisons=comparisons)


def _recredited(job: Job, summary: Summary, pair: int) -> Recredited | None:
    """The verdict stays with the declared rule."""
    experiment, rule = job.experiment, job.question.credit
    if rule is None:
        return None
    caveat = recredit_caveat(experiment.method, bool(bias(experiment.method, rule, experiment.multileaved)))
    return Recredited(credit=rule, caveat=caveat, **_estimate(job, summary, "recredited", 0, pair))
