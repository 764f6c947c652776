"""Every event is credited, or counted under one cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from interleave.analysis import analyze
from interleave.analysis.engine import analysis_of, report_on
from interleave.analysis.local import local_log
from interleave.experiment.definition import DAY, TESTER
from interleave.experiment.exclusions import NewExclusion
from interleave.records.arrow_tables import from_records
from interleave.records.record_types import FORMAT, PREVIEW, Alias, Drops
from tests.analysis.untidy_logs import GUARDRAILS, METRICS, untidy_log
from tests.traffic import START, event, experiment, impression

SHOP = experiment(metrics=[{"event": "purchase", "window": "1d", "cap": 100}], credit="team")


def causes(report):
    return {each.cause: each.events for each in report.accounting.uncredited}


def report_of(exp, log, **options):
    with local_log((kind, from_records(kind, records)) for kind, records in log.items()) as files:
        return report_on(exp, files, as_of=START + 99 * DAY, **options)


def clicked(*units):
    pages = [impression(SHOP, unit, ["ab", "ba"])[0] for unit in units]
    return {"impressions": pages, "events": [event(page, "b") for page in pages]}


def order(unit, delay=60, id=None, value=50):
    return event(None, "b", START + delay, id, type="purchase", unit=unit, value=value)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    awkward=st.booleans(),
    end=st.sampled_from([None, {"days": 4}, {"impressions": 50}]),
    excluded=st.sampled_from([None, {"unit": "bot"}, {"since": START, "until": START + DAY}]),
    shared=st.booleans(),
)
def test_what_was_accepted_is_what_was_credited_and_what_has_a_cause(seed, awkward, end, excluded, shared):
    metrics = METRICS + [{"name": "all", "weights": {"click": 1, "cart": 2}}] * shared
    exp = experiment(metrics=metrics, guardrails=GUARDRAILS, arms={"mixed": 3, "old": 1}, end=end, offline=[])
    exp.exclusions = [NewExclusion(reason="-", **excluded).recorded("1", START)] if excluded else []
    log = untidy_log(exp, seed, 90, broken=True, awkward=awkward)
    log["events"] += log.pop("site_events")  # so that all are this experiment's
    report = report_of(exp, log)
    assert report.accounting.credited + sum(causes(report).values()) == len(log["events"]) == report.accounting.accepted
    assert causes(report)["repeats"] >= len(log["events"]) // 7


def test_events_by_unit_that_earn_nothing_each_have_their_cause():
    sent = [order("ann"), order("ann"), order("BOB "), order("stranger"), order("cem", -5 * 3_600), order("dan", -DAY)]
    report = report_of(SHOP, clicked("ann", "bob", "cem", "dan") | {"site_events": sent})
    expected = ["repeats", "of_misspelled_units", "of_unknown_units", "before_click", "before_first_page"]
    assert causes(report) == dict.fromkeys(expected, 1) | {"of_other_types": 4}
    assert (report.accounting.accepted, report.accounting.credited, report.counts.events_without_click) == (10, 1, 2)
    assert "letter case" in next(each.evidence for each in report.health if each.check == "unit_spelling")
    assert "1 of misspelled units" in " ".join(str(report).split())


@pytest.mark.parametrize(("id", "units", "counted"), [("7", "ab", 2), ("(not set)", "aa", 2), ("7", "aa", 1)])
def test_an_id_stands_for_one_event_of_one_person(id, units, counted):
    orders = [order(unit, 60 + n, id) for n, unit in enumerate(units)]
    assert report_of(SHOP, clicked("a", "b") | {"site_events": orders}).accounting.credited == counted


@pytest.mark.parametrize(("account", "guests"), [("None", 3), ("undefined", 3), ("0", 60)])
def test_guests_of_an_account_that_is_nobodys_stay_apart(account, guests):
    units = [f"guest{n}" for n in range(guests)]
    aliases = [Alias(FORMAT, unit, account, START) for unit in units]
    report = report_of(SHOP, clicked(*units) | {"site_events": list(map(order, units)), "aliases": aliases})
    assert report.metrics[0].units == guests
    assert [(each.check, each.unit) for each in report.health] == [("shared_account", account)]


def test_a_click_that_arrives_a_moment_after_its_purchase_earns_it():
    log = clicked("ann")
    log["events"] = [event(log["impressions"][0], "b", START + 30)]
    assert [report_of(SHOP, log | {"site_events": [order("ann", at)]}).metrics[0].units for at in (10, -10)] == [1, 0]


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_reloaded_page_answers_to_both_search_ids_and_a_shared_id_to_none(partitions):
    exp = experiment()
    page, *others = (impression(exp, unit, ["ab", "ba"])[0] for unit in "wxyz")
    pages = [replace(page, search_id="first"), replace(page, search_id="reload")]
    pages += [replace(each, search_id="shoes") for each in others]
    clicks = [event(None, "a", START + 5, id, search_id=id) for id in ("reload", "shoes")]
    report = report_of(exp, {"impressions": pages, "events": clicks}, partitions=partitions)
    assert (report.accounting.credited, causes(report)) == (1, {"without_impression": 1})


def test_the_share_of_clipped_values_is_told():
    units = [f"u{n}" for n in range(40)]
    orders = [order(unit, value=50 if n < 4 else 5_000) for n, unit in enumerate(units)]
    report = report_of(SHOP, clicked(*units) | {"site_events": orders})
    assert (report.metrics[0].clipped, [each.check for each in report.health]) == (0.9, ["clipped_values"])
    assert "90% of the purchase values lie above the cap" in str(report)


def test_refusals_are_counted_by_cause():
    drops = [Drops(FORMAT, str(n), START, events=2, cause="bad position", type="click") for n in (1, 1, 2)]
    report = analyze(SHOP, [*drops, Drops(FORMAT, "3", START, impressions=1)])
    found = [(each.records, each.cause, each.count) for each in report.accounting.refused]
    assert found == [("events", "bad position", 4), ("impressions", "not given", 1)]


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_previews_events_reach_nothing_but_the_accounting(partitions):
    real = clicked("ann", "bob") | {"site_events": [order("ann")], "aliases": [Alias(FORMAT, "tess", "staff", START)]}
    made = [impression(SHOP, unit, ["ab", "ba"], "p", START - DAY)[0] for unit in ("tess", "ann")]
    pages = [replace(made[0], id=PREVIEW + made[0].id, search_id="s1"), made[1]]  # a stale client sends no prefix
    later = START + 5 * DAY
    events = [event(page, "b", later) for page in [*pages, replace(made[1], id=f"{PREVIEW}lost")]]
    events.append(event(None, "b", later, "by search", search_id="s1"))
    orders = [order(unit, 5 * DAY) for unit in ("tess", "staff")]
    both = real | {"previews": pages, "events": real["events"] + events, "site_events": real["site_events"] + orders}
    with local_log((kind, from_records(kind, records)) for kind, records in real.items()) as files:
        expected = report_on(SHOP, files)
    with local_log((kind, from_records(kind, records)) for kind, records in both.items()) as files:
        found = report_on(SHOP, files, partitions=partitions)
    assert causes(found) == causes(expected) | {"of_previews": 6}
    assert replace(found, accounting=expected.accounting) == expected


def test_a_previews_page_among_records_is_no_impression():
    page = impression(SHOP, "tess", ["ab", "ba"])[0]
    pages = [replace(page, id=PREVIEW + page.id), replace(page, unit=TESTER)]
    report = analyze(SHOP, [*pages, *(event(each, "b") for each in pages)])
    assert (report.counts.impressions, causes(report)) == (0, {"of_previews": 2})


@pytest.mark.parametrize(
    ("previewed", "refused", "excused"),
    [(-9, -5, True), (-9, 5, False), (-3, -5, False), (None, -5, False), (None, DAY, False), (None, DAY + 1, True)],
)
def test_what_is_refused_during_previews_or_after_the_last_window_casts_no_doubt(previewed, refused, excused):
    log = clicked("ann") | {"drops": [Drops(FORMAT, "1", START + refused, events=2, cause="bad item", type="click")]}
    log["previews"] = [impression(SHOP, "tess", ["ab", "ba"], time=START + previewed)[0]] if previewed else []
    tables = ((kind, from_records(kind, records)) for kind, records in log.items())
    with local_log(tables) as files, analysis_of(SHOP, files) as analysis:
        assert analysis.credited.whole.counted_by("refused") == {("events", "bad item", "click", excused): 2}
