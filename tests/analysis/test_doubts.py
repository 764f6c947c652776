"""No ordinary mistake names a wrong winner, and a healthy launch still gets its verdict."""

import pytest
from msgspec.structs import replace

from interleave.analysis import analyze
from interleave.analysis.verdict.doubts import DOUBTS, doubt
from interleave.experiment.definition import DAY
from interleave.experiment.exclusions import NewExclusion
from interleave.records.record_types import Event, Impression
from simulations.mistaken_worlds import world
from tests.traffic import START, event, experiment, impression, traffic

LIKES_NEW = {"f": 0.8}


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("sold_out", "positions"),
        ("sold_out_in_app", "positions"),
        ("cached_page", "cached_pages"),
        ("variant_ids", "unshown_items"),
        ("refused_clicks", "drops"),
        ("early_orders", "clock"),
        ("slow_clock", "clock"),
        ("orders_sent_twice", "retries"),
        ("shared_unit", "dominant_unit"),
        ("mended_ranker", "time_span"),
        ("unlogged_region", "missing_impressions"),
        ("values_in_cents", "clipped_values"),
        ("undefined_impression", "missing_impressions"),
        ("misspelled_type", "type_spelling"),
        ("orders_without_value", "missing_values"),
    ],
)
def test_a_mistake_that_fakes_a_lead_is_named_with_both_figures(name, check):
    strength, positions = (0.8, True) if name == "variant_ids" else (None, None)
    report = analyze(*world(name, "equal", strength, positions=positions))
    assert not report.interval[0] <= 0.5 <= report.interval[1]
    assert (report.verdict, report.winner, report.beaten) == ("undecided", None, [])
    [finding] = [each for each in report.health if each.check == check]
    assert finding.doubt.preference == report.preference != finding.doubt.other_preference
    assert f"{max(report.preference, 1 - report.preference):.1%}" in finding.evidence


def test_a_monitor_with_fresh_units_decides_nothing():
    report = analyze(*world("monitor", "equal", 0.1, searches=6_000))
    assert (report.winner, [each.check for each in report.health]) == (None, ["scripted_queries"])
    assert "'q0'" in report.summary


@pytest.mark.parametrize(("query", "monitors"), [("", 150), ("monitor {}", 150), ("monitor", 1_500)])
def test_a_monitor_is_found_without_its_query_and_where_it_outnumbers_the_users(query, monitors):
    exp = experiment()
    records = traffic(exp, 600)
    for n in range(monitors):
        page, _ = impression(exp, f"m{n}", ["wxyz", "zyxw"], n, START + n * 36_000 / monitors, query.format(n))
        records += [page, event(page, "z")]
    report = analyze(exp, records)
    assert report.interval[0] > 0.5
    assert (report.winner, [each.check for each in report.health]) == (None, ["scripted_queries"])


def test_a_query_with_one_right_answer_is_no_script():
    exp = experiment()
    records = traffic(exp, 2_000, units=400, spacing=18)
    for n in range(400):
        page, _ = impression(exp, f"u{n}", ["wxy", "zwx"], n, START + n * 90, "log in")
        records += [page, event(page, "z")]
    assert analyze(exp, records).winner == "new"


@pytest.mark.parametrize(
    ("wrong", "check"),
    [
        (lambda page: {"impression": None, "search_id": page.search_id.upper()}, "missing_impressions"),
        (lambda page: {"impression": None, "search_id": "null"}, "missing_impressions"),
        (lambda page: {"impression": None, "unit": page.unit}, "clicks_without_page"),
        (lambda page: {"time": page.time + 30 * DAY}, "clock"),
        (lambda page: {"impression": None, "search_id": f"outside-{page.id}"}, None),
    ],
)
def test_clicks_that_reach_no_slot_hold_a_lead_back_unless_their_search_may_be_outside(wrong, check):
    exp = experiment()
    phones = traffic(exp, 900, {"a": 0.8}, seed=1, spacing=40)
    pages = {each.id: replace(each, search_id=f"s{each.id}") for each in phones if type(each) is Impression}
    clicks = [replace(each, **wrong(pages[each.impression])) for each in phones if type(each) is Event]
    others = [
        replace(each, unit=f"web {each.unit}") if type(each) is Impression else each
        for each in traffic(exp, 600, LIKES_NEW)
    ]
    report = analyze(exp, [*others, *pages.values(), *clicks])
    assert (report.winner, [each.check for each in report.health]) == ((None, [check]) if check else ("new", []))


def test_the_orders_of_a_cached_page_do_not_share_one_cap():
    exp, records = experiment(metrics=[{"event": "purchase", "window": "1h", "cap": 100}]), []
    for n in range(300):
        page, _ = impression(exp, f"u{n}", ["ab", "ba"], n, START + n * 60)
        records.append(page)
        for viewer, item in enumerate("a" * 8 if n % 4 == 0 else "b"):
            at = page.time + 10 * viewer
            records += [
                event(page, item, at),
                event(page, item, at + 5, str(viewer), type="purchase", value=70 + viewer),
            ]
    report = analyze(exp, records, as_of=START + DAY)
    assert report.interval[0] > 0.5
    assert (report.winner, [each.check for each in report.health]) == (None, ["cached_pages"])


def test_heartbeats_are_no_retries():
    exp, records = experiment(metrics=[{"event": "watch", "window": "1h", "cap": 600}]), []
    for n in range(400):
        page, _ = impression(exp, f"u{n}", ["ab", "ba"], n, START + n * 60)
        beats = enumerate("b" * 6 if n % 2 else "aa")
        records += [
            page,
            *(event(page, item, page.time + 10 * at, f"{n}-{at}", type="watch", value=10) for at, item in beats),
        ]
    assert analyze(exp, records, as_of=START + DAY).winner == "new"


def test_a_ranker_that_is_broken_for_two_hours_does_not_retire():
    exp, _ = world("broken_in_duels", "B", searches=6_000)
    assert "B" not in exp.retired


@pytest.mark.parametrize("name", ["lost_pages", "other_surfaces", "repeated_clicks", "heavy_users", "random_failures"])
def test_a_healthy_launch_gets_its_winner(name):
    assert analyze(*world(name, "B", searches=40_000 if name == "random_failures" else 16_000)).winner == "B"


def test_a_winner_needs_positions_or_trust():
    exp = experiment()
    bare = [replace(each, position=None) if type(each) is Event else each for each in traffic(exp, 600, LIKES_NEW)]
    report = analyze(exp, bare)
    assert (report.verdict, report.health[0].doubt.other_preference) == ("undecided", None)
    assert "trust_positions" in report.next_step
    assert analyze(replace(exp, trust_positions=True), bare).winner == "new"
    assert (
        analyze(replace(exp, margin=0.45), [each for each in bare if type(each) is Impression]).verdict == "undecided"
    )


def test_a_small_part_with_positions_need_not_give_a_verdict_of_its_own():
    exp = experiment()
    records = traffic(exp, 800, LIKES_NEW)
    checked = [each for each in records if type(each) is Impression][:50]
    ids = {page.id for page in checked}
    some = [
        replace(each, position=None) if type(each) is Event and each.impression not in ids else each for each in records
    ]
    assert analyze(exp, checked + [each for each in records if getattr(each, "impression", "") in ids]).winner is None
    assert analyze(exp, some).winner == "new"


def test_one_testers_thousand_clicks_hold_nothing_back():
    exp = experiment()
    page, _ = impression(exp, "tester", ["abcdef", "fedcba"], "test")
    clicks = [event(page, "a", START + 5 * n, id="same") for n in range(1_000)]
    assert analyze(exp, [*traffic(exp, 600, LIKES_NEW), page, *clicks]).winner == "new"


def test_a_bot_that_always_clicks_one_way_holds_nothing_back():
    exp = experiment()
    bot = traffic(exp, 2_000, {"a": 1} | dict.fromkeys("bcdef", 0), units=1, seed=1, spacing=18)
    bot = [replace(each, unit="bot", query="") if type(each) is Impression else each for each in bot]
    assert analyze(exp, traffic(exp, 600, LIKES_NEW) + bot).winner == "new"


def test_a_plug_in_adds_a_doubt(monkeypatch):
    monkeypatch.setattr(DOUBTS, "_entries", dict(DOUBTS._entries))
    exp = experiment()
    records = traffic(exp, 600, LIKES_NEW)
    doubt(
        "hasty",
        events="counted AND (time > shown_at + 10 OR context ->> 'device' = 'tv')",
        reading="hasty clicks are left out",
        cause="They may be slips.",
        remedy="Move the list away from the button.",
    )
    report = analyze(exp, records)
    assert (report.verdict, [each.check for each in report.health]) == ("undecided", ["hasty"])
    assert "if hasty clicks are left out" in report.summary
    assert report.next_step == "Move the list away from the button."


def test_a_verdict_on_less_than_a_week_names_its_days():
    exp = experiment()
    short, long = (analyze(exp, traffic(exp, 600, LIKES_NEW, spacing=each)) for each in (300, 1_100))
    assert (short.winner, long.winner) == ("new", "new")
    assert short.summary.endswith("It covers only Tuesday to Friday (UTC).")
    assert short.next_step.startswith("See a whole week first")
    assert long.next_step.startswith("Move on with new") and "covers" not in long.summary


def test_a_week_is_waited_for_but_the_lead_is_told():
    exp = experiment(end={"days": 14})
    report = analyze(exp, traffic(exp, 900, {"a": 0.8}))
    assert (report.verdict, report.winner, report.early_winner) == ("undecided", None, "old")
    assert "waits for 7 days, though old leads clearly" in report.next_step


def test_the_week_counts_only_days_that_ran_and_have_settled():
    bought = experiment(end={"days": 14}, metrics=[{"event": "purchase"}])
    records = traffic(bought, 2_000, LIKES_NEW, spacing=360)
    records += [replace(each, type="purchase") for each in records if type(each) is Event]
    early, later = (analyze(bought, records, as_of=START + days * DAY) for days in (9, 14.1))
    assert (early.winner, early.early_winner, later.winner) == (None, "new", "new")
    assert early.days_covered == pytest.approx(2, abs=0.01)
    assert "7 days of settled pages" in early.next_step

    paused = replace(experiment(min_days=7), pauses=[(START + 2 * DAY, START + 5 * DAY)])
    records = traffic(paused, 2_000, LIKES_NEW, spacing=360)
    records = [each for each in records if not 2 * DAY < each.time - START < 5 * DAY]
    assert analyze(paused, records).winner is None
    told = analyze(replace(paused, min_days=0), records).summary
    assert told.endswith("It covers only Tuesday to Thursday, Sunday to Thursday (UTC).")


@pytest.mark.parametrize("design", ["duels", "multileave", "challengers"])
def test_many_rankers_have_a_report_before_their_first_page(design):
    assert analyze(experiment(rankers=list("abc"), design=design), []).summary == "Undecided: no impressions yet."


def test_a_part_of_a_void_experiment_is_void_if_it_holds_the_bad_hours():
    exp = experiment()
    records = traffic(exp, 1_500, LIKES_NEW)
    pages = {each.id: each for each in records if type(each) is Impression}
    bad = START + 10 * 3_600, START + 16 * 3_600

    def as_sent(click):
        page = pages[click.impression]
        if not bad[0] <= page.time < bad[1]:
            return click
        return replace(click, position=None if page.context["device"] == "phone" else click.position + 1)

    records = [as_sent(each) if type(each) is Event else each for each in records]
    asked = [{}, {"where": {"device": "phone"}}, {"until": bad[0] - 3_600}]
    assert [analyze(exp, records, **each).verdict for each in asked] == ["invalid", "invalid", "winner"]


def test_the_final_look_waits_for_the_last_days_clicks():
    exp = experiment(end={"days": 7})
    records = traffic(exp, 1_010, LIKES_NEW, spacing=600)
    on_time = [each for each in records if type(each) is Impression or each.time < START + 6 * DAY]
    waiting, whole = (analyze(exp, each, as_of=START + 30 * DAY) for each in (on_time, records))
    assert (waiting.look, whole.look) == ("early", "final")
    [late] = [each for each in waiting.health if each.check == "late_events"]
    exp.exclusions = [NewExclusion(reason="lost", since=late.since, until=late.until).recorded("1", START)]
    assert analyze(exp, on_time, as_of=START + 30 * DAY).look == "final"


def test_progress_counts_what_the_end_counts():
    exp = experiment(end={"impressions": 100})
    exp.exclusions = [NewExclusion(reason="bot", unit="u0").recorded("1", START)]
    report = analyze(exp, traffic(exp, 120, units=3), as_of=START + DAY)
    assert (report.end.over, report.end.impressions_so_far) == (True, 100)
    assert report.counts.impressions < 80
