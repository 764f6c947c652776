import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array

from interleave.stats.position_based import attractions, position_curve

LOOKS = np.arange(1, 7) ** -0.8


def curve_of(shown, clicks):
    return position_curve(csr_array(np.array(shown, float)), csr_array(np.array(clicks, float)))


def confounded(rng, items, times):
    """Better items stand higher, and each is shown at two neighbouring positions."""
    first = rng.integers(5, size=items)
    attraction, shown = rng.uniform(0.5, 1, items) * 0.6 * 0.7**first, np.zeros((items, 6), int)
    shown[np.arange(items), first] = shown[np.arange(items), first + 1] = times
    return attraction, shown, rng.binomial(shown, attraction[:, None] * LOOKS)


def test_one_item_gives_the_ratio_of_its_rates():
    curve = curve_of([[100, 200]], [[40, 20]])
    assert curve.looks == pytest.approx([1, 0.25])
    assert curve.high[1] == pytest.approx(0.25 * np.exp(1.96 * np.sqrt(1 / 40 + 1 / 20)), rel=1e-4)


def test_it_is_the_maximum_of_the_whole_poisson_likelihood():
    _, shown, clicks = confounded(np.random.default_rng(0), 25, 300)

    def loss(logs):
        rates = logs[5:, None] + np.append(0, logs[:5])
        return np.sum(shown * np.exp(rates) - clicks * rates)

    assert curve_of(shown, clicks).looks[1:] == pytest.approx(np.exp(minimize(loss, -np.ones(30)).x[:5]), rel=1e-3)


def test_thin_items_bias_nothing_and_the_intervals_hold():
    rng = np.random.default_rng(1)
    curves = [curve_of(*confounded(rng, 10_000, 2)[1:]) for _ in range(40)]
    assert np.mean([each.looks for each in curves], axis=0) == pytest.approx(LOOKS, rel=0.06)
    assert 0.93 <= np.mean([(each.low <= LOOKS)[1:] & (each.high >= LOOKS)[1:] for each in curves]) < 1


@pytest.mark.parametrize(
    ("shown", "clicks", "tied"),
    [
        ([[99, 99, 0, 0], [0, 0, 99, 99]], [[40, 20, 0, 0], [0, 0, 30, 20]], [1, 1, 0, 0]),
        ([[99, 99, 0], [0, 99, 99]], [[40, 20, 0], [0, 30, 20]], [1, 1, 1]),
        ([[99, 99, 0], [0, 99, 99]], [[40, 20, 0], [0, 30, 0]], [1, 1, 0]),
        ([[99, 99, 0], [0, 99, 99]], [[40, 20, 0], [0, 1, 1]], [1, 1, 0]),
        ([[99, 0], [0, 99]], [[40, 0], [0, 30]], [1, 0]),
        ([[9, 9]], [[0, 0]], [1, 0]),
        ([[9_000, 9_000_000]], [[9_000, 100]], [1, 1]),
    ],
)
def test_only_tied_positions_get_a_number(shown, clicks, tied):
    curve = curve_of(shown, clicks)
    assert np.isfinite([curve.looks, curve.low, curve.high]).tolist() == [tied] * 3


def test_attraction_follows_thick_evidence_and_shrinks_thin():
    attraction, shown, clicks = confounded(np.random.default_rng(2), 6_000, 2_000)
    shown[-1], clicks[-1] = [0, 0, 0, 0, 0, 1], 0
    found = attractions(csr_array(shown), csr_array(clicks), LOOKS)
    assert np.sqrt(np.mean((found - attraction)[:-1] ** 2)) < 0.015
    assert found[-1] == pytest.approx(attraction.mean(), abs=0.03)
