"""Diversity, novelty and coverage. An item that the catalog does not describe is left out of those that need it."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Literal

import msgspec

from interleave.metrics.names import OfflineMetric, Share, metric
from interleave.readers.catalog import Catalog

NO_CATALOG = Catalog.of()
Lists = Sequence[Sequence[str]]


class Context(msgspec.Struct, frozen=True):
    """What a metric of one user's list may look at."""

    catalog: Catalog
    history: Collection[str] = ()


def lacking(chosen: OfflineMetric, catalog: Catalog, has_history: bool) -> str | None:
    """What the metric needs and has not been given, in words."""
    features = {"genres": catalog.genres, "vector": catalog.vectors}.get(chosen.own.get("on", ""))
    met = {
        "catalog": (catalog.items, "a catalog"),
        "genres": (catalog.genres, "a catalog with genres"),
        "features": (
            (catalog.genres or catalog.vectors, "a catalog with genres or vectors")
            if features is None
            else (features, f"a catalog with a {chosen.own['on']} column")
        ),
        "popularity": (catalog.total_popularity, "a catalog with popularity"),
        "history": (has_history, "the users' histories"),
    }
    return " and ".join(met[need][1] for need in chosen.definition.needs if not met[need][0]) or None


def for_catalog(chosen: OfflineMetric, catalog: Catalog) -> OfflineMetric:
    """The metric with ``on=auto`` replaced by what it means for this catalog, so that its name tells."""
    if chosen.own.get("on") != "auto" or not (catalog.vectors or catalog.genres):
        return chosen
    return msgspec.structs.replace(chosen, own=chosen.own | {"on": "vector" if catalog.vectors else "genres"})


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are defined."""
    defined = [value for value in values if value is not None]
    return math.fsum(defined) / len(defined) if defined else None


@metric("UserCoverage", "list", per_user=True)
def user_coverage(
    items: Sequence[str], k: int | None, context: Context, *, need: Literal["any", "full"] = "any"
) -> float:
    return float(len(items) >= (k if k and need == "full" else 1))


@metric("LongTail", "list", needs=("popularity",))
def long_tail(items: Sequence[str], k: int | None, context: Context, *, head: Share = 0.2) -> float | None:
    popularity, descending = context.catalog.popularity, context.catalog.descending_popularity
    # Rounded because 0.29 * 100 is just below 29 in floating point.
    most_in_tail = descending[min(int(round(head * len(descending), 6)), len(descending) - 1)]
    return mean(popularity[item] <= most_in_tail for item in items if item in popularity)


@metric("Novelty", "list", needs=("popularity",))
def novelty(
    items: Sequence[str],
    k: int | None,
    context: Context,
    *,
    total: Literal["sum"] | Annotated[float, msgspec.Meta(gt=0)] = "sum",
) -> float | None:
    """Self-information in bits. An item that nobody chose counts as the rarest one that somebody did."""
    catalog = context.catalog
    whole = math.log2(catalog.total_popularity if total == "sum" else total)
    counts = (catalog.popularity[item] or catalog.least_popularity for item in items if item in catalog.popularity)
    return mean(whole - math.log2(count) for count in counts)


@metric("ILD", "list", needs=("features",))
def intra_list_diversity(
    items: Sequence[str], k: int | None, context: Context, *, on: Literal["auto", "genres", "vector"] = "auto"
) -> float | None:
    genres, vectors = context.catalog.genres, context.catalog.vectors
    if on == "genres":
        return _set_distance([genres[item] for item in items if item in genres])
    import numpy as np

    points = np.array([vectors[item] for item in items if item in vectors])
    if len(points) < 2:
        return None
    directions = points / np.hypot.reduce(abs(points), axis=1, keepdims=True)
    return _mean_distance(float((directions.sum(axis=0) ** 2).sum()), len(points))


@metric("GenreOverlap", "list", better="neither", needs=("genres", "history"))
def genre_overlap(items: Sequence[str], k: int | None, context: Context) -> float | None:
    """The Jaccard overlap of the list's genres with those of the user's history."""
    shown, known = (
        {genre for item in side for genre in context.catalog.genres.get(item, ())} for side in (items, context.history)
    )
    return len(shown & known) / len(shown | known) if shown and known else None


@metric("ItemCoverage", "lists", needs=("catalog",))
def item_coverage(lists: Lists, catalog: Catalog) -> float:
    return len(_exposure(lists, catalog)) / len(catalog)


@metric("Gini", "lists", better="lower", needs=("catalog",))
def gini(lists: Lists, catalog: Catalog) -> float | None:
    counts, size = sorted(_exposure(lists, catalog).values()), len(catalog)
    if not counts:
        return None
    places = enumerate(counts, size - len(counts) + 1)  # items never shown take the first places
    return sum((2 * place - size - 1) * count for place, count in places) / (size * sum(counts))


@metric("Personalization", "lists", per_user=True)
def personalization(lists: Lists, catalog: Catalog) -> float | None:
    return _set_distance([items for items in lists if items])


def _exposure(lists: Lists, catalog: Catalog) -> Counter[str]:
    return Counter(item for items in lists for item in items if item in catalog.items)


def _set_distance(sets: Sequence[Collection[str]]) -> float | None:
    """The mean cosine distance over all pairs of sets."""
    summed: dict[str, float] = {}
    for members in sets:
        weight = len(members) ** -0.5
        for member in members:
            summed[member] = summed.get(member, 0.0) + weight
    return _mean_distance(math.fsum(value**2 for value in summed.values()), len(sets)) if len(sets) > 1 else None


def _mean_distance(squared_sum: float, n: int) -> float:
    """For n unit vectors, |their sum|² = n + the cosines of all ordered pairs, so no pair need be visited."""
    return max(0.0, round(1 - (squared_sum - n) / (n * (n - 1)), 14))
