import random

import pytest

import interleave
from interleave.mixing import outcomes
from interleave.serving.answering import unmixed
from interleave.serving.search import Search


def random_searches():
    chance = random.Random(0)
    for _ in range(300):
        rankings = {name: chance.sample("abcdefg", chance.randrange(7)) for name in "AB"}
        window = {"length": chance.choice([1, 3, 8]), "offset": chance.choice([0, 0, 2])}
        pinned = chance.choice([None, {1: "b"}, {2: "z", 6: "a"}])
        yield rankings, window | {"exclude": chance.choice([None, ["a"]]), "pinned": pinned}


def test_each_rankers_own_page_is_shown_half_of_the_time():
    for rankings, options in random_searches():
        found = {
            page.shown_by: (chance, page.items) for chance, page in outcomes(rankings, "counterfactual", **options)
        }
        assert found == {name: (0.5, unmixed(rankings[name], Search("u", "", "", **options))) for name in "AB"}


def test_a_short_page_is_not_filled_and_its_rivals_are_the_other_rankers_items():
    pages = {page.shown_by: page for _, page in outcomes({"A": list("abcd"), "B": list("ac")}, "counterfactual")}
    assert (pages["B"].items, pages["B"].teams, pages["B"].rivals) == (["a", "c"], [None, "B"], ["a", "b"])
    assert (pages["A"].items, pages["A"].rivals) == (list("abcd"), list("accd"))


def test_later_pages_stay_with_the_ranker_even_if_the_rankings_change():
    for seed in range(40):
        first = interleave.mix({"A": range(9), "B": range(9, 0, -1)}, "counterfactual", 3, seed)
        later = interleave.mix({"A": range(9), "B": [7]}, "counterfactual", 3, seed, offset=3)
        assert later.shown_by == first.shown_by


@pytest.mark.parametrize("answering", "AB")
def test_a_failed_ranker_leaves_the_page_to_the_other(answering):
    [(chance, page)] = outcomes({"A": None, "B": None} | {answering: ["x", "y"]}, "counterfactual")
    assert (chance, page.items, page.teams, page.shown_by) == (1, ["x", "y"], [None, None], answering)


@pytest.mark.parametrize("rule", ["weighted", "paired", "team", "win"])
def test_it_passes_the_audit(rule):
    found = interleave.audit("counterfactual", rule)
    assert found.unbiased and found.credits


def test_mixed_pages_are_nobodys_own():
    assert interleave.mix({"A": ["a"], "B": []}, seed="s").shown_by is None
