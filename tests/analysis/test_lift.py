import random

import msgspec
import pytest

import interleave
from interleave.analysis import analyze
from interleave.analysis.engine import analysis_of, report_on
from interleave.analysis.inspection import inspect
from interleave.analysis.local import local_log, tables_of
from interleave.base.errors import InputError
from interleave.experiment.definition import DAY
from interleave.records.arrow_tables import from_records
from interleave.records.record_types import Impression
from interleave.records.table_checks import all_valid
from interleave.stats.lift import LiftSums
from tests.traffic import START, event, experiment, impression, traffic

PAGES = ["abcdef", "fedcba"]


def whole(**fields):
    return experiment(method="counterfactual", **fields)


def test_the_lift_is_that_of_each_units_clicks_and_searches():
    exp = whole()
    log = traffic(exp, 3_000, {"a": 0.3, "f": 0.6}, units=700)
    pages = {each.id: each for each in log if isinstance(each, Impression)}
    rows = {page.unit: [0, 0, 0, 0] for page in pages.values()}
    for each in log:
        page = each if isinstance(each, Impression) else pages[each.impression]
        rows[page.unit][2 * (page.shown[0] == "f") + (each is page)] += 1
    report, expected = analyze(exp, log), LiftSums.of(*zip(*rows.values())).lift()
    lift = report.metrics[0].lift
    assert [lift.estimate, *lift.interval] == pytest.approx([expected.estimate, *expected.interval])
    harmonic = sum(1 / rank for rank in range(2, 6)) / 10
    assert 0 < lift.interval[0] < (0.6 + 0.05 + harmonic) / (0.3 + 0.1 + harmonic) - 1 < lift.interval[1]
    assert (report.winner, report.health) == ("new", [])
    assert "return visits" in report.lift_caveat and "Lift per search" in str(report)
    assert f"{lift.estimate:+.1%}" in report._repr_html_()
    with local_log(tables_of(exp, log)) as files, analysis_of(exp, files) as analysis:
        assert report_on(exp, files, partitions=4).metrics == report.metrics
        assert inspect(analysis, log[0].id).shown_by == {"a": "old", "f": "new"}[log[0].shown[0]]


def test_mixed_pages_give_no_lift():
    report = analyze(experiment(), traffic(experiment(), 100))
    assert (report.metrics[0].lift, report.lift_caveat) == (None, None)
    assert "Lift per search" not in str(report)


def test_later_pages_belong_to_their_search_even_where_a_ranker_then_fails():
    exp, log = whole(), []
    for n in range(400):
        page, items = impression(exp, f"u{n}", PAGES, n, length=2)
        log += [page, event(page, items[0])]
        if page.shown_by:
            later, items = impression(exp, f"u{n}", [PAGES[0], None] if n % 2 else PAGES, n, length=2, offset=2)
            log += [later, event(later, items[0])]
    assert analyze(exp, log).metrics[0].lift.estimate == pytest.approx(1)


def test_searches_with_a_failed_ranker_count_for_neither():
    exp, log = whole(), []
    for n in range(900):
        fails = n % 3 == 0
        page, items = impression(exp, f"u{n}", [PAGES[0], None] if fails else PAGES, n, length=3)
        later, more = impression(exp, f"u{n}", PAGES, n, length=3, offset=3)
        log += [page, *(event(page, item) for item in items[: 1 + 2 * fails])]
        log += [later, event(later, more[0])] * (fails and later.shown_by)
    report = analyze(exp, log)
    assert report.metrics[0].lift.estimate == pytest.approx(0)
    assert [finding.check for finding in report.health] == ["ranker_failures"]


def test_an_empty_page_is_a_search_without_clicks():
    exp = whole()
    log = traffic(exp, 4_000, rankings=lambda rng: ["abc", "abc" if rng.random() < 0.6 else ""])
    report = analyze(exp, log)
    assert report.metrics[0].lift.interval[0] < -0.4 < report.metrics[0].lift.interval[1] < -0.25
    assert [finding.check for finding in report.health] == ["short_rankings"]


def test_a_ranker_that_wins_only_where_it_answers_is_not_named():
    exp = whole()
    log = traffic(exp, 6_000, {"a": 0.4, "b": 0.6}, rankings=lambda rng: ["ab", "ba" if rng.random() < 0.5 else ""])
    report = analyze(exp, log)
    assert report.interval[0] > 0.5 and report.winner is None
    assert "coverage" in [finding.check for finding in report.health]


def test_pages_that_go_unlogged_for_one_ranker_void_the_verdict_even_if_they_are_empty():
    exp = whole()
    log = traffic(exp, 2_000, rankings=lambda rng: ["abc", "cba" if rng.random() < 0.5 else ""])
    report = analyze(exp, [each for each in log if not isinstance(each, Impression) or each.page])
    assert (report.verdict, report.health[0].check) == ("invalid", "exposure")


def orders(exp, values, searches=600):
    """Each search buys its page's first items, for the values that `values(shown_by, n)` gives."""
    log = []
    for n in range(searches):
        page, items = impression(exp, f"u{n}", PAGES, n, START + n * 600)
        bought = zip(items, values(page.shown_by, n))
        log += [page, *(event(page, item, type="purchase", value=value) for item, value in bought)]
    return log


def test_only_settled_searches_count_in_capped_value_and_in_number():
    exp = whole(metrics=[{"event": "purchase", "cap": 100, "window": DAY}])
    settled = 599 - DAY // 600
    log = orders(exp, lambda side, n: [[40], [10, 500] if n <= settled else []][side])
    [metric] = analyze(exp, log).metrics
    assert (metric.lift.estimate, metric.count_lift.estimate) == pytest.approx((110 / 40 - 1, 1))


def test_duels_give_the_lift_of_the_pair_that_is_shown():
    exp = whole(rankers=["old", "poor", "new"])
    log = traffic(exp, 4_000, {"a": 0.3, "b": 0.1, "c": 0.6}, rankings=lambda rng: "abc")
    report = analyze(exp, log)
    assert set(report.between) < set(exp.rankers) and report.between[1] == "new"
    assert report.metrics[0].lift.estimate == pytest.approx({"old": 1, "poor": 5}[report.between[0]], rel=0.25)


def test_plain_arms_show_their_ranker_and_stay_out_of_the_lift():
    exp, log = whole(arms={"mixed": 1, "old": 1, "new": 1}), []
    for n in range(300):
        page, items = impression(exp, f"u{n}", PAGES, n)
        page.check(exp)
        assert page.arm == "mixed" or items == list(PAGES[page.arm == "new"])
        log += [page, *(event(page, item) for item in items[: 3 if page.arm == "new" else 1])]
    assert analyze(exp, log).metrics[0].lift.estimate == pytest.approx(0)


@pytest.mark.parametrize("method", ["counterfactual", "team_draft"])
def test_a_record_must_say_truly_whose_page_it_is(method):
    exp = experiment(method=method)
    page, _ = impression(exp, "u", PAGES)
    assert all_valid("impressions", from_records("impressions", [page]), exp)
    for wrong in {None, 0, 1} - {page.shown_by}:
        changed = msgspec.structs.replace(page, shown_by=wrong)
        assert not all_valid("impressions", from_records("impressions", [changed]), exp)
        with pytest.raises(InputError, match="shown_by"):
            changed.check(exp)


def test_a_transform_weighs_by_square_roots_and_warns_where_revenue_leans_the_other_way():
    metric = {"event": "purchase", "cap": 100, "window": 10}
    exp, rng = whole(metrics=[metric | {"transform": "sqrt"}]), random.Random(0)
    log = orders(exp, lambda side, n: [25] if side else [100] * (rng.random() < 0.3), 3_000)
    report, plain = analyze(exp, log), analyze(whole(metrics=[metric]), log)
    pages = {each.id: each for each in log if isinstance(each, Impression)}
    bought = [(pages[each.impression], each) for each in log if not isinstance(each, Impression)]
    bought = [(page, each) for page, each in bought if each.time <= page.time + 5 < log[-1].time]
    credits = [interleave.credit(page.mix(exp), {each.item: (each.value / 100) ** 0.5}) for page, each in bought]
    assert report.preference == pytest.approx(interleave.preference(range(len(bought)), credits).estimate, abs=1e-3)
    assert (report.winner, [finding.check for finding in report.health]) == ("new", ["transform"])
    assert report.metrics[0].by_value.preference == plain.preference < 0.5
    assert report.metrics[0].lift == plain.metrics[0].lift
    assert "square root" in str(report) and "square root" in report._repr_html_()


def test_a_transform_needs_a_cap_and_a_metric():
    with pytest.raises(InputError, match="needs a cap"):
        experiment(metrics=[{"event": "purchase", "transform": "sqrt"}])
    with pytest.raises(InputError, match="guardrail"):
        experiment(guardrails=[{"event": "basket", "cap": 5, "transform": "sqrt"}], arms={"mixed": 1, "old": 1})


def test_a_bot_counts_for_its_first_searches_only():
    exp, log = whole(), []
    for n in range(400):
        page, items = impression(exp, "bot", PAGES, n, START + n)
        log += [page, *(event(page, item) for item in items[: 1 + (n >= 100) * page.shown_by])]
    assert analyze(exp, log).metrics[0].lift.estimate == pytest.approx(0)


def test_traffic_after_a_planned_end_does_not_move_the_lift():
    exp = msgspec.structs.replace(whole(end={"impressions": 1_000}), created=START)
    planned, more = (traffic(exp, searches, {"a": 0.3, "f": 0.6}) for searches in (1_000, 1_500))
    at_the_end, later = (analyze(exp, log, as_of=START + 9 * DAY) for log in (planned, more))
    assert later.look == "final"
    assert later.metrics[0].lift == at_the_end.metrics[0].lift == analyze(whole(), planned).metrics[0].lift
