"""The position-based model: a click needs a look, which depends on the position, and an attractive item.

The counts are matrices with a row for each item and a column for each position.
"""

from statistics import NormalDist

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

Floats = NDArray[np.float64]

WIDEST = 4.0  # a position whose interval reaches further than this factor gets no number
_Z = NormalDist().inv_cdf(0.975)
_LEVELS = np.sin(np.linspace(0.01, np.pi / 2 - 0.01, 60)) ** 2  # of attraction, closest where counts tell most apart
_ITEMS_AT_ONCE = 5_000
_ROUNDS = 100


class Curve(Struct, frozen=True):
    """How much each position is looked at, against the first, with 95% intervals. NaN where the counts cannot tell."""

    looks: Floats
    low: Floats
    high: Floats


def position_curve(shown: csr_array, clicks: csr_array) -> Curve:
    """From how each item's clicks fall on the positions that it stood at, given their total.

    That total takes the item's attraction out of the likelihood, so thin items bias nothing. It is the conditional
    Poisson model of Hausman, Hall and Griliches (1984), whose intervals are on the wide side for clicks.
    """
    # The maximum exists among positions that each took a click from the other, at least through third ones.
    group = connected_components(clicks.T @ shown, connection="strong")[1]
    tied = np.flatnonzero(group == group[0])
    logs, errors = np.full((2, shown.shape[1]), np.nan)
    logs[tied], errors[tied] = _fitted(shown[:, tied], clicks[:, tied]) if len(tied) > 1 else (0, 0)
    logs[_Z * errors > np.log(WIDEST)] = np.nan
    return Curve(np.exp(logs), np.exp(logs - _Z * errors), np.exp(logs + _Z * errors))


def _fitted(shown: csr_array, clicks: csr_array) -> tuple[Floats, Floats]:
    """The logarithm of the curve and its standard errors, by Newton's method."""
    telling = (clicks.sum(axis=1) > 0) & (np.diff(shown.indptr) > 1)
    shown, clicks = shown[telling], clicks[telling]
    by_item, by_position, logs = clicks.sum(axis=1), clicks.sum(axis=0), np.zeros(shown.shape[1])
    for round in range(_ROUNDS):
        looked = shown @ diags_array(np.exp(logs))
        shares = diags_array(1 / looked.sum(axis=1)) @ looked
        expected = diags_array(by_item) @ shares
        information = np.diag(expected.sum(axis=0)) - (shares.T @ expected).toarray()
        covariance = np.linalg.inv(information[1:, 1:])
        step = covariance @ (by_position - expected.sum(axis=0))[1:]
        if np.abs(step).max() < 1e-8:
            break
        logs[1:] += step / max(1, np.abs(step).max() * (1 + round / 10))  # a whole step can overshoot from afar
    return logs, np.sqrt([0, *np.diag(covariance)])


def attractions(shown: csr_array, clicks: csr_array, looks: Floats) -> Floats:
    """Each item's expected attraction, from the positions whose `looks` are known.

    The prior is the spread of attraction over all items, found by expectation maximisation (Kiefer and Wolfowitz,
    1956). So an item with little evidence comes out as an ordinary one.
    """
    chances, known = np.minimum(looks[:, None] * _LEVELS, _LEVELS[-1]), np.isfinite(looks)[:, None]
    hit, miss = np.where(known, np.log(chances), 0), np.where(known, np.log1p(-chances), 0)

    def likelihoods(rows: slice) -> Floats:
        logs = clicks[rows] @ (hit - miss) + shown[rows] @ miss
        return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))

    items = shown.shape[0]
    sample, prior = likelihoods(slice(0, items, 1 + items // _ITEMS_AT_ONCE)), np.ones(len(_LEVELS))
    for _ in range(_ROUNDS):
        # One more item is spread over all levels, so that none is ever ruled out.
        prior = prior * (1 / (sample @ prior) @ sample) + 1 / len(_LEVELS)
    parts = (likelihoods(slice(start, start + _ITEMS_AT_ONCE)) for start in range(0, items, _ITEMS_AT_ONCE))
    return np.concatenate([part @ (prior * _LEVELS) / (part @ prior) for part in parts])
