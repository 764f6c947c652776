import math
import random

import pytest
from msgspec.structs import replace
from scipy.stats import norm

import interleave
from interleave.analysis import analyze
from interleave.analysis.engine import report_on
from interleave.analysis.local import local_log, tables_of
from interleave.base.errors import InputError
from interleave.experiment.definition import DAY
from interleave.records.record_types import FORMAT, Alias, Impression
from tests.traffic import START, event, experiment, impression, traffic

HOUR = 3_600
END = START + 14 * DAY
LATER = END + 30 * DAY


def votes(exp, times, share, name="u", **fields):
    """An impression at each time, with one click: on the challenger's item for that share of them, evenly spread."""
    records = []
    for n, time in enumerate(times):
        page, items = impression(exp, f"{name}{n}", ["ab", "ba"], n, time)
        item = "b" if math.floor((n + 1) * share) > math.floor(n * share) else "a"
        records += [page, event(page, item, position=items.index(item) + 1, **fields)]
    return records


def evenly(count, days=14, since=START):
    return [since + n * days * DAY / count for n in range(count)]


@pytest.fixture(scope="module")
def exp():
    return experiment(end={"days": 14}, credit="team", min_days=0)


@pytest.fixture(scope="module")
def narrow(exp):
    """A lead that only the final look can call."""
    return votes(exp, evenly(1_000), 0.54)


def test_the_looks_split_alpha():
    units, credits = range(1_000), [1] * 540 + [-1] * 460
    early, final = (interleave.preference(units, credits, look=look) for look in ("early", "final"))
    assert early.interval == pytest.approx(interleave.preference(units, credits, alpha=0.01).interval)
    assert final.p_value == pytest.approx(2 * norm.sf(40 / math.sqrt(251)) / 0.8)
    for edge in final.interval:
        squares = 540 * (1 - edge) ** 2 + 460 * edge**2
        assert abs(540 - 1_000 * edge) / math.sqrt(1 + squares) == pytest.approx(norm.isf(0.02))
    for wins in range(500, 580):
        for look in ("early", "final"):
            found = interleave.preference(units, [1] * wins + [-1] * (1_000 - wins), look=look)
            assert (found.p_value < 0.05) == (found.interval[0] > 0.5)
    with pytest.raises(InputError, match="look must be"):
        interleave.preference(units, credits, look="last")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"end": {}}, "either days or impressions"),
        ({"end": {"days": 1, "impressions": 5}}, "either days or impressions"),
        ({"end": {"days": 0}}, "end.days"),
        ({"end": {"days": 1, "wait": "soon"}}, "wait must be"),
        ({"end": {"days": 1, "wait": -1}}, "wait must be"),
        ({"end": {"days": 5}, "min_days": 7}, "min_days"),
    ],
)
def test_a_bad_end_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        experiment(**fields)


def test_the_final_look_comes_once_the_wait_is_over(exp, narrow):
    midway = analyze(exp, narrow[:1_200], as_of=START + 8.5 * DAY)
    assert (midway.look, midway.verdict, midway.end.changes) == ("early", "undecided", START + 9 * DAY)
    assert "day 9 of 14" in midway.next_step and midway.remaining.days == pytest.approx(5.6, abs=0.1)
    waiting = analyze(exp, narrow, as_of=END + 60)
    assert (waiting.look, waiting.verdict, waiting.end.changes) == ("early", "undecided", END + HOUR)
    assert waiting.next_step.startswith("Wait") and waiting.remaining is None
    assert analyze(exp, narrow).look == "early"  # as of its last record
    final = analyze(replace(exp, min_days=14), narrow, as_of=END + HOUR)
    expected = interleave.preference(range(1_000), [1] * 540 + [-1] * 460, look="final")
    assert (final.look, final.winner, final.end.changes) == ("final", "new", None)
    assert final.interval == pytest.approx(expected.interval) == final.metrics[0].interval
    assert final.history[-1].interval == pytest.approx(waiting.interval)
    assert "everyone gets old" in " ".join(str(final).split()) and "everyone gets old" in final._repr_html_()
    assert analyze(experiment(credit="team"), narrow).look == "any"


def test_later_traffic_moves_nothing(exp, narrow):
    stray = votes(exp, [START - 20 * DAY], 1, "stray")
    pages = [each for each in narrow if isinstance(each, Impression)]
    late = votes(exp, evenly(3_000, 25, END), 0.1, "late")
    late += [event(page, "unshown", END + 2 * HOUR, position=9) for page in pages]
    late += [replace(page, time=END + 9, rankings=[["b", "a"], ["a", "b"]]) for page in pages]
    late += [event(replace(page, id=f"lost{n}"), "a", END + 5) for n, page in enumerate(pages)]
    before, after = (analyze(exp, stray + narrow + more, as_of=LATER) for more in ([], late))
    assert (before.look, before.end.ends) == ("final", END)
    assert replace(after, examples=[], accounting=None) == replace(before, examples=[], accounting=None)
    assert analyze(exp, narrow + late).look == "final"


def test_clicks_count_until_the_wait_is_over(exp, narrow):
    page, _ = impression(exp, "last", ["ab", "ba"], time=END - 1)
    reports = [analyze(exp, [*narrow, page, event(page, "b", END + HOUR + late)], as_of=LATER) for late in (0, 1)]
    assert [each.metrics[0].wins for each in reports] == [541, 540]


@pytest.mark.parametrize("days", [3, 10, 13.7])
def test_less_than_the_plan_gets_no_final_look(exp, days):
    report = analyze(exp, votes(exp, evenly(1_000, days), 0.54), as_of=LATER)
    assert (report.look, report.verdict, report.end.day) == ("early", "undecided", math.ceil(days))
    assert "only the whole plan" in report.next_step


def test_pauses_and_long_silences_do_not_count(exp, narrow):
    stopped = replace(exp, state="stopped", pauses=[(END - 60, None)])
    assert analyze(stopped, narrow, as_of=LATER).look == "early"
    assert analyze(replace(stopped, pauses=[(END + 1, None)]), narrow, as_of=LATER).look == "final"
    for away, pauses in ((2, [(START + 7 * DAY, START + 9 * DAY)]), (10, [])):
        records = votes(exp, evenly(500, 7) + evenly(600, 8.4, START + (7 + away) * DAY), 0.54)
        resumed = replace(exp, pauses=pauses)
        assert analyze(resumed, records[:1_200], as_of=LATER).look == "early"
        report = analyze(resumed, records, as_of=LATER)
        assert report.look == "final" and report.counts.impressions == pytest.approx(1_000, abs=2)


def test_a_plan_may_end_in_a_quiet_weekend(exp):
    office = [time for time in evenly(2_000) if (time - START) % DAY < 9 * HOUR and (time - START) // DAY % 7 < 5]
    assert analyze(exp, votes(exp, office, 0.5), as_of=LATER).look == "final"
    week, first = experiment(end={"days": 7}), [time for time in office if time < START + 7 * DAY]
    monday = analyze(week, votes(week, [*first, START + 7 * DAY + 60], 0.5), as_of=LATER)
    assert (monday.look, monday.counts.impressions) == ("final", len(first))


@pytest.mark.parametrize("partitions", [1, 4])
def test_an_end_in_impressions_takes_exactly_the_first(partitions):
    exp = experiment(end={"impressions": 205}, credit="team")
    records = votes(exp, [START + n // 10 for n in range(400)], 0.6)
    shuffled = random.Random(0).sample(records * 2, 2 * len(records))
    with local_log(tables_of(exp, shuffled)) as files:
        report = report_on(exp, files, as_of=LATER, partitions=partitions)
    assert (report.look, report.counts.impressions, report.counts.events) == ("final", 205, 205)
    assert report.end.ends == START + 20
    assert replace(analyze(exp, records[:420], as_of=LATER), accounting=report.accounting) == report
    short = analyze(exp, records[:408] * 2, as_of=LATER)
    assert short.look == "early" and "204 of 205 impressions" in short.next_step
    assert analyze(replace(exp, ended=START + 20), records[:408], as_of=LATER).look == "final"  # after an erasure


def test_an_end_in_impressions_waits_for_min_days():
    exp = experiment(end={"impressions": 100}, min_days=7)
    records = votes(exp, evenly(1_000), 0.9)
    assert analyze(exp, records[:600], as_of=START + 4.2 * DAY).verdict == "undecided"
    report = analyze(exp, records, as_of=LATER)
    assert (report.look, report.winner, report.counts.impressions) == ("final", "new", 500)


def test_purchases_take_their_final_look_once_all_have_settled():
    exp = experiment(end={"days": 14}, credit="team", metrics=[{"event": "purchase", "window": "3d"}, {}])
    records = votes(exp, evenly(1_000), 0.54)
    for page, click in zip(records[::2], records[1::2]):
        delay = 2.9 * DAY if click.item == "b" else 60
        records.append(event(item=click.item, time=page.time + delay, unit=page.unit, type="purchase"))
    waiting = analyze(exp, records, as_of=END + 2.95 * DAY)
    assert (waiting.verdict, [each.look for each in waiting.metrics]) == ("undecided", ["early", "final"])
    assert waiting.end.final_look == END + 3 * DAY
    final = analyze(exp, records, as_of=END + 3 * DAY)
    assert (final.winner, final.metrics[0].wins, final.metrics[0].provisional) == ("new", 540, None)
    guest = [event(item="a", time=START + 99, unit="guest", type="purchase")]
    joined = [Alias(FORMAT, guest="guest", account="u0", time=END + late * DAY) for late in (2, 4)]
    unmatched = [analyze(exp, [*records, *guest, each], as_of=LATER).counts.events_without_click for each in joined]
    assert unmatched == [0, 1]


def test_inconclusive_says_what_it_rules_out(exp):
    report = analyze(exp, votes(exp, evenly(1_000), 0.51), as_of=LATER)
    assert (report.verdict, report.winner, report.remaining) == ("inconclusive", None, None)
    assert "rules out more than 54.3% for new, and more than 52.3% for old" in report.summary
    assert "Inconclusive" in report._repr_html_()
    assert analyze(replace(exp, margin=0.045), votes(exp, evenly(1_000), 0.51), as_of=LATER).verdict == "equivalent"


def test_a_final_look_explains_an_early_lead_that_faded(exp):
    records = votes(exp, evenly(300, 3), 0.75) + votes(exp, evenly(1_100, 11, START + 3 * DAY), 0.44, "v")
    assert analyze(exp, records[:600]).winner == "new"
    report = analyze(exp, records, as_of=LATER)
    assert report.verdict == "inconclusive" and "new was ahead of old at the early look" in report.summary


def test_a_filtered_report_gets_no_final_look(exp, narrow):
    for filters in ({"since": START + 1}, {"until": END - 1}, {"exclude_units": ("u1",)}):
        report = analyze(exp, narrow, as_of=LATER, **filters)
        assert (report.look, report.verdict, report.remaining) == ("early", "undecided", None)
        assert "gets no final look" in " ".join(str(report).split())
    assert analyze(exp, narrow, as_of=LATER, by="day", credit="win").look == "final"


def test_pairs_share_the_final_look():
    exp = experiment(rankers=["a", "b", "c"], end={"impressions": 600}, design="multileave", credit="team")
    records = traffic(exp, 700, rankings=lambda rng: ["abcdef", "cdefab", "efabcd"])
    report = analyze(exp, records, as_of=LATER)
    pair = analyze(replace(exp, alpha=0.15), records, as_of=LATER).pairs[0]
    assert report.verdict == "inconclusive" and "no ranker has beaten all others" in report.summary
    widths = [each.interval[1] - each.interval[0] for each in (report.pairs[0], pair)]
    assert widths[0] / widths[1] == pytest.approx(norm.isf(0.04 / 6) / norm.isf(0.04 / 2), rel=0.02)
