"""What became of every event, and the checks for events that went astray."""

from collections.abc import Iterator

from interleave.analysis.summary import HOUR, Summary
from interleave.analysis.verdict.health import Evidence, health_check
from interleave.experiment.definition import Experiment
from interleave.results.report import Accounting, Finding, Refused, Uncredited
from interleave.stats.spans import dearth
from interleave.wording.figures import counted, moment

MOSTLY_CLIPPED = 0.5


def accounting(experiment: Experiment, whole: Summary) -> Accounting:
    causes = {cause: count for (cause,), count in whole.counted_by("events").items()}
    causes["of_unknown_units"] = strangers(experiment, whole)
    refused: dict[tuple[str, ...], int] = {}
    for (*key, _), count in whole.counted_by("refused").items():
        refused[*key] = refused.get((*key,), 0) + count
    return Accounting(
        accepted=sum(causes.values()),
        credited=causes.pop("counted", 0),
        uncredited=[Uncredited(cause=cause, events=count) for cause, count in sorted(causes.items()) if count],
        refused=[
            Refused(records=records, cause=cause or "not given", type=type or None, count=count)
            for (records, cause, type), count in refused.items()
        ],
    )


def strangers(experiment: Experiment, whole: Summary) -> int:
    """The site's events of units that saw no page, from the hours in which they could have counted."""
    start, end = whole.time_span("pages")
    end += max(each.seconds for each in experiment.metrics + experiment.guardrails)
    hours = [each for hour, each in whole.by_hour("strangers").items() if start // HOUR <= hour <= end // HOUR]
    return whole.count("strangers") + sum(each.count for each in hours)


def awaited(whole: Summary) -> tuple[float, float] | None:
    """The last hours, if their pages have far fewer events than the others. Those may be imported late."""
    pages, answered = whole.by_hour("pages"), whole.by_hour("answered")
    at = dearth([(each.count, answered[hour].count if hour in answered else 0) for hour, each in pages.items()])
    return None if at is None else (float(list(pages)[at] * HOUR), float((max(pages) + 1) * HOUR))


def late_events(experiment: Experiment, span: tuple[float, float]) -> Finding:
    event = experiment.metrics[0].event
    return Finding(
        check="late_events",
        voids=False,
        evidence=f"The pages since {moment(span[0])} have less than half as many {event} events as the others, "
        "so the final look waits for them.",
        cause="Events are imported with a delay, or they stopped coming.",
        next_step="Send them. If they are lost for good, exclude that span.",
        since=span[0],
        until=span[1],
    )


@health_check
def drops(evidence: Evidence) -> Iterator[Finding]:
    counts, refused = evidence.counts, accounting(evidence.experiment, evidence.whole).refused
    if refused:
        causes = ", ".join(dict.fromkeys(each.cause for each in sorted(refused, key=lambda each: -each.count)))
        yield Finding(
            check="drops",
            voids=False,
            evidence=f"Clients or the service dropped {counts.dropped_impressions:,} impressions "
            f"and {counts.dropped_events:,} events. Causes: {causes}.",
            cause="A record was refused as malformed, or the service was out of reach until a client had no room left.",
            next_step="The clients' logs and the service's answers say what was wrong with each.",
        )


@health_check
def unit_spelling(evidence: Evidence) -> Iterator[Finding]:
    if events := evidence.summary.count("events", "of_misspelled_units"):
        yield Finding(
            check="unit_spelling",
            voids=False,
            evidence=f"{counted(events, 'event')} earned nothing because the unit differs from that of its pages "
            "in letter case or spaces.",
            cause="Two systems write one unit differently.",
            next_step="Spell units alike everywhere. Until then, an alias joins two spellings.",
        )


@health_check
def clock(evidence: Evidence) -> Iterator[Finding]:
    """A few such events are usual: someone buys elsewhere, and then looks the item up."""
    early, summary = evidence.summary.count("events", "before_click"), evidence.summary
    if early >= max(20, 0.1 * summary.count("followed")):
        yield Finding(
            check="clock",
            voids=False,
            evidence=f"{early:,} events earned nothing as they are stamped shortly before the click on their item.",
            cause="Their clock is slow, or in another time zone.",
            next_step="Send times in UTC or with their zone, from a clock that is set.",
        )


@health_check
def shared_account(evidence: Evidence) -> Iterator[Finding]:
    if guests := evidence.whole.counted_by("guests"):
        (account,), count = max(guests.items(), key=lambda each: each[1])
        yield Finding(
            check="shared_account",
            voids=False,
            evidence=f"The account {account!r} is the alias of {counted(count, 'guest')}, who are kept apart.",
            cause="Aliases are sent also for visitors who have not logged in, with a placeholder for the account.",
            next_step="Send an alias only when a guest logs in.",
            unit=account,
        )


@health_check
def clipped_values(evidence: Evidence) -> Iterator[Finding]:
    """Running totals such as watch time are often capped low on purpose."""
    for number, metric in enumerate(evidence.experiment.metrics):
        share, enough = clipped_share(evidence.summary, number), evidence.summary.count("counted", number) >= 20
        if share > MOSTLY_CLIPPED and enough and metric.combine != "max":
            yield Finding(
                check="clipped_values",
                voids=False,
                evidence=f"{share:.0%} of the {metric.event} values are clipped at the cap of {metric.cap:g}, "
                "so the result is about their number more than their size.",
                cause="The values are in another unit than the cap, such as cents.",
                next_step="Start anew with a cap near the 99th percentile of the values.",
            )


def clipped_share(summary: Summary, metric: int) -> float:
    return summary.count("clipped", metric) / max(1, summary.count("counted", metric))
