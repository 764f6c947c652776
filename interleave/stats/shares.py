"""Tests of shares of units, for the health checks.

Each is a likelihood ratio averaged over alternatives. By Ville's inequality, such a ratio ever reaches 1/alpha with a
chance of at most alpha, however often it is looked at.
"""

from collections.abc import Sequence
from math import lgamma, log

import numpy as np

EXPOSURE_POSITIONS = 12  # those whose teams are checked for an even share


def exceeds(affected: float, units: float, tolerance: float, alpha: float) -> bool:
    """Whether the mean of a share in [0, 1] for each unit, whose sum is `affected`, lies above `tolerance`."""
    rates = tolerance + (1 - tolerance) * np.array([0.01, 0.03, 0.1, 0.3, 0.9])
    ratios = affected * np.log(rates / tolerance) + (units - affected) * np.log((1 - rates) / (1 - tolerance))
    return bool(np.logaddexp.reduce(ratios) - log(len(rates)) > -log(alpha))


def mismatched(counts: Sequence[float], weights: Sequence[float], alpha: float = 0.001) -> bool:
    """Whether the counts stray from the positive weights. The alternatives are a Dirichlet around the weights."""
    shares = [weight / sum(weights) for weight in weights]
    strength = 20
    ratio = lgamma(strength) - lgamma(strength + sum(counts))
    for count, share in zip(counts, shares):
        ratio += lgamma(strength * share + count) - lgamma(strength * share) - count * log(share)
    return ratio > -log(alpha)
