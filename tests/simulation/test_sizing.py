import math

import numpy as np
import pytest

from interleave.simulation import click_model, generated_set
from interleave.simulation.fast import Sampler
from interleave.simulation.moments import Measure, Moments, credit_moments, over_queries
from interleave.simulation.pages import Pages
from interleave.simulation.sizing import ab_size, interleaving_size
from interleave.stats import boundary, preference


def share_decided(noise, model, searches_per_user, margin):
    """Of 200 experiments of the planned size, each looked at 12 times through the real statistics."""
    pages = [Pages(query, length=6) for query in generated_set(noise, 40).queries]
    model = click_model(model, 3)
    moments = over_queries([credit_moments(each, model) for each in pages])
    size = interleaving_size(moments, 0.8, 0.05, margin, searches_per_user)
    sampler, rng, decided = Sampler(pages, model), np.random.default_rng(0), 0
    for _ in range(200):
        sample = sampler.sample(math.ceil(size.impressions), rng)
        units = np.cumsum(rng.random(len(sample.credit)) < 1 / searches_per_user)
        clicked = sample.clicks.any(axis=1)
        units, credit = units[clicked], sample.credit[clicked]
        for end in np.linspace(len(units), len(units) / 3, 12, dtype=int):
            low, high = preference(units[:end], credit[:end]).interval
            if low > 0.5 or high < 0.5 or 0.5 - margin <= low <= high <= 0.5 + margin:
                decided += 1
                break
    return size.winner, decided / 200


@pytest.mark.parametrize("searches_per_user", [1, 8])
def test_the_planned_size_has_the_planned_power(searches_per_user):
    winner, share = share_decided({"A": 1.0, "B": 1.6}, "navigational", searches_per_user, 0.01)
    assert winner == 0
    assert share == pytest.approx(0.8, abs=0.09)


def test_a_tie_is_sized_for_the_verdict_equivalent():
    winner, share = share_decided({"A": 1.0, "B": 1.6}, "blind", 2, 0.1)
    assert winner is None
    assert share == pytest.approx(0.8, abs=0.09)


def test_an_ab_test_of_the_planned_size_has_the_planned_power():
    size = ab_size(Measure(0.3, 0.3), Measure(0.36, 0.36))
    pairs = np.arange(1, int(size.impressions / 2))
    rng = np.random.default_rng(0)
    a, b = ((rng.random((400, len(pairs))) < rate).cumsum(axis=1) / pairs for rate in (0.3, 0.36))
    found = (b - a) ** 2 > boundary(2 * pairs, 0.05) * (1 / pairs + a * (1 - a) + b * (1 - b)) / pairs
    assert size.winner == 1
    assert found.any(axis=1).mean() == pytest.approx(0.8, abs=0.06)


def test_without_a_difference_no_size_will_do():
    assert interleaving_size(Moments(0, 0, 0, 0, 0.5)).impressions == math.inf
    assert interleaving_size(Moments(0, 1, 0.5, 0.5, 0.5), margin=0).impressions == math.inf
    assert ab_size(Measure(0.3, 0.3), Measure(0.1 + 0.2, 0.3)).impressions == math.inf
