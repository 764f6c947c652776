"""The recipes of docs/guides/sanity-runs.md give their known answers on simulated users."""

import random
from collections import Counter
from itertools import accumulate

import pytest

import interleave
from interleave.analysis import analyze
from interleave.client.testing import FakeClient
from tests.engines.recipes import recipe

same_twice = recipe("guides/sanity-runs.md", "python", "def same_twice")["same_twice"]
with_worse = recipe("guides/sanity-runs.md", "python", "def with_worse")["with_worse"]
RANKING = [f"item-{rank}" for rank in range(30)]
APPEAL = {item: 0.6 * 0.8**rank for rank, item in enumerate(RANKING)}


def report(rankings, users, query="shoes"):
    """All search for one query, which is where a disturbance that is fixed by the query would make a winner."""
    client, chance = FakeClient(), random.Random(1)
    experiment = client.create("sanity", list(rankings(RANKING, "u", query)), salt="fixed")
    for user in range(users):
        page = client.mix(
            "sanity", unit=user, query=query, rankings=rankings(RANKING, user, query), length=10, seed="s"
        )
        for position, item in enumerate(page.items, 1):
            if chance.random() < APPEAL[item] * position**-0.6:
                client.click("sanity", page.impression, item, position=position)
    return analyze(experiment, [*client.impressions, *client.events])


def test_the_copies_of_an_a_a_test_are_contested_and_neither_wins():
    result = report(same_twice, 8_000)
    assert (result.verdict, [finding for finding in result.health if finding.voids]) == ("undecided", [])
    assert result.contested_share == pytest.approx(1 - 2**-5, abs=0.01)
    assert 0.45 < result.interval[0] < 0.5 < result.interval[1] < 0.55


def test_the_control_beats_the_known_worse_challenger():
    result = report(with_worse, 1_000)
    assert (result.verdict, result.winner) == ("winner", "control")


def test_the_copies_are_independent_and_alike():
    tops = Counter(tuple(each[0] for each in same_twice(RANKING, user, "shoes").values()) for user in range(4_000))
    assert list(tops.values()) == pytest.approx([1_000] * 4, abs=110)  # four standard deviations


@pytest.mark.parametrize("rankings", [same_twice, with_worse])
@pytest.mark.parametrize("length", [3, 10])
def test_the_pages_of_a_search_are_slices_of_one_list(rankings, length):
    for user in range(50):
        pages = []
        for end in accumulate([length] * 3):
            fetched = rankings(RANKING[: max(end, 10)], user, "shoes")
            pages += interleave.mix(fetched, length=length, offset=end - length, seed=user).items
        assert pages == interleave.mix(rankings(RANKING, user, "shoes"), length=3 * length, seed=user).items


@pytest.mark.parametrize("rankings", [same_twice, with_worse])
def test_a_ranking_of_any_length_keeps_its_items(rankings):
    for size in range(13):
        assert [sorted(each) for each in rankings(RANKING[:size], "u", "q").values()] == [sorted(RANKING[:size])] * 2
