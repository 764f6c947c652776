"""Watched experiments between equal rankers, with a fixed seed. docs/evidence/calibration.md has the full study."""

from functools import partial

import pytest

from simulations.calibration import OURS, TESTS, pooled, winners
from simulations.worlds import changed_returns, differing_tastes, learning_ranker, lopsided_revenue, one_off

_, SIGN_TEST, T_TEST = TESTS


def test_200_units_of_20_votes_with_differing_tastes():
    false = winners(differing_tastes, runs=300, rows=4_000, looks=96)
    assert false[OURS][-1] <= 0.05
    assert false[SIGN_TEST][-1] > 0.5


@pytest.mark.parametrize("ratio", [50, 500])
def test_rare_large_orders_against_frequent_small_ones(ratio):
    false = winners(partial(lopsided_revenue, ratio=ratio), runs=200, rows=3_000)
    assert false[OURS][-1] <= 0.05
    assert false[T_TEST][-1] > 0.3


def test_a_ranker_that_brings_users_back_is_not_punished():
    false = winners(changed_returns, runs=100, rows=2_000)
    assert false[OURS][-1] <= 0.05
    assert false[T_TEST][-1] > 0.9


def test_a_ranker_that_learns_gains_only_if_coins_are_fixed():
    assert winners(learning_ranker, runs=100, rows=2_000)[OURS][-1] <= 0.05
    assert pooled(learning_ranker, 0, runs=100)[0] == pytest.approx(0.5, abs=0.002)
    assert pooled(partial(learning_ranker, fresh_coins=False), 0, runs=100)[0] > 0.505


def test_a_small_true_preference_is_found():
    assert winners(one_off, runs=150, edge=0.025)[OURS][-1] >= 0.85
