"""From the credit of impressions to sums over units."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.stats.sequential import LookKind, Preference, Sums

MOST_IMPRESSIONS = 100

Floats = NDArray[np.float64]


def preference(units: ArrayLike, credits: ArrayLike, alpha: float = 0.05, look: LookKind = "any") -> Preference:
    """The preference for B. Give a row for each impression that has an event, in time order.

    Args:
        units: The unit of each row, such as a user's id.
        credits: The credit of each row; positive favours B.
        alpha: The error rate, over all looks.
        look: "any" may be read at any time. With an end planned in advance, read "early" as often as you like
            before it, which spends a fifth of alpha, and "final" once at the end, which spends the rest.

    Returns:
        The share of credit that went to B, with an interval and a p-value. A winner has a p-value below `alpha`.
    """
    return unit_sums(units, credits).preference(alpha, look=look)


def unit_sums(units: ArrayLike, credits: ArrayLike) -> Sums:
    try:
        values = np.asarray(credits, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"credits must be numbers: {error}") from None
    owner = _numbered(units)
    if values.shape != owner.shape or values.ndim != 1:
        raise InputError(f"units and credits need one entry each per impression, not {owner.shape} and {values.shape}")
    if not np.isfinite(values).all():
        raise InputError(f"credit number {np.argmin(np.isfinite(values)) + 1} is not finite")
    terms = unit_terms(*unit_credit(owner, values * impression_weights(owner)))
    return Sums(*(float(each.sum()) for each in terms))


def credit_sides(credits: Floats) -> tuple[Floats, Floats]:
    """What each credit gives B, and what it gives either side."""
    return np.maximum(credits, 0), np.abs(credits)


def unit_credit(owner: NDArray[np.intp], weighted_credits: Floats) -> tuple[Floats, Floats]:
    """Each unit's credit for B, and for either side."""
    for_b, total = (np.bincount(owner, side) for side in credit_sides(weighted_credits))
    return for_b.astype(float, copy=False), total.astype(float, copy=False)


def unit_terms(for_b: Floats, total: Floats) -> list[Floats]:
    """What each unit adds to each field of `Sums`."""
    return [(total > 0).astype(float), for_b, total, for_b * for_b, for_b * total, total * total]


def impression_weights(owner: NDArray[np.intp]) -> NDArray[np.float64]:
    """1/√k for a unit's k-th row, so that a bot cannot drown the rest.

    They depend only on the past: weights from a unit's total would punish the ranker that brings users back.
    """
    k = numbers_within(owner)
    return np.where(k <= MOST_IMPRESSIONS, 1 / np.sqrt(k), 0.0)


def numbers_within(owner: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each row's number among its owner's rows, from 1."""
    order = np.argsort(owner, kind="stable")
    grouped = owner[order]
    numbers = np.empty(len(owner), np.intp)
    numbers[order] = np.arange(1, len(owner) + 1) - np.searchsorted(grouped, grouped)
    return numbers


def _numbered(units: ArrayLike) -> NDArray[np.intp]:
    if isinstance(units, np.ndarray) and units.dtype.kind in "iuU":
        return np.unique(units, return_inverse=True)[1]
    numbers: dict[str, int] = {}
    rows = np.atleast_1d(np.asarray(units, dtype=object))
    return np.array([numbers.setdefault(as_text(unit, "a unit"), len(numbers)) for unit in rows], dtype=np.intp)
