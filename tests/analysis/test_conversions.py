import random

import pytest

from interleave.analysis import analyze
from interleave.analysis.engine import analysis_of, report_on
from interleave.analysis.inspection import inspect
from interleave.analysis.local import local_log, tables_of
from interleave.records.arrow_tables import from_records
from interleave.records.record_types import FORMAT, Alias, Impression
from tests.traffic import START, event, experiment, impression

DAY = 86_400
SHOP = experiment(credit="paired", metrics=[{"event": "purchase", "window": "3d", "cap": 100}, {"event": "click"}])


def shown(unit, favoured, day=0):
    """A page on which the item x belongs to the favoured ranker."""
    rankings = ["xa", "by"] if favoured == "old" else ["by", "xa"]
    return impression(SHOP, unit, rankings, seed=f"{favoured}{day}", time=START + day * DAY)[0]


def purchase(unit, day, value=50, id=None, item="x"):
    return event(None, item, START + day * DAY, id, unit=unit, type="purchase", value=value)


def earned(records, site=(), exp=SHOP):
    """The credit of each impression that has any, in order of time."""
    tables = [*tables_of(exp, reversed(records)), ("site_events", from_records("site_events", site))]
    pages = sorted((each for each in records if isinstance(each, Impression)), key=lambda page: page.time)
    with local_log(tables) as files, analysis_of(exp, files) as analysis:
        credits = [inspect(analysis, page.id).credit["old vs new"] for page in pages]
        return [credit for credit in credits if credit], report_on(exp, files).counts


def test_a_purchase_goes_to_the_first_click_within_the_window():
    too_old, first, second, unclicked = (
        shown("u", "old", 0),
        shown("u", "new", 2),
        shown("u", "old", 3),
        shown("u", "old", 3.5),
    )
    clicks = [event(page, "x") for page in (too_old, first, second)]
    assert earned([too_old, first, second, unclicked, *clicks, purchase("u", 4)])[0] == [0.5]


def test_a_purchase_without_an_earlier_click_is_counted_apart():
    page = shown("u", "new", 1)
    credits, counts = earned([page, event(page, "x"), purchase("u", 0.5), purchase("u", 2, item="b"), purchase("v", 2)])
    assert (credits, counts.events_without_click, counts.events) == ([], 3, 4)


@pytest.mark.parametrize(
    ("orders", "credit"),
    [
        ([("o1", 30), ("o1", 30), ("o2", 40)], 0.7),
        ([("o1", 900)], 1),
        ([("o1", 900), ("refund", -900)], None),
        ([("o1", 80), ("refund", -20)], 0.6),
        ([("o1", 80), ("o1", -20), ("o1", -20)], 0.6),
        ([("o1", 30), ("refund", -500)], None),
        ([("refund", -500)], None),
    ],
)
def test_values_are_summed_over_distinct_ids_and_capped(orders, credit):
    page = shown("u", "new")
    events = [purchase("u", 1, value, id) for id, value in orders]
    assert earned([page, event(page, "x"), *events])[0] == ([pytest.approx(credit)] if credit else [])


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("values", "credits", "lone_refunds"),
    [
        ([59], [1], 0),
        ([None], [1], 0),
        ([59, -59], [], 0),
        ([0.1, 0.2, -0.3], [], 0),
        ([None, -59], [], 0),
        ([59, -20], [1], 0),
        ([59, 59, -59], [1], 0),
        ([-59], [], 1),
    ],
)
def test_without_a_cap_a_refund_earns_nothing_and_a_full_one_takes_the_purchase_back(
    values, credits, lone_refunds, named
):
    exp, page = experiment(credit="paired", metrics=[{"event": "purchase", "window": "3d"}]), shown("u", "new")
    days = [1 + n / 10 if n == 0 or value > 0 else 20 for n, value in enumerate(values)]
    events = [purchase("u", day, value, f"o{n}") for n, (day, value) in enumerate(zip(days, values))]
    if named:
        events = [event(page, "x", each.time, each.id, type="purchase", value=each.value) for each in events]
    found, counts = earned([page, event(page, "x"), *events], exp=exp)
    assert (found, counts.events_without_purchase) == (credits, lone_refunds)


def test_one_order_id_may_cover_several_items():
    page = impression(SHOP, "u", ["abcd", "wxyz"])[0]
    lines = [purchase("u", 1, 20, "order", item) for item in "wx"]
    assert earned([page, event(page, "w"), event(page, "x"), *lines])[0] == [pytest.approx(0.4)]


def test_a_purchase_may_name_its_impression_without_a_click():
    page = shown("u", "old")
    credits, counts = earned([page, event(page, "x", type="purchase", value=25), event(page, "b", type="purchase")])
    assert (credits, counts.events_without_value) == ([-0.25], 1)


def test_an_alias_joins_a_guests_click_to_the_accounts_purchase_but_not_the_units():
    pages = [shown("guest", "new"), shown("account", "new", 1)]
    records = [*pages, event(pages[0], "x")]
    assert earned(records, [purchase("account", 2)])[0] == []
    credits, counts = earned([Alias(FORMAT, "guest", "account", START), *records], [purchase("account", 2)])
    assert (credits, counts.units) == ([0.5], 2)


def test_the_sites_events_count_only_for_units_that_the_experiment_saw():
    page = shown("u", "new", 1)
    credits, counts = earned([page, event(page, "x")], [purchase("u", 2), purchase("u", 0), purchase("stranger", 2)])
    assert (credits, counts.events) == ([0.5], 2)


def test_equal_rankers_stay_level_when_users_buy_days_after_seeing_an_item_on_several_pages():
    """After a click, the new ranker moves the item up, so the last page that showed it is always the new ranker's."""
    winners = 0
    for run in range(8):
        rng, records = random.Random(run), []
        for n in range(300):
            lists = [rng.sample("abcdefgh", 4), rng.sample("abcdefgh", 4)]
            page, items = impression(SHOP, f"u{n}", lists, seed=run)
            wanted = rng.choice(items)
            others = [item for item in "abcdefgh" if item != wanted]
            later = impression(SHOP, f"u{n}", [others[:4], [wanted, *others[4:]]], f"later{run}", START + DAY)[0]
            records += [page, later, event(page, wanted), purchase(f"u{n}", 2, 100, item=wanted)]
        report = analyze(SHOP, records, as_of=START + 9 * DAY)
        assert report.metrics[0].units > 200
        winners += any(not look.interval[0] <= 0.5 <= look.interval[1] for look in report.history)
    assert winners == 0


def test_clicks_with_one_time_are_in_the_order_of_their_impressions():
    for unit in "uvwxyz":
        first, second = shown(unit, "old", 0), shown(unit, "new", 0.001)
        clicks = [event(page, "x", time=START + 500) for page in (first, second)]
        assert earned([first, second, *clicks, purchase(unit, 1)])[0] == [-0.5]


def test_a_refund_follows_its_purchase_even_past_the_window():
    first, second = shown("u", "new", 0), shown("u", "old", 2)
    records = [first, second, event(first, "x"), event(second, "x"), purchase("u", 2.1)]
    assert earned([*records, purchase("u", 4, -50)])[0] == earned([*records, purchase("u", 30, -50)])[0] == []
    assert earned([*records, purchase("u", 30, -20)])[0] == [pytest.approx(0.3)]


@pytest.mark.parametrize("links", [["gm", "ma"], ["ga", "ma"], ["gm", "ma", "ag"], ["ma", "az"]])
def test_aliases_chain(links):
    page = shown("m", "new")
    aliases = [Alias(FORMAT, guest, account, START) for guest, account in links]
    assert earned([shown("g", "old"), *aliases, page, event(page, "x")], [purchase("a", 1)])[0] == [0.5]


def test_an_order_sent_to_the_site_and_with_its_impression_counts_once():
    page = shown("u", "new")
    named = event(page, "x", id="o1", type="purchase", value=50)
    for clicks in ([], [event(page, "x")]):
        credits, counts = earned([named, page, *clicks], [purchase("u", 1, id="o1")])
        assert (credits, counts.events) == ([0.5], 1 + len(clicks))


def test_a_long_chain_of_aliases_is_one_person():
    page, chain = shown("0", "new"), [Alias(FORMAT, str(n), str(n + 1), START) for n in range(5_000)]
    assert earned([page, event(page, "x"), *chain], [purchase("5000", 1)])[0] == [0.5]


def test_what_has_not_settled_is_provisional_and_decides_nothing():
    pages = [impression(SHOP, f"u{n}", ["by", "xa"], time=START + n)[0] for n in range(300)]
    records = pages + [event(page, "x", type=type, value=90) for page in pages for type in ("click", "purchase")]
    early, half, late = (analyze(SHOP, records, as_of=START + 3 * DAY + at) for at in (-1, 149.5, 299))
    purchases, clicks = early.metrics
    assert (early.verdict, early.beaten, early.history, purchases.units) == ("undecided", [], [], 0)
    assert (purchases.provisional.preference, purchases.provisional.impressions) == (1, 300)
    assert purchases.provisional.settles == START + 299 + 3 * DAY
    assert (clicks.units, clicks.provisional) == (300, None)
    assert "settled by 2023-11-17 22:18 UTC" in early.next_step
    assert (half.metrics[0].units, half.metrics[0].provisional.impressions) == (150, 150)
    assert (late.winner, late.metrics[0].provisional) == ("new", None)


def test_without_a_clock_the_last_record_gives_the_age_unless_it_is_a_stray_in_the_future():
    pages = [impression(SHOP, f"u{n}", ["by", "xa"], time=START + n)[0] for n in range(300)]
    records = pages + [event(page, "x", type="purchase", value=90) for page in pages]
    verdicts = [analyze(SHOP, [*records, event(pages[0], "x", time)]).verdict for time in (START, START + 4 * DAY, 9e9)]
    assert verdicts == ["undecided", "winner", "undecided"]
