"""A doubt is another defensible reading of the same log. A result stands only if it holds under all of them.

`judging.py` says what holding means.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

from msgspec import Struct

from interleave.analysis.summary import HOUR
from interleave.analysis.verdict import crowding
from interleave.analysis.verdict.health import Evidence
from interleave.base.errors import InputError
from interleave.base.registry import Registry
from interleave.experiment.definition import CLICK
from interleave.results.report import Finding, Unchecked
from interleave.stats import Sums
from interleave.stats.spans import change
from interleave.wording.figures import counted, moment

CLOCK_ERROR = 14 * HOUR  # the furthest that a time zone lies from UTC
RETRY_SECONDS = HOUR
MANY_PAGES = 50  # of one unit, from which on it may be many people
UNANIMOUS = 0.97
USUAL_LOSS = 0.03  # the share of events whose page may be lost, or still on its way, before that is doubted
FAILURE_RATES = (0.06, 0.15)  # at which failed pages begin to count against a ranker, and count in full
LOSERS_SHARE = 0.75  # of the credit of events that were lost; the very worst would be all of it


class Reread(Struct, frozen=True):
    """A pair's sums under a doubt. `reading` may say more than the doubt's own, and name a span to exclude."""

    sums: Sums
    reading: str = ""
    since: float | None = None
    until: float | None = None


class Doubt(Struct, frozen=True, kw_only=True):
    """The fields are those of `doubt`."""

    name: str
    reading: str
    cause: str
    remedy: str
    check: str = ""
    events: str = "counted"
    weight: str = ""
    adds: str = ""
    apart: str = ""
    reread: Callable[[Evidence, int], Iterable[Reread]] | None = None
    fewest_units: int = 0
    voids: bool = False

    @property
    def columns(self) -> list[str]:
        """The names of its readings in a `Summary`."""
        in_sql = self.events != "counted" or self.weight or self.adds or self.apart
        return [f"doubt_{self.name}{side}" for side in (("_b", "_a") if "loser" in self.adds else ("",)) if in_sql]

    def rereads(self, evidence: Evidence, pair: int) -> Iterable[Reread]:
        if self.reread:
            return self.reread(evidence, pair)
        summary = evidence.summary
        changing = (each for each in self.columns if summary.count("changed", each, 0, pair) >= self.fewest_units)
        return [Reread(summary.total(column, 0, pair)) for column in changing]


class Checked(Struct, frozen=True):
    """What is known of a log before the engine reads it. It takes the place of the checks named in `replaces`.

    Where it is not `timed`, its times give only an order.
    """

    results: tuple[Finding | Unchecked, ...] = ()
    replaces: tuple[str, ...] = ()
    timed: bool = True
    doubts: tuple[Doubt, ...] = ()


DOUBTS: Registry[Doubt] = Registry("doubt")


def doubt(name: str, *, reading: str, cause: str, remedy: str, **how: Any) -> None:
    """Register another reading of the log, under which every result must hold.

    Args:
        name: Letters, digits and `_`. It is the `check` of the finding, unless that is given too.
        reading: What it does, to follow the word "if": "clicks within a second of the page are left out".
        cause: What would make this reading the right one.
        remedy: What to do about it.
        **how: One or more of these. `events` is an SQL condition for the events that earn, by default `counted`.
            `weight` is an SQL aggregate of a slot's events, which multiplies its credit. `adds` is SQL for credit
            that each slot adds, where `loser` is +1 or -1. `apart` is an SQL condition for pages that count as units
            of their own. `reread(evidence, pair)` yields a `Reread` from the report's sums. The SQL applies only
            if it changes the credit of `fewest_units`. With `voids`, a result that it reverses is invalid.
    """
    if not (name.isascii() and name.isidentifier()):
        raise InputError(f"a doubt's name takes letters, digits and _, not {name!r}")
    DOUBTS.add(name, Doubt(name=name, reading=reading, cause=cause, remedy=remedy, **how))


_AS_MIXED = "Show the page exactly as mixed, pass exclude and pinned to the mix instead, and start anew."

doubt(
    "unconfirmed_pages",
    check="positions",
    events="counted AND confirmed",
    reading="only pages with a confirmed position count",
    cause="Without positions, nothing shows that users saw the logged page: it may have been filtered or sorted again.",
    remedy="Send each click with its position on the page as it was shown. "
    "If you are sure that pages are shown as logged, set trust_positions.",
)
# An item that was taken off the page gets no click at all. All that shows of it is the items below, which moved up.
doubt(
    "moved_items",
    check="positions",
    adds="IF(moved, loser * 0.5, 0)",
    reading="events on pages whose items had moved lean to the loser",
    cause="The page was sorted or filtered after mixing, and one ranker's items may have suffered more.",
    remedy=_AS_MIXED,
)
doubt(
    "unshown_items",
    events="counted OR unshown",
    adds="IF(slot IS NULL, loser * 1.5, 0)",  # about what an item earns that only one ranker lists
    reading="events on items that were not shown go to the slot at their position, or without one to the loser",
    cause="One ranker spells item ids differently from the events, for example as variants.",
    remedy="Give all rankers and events the same item ids, send positions, and start anew.",
)
doubt(
    "clock",
    events="counted OR status = 'before_click'",
    reading=f"events that are stamped up to {CLOCK_ERROR // HOUR} hours before their click count too",
    cause="Their clock is slow or in another time zone, so the quickest conversions seem to come before their clicks.",
    remedy="Send times in UTC or with their zone, from a clock that is set, and start anew.",
)


def _without_retries(evidence: Evidence, pair: int) -> Iterator[Reread]:
    """Small values that are mostly repeats are a player's heartbeats. Sending all twice would repeat only half."""
    whole = evidence.whole
    if whole.count("near_cap") or whole.count("retried") <= whole.count("deciding") / 2:
        yield Reread(evidence.summary.total("doubt_retries", 0, pair))


doubt(
    "missing_values",
    events="counted OR status = 'without_value'",
    reading="events without a value count in full",
    cause="The events of one source or one kind of item lack their value, and one ranker may show more of those.",
    remedy="Send a value with each event, and start anew.",
)
doubt(
    "retries",
    reread=_without_retries,
    events="counted AND NOT retried",
    reading="equal values on one item within an hour count once",
    cause="Events are sent twice without an id, and the cap hides that for large values only.",
    remedy="Give each event an id that stays the same when it is sent again, and start anew.",
)
doubt(
    "cents",
    check="clipped_values",
    weight="IF(max(value) > 10 * cap AND NOT highest, least(1, max(value) / 100 / cap), 1)",
    reading="values of over ten times the cap are read as cents",
    cause="Some values are sent in another unit than the cap, such as cents, and all count as the largest orders do.",
    remedy="Send all values in one unit, and start anew with a cap near their 99th percentile.",
)
_REPEATS = "sum(IF(counted, occasions, 0))"
_CACHED: dict[str, Any] = {
    "check": "cached_pages",
    "reading": "every repeat of an event counts",
    "cause": "A mixed page was cached for many viewers, whose clicks on one item then count as one.",
    "remedy": "Cache the rankings, mix a page for each viewer, and start anew.",
}
_OWN_CAPS = "sum(IF(counted AND amount > 0, least(amount, cap), 0)) / cap"  # each viewer's order has the whole cap
_VIEWERS = f"IF(bool_or(clicked_again) AND NOT highest, greatest(1, {_OWN_CAPS}), 1)"
# In two parts, so that the thousand clicks of one tester cannot hold a result back.
doubt("repeats", weight=f"least(10, IF(cap IS NULL, {_REPEATS}, {_VIEWERS}))", **_CACHED)
doubt("many_repeats", weight=f"IF(cap IS NULL AND {_REPEATS} > 10, {_REPEATS}, 1)", fewest_units=5, **_CACHED)


def _as_many_people(evidence: Evidence, pair: int) -> Iterator[Reread]:
    """People disagree. A unit whose credit all goes one way is a bot, which the weights already keep in bounds."""
    own, apart = (evidence.summary.total(reading, 0, pair) for reading in ("credit", "doubt_shared_units"))
    if abs((apart - own).estimate - 0.5) < UNANIMOUS - 0.5:
        yield Reread(apart)


doubt(
    "shared_units",
    reread=_as_many_people,
    check="dominant_unit",
    apart=f"unit_pages >= {MANY_PAGES}",
    reading="each page of a very busy unit counts as a unit of its own",
    cause="Many people share one id such as 'anonymous', and count as little as one. Or it is a bot.",
    remedy="Give each visitor an id of their own and start anew, or exclude the unit if it is a bot.",
)
_COVERAGE: dict[str, Any] = {
    "check": "coverage",
    "reading": "slots that only one ranker could fill go to that ranker",
    "cause": "A ranker fails or comes up short, and is judged only where it answers.",
    "remedy": "Fix its failures and short rankings, and start anew.",
    "voids": True,
}
doubt("short_rankings", adds="IF(failed, 0, sign * lone)", **_COVERAGE)


def _with_failures(evidence: Evidence, pair: int) -> Iterator[Reread]:
    """A short list loses its clicks for good. A failure is covered by the other ranker, so a few cost nothing."""
    rankers = [evidence.experiment.rankers[ranker] for ranker in evidence.experiment.pairs[pair]]
    rate, (usual, gross) = max(evidence.supply[ranker].failure_rate for ranker in rankers), FAILURE_RATES
    if share := min(1.0, max(0.0, (rate - usual) / (gross - usual))):
        without, covered = (evidence.summary.total(f"doubt_{name}", 0, pair) for name in ("short_rankings", "failures"))
        yield Reread(without * (1 - share) + covered * share)


doubt("failures", adds="sign * lone", reread=_with_failures, **_COVERAGE)


def _to_the_loser(evidence: Evidence, pair: int, share: float) -> Iterator[Reread]:
    """This share of the deciding events was lost."""
    sums = evidence.summary.total("credit", 0, pair)
    if share > 0 and sums.total:
        for theirs in (LOSERS_SHARE, 1 - LOSERS_SHARE):
            yield Reread(sums.shifted(share * (theirs - sums.estimate)))


def _gone_astray(cause: str, usual: float, evidence: Evidence, pair: int) -> Iterator[Reread]:
    """A lost click also loses the events by unit that follow it. `traffic.sql` has the causes."""
    shares = []
    for kind in ("clicks", "deciding"):
        lost, joined = (evidence.summary.count("astray", each, kind) for each in (cause, "joined"))
        shares.append(lost / max(1, lost + joined))
    return _to_the_loser(evidence, pair, max(shares) - usual)


def _refused(evidence: Evidence, pair: int) -> Iterator[Reread]:
    """An event by unit follows a click, so a lost click loses its share of those too."""
    deciding, whole, lost = evidence.experiment.metrics[0].types, evidence.whole, 0.0
    for (records, cause, type, excluded), count in whole.counted_by("refused").items():
        # Anyone can send nonsense with a browser key.
        if records == "events" and not excluded and (type or not cause.startswith("browser")):
            of_clicks = type == CLICK and type not in deciding
            each = whole.count("deciding") / max(1, whole.count("clicks")) if of_clicks else type in ("", *deciding)
            lost += count * each
    return _to_the_loser(evidence, pair, lost / (lost + max(1, whole.count("deciding"))))


doubt(
    "drops",
    reread=_refused,
    reading="the events that were refused or dropped lean to the loser",
    cause="They may all come from one kind of user, such as those of an app, who prefer the other ranker.",
    remedy="Mend their cause, which the report's accounting names, and exclude the span in which they were lost.",
)
doubt(
    "missing_impressions",
    reread=partial(_gone_astray, "missing_impressions", USUAL_LOSS),
    reading="the events whose impression is missing lean to the loser",
    cause="One region, app or host logs no pages or sends wrong ids, and its users may prefer the other ranker.",
    remedy="Log every page that is shown, send its id with its events, and exclude the span in which they were lost.",
)
doubt(
    "unit_spelling",
    reread=partial(_gone_astray, "unit_spelling", 0),
    reading="the events whose unit is spelled otherwise than on its pages lean to the loser",
    cause="Two systems write one unit in different letter case, or with spaces around it.",
    remedy="Spell units alike everywhere, and start anew.",
)
doubt(
    "type_spelling",
    reread=partial(_gone_astray, "type_spelling", 0),
    reading="the events whose type differs in letter case or spaces lean to the loser",
    cause="One app spells the type of its events otherwise, and its users may prefer the other ranker.",
    remedy="Spell types as the experiment does, and exclude the span in which they were lost.",
)
doubt(
    "clicks_without_page",
    reread=partial(_gone_astray, "clicks_without_page", USUAL_LOSS),
    reading="the clicks that name no page lean to the loser",
    cause="One app sends clicks with a unit only, and its users may prefer the other ranker.",
    remedy="Send each click with its impression or search id, and exclude the span in which they were lost.",
)
doubt(
    "late_clicks",
    check="clock",
    reread=partial(_gone_astray, "late_clicks", USUAL_LOSS),
    reading="the clicks that are stamped days after their page lean to the loser",
    cause="Their clock is wrong, or they are stamped when they are imported.",
    remedy="Send each click with the time at which it was made, and exclude the span in which they were lost.",
)


def _without_departure(evidence: Evidence, pair: int) -> Iterator[Reread]:
    if span := evidence.departures.get(evidence.experiment.pairs[pair]):
        hours = evidence.summary.by_period("hour", pair)
        others = reduce(add, (sums for hour, sums in hours.items() if not span.first <= hour <= span.last))
        yield Reread(others, since=span.first * HOUR, until=(span.last + 1) * HOUR)


def _around_a_change(evidence: Evidence, pair: int) -> Iterator[Reread]:
    """The later span is the ranker as it is now. While it is the shorter one, it may also be an outage."""
    hours = evidence.summary.by_period("hour", pair)
    if found := change(hours):
        start, at, end = min(hours) * HOUR, found.first * HOUR, (max(hours) + 1) * HOUR
        yield Reread(found.after, f"only the time since {moment(at)} counts, when the preference changed", start, at)
        if end - at <= at - start:
            yield Reread(
                found.before, f"only the time before {moment(at)} counts, when the preference changed", at, end
            )


doubt(
    "time_span",
    reread=_without_departure,
    reading="the hours that depart from the rest are left out",
    cause="An outage, a deployment or unusual traffic changed a ranker or its users in those hours.",
    remedy="Find out what happened then, and exclude the span if it was a fault.",
)
doubt(
    "changed_ranker",
    check="time_span",
    reread=_around_a_change,
    reading="the spans before and after a change are read apart",
    cause="A ranker was broken or mended on the way, or its novelty wore off.",
    remedy="Find out what changed then, and exclude the span in which the ranker was not as it will be launched.",
)


def _without_scripts(evidence: Evidence, pair: int) -> Iterator[Reread]:
    """Where most pages are like that, it is how these users behave, unless it is a few searches beside many people."""
    if not (scripted := evidence.scripted.get(pair)):
        return
    rest = evidence.summary.total("credit", 0, pair) - reduce(add, (each[1] for each in scripted))
    experiment = evidence.experiment
    shown = min(evidence.supply[experiment.rankers[ranker]].impressions for ranker in experiment.pairs[pair])
    if sum(pages for *_, pages in scripted) < shown / 2 or (len(scripted) <= 3 and rest.units >= 100):
        first = f"the query {scripted[0][0]!r}" if scripted[0][0] else "a search that always has the same rankings"
        others = f" and {counted(len(scripted) - 1, 'other')} like it" * (len(scripted) > 1)
        yield Reread(rest, f"{first}{others}, whose pages nearly all go to one ranker, is left out")


doubt(
    "scripted_queries",
    reread=_without_scripts,
    reading="queries whose pages nearly all go to one ranker are left out",
    cause="A monitor or a script repeats one search and one click, each time as a new unit.",
    remedy="Look at that query. Keep monitors out of the experiment, and start anew.",
)


def _crowded(evidence: Evidence, pair: int) -> Iterator[Reread]:
    credit, taken = (evidence.summary.total(reading, 0, pair) for reading in ("credit", "taken"))
    if sums := crowding.uncrowded(evidence.experiment, credit, taken):
        names = [evidence.experiment.rankers[ranker] for ranker in evidence.experiment.pairs[pair]]
        crowded = names[sums.for_b > credit.for_b]
        yield Reread(sums, f"{crowded} gets back the best items that it lost to rankers that resemble {crowded}")


doubt(
    "crowding",
    reread=_crowded,
    reading="look-alike rankers get back the items that they took from each other",
    cause="On one page, look-alike rankers are each judged by their second best items against another's best.",
    remedy='Run these rankers in a new experiment with the design "duels", where third rankers cannot interfere.',
)
