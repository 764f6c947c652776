"""One ranking seen through its query's judgments, as a plug-in's metric is given it."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import count
from typing import Any

import msgspec

Term = Callable[[Any, Any], Any]
"""What one item adds to a sum."""


class Judged(msgspec.Struct, frozen=True):
    """One ranking seen through its query's judgments. As in trec_eval, a negative grade means unjudged."""

    length: int
    ranks: list[int]
    """Where the judged items stand, from 1."""
    grades: list[float]
    """The grades at those ranks."""
    hits: list[int]
    """Where the relevant items stand."""
    ideal: list[float]
    """Every grade of the query, retrieved or not, best first."""
    relevant: int
    """How many items are relevant, retrieved or not."""

    def hits_at(self, k: int | None) -> list[int]:
        """The ranks of the relevant items in the top k."""
        return self.hits if k is None else self.hits[: bisect_right(self.hits, k)]

    def graded_at(self, k: int | None) -> list[tuple[int, float]]:
        """(rank, grade) of the judged items in the top k."""
        return list(zip(self.ranks if k is None else self.ranks[: bisect_right(self.ranks, k)], self.grades))

    @property
    def irrelevant(self) -> int:
        """How many items are judged and not relevant, retrieved or not."""
        return len(self.ideal) - self.relevant

    @property
    def best_grade(self) -> float:
        """The query's highest grade, or 0."""
        return self.ideal[0] if self.ideal else 0.0

    def count_hits(self, k: int | None) -> int:
        """How many relevant items the top k hold."""
        return len(self.hits_at(k))

    def sum_hits(self, k: int | None, term: Term) -> Any:
        """The sum of ``term(rank, n)`` over the top k's relevant items, of which this is the nth."""
        return sum(map(term, self.hits_at(k), count(1)), 0.0)

    def sum_passed(self, k: int | None, most: int) -> int:
        """Over the top k's relevant items, the sum of the judged irrelevant ones above each, counted up to ``most``."""
        return sum(min(bisect_right(self.ranks, rank) - nth, most) for nth, rank in enumerate(self.hits_at(k), 1))

    def sum_grades(self, k: int | None, term: Term) -> Any:
        """The sum of ``term(rank, grade)`` over the top k's judged items."""
        return sum([term(rank, grade) for rank, grade in self.graded_at(k)], 0.0)

    def sum_ideal(self, k: int | None, term: Term) -> Any:
        """`sum_grades` for the best order of all judged items."""
        return sum(map(term, count(1), self.ideal[:k]), 0.0)
