"""From an impression's moments to the traffic that the sequential test needs at a given power.

`stats.units_needed` tells where the expected path meets the boundary. Real paths scatter around it and are looked at
all the time, so the power is read from a fixed set of Gaussian random walks.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from interleave.simulation.moments import Measure, Moments
from interleave.simulation.scanning import Floats
from interleave.stats import MOST_IMPRESSIONS, boundary, units_needed
from interleave.stats.sequential import look_limit
from interleave.stats.units import impression_weights

WALKS = 2_000
LOOKS = np.geomspace(1 / 50, 10, 128)  # in multiples of `units_needed`


class Size(Struct, frozen=True):
    """`winner` is the likeliest winner's index, or None for no winner. `impressions` is inf if no verdict can come."""

    winner: int | None
    impressions: float


NEVER = Size(None, math.inf)


class UnitMoments(Struct, frozen=True):
    """Of b - t/2 and of t, for a unit that gives credit. `per_impression` is how many such units an impression adds."""

    mean: float
    mean_square: float
    total: float
    per_impression: float


def interleaving_size(
    moments: Moments,
    power: float = 0.8,
    alpha: float = 0.05,
    margin: float = 0.01,
    searches_per_user: float = 1.0,
    planned_end: bool = False,
) -> Size:
    """The impressions within which a share `power` of experiments end as `winner` or `equivalent`.

    With `planned_end`, they are the end at whose final look that share does.
    """
    if moments.nonzero == 0:
        return NEVER
    unit = unit_moments(moments, searches_per_user)
    size = (_end_size if planned_end else _size)(unit.mean, unit.mean_square, margin * unit.total, power, alpha)
    return Size(size.winner, size.impressions / unit.per_impression)


def unit_moments(moments: Moments, searches_per_user: float) -> UnitMoments:
    if moments.nonzero == 0:
        return UnitMoments(0.0, 0.0, 0.0, 0.0)
    stays = 1 - 1 / searches_per_user

    def ever(chance: float) -> float:
        """That a user has at least one more impression of a kind that has this chance."""
        return chance / (1 - (1 - chance) * stays)

    # Sums over a unit's impressions with a click, for a unit that gives credit. At a tie, b - p·t is half the credit.
    weights = impression_weights(np.zeros(MOST_IMPRESSIONS, dtype=np.intp))
    clicks, credited = ever(moments.clicked), ever(moments.nonzero)
    there = clicks * (clicks * stays) ** np.arange(MOST_IMPRESSIONS) / credited
    weight = float(there @ weights)
    mean, mean_square = moments.mean / 2 / moments.clicked, moments.mean_square / 4 / moments.clicked
    return UnitMoments(
        mean=mean * weight,
        mean_square=mean_square * (there @ weights**2)
        + 2 * mean**2 * (there @ (weights * (weights.cumsum() - weights))),
        total=moments.mean_absolute / moments.clicked * weight,
        per_impression=credited / searches_per_user,
    )


def ab_size(a: Measure, b: Measure, power: float = 0.8, alpha: float = 0.05) -> Size:
    """The impressions, over both arms, within which the same boundary finds a winner on a measure's mean."""
    half_gap = 0.0 if math.isclose(a.mean, b.mean) else (b.mean - a.mean) / 2
    return _size(half_gap, (a.variance + b.variance) / 2 + half_gap**2, 0.0, power, alpha)


def _size(mean: float, mean_square: float, margin: float, power: float, alpha: float) -> Size:
    """In units, from the moments of a unit's b - t/2. `margin` is the margin times a unit's mean t."""
    scale = min(units_needed(mean, mean_square, alpha), units_needed(margin, mean_square, alpha))
    if scale == math.inf:
        return NEVER
    units = scale * LOOKS
    lead = math.sqrt(scale * max(mean_square - mean**2, 0)) * _walks()
    lead += units * mean  # in place: a plan comes here hundreds of times, and new arrays cost more than the sums
    np.abs(lead, out=lead)
    edge = np.sqrt(boundary(units, alpha) * (1 + units * mean_square))
    won = lead > edge
    decided = won | (lead < margin * units - edge)
    first = decided.argmax(axis=1)
    share = np.bincount(first[decided.any(axis=1)], minlength=len(LOOKS)).cumsum() / WALKS
    wins = won[np.arange(WALKS), first].mean() > 0.5
    return Size(int(mean > 0) if wins and mean else None, float(np.interp(power, share, units)))


def _end_size(mean: float, mean_square: float, margin: float, power: float, alpha: float) -> Size:
    """As `_size`, for one final look. The early looks add a little power, which is left as a reserve."""
    scale = min(units_needed(mean, mean_square, alpha), units_needed(margin, mean_square, alpha))
    if scale == math.inf:
        return NEVER
    units = scale * LOOKS
    lead, scatter = units * abs(mean), np.sqrt(units * max(mean_square - mean**2, 1e-12 * mean_square))
    edge = np.sqrt(look_limit(units, alpha, "final") * (1 + units * mean_square))
    inner = np.clip(margin * units - edge, 0, edge)
    below = np.vectorize(NormalDist().cdf)
    won, equivalent = below((lead - edge) / scatter), below((inner - lead) / scatter) - below((-inner - lead) / scatter)
    needed = float(np.interp(power, np.maximum.accumulate(won + equivalent), units))
    wins = np.interp(needed, units, won - equivalent) > 0
    return Size(int(mean > 0) if wins and mean else None, needed)


@cache
def _walks() -> Floats:
    """Brownian motion at each look; half of the walks mirror the others."""
    steps = np.random.default_rng(0).standard_normal((WALKS // 2, len(LOOKS))) * np.sqrt(np.diff(LOOKS, prepend=0))
    return np.concatenate([steps, -steps]).cumsum(axis=1)
