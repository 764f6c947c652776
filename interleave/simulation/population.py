"""Who searches, for what, and how often."""

import math
from collections.abc import Iterator, Mapping
from itertools import count

import numpy as np
from msgspec import Struct

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.simulation.queries import Query, QuerySet
from interleave.simulation.scanning import Floats

ACTIVE_USERS = 20  # at any moment; their searches alternate


class Population(Struct, frozen=True, kw_only=True):
    """After each search a user leaves for good with chance 1/`searches_per_user`.

    The n-th query has a frequency of n^-`query_skew`, unless `query_counts` gives each query's. A click that satisfies
    leads to a purchase with chance `conversion`. `per_day` counts searches.
    """

    searches_per_user: float = 1.0
    query_skew: float = 0.0
    query_counts: Mapping[str, float] | None = None
    conversion: float = 0.0
    per_day: float = 10_000.0

    def __post_init__(self) -> None:
        ranges = {"searches_per_user": (1, 1_000), "query_skew": (0, 10), "conversion": (0, 1), "per_day": (1, 1e10)}
        for name, (low, high) in ranges.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high:,.0f}, not {getattr(self, name)}")
        if self.query_counts is not None and self.query_skew:
            raise InputError("give query_skew or query_counts, not both")

    def query_shares(self, queries: QuerySet) -> Floats:
        if self.query_counts is None:
            weights = np.arange(1.0, len(queries.queries) + 1) ** -self.query_skew
        else:
            counts = {as_text(query, "a query"): searches for query, searches in self.query_counts.items()}
            weights = np.array([counts.get(query.id, 0) for query in queries.queries], dtype=float)
            if not (weights.min() >= 0 and 0 < weights.sum() < math.inf):
                raise InputError("query_counts must be numbers from 0, and above 0 for at least one judged query")
        return weights / float(weights.sum())

    def searches(self, queries: QuerySet, rng: np.random.Generator) -> Iterator[tuple[str, Query]]:
        """Units and their queries, without end."""
        shares, block = self.query_shares(queries), 1_000
        newcomers = (f"user-{number}" for number in count(1))
        active = [next(newcomers) for _ in range(ACTIVE_USERS)]
        while True:
            seats, drawn = rng.integers(ACTIVE_USERS, size=block), rng.choice(len(shares), block, p=shares)
            leaving = rng.random(block) < 1 / self.searches_per_user
            for seat, query, leaves in zip(seats.tolist(), drawn.tolist(), leaving.tolist()):
                yield active[seat], queries.queries[query]
                if leaves:
                    active[seat] = next(newcomers)


ONE_TIME_USERS = Population()
