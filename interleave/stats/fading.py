"""Whether a preference fades: is it weaker on a unit's later pages, or in later weeks, than it was at first?

Pages and weeks fall into stages that double in length. Each cut between two stages is fixed in advance, so its test
may be watched as the verdict is.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from interleave.stats.lift import LiftSums
from interleave.stats.sequential import Sums, boundary

STAGES = ("1", "2", "3-4", "5-8", "9+")
LAST_OF_STAGES = (1, 2, 4, 8)
WEEK = 7 * 86_400.0
SMALLEST_FADE = 0.02
_CONFIRMING = 9  # z², for what must agree with the main test

Floats = NDArray[np.float64]


class Fade(Struct, frozen=True):
    """The preference up to and including the page or week `last`, and afterwards."""

    last: int
    early: float
    late: float
    z_squared: float


def cut_totals(for_b: Floats, total: Floats, pages: NDArray[np.intp]) -> Floats:
    """[cut, term], from [stage, unit] credit and each unit's number of pages. Those of other units can be added."""
    totals = []
    early, whole = np.zeros((2, len(pages))), np.stack([for_b.sum(axis=0), total.sum(axis=0)])
    units = np.count_nonzero(whole[1])
    for stage in range(len(STAGES) - 1):
        early += (for_b[stage], total[stage])
        sides = np.concatenate([early, (whole - early).round(12)])
        # If the order of a unit's pages does not matter, this has the mean 0, whatever the unit's own taste.
        own = (sides[0] * sides[3] - sides[2] * sides[1]) / pages
        products = np.einsum("iu,ju->ij", sides, sides)[np.triu_indices(4)]
        within = np.count_nonzero(sides[1] * sides[3]), own.sum(), (own * own).sum()
        totals.append([*within, units, *sides.sum(axis=1), *products])
    return np.array(totals, float)


def fade(totals: Sequence[Sequence[float]], alpha: float, within_units: bool) -> Fade | None:
    """The surest fade at any cut, if there is one.

    Across all units, a fade may only be frequent users who differ from the others. Within units, it may only be who
    came back. So with `within_units` one of the two must be sure, and the other must agree.
    """
    found = []
    for stage, (both, own, own_squares, *across) in enumerate(totals):
        sums = LiftSums.from_totals(across)
        if min(sums.size_a, sums.size_b) <= 0:
            continue
        early, late, variance, *_ = sums.moments()
        side, z_squared = np.sign(early - 0.5), float(sums.z_squared(0))
        if side * (early - late) < SMALLEST_FADE or (early - 0.5) ** 2 < _CONFIRMING * variance:
            continue
        tests = [(z_squared, sums.units)]
        if within_units:
            tests.append((max(0, side * own) ** 2 / (1 + own_squares), max(1, both)))
        level = alpha / len(totals)
        if min(tests)[0] > _CONFIRMING and any(each > boundary(units, level) for each, units in tests):
            found.append(Fade(2**stage, early, late, z_squared))
    return max(found, key=lambda each: each.z_squared, default=None)


def confirms(found: Fade, early: Sums, late: Sums) -> bool:
    """Whether a part of the traffic shows the same fade."""
    if not (early.total and late.total):
        return False
    gap = early.for_b / early.total - late.for_b / late.total
    variance = sum((1 + each.squares(each.for_b / each.total)) / each.total**2 for each in (early, late))
    return gap * (found.early - found.late) > 0 and gap**2 > _CONFIRMING * variance
