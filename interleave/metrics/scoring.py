"""Applying the metrics that need no judgments, whether the rankings come from a file or from a log."""

from collections.abc import Collection, Iterable, Sequence

from interleave.metrics.diversity import Context
from interleave.metrics.names import OfflineMetric
from interleave.readers.catalog import Catalog


def score_between(chosen: OfflineMetric, baseline: Sequence[str], items: Sequence[str]) -> float | None:
    return chosen.definition.function(baseline[: chosen.k], items[: chosen.k], **chosen.own)


def score_list(
    chosen: OfflineMetric, items: Sequence[str], catalog: Catalog, history: Collection[str] = ()
) -> float | None:
    return chosen.definition.function(items[: chosen.k], chosen.k, Context(catalog, history), **chosen.own)


def score_together(chosen: OfflineMetric, lists: Iterable[Sequence[str]], catalog: Catalog) -> float | None:
    """A metric that takes all rankings at once."""
    return chosen.definition.function([items[: chosen.k] for items in lists], catalog, **chosen.own)
