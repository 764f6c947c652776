"""A report's sentences, the same wherever it is shown."""

from interleave.experiment.definition import CLICK, DAY, Experiment
from interleave.results.offline_scores import Offline
from interleave.results.report import (
    Accounting,
    Finding,
    MetricResult,
    OfflineReport,
    Provisional,
    Report,
    Unchecked,
    Verdict,
)
from interleave.results.side import turned
from interleave.wording import many_rankers, planned_end
from interleave.wording.direction import qualified
from interleave.wording.figures import duration, moment, roughly, weekdays

LIFT_CAVEAT = (
    "This is a lift per search, in events on the page's own items, where both rankers answered: what a ranker does "
    "to later searches and to return visits is not covered, and takes plain arms."
)
_WHOLE_WEEK = 6.5  # the first and last page of seven days lie less than that apart
_NOTABLY_CLIPPED = 0.05


def headline(report: Report, experiment: Experiment, withheld: Finding | None, days: set[int]) -> tuple[str, str]:
    """The report's `summary` and `next_step`. `withheld` holds a result back, and `days` are those that it covers."""
    summary, next_step = _headline(report, experiment, withheld)
    if days and report.verdict in ("winner", "equivalent") and report.days_covered < _WHOLE_WEEK:
        summary += f" It covers only {weekdays(days)}."
        again = ", in a new experiment" * (report.look == "final")
        next_step = f"See a whole week first{again}, as users differ by the day. If the result holds: {next_step}"
    return summary + planned_end.faded_lead(report), next_step


def _headline(report: Report, experiment: Experiment, withheld: Finding | None) -> tuple[str, str]:
    if report.verdict == "invalid":
        failed = next(finding for finding in report.health if finding.voids)
        return f"Invalid: a health check failed. {failed.evidence}", failed.next_step
    if report.verdict == "winner":
        return qualified(report, *_won(report, experiment))
    if (board := report.leaderboard) and board.circle:
        return many_rankers.no_single_best(board)
    if report.verdict == "equivalent" and board and experiment.retire:
        return many_rankers.shared_lead(board)
    if report.verdict == "equivalent":
        summary = f"The rankers are equivalent: {report.between[1]} has {_share(report)}."
        step = "Choose" if report.look == "final" else "Stop the experiment, and choose"
        return summary, f"{step} on cost, speed or simplicity."
    if report.verdict == "inconclusive":
        return _never_meet(report, experiment) or planned_end.inconclusive(report, withheld)
    if late := next((finding for finding in report.health if finding.check == "late_events"), None):
        return _undecided(report, experiment, withheld)[0], f"Wait. {late.evidence} {late.next_step}"
    if report.end and report.end.over:
        return _undecided(report, experiment, withheld)[0], planned_end.next_step(report, report.end, experiment)
    return _undecided(report, experiment, withheld)


def _won(report: Report, experiment: Experiment) -> tuple[str, str]:
    (control, challenger), many = report.between, len(report.rankers) > 2
    if report.winner == control:
        against = f" against {challenger}, the challenger with the highest share" if many else ""
        return f"{control} is preferred{against}: {_share(turned(report))}.", f"Keep {control}."
    lead = f"{challenger} is preferred"
    if many and experiment.design != "challengers":
        lead += f" to all others. Against {control}"
    elif many:
        lead += f" to {control}, and no other challenger is"
    next_step = f"Move on with {challenger}. A preference is not a lift: an A/B test measures how much it earns."
    if report.lift_caveat:
        next_step = (
            f"Move on with {challenger}. A preference is not a lift: each metric's lift has an interval of its own."
        )
    return f"{lead}: {_share(report)}.", next_step


def _never_meet(report: Report, experiment: Experiment) -> tuple[str, str] | None:
    control, verdict = report.between[0], report.verdict.capitalize()
    ahead = [pair.between[1] for pair in report.pairs if pair.between == (control, pair.winner)]
    if len(ahead) > 1 and experiment.design == "challengers":
        summary = f"{verdict}: {' and '.join(ahead)} are each preferred to {control}, but never meet on a page."
        return summary, "Compare them directly, in a new experiment."
    return None


def _undecided(report: Report, experiment: Experiment, withheld: Finding | None) -> tuple[str, str]:
    (control, challenger), deciding = report.between, report.metrics[0]
    if apart := _never_meet(report, experiment):
        return apart
    if not report.counts.impressions:
        return (
            "Undecided: no impressions yet.",
            "Preview it, then start it." if report.state == "paused" else "Send the first impression.",
        )
    if withheld:
        return f"Undecided: {withheld.evidence}", withheld.next_step
    if deciding.provisional and not deciding.units:
        window = duration(experiment.metrics[0].seconds / DAY)
        summary = f"Undecided: no {deciding.event} has settled yet, as each counts for {window}."
        return summary, _wait(deciding.provisional)
    if not any(pair.units for pair in report.pairs):
        step = "Send clicks with their impression ids."
        if deciding.event != CLICK:
            step = f"Send {deciding.event} events with their impression ids, or by unit after a click on the item."
        if not report.counts.contested_impressions:
            step = "No slot was contested: check that the rankers answer, and that their rankings differ."
        return f"Undecided: no {deciding.event} has earned credit yet.", step
    board = report.leaderboard
    lead = f"{many_rankers.race(board)}. Against {control}, {challenger}" if board else challenger
    return f"Undecided: {lead} has {_share(report)}.", _way_to_a_verdict(report, experiment)


def _way_to_a_verdict(report: Report, experiment: Experiment) -> str:
    if report.end:
        return planned_end.next_step(report, report.end, experiment)
    remaining, waiting = report.remaining, report.metrics[0].provisional
    enough_traffic = remaining is not None and not remaining.impressions
    if waiting and (experiment.state != "running" or enough_traffic):
        return _wait(waiting)
    if experiment.state != "running":
        return f"The experiment is {experiment.state}. Resume it to reach a verdict."
    if (short := experiment.min_days - report.days_covered) > 0 and enough_traffic:
        return f"Keep it running: it must last {duration(short)} more for a verdict."
    if remaining is None:
        return "Keep it running: the evidence does not say yet for how long."
    time = f" ({duration(remaining.days)} at this rate)" if remaining.days else ""
    more = roughly(max(1, remaining.impressions))
    return f"Keep it running: about {more} more impressions{time}, if the estimate holds."


def _wait(waiting: Provisional) -> str:
    return f"Wait: the impressions so far will have settled by {moment(waiting.settles)}."


def _share(report: Report) -> str:
    low, high = report.interval
    return f"{report.preference:.1%} of credit, between {low:.1%} and {high:.1%}"


def added(metric: MetricResult) -> str:
    if metric.added is None:
        return ""
    return (
        f"Added later: {metric.event} became a metric on {moment(metric.added)}, when results could already be seen. "
        "Read it as a lead to test, not as proof."
    )


def provisional(metric: MetricResult, challenger: str) -> str:
    if (waiting := metric.provisional) is None:
        return ""
    return (
        f"Provisional: with the {waiting.impressions:,} impressions that have not settled, {metric.event} gives "
        f"{challenger} {waiting.preference:.1%}. That decides nothing, since quicker events lead at first. "
        f"They will have settled by {moment(waiting.settles)}."
    )


def transformed(metric: MetricResult, challenger: str) -> str:
    if (plain := metric.by_value) is None:
        return ""
    return (
        f"{metric.event} weighs each value by its square root, so four orders of 25 count twice as much as one of 100. "
        f"That can name another winner than revenue would. By capped value, {challenger} has "
        f"{plain.preference:.1%}, between {plain.interval[0]:.1%} and {plain.interval[1]:.1%}."
    )


def agreement(scores: Offline, verdict: Verdict, winner: str | None) -> str:
    leaders = {name: scores.leaders[name] for name in scores.needs_labels if name in scores.leaders}
    if not leaders:
        return "No judged metric has a value yet, so offline and online cannot be compared."
    offline = "; ".join(f"{name} {f'favours {best}' if best else 'is tied'}" for name, best in leaders.items())
    if scores.from_clicks:
        return f"By judgments from clicks, {offline}. The verdict rests on clicks too, so this cannot confirm it."
    if verdict == "equivalent":
        return f"Users find the rankers equivalent, while offline {offline}."
    if winner is None:
        return f"There is no online winner to compare with. Offline, {offline}."
    agreeing = [best == winner for best in leaders.values()]
    word = "agree" if all(agreeing) else "partly agree" if any(agreeing) else "disagree"
    return f"Offline and online {word}: users prefer {winner}, and {offline}."


def recredit_caveat(method: str, biased: bool) -> str:
    caveat = "Exploratory: a rule chosen after seeing the data proves nothing."
    return f"{caveat} This one is biased on {method}." if biased else caveat


def severity(finding: Finding) -> str:
    return "Voids the verdict" if finding.voids else "Holds the result back" if finding.doubt else "Warning"


def likely_cause(finding: Finding) -> str:
    return f"Likely cause: {finding.cause}"


def all_clear(report: Report) -> str:
    """For a report without findings. Like `Unchecked.cause`, it starts in lower case, to follow a colon."""
    return "the checks that could run found nothing." if report.unchecked else "no check fired."


def could_not_check(unchecked: Unchecked) -> str:
    return f"Could not check {unchecked.check}"


def traffic(report: Report) -> dict[str, str]:
    """The figures of traffic, by their labels."""
    counts = report.counts
    return {
        "Impressions": f"{counts.impressions:,}",
        "Units": f"{counts.units:,}",
        "Events": f"{counts.events:,}",
        "Pages contested": f"{report.contested_share:.0%}",
    } | ({"Collected over": duration(report.days_run)} if report.days_run else {})


def accounted(accounting: Accounting) -> str:
    """What became of the events, where not all were credited."""
    causes = ", ".join(f"{each.events:,} {each.cause.replace('_', ' ')}" for each in accounting.uncredited)
    refused = ", ".join(f"{each.count:,} {each.records} ({each.cause})" for each in accounting.refused)
    sentences = [f"Of {accounting.accepted:,} events, {accounting.credited:,} counted. Events not credited: {causes}."]
    return " ".join(sentences * bool(causes) + [f"Refused or dropped: {refused}."] * bool(refused))


def clipped(metric: MetricResult) -> str:
    if (metric.clipped or 0) < _NOTABLY_CLIPPED:
        return ""
    return f"{metric.clipped:.0%} of the {metric.event} values lie above the cap, and are clipped to it."


def judged_share(offline: OfflineReport) -> str:
    return f"Judgments cover {offline.judged_traffic:.0%} of the traffic (queries: {offline.judged_queries:,})."
