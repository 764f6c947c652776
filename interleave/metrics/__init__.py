"""Offline metrics, from files or from an experiment's log."""

from interleave.metrics import between as between  # registers its metrics
from interleave.metrics.comparison import Comparison, Pareto, compare
from interleave.metrics.diversity import Context
from interleave.metrics.evaluation import Evaluation, QueryCounts, evaluate, evaluate_queries
from interleave.metrics.judged import Judged
from interleave.metrics.logged import Logged, check_logged_metric, score_logged
from interleave.metrics.names import METRICS, OfflineMetric, metric, parse_metric
from interleave.metrics.paired import Difference
from interleave.metrics.scores import Roc, roc_curve
from interleave.readers.catalog import Catalog, read_catalog
from interleave.readers.formats.letor import Letor, LetorDocument, read_letor
from interleave.readers.pairs import (
    read_history,
    read_judgments,
    read_packed_judgments,
    read_packed_run,
    read_ratings,
    read_run,
    read_scores,
)
from interleave.readers.values import Judgments, Rankings, as_judgments
from interleave.results.offline_scores import Offline

__all__ = [
    "METRICS",
    "Catalog",
    "Comparison",
    "Context",
    "Difference",
    "Evaluation",
    "Judged",
    "Judgments",
    "Letor",
    "LetorDocument",
    "Logged",
    "Offline",
    "OfflineMetric",
    "Pareto",
    "QueryCounts",
    "Rankings",
    "Roc",
    "as_judgments",
    "check_logged_metric",
    "compare",
    "evaluate",
    "evaluate_queries",
    "metric",
    "parse_metric",
    "read_catalog",
    "read_history",
    "read_judgments",
    "read_letor",
    "read_packed_judgments",
    "read_packed_run",
    "read_ratings",
    "read_run",
    "read_scores",
    "roc_curve",
    "score_logged",
]
