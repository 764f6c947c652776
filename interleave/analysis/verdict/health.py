"""Health checks. Those that can void a verdict count units, and allow for being watched."""

from collections.abc import Callable, Container, Iterable, Iterator

from msgspec import Struct

from interleave.analysis.summary import HOUR, Summary
from interleave.base.registry import Registry
from interleave.experiment.definition import Experiment
from interleave.results.report import Counts, Finding, Supply, Unchecked
from interleave.stats import MOST_IMPRESSIONS, Sums
from interleave.stats.shares import EXPOSURE_POSITIONS, exceeds, mismatched
from interleave.stats.spans import FEWEST_PERIODS, Departure, departure
from interleave.wording.figures import moment

ALPHA = 0.001  # of each test, over all looks
DOMINANT_SHARE = 0.1


class Evidence(Struct, frozen=True):
    """What a check or a doubt may look at.

    Attributes:
        summary: The sums of the pages that the report is about.
        whole: The counts of the whole log.
        busiest: The impressions of the units that have most, by their ids.
        scripted: By the index of a pair, the queries whose pages nearly all go one way, with their sums and pages.
        days_run: From the first page to the last.
        days_covered: The days with traffic whose pages have settled.
    """

    experiment: Experiment
    summary: Summary
    counts: Counts
    supply: dict[str, Supply]
    busiest: dict[str, int]
    departures: dict[tuple[int, int], Departure]
    whole: Summary
    scripted: dict[int, list[tuple[str, Sums, int]]]
    days_run: float
    days_covered: float


Check = Callable[[Evidence], Iterable[Finding | Unchecked]]
CHECKS: Registry[Check] = Registry("health check")


def health_check(check: Check) -> Check:
    """Register `check(evidence)`, which yields a `Finding` for each fault, or `Unchecked` if it cannot tell."""
    CHECKS.add(check.__name__, check)
    return check


def run_checks(
    evidence: Evidence, given: Iterable[Finding | Unchecked], left_out: Container[str]
) -> tuple[list[Finding], list[Unchecked]]:
    results = [*given, *(result for name in CHECKS if name not in left_out for result in CHECKS[name](evidence))]
    unchecked = [each for each in results if isinstance(each, Unchecked) and evidence.counts.impressions]
    return [each for each in results if isinstance(each, Finding)], unchecked


def departures(experiment: Experiment, summary: Summary) -> dict[tuple[int, int], Departure]:
    """For the pairs that have one, the span of hours that departs from the rest."""
    alpha = ALPHA / len(experiment.pairs)
    found = {pair: departure(summary.by_period("hour", n), alpha) for n, pair in enumerate(experiment.pairs)}
    return {pair: each for pair, each in found.items() if each}


@health_check
def exposure(evidence: Evidence) -> Iterator[Finding | Unchecked]:
    experiment, summary = evidence.experiment, evidence.summary
    names = experiment.rankers
    if len(names) > 2 and not experiment.multileaved:
        names = ["the first of a pair", "the second"] if experiment.dueling else ["control", "challengers"]
    votes = [
        [summary.count("exposure", at, team) for team in range(len(names))] for at in range(1, EXPOSURE_POSITIONS + 1)
    ]
    if evidence.counts.contested_impressions and not any(map(any, votes)):
        yield Unchecked(
            check="exposure",
            cause="no page has a team in its first positions, so unfair coins would not show.",
            next_step="A method with teams, such as team_draft, allows it.",
        )
    for at, held in enumerate(votes, 1):
        if mismatched(held, [1] * len(held), ALPHA / EXPOSURE_POSITIONS):
            shares = ", ".join(f"{name} {n / sum(held):.0%}" for name, n in zip(names, held))
            yield Finding(
                check="exposure",
                voids=True,
                evidence=f"Position {at} is not shared evenly: {shares}, "
                f"over {sum(held):,} first pages of a unit's day.",
                cause="The coins are unfair, or pages are logged or dropped depending on who went first.",
                next_step="Check any port of the mixer against the test vectors, log every page shown, and start anew.",
            )
            return


@health_check
def positions(evidence: Evidence) -> Iterator[Finding | Unchecked]:
    affected, units = _share(evidence.summary, "positions")
    clicks, positioned = evidence.summary.count("clicks"), evidence.summary.count("positioned_clicks")
    if positioned < clicks / 2 or not clicks:
        lack = f"{clicks - positioned:,} of {clicks:,} clicks carry no position" if clicks else "no click has come"
        yield Unchecked(
            check="positions",
            cause=f"{lack}, so a page that was sorted again after mixing would not show.",
            next_step="Send each click with its position on the page as it was shown."
            + " A winner needs positions, or else trust_positions." * (not evidence.experiment.trust_positions),
        )
    if exceeds(affected, units, 0.02, ALPHA):
        yield Finding(
            check="positions",
            voids=True,
            evidence=f"Among {units:,} units, "
            f"{affected / units:.0%} of clicks report another position than was logged.",
            cause="The page was sorted, filtered or cached after mixing, "
            "or positions are not counted from 1 across pages.",
            next_step="Show the page exactly as mixed, pass exclude and pinned to the mix instead, and start anew.",
        )


@health_check
def unshown_items(evidence: Evidence) -> Iterator[Finding | Unchecked]:
    counts, (affected, units) = evidence.counts, _share(evidence.summary, "unshown_items")
    if counts.events and not units:
        yield Unchecked(
            check="unshown_items",
            cause="no event names a logged impression, so events on the wrong page would not show.",
            next_step="Send each click with its impression id.",
        )
    if exceeds(affected, units, 0.02, ALPHA):
        yield Finding(
            check="unshown_items",
            voids=exceeds(affected, units, 0.2, ALPHA),
            evidence=f"{counts.events_on_unshown_items:,} events name an item that their impression did not show: "
            f"{affected / units:.0%} among {units:,} units.",
            cause="Events carry another page's impression id, or spell item ids differently from a ranker.",
            next_step="Send each event with the impression id and item id of the page on which it happened.",
        )


@health_check
def missing_impressions(evidence: Evidence) -> Iterator[Finding]:
    """Such events have no unit, so impression ids stand in."""
    counts, missing = evidence.counts, evidence.summary.count("missing_impressions")
    named = missing + evidence.summary.count("named_impressions")
    if exceeds(missing, named, 0.02, ALPHA):
        yield Finding(
            check="missing_impressions",
            voids=False,
            evidence=f"{counts.events_without_impression:,} events name an impression that is not in the log: "
            f"{missing / named:.0%} of the impression ids that events name.",
            cause="Impressions are delayed or lost on their way, or the events belong to another experiment.",
            next_step="Check that clients flush before they exit. These events count once their impressions arrive.",
        )


@health_check
def differing_pages(evidence: Evidence) -> Iterator[Finding]:
    counts, ids = evidence.counts, evidence.summary.count("differing_pages")
    affected = evidence.summary.amount("share", "differing_pages")
    if exceeds(affected, counts.units, 0.002, ALPHA):
        yield Finding(
            check="differing_pages",
            voids=exceeds(affected, counts.units, 0.05, ALPHA),
            evidence=f"{ids:,} impression ids were logged with differing pages or rankings: "
            f"{affected / counts.units:.1%} of a unit's impressions, on average.",
            cause="One seed serves several searches, or a reload meets changed rankings or another length.",
            next_step="Use a new seed for each search, and keep a search's rankings for as long as its seed.",
        )


@health_check
def ranker_supply(evidence: Evidence) -> Iterator[Finding]:
    for ranker, each in evidence.supply.items():
        if exceeds(each.failed, each.impressions, 0.005, ALPHA):
            yield Finding(
                check="ranker_failures",
                voids=False,
                evidence=f"{ranker} failed on {each.failure_rate:.1%} of {each.impressions:,} impressions.",
                cause="It raises errors or misses its deadline. Pages without it earn no credit, which flatters it.",
                next_step=f"Fix {ranker} before a launch. A win counts only if it survives the coverage check.",
            )
        if exceeds(each.empty + each.short, each.impressions, 0.05, ALPHA):
            yield Finding(
                check="short_rankings",
                voids=False,
                evidence=f"{ranker} was empty on {each.empty / each.impressions:.1%} of impressions where another "
                f"ranker had items, and shorter on {each.short / each.impressions:.1%}.",
                cause="It finds fewer items, or its ranking is not passed deep enough. "
                "Slots past its end earn no credit.",
                next_step="Pass rankings at least offset + length deep, not counting excluded items. "
                "If it truly finds fewer, nothing needs mending.",
            )


@health_check
def dominant_unit(evidence: Evidence) -> Iterator[Finding]:
    counts = evidence.counts
    for unit, held in evidence.busiest.items():
        others = (counts.impressions - held) / max(1, counts.units - 1)
        if held >= max(100, DOMINANT_SHARE * counts.impressions, 10 * others):
            yield Finding(
                check="dominant_unit",
                voids=False,
                evidence=f"The unit {unit!r} holds {held / counts.impressions:.0%} of the impressions ({held:,}).",
                cause="A bot or monitor, or many users sharing one id such as 'anonymous'.",
                next_step="Keep bots out and give each visitor an id. "
                f"Only a unit's first {MOST_IMPRESSIONS} impressions with events count.",
                unit=unit,
            )


@health_check
def time_span(evidence: Evidence) -> Iterator[Finding | Unchecked]:
    hours = {key[2] for key in evidence.summary.periods if key[0] == "hour"}
    if len(hours) < FEWEST_PERIODS:
        yield Unchecked(
            check="time_span",
            cause=f"fewer than {FEWEST_PERIODS} hours have credit, so a bad hour would not stand out.",
            next_step="It runs once there are more.",
        )
    if evidence.departures:
        (a, b), span = max(evidence.departures.items(), key=lambda each: each[1].z_squared)
        since, until, rankers = span.first * HOUR, (span.last + 1) * HOUR, evidence.experiment.rankers
        yield Finding(
            check="time_span",
            voids=False,
            evidence=f"From {moment(since)} to {moment(until)}, {rankers[b]} had {span.inside:.1%} of credit against "
            f"{rankers[a]}, and {span.outside:.1%} at all other times.",
            cause="An outage, a deployment or unusual traffic changed a ranker or its users in those hours.",
            next_step="Find out what happened then. A result counts only if it holds in the other hours.",
            since=float(since),
            until=float(until),
        )


@health_check
def sample_ratio(evidence: Evidence) -> Iterator[Finding]:
    weights = evidence.experiment.arms
    units = {arm: evidence.summary.count("arm", arm, 0) for arm in weights}
    if len(weights) > 1 and mismatched(list(units.values()), list(weights.values()), ALPHA):
        total = sum(weights.values())
        sizes = ", ".join(f"{arm} {units[arm]:,} (planned {weight / total:.0%})" for arm, weight in weights.items())
        yield Finding(
            check="sample_ratio",
            voids=False,
            evidence=f"Sample ratio mismatch: the arms have these units: {sizes}. Their comparison is withheld.",
            cause="An arm's pages are not all logged, or the host's flag system splits traffic by other weights.",
            next_step="Log pages in every arm, and give the experiment the weights that are really used.",
        )


def _share(summary: Summary, check: str) -> tuple[float, int]:
    """The sum over units of each one's share, and the number of units."""
    return summary.amount("share", check), summary.count("units", check)
