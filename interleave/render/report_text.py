"""A report as plain text, for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from interleave.render import lift_view
from interleave.render.leaderboard_text import leaderboard_text
from interleave.render.learned_text import curve_text
from interleave.render.terminal import printable, table
from interleave.results.report import ArmComparison, Arms, Estimate, Report, Slice
from interleave.results.side import from_one_side
from interleave.stats.lift import Lift
from interleave.wording import direction, left_out, planned_end, sentences
from interleave.wording.figures import lift_span, moment, p_value, percent, round_percent, signed_percent, span

DAYS_SHOWN = 14


def report_text(report: Report) -> str:
    return "\n\n".join(filter(None, _sections(report)))


def progress_line(report: Report) -> str:
    """The interval as a bar on a scale from 0 to 1, with a mark at the tie."""
    low, high = report.interval
    bar = "".join("|" if at == 25 else "=" if low - 0.01 <= at / 50 <= high + 0.01 else "." for at in range(51))
    return f"{report.counts.impressions:>7,} impressions  {bar}  {low:5.1%} to {high:6.1%}  {report.verdict}"


def _sections(report: Report) -> Iterator[str]:
    setup = f"{' vs '.join(report.rankers)} ({report.method}, {report.credit}, {report.state})"
    yield _lines(f"{report.experiment}: {setup}{'  [SIMULATED clicks]' * report.simulated}")
    yield _lines(report.summary, f"Next: {report.next_step}", planned_end.status(report))
    yield _lines(report.filtered.note if report.filtered else "")
    yield _lines(*map(left_out.exclusion_line, report.exclusions), left_out.without_exclusions(report))
    if report.leaderboard and report.counts.impressions and report.verdict != "invalid":
        yield leaderboard_text(report.leaderboard)
    for finding in report.health:
        label = sentences.severity(finding).upper() if finding.voids else sentences.severity(finding)
        yield _lines(f"{label}: {finding.evidence} {sentences.likely_cause(finding)} {finding.next_step}")
    health = "" if report.health else f"Health: {sentences.all_clear(report)}"
    yield _lines(_traffic(report), sentences.accounted(report.accounting), health)
    yield _lines(*(f"{sentences.could_not_check(each)}: {each.cause} {each.next_step}" for each in report.unchecked))
    if report.verdict != "invalid":
        yield from _preferences(from_one_side(report), lift_view.lift_table(report))
    if report.arms:
        yield from _arms(report, report.arms)
    rows = [[moment(each.time), each.id, each.unit, each.query] for each in report.newest]
    yield table([["Newest", "impression", "unit", "query"], *rows], text=(0, 1, 2, 3))
    if report.counts.impressions:
        yield from _offline(report)
    if report.position_bias:
        yield curve_text(report.position_bias)


def _traffic(report: Report) -> str:
    impressions, units, events, contested, *period = sentences.traffic(report).values()
    counts = zip((impressions, units, events), ("impression", "unit", "event"))
    totals = " in ".join(["{}, {} and {}".format(*(f"{n} {noun}{'s' * (n != '1')}" for n, noun in counts)), *period])
    return f"Traffic: {totals}; {contested} of pages contested."


def _preferences(report: Report, lifts: str) -> Iterator[str]:
    other, favoured = report.between
    if report.leaderboard:
        yield _lines(f"{favoured} against {other}:")
    columns = [f"for {favoured}", f"{round_percent(1 - report.alpha)} interval", "p-value", "units"]
    rows = [
        [each.event, *_cells(each), *map("{:,}".format, (each.wins, each.losses, each.ties))] for each in report.metrics
    ]
    yield table([["Metric", *columns, "wins", "losses", "ties"], *rows])
    yield _lines(*map(sentences.added, report.metrics))
    yield _lines(*(sentences.provisional(each, favoured) for each in report.metrics))
    yield _lines(*map(direction.explained, report.metrics))
    yield _lines(*map(sentences.clipped, report.metrics))
    yield _lines(*(sentences.transformed(each, favoured) for each in report.metrics))
    if report.lift_caveat:
        yield f"{lifts}\n{_lines(report.lift_caveat)}"
    if len(report.rankers) > 2:
        pairs = sorted(report.pairs, key=lambda pair: sorted(map(report.standing.index, pair.between)))
        rows = [[" vs ".join(pair.between), *_cells(pair), pair.winner or ""] for pair in pairs]
        yield table([["Pair", "for the second", *columns[1:], "winner"], *rows])
        yield _lines(f"Already beaten: {', '.join(report.beaten) or 'none'}.")
    if len(report.days) > 1:
        yield _slices("Day", columns, report.days[-DAYS_SHOWN:])
    if len(report.days) > DAYS_SHOWN:
        yield _lines(f"These are the last {DAYS_SHOWN} of {len(report.days)} days. A report by day has them all.")
    if any(finding.check == "fading" for finding in report.health):
        yield _slices("A unit's page", columns, report.exposures)
        yield _slices("Week", columns, report.weeks)
    yield _slices(left_out.segments_title(report), columns, report.segments)
    yield _lines(left_out.segments_note(report))
    queries = {
        ranker: ", ".join(repr(each.label[:40]) for each in top) for ranker, top in report.queries.items() if top
    }
    yield _lines(*(f"Queries that favour {ranker} most: {labels}" for ranker, labels in queries.items()))
    if extra := report.exploratory:
        share, interval, *_ = _cells(extra)
        yield _lines(f"By {extra.credit}, {favoured} has {share} ({interval}) against {other}. {extra.caveat}")


def _offline(report: Report) -> Iterator[str]:
    offline = report.offline
    values = [offline.rankers[ranker] | offline.between.get(ranker, {}) for ranker in report.standing]
    rows = [
        [name, *(f"{each[name]:.4f}" if name in each else "" for each in values), spelled]
        for name, spelled in offline.conventions.items()
        if any(name in each for each in values)
    ]
    yield table([["Offline", *report.standing, "conventions"], *rows], text=(0, len(values) + 1))
    judged = sentences.judged_share(offline)
    yield _lines(f"{judged} {offline.agreement}" if offline.judged_queries else "", *offline.notes)


def _arms(report: Report, arms: Arms) -> Iterator[str]:
    yield _lines("Units by arm: " + ", ".join(f"{arm} {units:,}" for arm, units in arms.units.items()))
    header = ["A/B, for each unit", "arm", "mean", "baseline", "difference", "interval"]
    yield table([header, *map(_arm, arms.comparisons)])
    header = ["event", "arm", "converted", "baseline", "lift in rate", "lift in mean"]
    rows = [["all", *_conversion(each)] for each in arms.comparisons]
    rows += [[part.label or "(none)", *_conversion(each)] for part in arms.segments for each in part.comparisons]
    yield table([["Units", *header], *rows], text=(0, 1, 2))
    yield _lines(left_out.arm_segments_note(report, arms))


def _conversion(each: ArmComparison) -> list[str]:
    return [
        each.event,
        each.arm,
        percent(each.rate),
        percent(each.baseline_rate),
        *map(_lift, (each.rate_lift, each.lift)),
    ]


def _lift(each: Lift | None) -> str:
    return f"{signed_percent(each.estimate)} ({lift_span(each.interval)})" if each else ""


def _arm(each: ArmComparison) -> list[str]:
    means = [f"{each.mean:.4g}", f"{each.baseline_mean:.4g} ({each.baseline})"]
    difference = [f"{each.difference:+.3g}", "{:+.3g} to {:+.3g}".format(*each.interval)]
    name = each.event + " (guardrail)" * each.guardrail + ", fewer is better" * (each.better == "fewer")
    return [name, each.arm, *means, *difference]


def _slices(title: str, columns: list[str], slices: Sequence[Slice]) -> str:
    return table([[title, *columns], *([each.label or "(none)", *_cells(each)] for each in slices)])


def _cells(each: Estimate) -> list[str]:
    return [percent(each.preference), span(each.interval), p_value(each.p_value), f"{each.units:,}"]


def _lines(*paragraphs: str) -> str:
    return "\n".join(fill(printable(each), 100, subsequent_indent="  ") for each in paragraphs if each)
