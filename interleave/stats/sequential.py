"""The interval and p-value that survive peeking, from six sums over units.

The boundary is the asymptotic confidence sequence of Waudby-Smith et al., "Time-uniform central limit theory and
asymptotic confidence sequences". `boundary` and `p_value` also take arrays.

An experiment with a planned end splits the error rate between that boundary and one final look.
"""

import math
from operator import add, sub
from statistics import NormalDist
from typing import Any, Literal, get_args

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from interleave.base.errors import InputError
from interleave.base.printing import Printable

TUNED_FOR_UNITS = 5_000  # where the interval is tightest, compared with a fixed-horizon one
EARLY_SHARE = 0.2  # of alpha, for the looks before a planned end

LookKind = Literal["any", "early", "final"]


class Preference(Struct, Printable, frozen=True):
    """The share of credit that went to B; 0.5 is a tie. `units` counts those that gave any credit."""

    estimate: float
    interval: tuple[float, float]
    p_value: float
    units: int


class Sums(Struct, frozen=True):
    """Sums over units, which add up with `+`. In the formulas, b is a unit's credit for B and t that for either."""

    units: float = 0  # those with t > 0
    for_b: float = 0.0  # Σb
    total: float = 0.0  # Σt
    for_b_squares: float = 0.0  # Σb²
    products: float = 0.0  # Σb·t
    total_squares: float = 0.0  # Σt²

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(*map(sub, astuple(self), astuple(other)))

    def __mul__(self, factor: float) -> "Sums":
        return Sums(*(getattr(self, name) * factor for name in self.__struct_fields__))

    @property
    def estimate(self) -> float:
        return min(1.0, max(0.0, self.for_b / self.total)) if self.total > 0 else 0.5

    def shifted(self, by: float) -> "Sums":
        """As if every unit had given B this much more of its credit, as far as there is any."""
        by = min(1 - self.estimate, max(-self.estimate, by))
        units, b, t, bb, bt, tt = astuple(self)
        return Sums(units, b + by * t, t, bb + 2 * by * bt + by * by * tt, bt + by * tt, tt)

    def squares(self, p: float) -> float:
        """Σ(b − p·t)²"""
        return self.for_b_squares - 2 * p * self.products + p * p * self.total_squares

    def z_squared(self, p: float) -> float:
        # Uncentred, so that a handful of units decides nothing. The 1 stands for a large value not yet seen.
        return (self.for_b - p * self.total) ** 2 / (1 + self.squares(p))

    def preference(self, alpha: float = 0.05, among: int = 1, look: LookKind = "any") -> Preference:
        """`among` is the number of comparisons that share the error rate (Bonferroni)."""
        if not 0 < alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1, not {alpha}")
        if look not in get_args(LookKind):
            raise InputError(f'look must be "any", "early" or "final", not {look!r}')
        if self.units == 0 or self.total == 0:
            return Preference(0.5, (0.0, 1.0), 1.0, 0)
        alpha /= among
        p = min(1.0, among * _look_p_value(self.z_squared(0.5), self.units, alpha, look))
        return Preference(
            self.estimate, self.interval(float(look_limit(self.units, alpha, look))), p, round(self.units)
        )

    def interval(self, limit: float) -> tuple[float, float]:
        """The hull of every preference whose z² is within the limit."""
        # z²(p) = limit is a quadratic in p. The hull reaches to its roots, or to 0 and 1 where those are inside.
        _, b, t, bb, bt, tt = astuple(self)
        edges = roots(t**2 - limit * tt, limit * bt - b * t, b**2 - limit * (1 + bb))
        inside = [p for p in edges if 0 <= p <= 1] + [p for p in (0.0, 1.0) if self.z_squared(p) <= limit]
        return min([self.estimate, *inside]), max([self.estimate, *inside])


def boundary(units: Any, alpha: float) -> Any:
    """The z² that rejects at level alpha, over all looks, once this many units gave credit."""
    s = units * _rho_squared(alpha)
    return (1 + 1 / s) * np.log((s + 1) / alpha**2)


def p_value(z_squared: Any, units: Any, alpha: float) -> Any:
    s = units * _rho_squared(alpha)
    return np.minimum(1.0, np.sqrt(s + 1) * np.exp(-z_squared * s / (2 * (s + 1))))


def look_limit(units: Any, alpha: float, look: LookKind) -> Any:
    """The z² that rejects at this kind of look. The early ones and the final one together err at most alpha."""
    if look == "final":
        return NormalDist().inv_cdf((1 - EARLY_SHARE) * alpha / 2) ** 2
    return boundary(units, EARLY_SHARE * alpha if look == "early" else alpha)


def _look_p_value(z_squared: float, units: float, alpha: float, look: LookKind) -> float:
    """Divided by the look's share of alpha, so that it is below alpha just when the look rejects."""
    if look == "final":
        return math.erfc(math.sqrt(z_squared / 2)) / (1 - EARLY_SHARE)
    share = EARLY_SHARE if look == "early" else 1.0
    return float(p_value(z_squared, units, share * alpha)) / share


def units_needed(mean: float, mean_square: float, alpha: float) -> float:
    """The units at which the expected z² meets the boundary, given a unit's mean and mean square of b − p·t."""
    if mean**2 < 1e-15 * mean_square or mean == 0:
        return math.inf
    low, high = 1.0, 1e18
    while high > low * 1.001:
        units = math.sqrt(low * high)
        decided = (units * mean) ** 2 / (1 + units * mean_square) > boundary(units, alpha)
        low, high = (low, units) if decided else (units, high)
    return high


def _rho_squared(alpha: float) -> float:
    return (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / TUNED_FOR_UNITS


def roots(a: float, half_b: float, c: float) -> list[float]:
    """The real roots of a·p² + 2·half_b·p + c, in the form that stays exact when a is near 0."""
    discriminant = half_b**2 - a * c
    if discriminant < 0:
        return []
    q = -(half_b + math.copysign(math.sqrt(discriminant), half_b))
    return [top / bottom for top, bottom in ((q, a), (c, q)) if bottom]
