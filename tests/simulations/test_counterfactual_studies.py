"""The studies of counterfactual pages and of revenue, on slivers, and their shortcuts against the library."""

import numpy as np
import pytest

from interleave.analysis.steps.summarising import MOST_SEARCHES
from interleave.stats.lift import LiftSums
from simulations import counterfactual, datasets, revenue


@pytest.mark.parametrize("world", counterfactual.WORLDS.values(), ids=counterfactual.WORLDS)
def test_the_last_look_equals_the_library(world):
    searches, rows = world(np.random.default_rng(0), 6_000, 0.1), {}
    for unit, side, value in zip(searches.units, searches.side, searches.value):
        row = rows.setdefault(unit, [0.0] * 4)
        if row[1] + row[3] < MOST_SEARCHES:
            row[2 * side] += value
            row[2 * side + 1] += 1
    watched = counterfactual.lift_sums(searches)
    assert [each[-1] for each in watched.totals] == pytest.approx(LiftSums.of(*zip(*rows.values())).totals)
    assert not counterfactual.misses(watched, 0.1).any() and counterfactual.misses(watched, -0.9).any()


def test_the_interval_covers_the_exact_lift_on_real_rankings(data):
    assert np.mean(list(counterfactual.covered(datasets.trec_dl(data, queries=4, pairs=2), runs=2))) >= 0.9


def test_square_roots_find_more_orders_sooner_and_can_name_the_poorer_ranker():
    def names_b(shop, remedy):
        return np.mean(revenue.winners(shop, revenue.REMEDIES[remedy], 40) > 0)

    more, poorer = revenue.Shop(revenue.log_normal, 1, 0.525), revenue.Shop(revenue.log_normal, 1.5, 0.488)
    assert names_b(more, "square root") > names_b(more, "cap at 99%") + 0.25
    assert names_b(poorer, "square root") > 0.9 > 0.1 > names_b(poorer, "cap at 99%")
