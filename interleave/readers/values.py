"""Runs and judgments as callers give them, checked and put in one form."""

import math
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, Set
from operator import gt
from typing import Any, TypeVar

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.readers.pair_columns import PairColumns

Judgments = dict[str, dict[str, float]]
"""query -> item -> grade"""
Rankings = dict[str, list[str]]
"""query -> items, best first"""
Run = Mapping[Any, Iterable[Any] | Mapping[Any, float]]
Qrels = Mapping[Any, Mapping[Any, float]]
History = Mapping[Any, Iterable[Any]]

T = TypeVar("T")
Ids = TypeVar("Ids", bound=Sequence[str])


class Rated:
    """Judgments that also count the rows of their file that had no grade, and know if they come from clicks."""

    unrated = 0
    from_clicks = False

    @property
    def notes(self) -> list[str]:
        """What to tell the user of both."""
        rows = "row of the judgments has" if self.unrated == 1 else "rows of the judgments have"
        skipped = [f"{self.unrated:,} unrated {rows} been skipped."] if self.unrated else []
        return (
            skipped
            + ["These judgments come from clicks, so they favour a ranker whose items were shown."] * self.from_clicks
        )


class RatedJudgments(dict[str, dict[str, float]], Rated):
    """{query: {item: grade}}, with `unrated` and `notes`."""


class Packed(Mapping[str, T]):
    """A file that a reader has checked, by query. Ranking metrics take its columns as they are."""

    def __init__(self, columns: PairColumns) -> None:
        self.columns = columns

    def __contains__(self, query: object) -> bool:
        return query in self.columns.numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns.numbers)

    def __len__(self) -> int:
        return len(self.columns.numbers)

    def keys(self) -> KeysView[str]:
        return self.columns.numbers.keys()


class PackedRun(Packed[list[str]]):
    def __getitem__(self, query: str) -> list[str]:
        return self.columns.items_of(query)


class PackedJudgments(Packed[dict[str, float]], Rated):
    def __getitem__(self, query: str) -> dict[str, float]:
        return self.columns.values_of(query)


def by_id(mapping: Mapping[Any, T], what: str) -> dict[str, T]:
    if isinstance(mapping, dict) and set(map(type, mapping)) <= {str}:
        return mapping
    if not isinstance(mapping, Mapping):
        raise InputError(f"{what} must be a mapping, not {type(mapping).__name__}")
    result: dict[str, T] = {}
    for key, value in mapping.items():
        if (id := as_text(key, f"{what}: an id")) in result:
            raise InputError(f"{what}: the id {key} is there both as a string and as an integer")
        result[id] = value
    return result


def ranked(scores: Mapping[str, float]) -> list[str]:
    """Items in trec_eval's order: by score, then by id, both descending."""
    values = list(scores.values())
    if all(map(gt, values, values[1:])):
        return list(scores)
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)


def as_numbers(values: Mapping[Any, float], what: str, *, finite: bool) -> dict[str, float]:
    numbers = by_id(values, what)
    if set(map(type, numbers.values())) <= {float} and math.isfinite(sum(numbers.values())):
        return numbers
    for item, value in numbers.items():
        try:
            usable = math.isfinite(value) if finite else not math.isnan(value)
        except (TypeError, OverflowError):
            usable = False
        if not usable:
            raise InputError(f"{what}: item {item!r} has {value!r:.60}, which is not a finite number")
    return {item: float(value) for item, value in numbers.items()}


def as_items(items: Iterable[Any], what: str) -> list[str]:
    """Ids in the order given, without repeats."""
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list of items, not {type(items).__name__}")
    listed = list(items)
    if not set(map(type, listed)) <= {str}:
        listed = [as_text(item, f"{what}: an id") for item in listed]
    return without_repeats(listed)


def without_repeats(items: Ids) -> Ids | list[str]:
    """A repeated item counts where it first stands."""
    return items if len(set(items)) == len(items) else list(dict.fromkeys(items))


def as_rankings(run: Run) -> Mapping[str, list[str]]:
    if isinstance(run, PackedRun):
        return run
    rankings = {}
    for query, items in by_id(run, "the run").items():
        what = f"the ranking of query {query!r}"
        if isinstance(items, Mapping):
            rankings[query] = ranked(as_numbers(items, what, finite=False))
        elif isinstance(items, Set):
            raise InputError(f"{what} is a set, which has no order; give a list")
        else:
            rankings[query] = as_items(items, what)
    return rankings


def as_scores(run: Run) -> dict[str, dict[str, float]]:
    scores = {}
    for query, items in by_id(run, "the run").items():
        if not isinstance(items, Mapping):
            raise InputError(f"query {query!r} has no scores; metrics of scores need {{query: {{item: score}}}}")
        scores[query] = as_numbers(items, f"the scores of query {query!r}", finite=True)
    return scores


def as_history(history: History | None) -> Rankings:
    users = by_id(history or {}, "the history")
    return {user: as_items(items, f"the history of {user!r}") for user, items in users.items()}


def as_judgments(qrels: Qrels) -> RatedJudgments:
    """{query: {item: grade}} with ids as text and grades as floats. A query without a grade is not a judged query."""
    checked = {
        query: as_numbers(grades, f"the judgments of query {query!r}", finite=True)
        for query, grades in by_id(qrels, "the judgments").items()
    }
    judgments = RatedJudgments({query: grades for query, grades in checked.items() if grades})
    if isinstance(qrels, Rated):
        judgments.unrated, judgments.from_clicks = qrels.unrated, qrels.from_clicks
    return judgments


def checked_judgments(qrels: Qrels) -> RatedJudgments | PackedJudgments:
    """`as_judgments`, which leaves packed ones packed."""
    return qrels if isinstance(qrels, PackedJudgments) else as_judgments(qrels)
