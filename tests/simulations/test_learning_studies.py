"""The exact moments of users against users who are played out, and each study on a sliver of its input."""

import numpy as np
import pytest

from interleave.simulation import click_model, generated_set
from interleave.simulation.moments import credit_moments
from interleave.simulation.pages import Pages
from interleave.stats.units import impression_weights
from simulations import datasets, judgments_from_clicks, randomised_users
from simulations.planned_end import FIXED
from simulations.real_users import Users, movielens_users

USERS = Users(np.array([1.0, 4, 30]), np.array([0.3, 0.9, 0.6]), 0.2)


def played(rng, count=60_000):
    """The user and the taste of each search, and whether its page is looked at."""
    kind, taste = rng.integers(3, size=count), rng.integers(2, size=count)
    owner = np.repeat(np.arange(count), USERS.searches[kind].astype(int))
    return owner, taste[owner], rng.random(len(owner)) < USERS.engagement[kind][owner]


def test_the_users_that_interleaving_needs():
    rng, for_b = np.random.default_rng(0), np.array([0.5, 0.9])
    owner, taste, looked = played(rng)
    clicked = looked & (rng.random(len(owner)) < 0.5)
    credit = np.where(rng.random(len(owner)) < for_b[taste], 1, -1)[clicked]
    sums = np.bincount(owner[clicked], credit * impression_weights(owner[clicked]), 60_000)
    moments = np.array([[chance - 0.5, 0.5, 0.5] for chance in for_b])
    exact = randomised_users.interleaving_users(moments, randomised_users.weight_moments(USERS))
    assert exact == pytest.approx(randomised_users.PLANNED * np.mean(sums**2) / sums.mean() ** 2, rel=0.04)


def test_the_users_that_an_ab_test_needs():
    rng, chances, means, variances = np.random.default_rng(1), np.array([[0.1, 0.6], [0.3, 0.9]]), [], []
    for arm in (0, 1):
        owner, taste, looked = played(rng)
        totals, searches = (
            np.bincount(owner, looked & (rng.random(len(owner)) < chances[taste, arm])),
            np.bincount(owner),
        )
        ratio = totals.sum() / searches.sum()
        means.append([np.mean(totals / searches), ratio, totals.mean()])
        variances.append(
            [np.var(totals / searches), np.var(totals - ratio * searches) / searches.mean() ** 2, totals.var()]
        )
    expected = FIXED * 2 * np.sum(variances, axis=0) / np.subtract(*means) ** 2
    assert randomised_users.ab_users(np.stack([chances] * 2, axis=-1), USERS) == pytest.approx(expected, rel=0.04)


def test_the_shortcut_for_a_pages_credit():
    pages, user = Pages(generated_set({"a": 1, "b": 2}, 1).queries[0]), click_model("dbn", 3)
    exact = credit_moments(pages, user, "weighted")
    found = randomised_users.credit_of_page(pages.scan(user), pages.slot_values("weighted")) @ pages.chances
    assert found == pytest.approx([exact.mean, exact.mean_square, exact.clicked])


def test_both_studies_on_a_sliver(data, monkeypatch):
    trec, users = datasets.trec_dl(data, queries=20, pairs=1), movielens_users(data)
    assert users.searches.sum() == 100_836
    cases = list(randomised_users.cases(trec, users.taste))
    assert cases and all(credit[1, 0] != credit[2, 0] for credit, _ in cases)
    monkeypatch.setattr(judgments_from_clicks, "QUERIES", 20)
    monkeypatch.setattr(judgments_from_clicks, "USERS", ["position", "navigational"])
    [(position, cascade)] = judgments_from_clicks.runs(trec)
    assert position[0] < 0.15 < cascade[0]
