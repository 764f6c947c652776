"""Metrics of scores against labels. Each takes two arrays, and gives None where the data leave it undefined."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from interleave.base.errors import InputError
from interleave.metrics.names import OfflineMetric, metric

Array = NDArray[np.float64]


class Roc(msgspec.Struct, frozen=True):
    """One point for each distinct score, taken as the threshold, after (0, 0) at an infinite one."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]
    thresholds: list[float]


def score_pairs(chosen: OfflineMetric, labels: Sequence[float], scores: Sequence[float]) -> float | None:
    if not labels:
        return None
    with np.errstate(all="ignore"):
        value = chosen.definition.function(np.array(labels), np.array(scores), **chosen.own)
    return value if value is not None and np.isfinite(value) else None


@metric("RMSE", "scores", better="lower")
def rmse(labels: Array, scores: Array) -> float:
    return float(((labels - scores) ** 2).mean() ** 0.5)


@metric("MAE", "scores", better="lower")
def mae(labels: Array, scores: Array) -> float:
    return float(abs(labels - scores).mean())


@metric("R2", "scores")
def r_squared(labels: Array, scores: Array) -> float | None:
    return float(1 - ((labels - scores) ** 2).mean() / labels.var()) if _vary(labels) else None


@metric("Pearson", "scores")
def pearson(labels: Array, scores: Array) -> float | None:
    return float(np.corrcoef(labels, scores)[0, 1]) if _vary(labels, scores) else None


@metric("Spearman", "scores")
def spearman(labels: Array, scores: Array) -> float | None:
    from scipy.stats import rankdata  # slow to load

    return pearson(rankdata(labels), rankdata(scores))


@metric("Kendall", "scores")
def kendall(labels: Array, scores: Array) -> float | None:
    """Tau-b, which corrects for ties."""
    from scipy.stats import kendalltau

    if not _vary(labels, scores):
        return None
    return float(kendalltau(labels, scores, method="asymptotic" if len(labels) > 2 else "auto")[0])


@metric("Accuracy", "scores")
def accuracy(labels: Array, scores: Array, *, rel: float = 1.0, threshold: float = 0.5) -> float:
    return float(((labels >= rel) == (scores >= threshold)).mean())


@metric("AUC", "scores")
def auc(labels: Array, scores: Array, *, rel: float = 1.0) -> float | None:
    if not _vary(labels >= rel):
        return None
    false, true, _ = _roc(labels, scores, rel)
    return float(np.trapezoid(true, false))


@metric("Misordered", "scores", better="lower")
def misordered(labels: Array, scores: Array, *, ties: Literal["half", "wrong"] = "half") -> float | None:
    """Of the pairs with different labels, the share that the scores put the wrong way round."""
    ordered, separated = _untied(labels), _untied(scores)
    if not ordered:
        return None
    # Tau-b gives concordant minus discordant pairs without visiting each pair.
    surplus: int = round((kendall(labels, scores) or 0.0) * (ordered * separated) ** 0.5)
    tied = _untied(labels + 1j * scores) - separated
    discordant = (ordered - tied - surplus) / 2
    return (discordant + (tied / 2 if ties == "half" else tied)) / ordered


def roc_curve(labels: Sequence[float], scores: Sequence[float], rel: float = 1.0) -> Roc:
    """The ROC curve of scores against labels.

    Args:
        labels: The grade of each item.
        scores: Its score.
        rel: The lowest grade that is a positive.

    Returns:
        The points of the curve.
    """
    truth, predicted = np.asarray(labels, dtype=float), np.asarray(scores, dtype=float)
    if truth.ndim != 1 or truth.shape != predicted.shape:
        raise InputError("a ROC curve needs one score for each label")
    if np.isnan(truth).any() or np.isnan(predicted).any():
        raise InputError("a label or a score is NaN")
    if not truth.size or not _vary(truth >= rel):
        raise InputError(f"a ROC curve needs labels both below and at or above rel={rel:g}")
    return Roc(*(part.tolist() for part in _roc(truth, predicted, rel)))


def _roc(labels: Array, scores: Array, rel: float) -> tuple[Array, Array, Array]:
    negated, group = np.unique(-scores, return_inverse=True)
    false, true = (np.r_[0, np.bincount(group, weights=side).cumsum()] for side in (labels < rel, labels >= rel))
    return false / false[-1], true / true[-1], np.r_[np.inf, -negated]


def _vary(*arrays: Any) -> bool:
    return all(array.min() != array.max() for array in arrays)


def _untied(values: Any) -> int:
    """How many pairs differ."""
    counts = np.unique(values, return_counts=True)[1]
    return (len(values) ** 2 - int((counts**2).sum())) // 2
