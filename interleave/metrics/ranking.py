"""Metrics of a ranking against graded judgments. The defaults are trec_eval's.

Each formula is given all rankings as `JudgedColumns`, and gives a value for each query.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from interleave.base.errors import InputError
from interleave.metrics.judged import Term
from interleave.metrics.judged_columns import JudgedColumns, Matches
from interleave.metrics.names import OfflineMetric, metric
from interleave.readers.arrays import Column

Gain = Literal["linear", "exp"]

_EMPTY = {"zero": 0.0, "one": 1.0, "skip": None}
_FORMULAS: set[Callable[..., Any]] = set()


def score_rankings(metrics: Sequence[OfflineMetric], matches: Matches) -> list[list[float | None]]:
    """For each metric, its value on each query; None for a query that its conventions leave out."""
    views = [(chosen.shared.get("rel", 1.0), chosen.shared.get("unjudged") == "skip") for chosen in metrics]
    judged = {view: JudgedColumns(matches, *view) for view in set(views)}
    return [_score(chosen, judged[view]) for chosen, view in zip(metrics, views)]


def _score(chosen: OfflineMetric, judged: JudgedColumns) -> list[float | None]:
    function, empty = chosen.definition.function, _EMPTY[chosen.shared.get("empty", "zero")]
    # A metric without a threshold uses the grades, so any grade above 0 will do.
    to_find = judged.relevant if "rel" in chosen.shared else judged.best_grade
    counts = ((to_find > 0) | ("empty" not in chosen.shared)).tolist()
    if function not in _FORMULAS:  # a plug-in's function is given a query at a time
        return [function(each, chosen.k, **chosen.own) if count else empty for each, count in zip(judged, counts)]
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.asarray(function(judged, chosen.k, **chosen.own), float).tolist()
    return [value if count else empty for value, count in zip(values, counts)]


def _formula(name: str, **traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _FORMULAS.add(function)
        return metric(name, **traits)(function)

    return register


@_formula("P")
def precision(judged: JudgedColumns, k: int | None) -> Column:
    return _share(judged.count_hits(k), k or judged.length)


@_formula("R")
def recall(judged: JudgedColumns, k: int | None) -> Column:
    return _share(judged.count_hits(k), judged.relevant)


@_formula("F1")
def f1(judged: JudgedColumns, k: int | None) -> Column:
    return _share(2 * judged.count_hits(k), (k or judged.length) + judged.relevant)


@_formula("Hit")
def hit(judged: JudgedColumns, k: int | None) -> Column:
    return judged.count_hits(k) > 0


@_formula("RR")
def reciprocal_rank(judged: JudgedColumns, k: int | None) -> Column:
    return judged.sum_hits(k, lambda rank, nth: (nth == 1) / rank)


@_formula("AP")
def average_precision(judged: JudgedColumns, k: int | None, *, norm: Literal["all", "min", "found"] = "all") -> Column:
    divisor = judged.count_hits(k) if norm == "found" else _at_most(judged.relevant, k if norm == "min" else None)
    return _share(judged.sum_hits(k, lambda rank, nth: nth / rank), divisor)


@_formula("Rprec")
def r_precision(judged: JudgedColumns, k: int | None) -> Column:
    return _share(judged.count_hits(_at_most(judged.relevant, k)), judged.relevant)


@_formula("bpref", without=("unjudged",))
def bpref(judged: JudgedColumns, k: int | None) -> Column:
    most = _at_most(judged.irrelevant, judged.relevant)
    return _share(judged.count_hits(k) - _share(judged.sum_passed(k, most), most), judged.relevant)


@_formula("Judged", better="neither", without=("rel", "unjudged", "empty"))
def judged_share(judged: JudgedColumns, k: int | None) -> Column:
    return _share(judged.sum_grades(k, lambda rank, _: rank > 0), _at_most(judged.length, k))


@_formula("CG", without=("rel",))
def cumulative_gain(judged: JudgedColumns, k: int | None, *, gain: Gain = "linear") -> Column:
    return judged.sum_grades(k, lambda _, grade: _gain(grade, gain))


@_formula("DCG", without=("rel",))
def dcg(judged: JudgedColumns, k: int | None, *, gain: Gain = "linear") -> Column:
    return judged.sum_grades(k, _discounted(gain))


@_formula("nDCG", without=("rel",))
def ndcg(judged: JudgedColumns, k: int | None, *, gain: Gain = "linear") -> Column:
    return _share(judged.sum_grades(k, _discounted(gain)), judged.sum_ideal(k, _discounted(gain)))


def _discounted(gain: Gain) -> Term:
    return lambda rank, grade: _gain(grade, gain) / np.log2(rank + 1)


def _gain(grades: Column, gain: Gain) -> Column:
    if gain == "linear":
        return grades
    if (largest := grades.max(initial=0)) > 500:
        raise InputError(f"a grade of {largest:g} is too large for gain=exp; use gain=linear")
    gains: Column = np.exp2(grades) - 1
    return gains


def _share(part: Column, whole: Column | int) -> Column:
    """0 of 0 is 0."""
    return part / np.where(whole == 0, 1, whole)


def _at_most(count: Column, limit: Column | int | None) -> Column:
    return count if limit is None else np.minimum(count, limit)
