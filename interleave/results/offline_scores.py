"""Offline metrics from the rankings in a log, as a report holds them."""

import msgspec


class Offline(msgspec.Struct, frozen=True):
    rankers: dict[str, dict[str, float]]
    between: dict[str, dict[str, float]]
    """Each challenger against the first ranker."""
    leaders: dict[str, str | None]
    """For each metric in ``rankers``, the best ranker; None on a tie, or where neither direction is better."""
    judged_queries: int
    """Judged queries that were logged."""
    notes: list[str]
    conventions: dict[str, str] = {}
    """Each metric's name with every convention spelled out."""
    too_shallow: dict[str, int] = {}
    """By metric, the impressions left out because they were not logged deep enough."""
    needs_labels: list[str] = []
    """The chosen metrics that are scored against judgments."""
    from_clicks: bool = False
    """Whether those judgments were learned from clicks."""
