"""All rankings seen through their judgments at once, as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from interleave.metrics.judged import Judged, Term
from interleave.readers.arrays import Column
from interleave.readers.pair_columns import PairColumns


class Graded(msgspec.Struct, frozen=True):
    """Judged items, in the order of query and rank."""

    query: Column
    rank: Column
    grade: Column

    def where(self, kept: Column) -> "Graded":
        return self.take(np.flatnonzero(kept))

    def take(self, rows: Column) -> "Graded":
        return Graded(self.query[rows], self.rank[rows], self.grade[rows])

    def top(self, k: Any) -> "Graded":
        """``k`` is one cutoff, or one for each query."""
        return self if k is None else self.where(self.rank <= (k[self.query] if np.ndim(k) else k))


class Matches(msgspec.Struct, frozen=True):
    """Rankings matched with their judgments, before any convention is applied."""

    length: Column
    found: Graded
    queries: Column
    """The query of every judgment, retrieved or not."""
    grades: Column

    @classmethod
    def of_lists(cls, rankings: Iterable[Sequence[str]], judgments: Sequence[Mapping[str, float]]) -> "Matches":
        """A ranking and its judgments for each query."""
        lengths: list[int] = []
        ranked: list[float] = []
        for items, grades in zip(rankings, judgments):
            lengths.append(len(items))
            ranked += map(grades.get, items, repeat(-1.0))
        bounds, every = np.cumsum([0, *lengths]), np.array(ranked, float)
        rows = np.flatnonzero(every >= 0)
        query = np.searchsorted(bounds, rows, "right") - 1
        return cls(
            np.diff(bounds),
            Graded(query, rows - bounds[query] + 1, every[rows]),
            np.repeat(np.arange(len(judgments)), np.fromiter(map(len, judgments), np.intp)),
            np.fromiter(chain.from_iterable(grades.values() for grades in judgments), float),
        )

    @classmethod
    def of_columns(cls, run: PairColumns, judgments: PairColumns) -> "Matches":
        """For the judged queries, in their order."""
        # The judgments' number of each query of the run, or -1.
        numbers = np.fromiter(map(judgments.numbers.get, run.numbers, repeat(-1)), np.intp)
        length = np.zeros(len(judgments.numbers), np.intp)
        length[numbers[numbers >= 0]] = np.diff(run.bounds)[numbers >= 0]

        rows, judged = run.shared_with(judgments)
        own = np.searchsorted(run.bounds, rows, "right") - 1
        found = Graded(numbers[own], rows - run.bounds[own] + 1, judgments.values[judged])
        found = found.take(np.argsort(found.query, kind="stable"))
        return cls(length, found.where(found.grade >= 0), judgments.queries(), judgments.values)


class JudgedColumns:
    """Where a `Judged` gives a number, this gives one for each query. As in trec_eval, a negative grade means unjudged.

    `rel` is the lowest relevant grade. With `skip`, unjudged items are taken out and the others move up.
    """

    def __init__(self, matches: Matches, rel: float, skip: bool) -> None:
        self._matches, self._found, self.length = matches, matches.found, matches.length
        if skip:
            self._found = msgspec.structs.replace(self._found, rank=self._places(self._found.query))
            self.length = self._count(self._found.query)
        self._is_hit = self._found.grade >= rel
        self._hits = self._found.where(self._is_hit)
        self.relevant = self._count(matches.queries[matches.grades >= rel])

    def __iter__(self) -> Iterator[Judged]:
        """A query at a time."""
        found, hits, ideal = self._found, self._hits, self._ideal
        columns = (
            (found.query, found.rank),
            (found.query, found.grade),
            (hits.query, hits.rank),
            (ideal.query, ideal.grade),
        )
        return map(Judged, self.length.tolist(), *(self._lists(*each) for each in columns), self.relevant.tolist())

    @property
    def irrelevant(self) -> Any:
        return self._count(self._matches.queries[self._matches.grades >= 0]) - self.relevant

    @property
    def best_grade(self) -> Column:
        return self.sum_ideal(1, lambda _, grade: grade)

    def count_hits(self, k: Any) -> Column:
        return self._count(self._hits.top(k).query)

    def sum_hits(self, k: int | None, term: Term) -> Column:
        hits = self._hits.top(k)
        return self._count(hits.query, term(hits.rank, self._places(hits.query)))

    def sum_passed(self, k: int | None, most: Column) -> Column:
        hits = self._hits
        passed = np.minimum(self._places(self._found.query)[self._is_hit] - self._places(hits.query), most[hits.query])
        return self._count(hits.query, passed * (hits.rank <= k) if k else passed)

    def sum_grades(self, k: int | None, term: Term) -> Column:
        top = self._found.top(k)
        return self._count(top.query, term(top.rank, top.grade))

    def sum_ideal(self, k: int | None, term: Term) -> Column:
        top = self._ideal.top(k)
        return self._count(top.query, term(top.rank, top.grade))

    @cached_property
    def _ideal(self) -> Graded:
        judged = self._matches.grades >= 0
        queries, grades = self._matches.queries[judged].astype(np.intp), self._matches.grades[judged]
        return Graded(queries, self._places(queries), grades[np.lexsort((-grades, queries))])

    def _lists(self, queries: Column, values: Column) -> Iterator[list[Any]]:
        return (values[start:end].tolist() for start, end in pairwise([0, *self._count(queries).cumsum()]))

    def _count(self, queries: Column, weights: Column | None = None) -> Column:
        return np.bincount(queries, weights, len(self._matches.length))

    def _places(self, queries: Column) -> Column:
        """Each row's place among those of its query, from 1."""
        counts = self._count(queries)
        places: Column = np.arange(1, len(queries) + 1) - (np.cumsum(counts) - counts)[queries]
        return places
