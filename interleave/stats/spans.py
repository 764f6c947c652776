"""Finding a span of time in which the preference departs from the rest."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from interleave.stats.sequential import Sums

FEWEST_PERIODS = 6
SMALLEST_DEPARTURE = 0.1  # on heavy traffic, the users of the night differ surely but slightly from those of the day
_ABOUT_AS_MUCH = 4
# A change only asks for a second reading, so it may be called on less evidence than a finding.
CHANGE_Z = 3.2
FEWEST_UNITS = 30
LEAST_LATER = 0.1  # of the units; `departure` finds a shorter span
DEARTH = 0.5
_SURELY = 5  # a z-score


class Departure(Struct, frozen=True):
    """The periods from `first` to `last`, with the preference inside them and outside."""

    first: int
    last: int
    inside: float
    outside: float
    z_squared: float


def departure(periods: Mapping[int, Sums], alpha: float) -> Departure | None:
    """The span that departs most, if any does surely. It has at most a third of the periods, and half the units.

    All spans share alpha. A past span's sums no longer change, so looking again adds little to that.
    """
    numbers = sorted(periods)
    if len(numbers) < FEWEST_PERIODS:
        return None
    so_far = np.cumsum([astuple(Sums()), *(astuple(periods[number]) for number in numbers)], axis=0)
    most = len(numbers) // 3
    lengths = np.unique(np.concatenate([np.arange(1, min(most, 24) + 1), np.geomspace(1, most, 40).astype(int)]))
    start = np.concatenate([np.arange(len(numbers) - length + 1) for length in lengths])
    end = start + lengths.repeat(len(numbers) - lengths + 1)
    inside = so_far[end] - so_far[start]
    span, rest = Sums(*inside.T), Sums(*(so_far[-1] - inside).T)
    with np.errstate(divide="ignore", invalid="ignore"):
        within, without = np.divide(span.for_b, span.total), np.divide(rest.for_b, rest.total)
        scatter = rest.squares(without)
        # The span's own scatter can be too small by chance, and the rest's is too small for a span of large credits.
        variance = (
            np.maximum(span.squares(without), scatter * span.units / rest.units)
            + scatter * (span.total / rest.total) ** 2
        )
        z_squared = (span.for_b - without * span.total) ** 2 / (1 + variance)
    eligible = (np.abs(within - without) >= SMALLEST_DEPARTURE) & (span.units <= rest.units)
    z_squared = np.where(eligible, z_squared, 0)
    best = int(z_squared.argmax())
    if z_squared[best] <= 2 * np.log(len(start) / alpha):
        return None
    # Quiet neighbours barely move z², so name the shortest span that explains about as much.
    best = int(np.lexsort((-z_squared, end - start, z_squared < z_squared[best] - _ABOUT_AS_MUCH))[0])
    shares = (float(each[best]) for each in (within, without, z_squared))
    return Departure(numbers[start[best]], numbers[end[best] - 1], *shares)


class Change(Struct, frozen=True):
    """The sums before the period `first`, and from it on."""

    first: int
    before: Sums
    after: Sums


def change(periods: Mapping[int, Sums]) -> Change | None:
    """The point at which the preference most surely changes, if there is one."""
    numbers = sorted(periods)
    so_far = np.cumsum([astuple(periods[number]) for number in numbers], axis=0)
    if len(numbers) < 2 or not so_far[-1, 2]:
        return None
    whole, before, after = Sums(*so_far[-1]), Sums(*so_far[:-1].T), Sums(*(so_far[-1] - so_far[:-1]).T)
    least = max(FEWEST_UNITS, LEAST_LATER * whole.units)
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = np.divide(before.for_b, before.total) - np.divide(after.for_b, after.total)
        variance = sum((1 + each.squares(whole.estimate)) / each.total**2 for each in (before, after))
        z_squared = np.where((before.units >= FEWEST_UNITS) & (after.units >= least), gap**2 / variance, 0)
    if z_squared[at := int(z_squared.argmax())] < CHANGE_Z**2:
        return None
    return Change(numbers[at + 1], Sums(*so_far[at].tolist()), Sums(*(so_far[-1] - so_far[at]).tolist()))


def dearth(periods: Sequence[tuple[int, int]]) -> int | None:
    """Each period has so many pages, and so many with events. The index from which on those are surely under half."""
    if len(periods) < 2:
        return None
    so_far = np.cumsum(periods, axis=0)
    (pages, answered), (later_pages, later_answered) = so_far[:-1].T, (so_far[-1] - so_far[:-1]).T
    expected = answered / pages * later_pages
    z = (expected - later_answered) / np.sqrt(1 + expected * (1 + later_pages / pages))
    z = np.where((later_answered < DEARTH * expected) & (3 * pages >= later_pages), z, 0)
    return int(z.argmax()) + 1 if z.max() > _SURELY else None
