"""The way of docs/guides/recommendations.md is fair, by enumeration, and the tempting others are not.

Users are blind: they click by position alone. Whether they go on to the next list may depend on all that is above it.
"""

from itertools import permutations, product

import pytest

from interleave import outcomes
from interleave.analysis import analyze
from interleave.client.testing import FakeClient
from interleave.crediting import RULES, Duel
from tests.traffic import START, event, experiment, impression

FIRST = {"old": list("abcd"), "new": list("cade")}
SECOND = [{"old": list("abcdef"), "new": [*order, "e", "g"]} for order in permutations("abcd")]
FAIR = [
    ("team_draft", "weighted"),
    ("team_draft", "paired"),
    ("competitive_pairs", "paired"),
    ("counterfactual", "weighted"),
]


def worth(page, rule, position):
    return RULES[rule](Duel(page, 0, 1), {position: 1.0})


@pytest.mark.parametrize(("method", "rule"), FAIR)
def test_each_slot_of_a_later_list_is_fair_whatever_the_list_above_showed(method, rule):
    """So is any mixture of them: any rule for scrolling down, and any depth of scrolling sideways."""
    credited = 0
    for (_, above), rankings in product(outcomes(FIRST, method, 3), SECOND):
        pages = outcomes(rankings, method, 3, exclude=above.items)
        assert all(set(page.items).isdisjoint(above.items) for _, page in pages)
        for position in (1, 2, 3):
            assert sum(chance * worth(page, rule, position) for chance, page in pages) == pytest.approx(0, abs=1e-9)
            credited += any(worth(page, rule, position) for _, page in pages)
    assert credited > 24


def test_dropping_repeats_after_mixing_is_biased():
    pages = outcomes({"old": list("abx"), "new": list("xyz")}, length=3)
    top = [(chance, page, next(at for at, item in enumerate(page.items, 1) if item != "a")) for chance, page in pages]
    assert sum(chance * worth(page, "paired", at) for chance, page, at in top) == 1


def test_logging_a_list_only_once_its_items_held_the_eye_is_biased():
    pages = outcomes({"old": list("ab"), "new": list("xy")}, length=2)
    assert sum(chance * worth(page, "paired", 1) for chance, page in pages if page.items[0] == "x") == 0.5


def test_lists_of_one_view_have_independent_coins():
    client = FakeClient()
    client.create("home", ["old", "new"])
    rankings = {"old": list("ab"), "new": list("xy")}
    firsts = [tuple(client.mix("home", unit="u", rankings=rankings).items[0] for _ in "12") for _ in range(2_000)]
    assert all(380 < firsts.count(each) < 620 for each in product("ax", repeat=2))  # 6 standard deviations


def test_a_feed_goes_past_the_deepest_position_with_rankings_that_change():
    client, shown = FakeClient(), []
    client.create("feed", ["old", "new"])
    for number in range(30):
        rankings = {"old": range(1_600), "new": sorted(range(1_600), key=lambda id: id * (number + 2) % 1_601)}
        page = client.mix("feed", unit="u", rankings=rankings, exclude=shown, length=50)
        assert page.reason == "mixed"
        shown += page.items
    assert len(set(shown)) == 1_500
    assert len({each.id for each in client.impressions}) == 30
    assert {len(ranking) for each in client.impressions for ranking in each.rankings} == {50}


@pytest.mark.parametrize(("clicked", "credits"), [([], 0), ([1], 1), ([0, 1], 1)])
def test_an_item_left_in_two_carousels_earns_one_credit_and_none_unseen(clicked, credits):
    exp = experiment(metrics=[{"event": "purchase"}, {"event": "click"}], credit="team")
    pages = [impression(exp, "u", ["ab", "xy"], query=title)[0] for title in ("Top picks", "Recent")]
    clicks = [event(pages[at], "x", START + 1 + at, id="view-1") for at in clicked]
    report = analyze(exp, [*pages, *clicks, event(None, "x", START + 9, unit="u", type="purchase")], as_of=START + 1e7)
    assert [(each.wins, each.losses, each.ties) for each in report.metrics] == [(credits, 0, 0)] * 2
