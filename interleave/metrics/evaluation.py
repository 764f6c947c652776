"""Scoring one run."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

import msgspec

from interleave.base.errors import InputError
from interleave.metrics.diversity import NO_CATALOG, for_catalog, lacking, mean
from interleave.metrics.judged_columns import Matches
from interleave.metrics.names import OfflineMetric, parse_metrics
from interleave.metrics.ranking import score_rankings
from interleave.metrics.scores import score_pairs
from interleave.metrics.scoring import score_between, score_list, score_together
from interleave.readers.catalog import Catalog
from interleave.readers.values import (
    History,
    PackedJudgments,
    PackedRun,
    Qrels,
    Rankings,
    Run,
    as_history,
    as_rankings,
    as_scores,
    checked_judgments,
)

NOTHING_JUDGED = "No ranked item is judged; check that the rankings and the judgments spell item ids alike."
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


class QueryCounts(msgspec.Struct, frozen=True):
    queries: int
    """Queries in the run."""
    judged: int
    """Queries in the judgments."""
    missing: int
    """Judged queries that the run lacks. Ranking metrics score them 0."""
    unjudged: int
    """Queries in the run that have no judgments. Metrics that need labels ignore them."""
    left_out: dict[str, int]
    """By metric, the queries that its conventions skip or for which it is undefined."""


class Evaluation(msgspec.Struct, frozen=True):
    """What `evaluate_queries` gives."""

    values: dict[str, float]
    """By metric, as the caller named it. One that is undefined is absent, and a note says so."""
    per_query: dict[str, dict[str, float]]
    """metric -> query -> value, for the metrics that are means over queries."""
    conventions: dict[str, str]
    """Each metric's name with every convention spelled out."""
    counts: QueryCounts
    notes: list[str]


def evaluate(
    run: Run,
    qrels: Qrels | None,
    names: str | Iterable[str],
    *,
    catalog: Catalog | None = None,
    history: History | None = None,
    baseline: Run | None = None,
) -> dict[str, float]:
    """Score a run offline.

    Args:
        run: {query: [item, ...]} or {query: {item: score}}.
        qrels: {query: {item: grade}}; None if no metric needs judgments.
        names: The metrics, such as "nDCG@10".
        catalog: The items' genres, vectors and popularity, for metrics beyond accuracy.
        history: {user: items}, for metrics beyond accuracy.
        baseline: Another run, for metrics between runs.

    Returns:
        Each metric's value, under the name that the caller gave it.

    Examples:
        >>> evaluate({"q": ["a", "b"]}, {"q": {"b": 1}}, ["RR", "P@1"])
        {'RR': 0.5, 'P@1': 0.0}
    """
    result = evaluate_queries(run, qrels, names, catalog=catalog, history=history, baseline=baseline)
    for name in result.conventions:
        if name not in result.values:
            raise InputError(_undefined(name))
    return result.values


def evaluate_queries(
    run: Run,
    qrels: Qrels | None,
    names: str | Iterable[str],
    *,
    catalog: Catalog | None = None,
    history: History | None = None,
    baseline: Run | None = None,
) -> Evaluation:
    """Like `evaluate`, in detail.

    Args:
        run: {query: [item, ...]} or {query: {item: score}}.
        qrels: {query: {item: grade}}; None if no metric needs judgments.
        names: The metrics, such as "nDCG@10".
        catalog: The items' genres, vectors and popularity, for metrics beyond accuracy.
        history: {user: items}, for metrics beyond accuracy.
        baseline: Another run, for metrics between runs.

    Returns:
        The values, overall and for each query, and the counts of what was left out.
    """
    judgments = None if qrels is None else checked_judgments(qrels)
    other = None if baseline is None else as_rankings(baseline)
    result = Scorer(run, judgments, catalog, as_history(history)).evaluate(parse_metrics(names), other)
    result.notes.extend(judgments.notes if judgments else ())
    return result


def is_mean(chosen: OfflineMetric) -> bool:
    """Whether the metric is a mean over queries, and not one figure for all of them together."""
    return chosen.definition.kind != "lists" and chosen.shared.get("by") != "all"


class Scorer:
    """One run with all that its metrics may need."""

    def __init__(
        self, run: Run, judgments: Mapping[str, dict[str, float]] | None, catalog: Catalog | None, history: Rankings
    ) -> None:
        self._run = run
        self.rankings = as_rankings(run)
        self.judgments = judgments or {}
        self._has_judgments = judgments is not None
        self._catalog = catalog or NO_CATALOG
        self._history = history
        # A user whom the run lacks was given nothing, which user coverage must see.
        self.users = dict.fromkeys([*self.rankings, *self.judgments, *history])
        self.labels = self.judgments  # those that metrics of scores may use

    def evaluate(
        self, metrics: Mapping[str, OfflineMetric], baseline: Mapping[str, list[str]] | None = None
    ) -> Evaluation:
        metrics = {name: for_catalog(chosen, self._catalog) for name, chosen in metrics.items()}
        for name, chosen in metrics.items():
            self._check(name, chosen, baseline)
        means = self._per_query(metrics, baseline or {})
        values, per_query, left_out = {}, {}, {}
        for name, chosen in metrics.items():
            if is_mean(chosen):
                each = means[name]
                per_query[name] = _defined(each)
                left_out[name] = len(each) - len(per_query[name])
                value = mean(each.values())
            else:
                value = self.pooled(chosen, self.queries(chosen))
            if value is not None:
                values[name] = value
        counts = QueryCounts(
            queries=len(self.rankings),
            judged=len(self.judgments),
            missing=len(self.judgments.keys() - self.rankings.keys()),
            unjudged=len(self.rankings.keys() - self.judgments.keys()),
            left_out={name: count for name, count in left_out.items() if count},
        )
        notes = [_undefined(name) for name in metrics if name not in values] + self._notes(metrics.values())
        return Evaluation(values, per_query, {name: str(chosen) for name, chosen in metrics.items()}, counts, notes)

    def queries(self, chosen: OfflineMetric) -> list[str]:
        """The queries that a metric is taken over."""
        return list(self.judgments if chosen.definition.kind in ("ranking", "scores") else self.users)

    def pooled(self, chosen: OfflineMetric, queries: Sequence[str]) -> float | None:
        """One figure for these queries together."""
        if chosen.definition.kind == "lists":
            return score_together(chosen, (self.rankings.get(query, ()) for query in queries), self._catalog)
        pairs = [self._pairs[query] for query in queries if query in self._pairs]
        labels, scores = ([value for pair in pairs for value in pair[side]] for side in (0, 1))
        return score_pairs(chosen, labels, scores)

    def _check(self, name: str, chosen: OfflineMetric, baseline: Mapping[str, list[str]] | None) -> None:
        kind = chosen.definition.kind
        if kind in ("ranking", "scores"):
            if not self._has_judgments:
                raise InputError(f"{name} needs judgments")
            _require_common(self.rankings, self.judgments, "the judgments")
        if kind == "between":
            if baseline is None:
                raise InputError(f"{name} compares two runs; give a baseline")
            _require_common(self.rankings, baseline, "the baseline")
        if lack := lacking(chosen, self._catalog, bool(self._history)):
            raise InputError(f"{name} needs {lack}")

    def _per_query(
        self, metrics: Mapping[str, OfflineMetric], baseline: Mapping[str, list[str]]
    ) -> dict[str, dict[str, float | None]]:
        """The values of the metrics that are means. Ranking metrics share one match of the run and the judgments."""
        ranking = {name: chosen for name, chosen in metrics.items() if chosen.definition.kind == "ranking"}
        columns = score_rankings(list(ranking.values()), self._matches()) if ranking else []
        values = {name: dict(zip(self.judgments, each)) for name, each in zip(ranking, columns)}
        for name, chosen in metrics.items():
            kind, run = chosen.definition.kind, self.rankings
            if kind == "scores" and is_mean(chosen):
                values[name] = {query: self.pooled(chosen, [query]) for query in self.judgments}
            elif kind == "between":
                values[name] = {
                    query: score_between(chosen, baseline.get(query, ()), run.get(query, ()))
                    for query in dict.fromkeys([*baseline, *run])
                }
            elif kind == "list":
                values[name] = {
                    user: score_list(chosen, run.get(user, ()), self._catalog, self._history.get(user, ()))
                    for user in self.users
                }
        return values

    def _matches(self) -> Matches:
        run, judgments = self.rankings, self.judgments
        if isinstance(run, PackedRun) and isinstance(judgments, PackedJudgments):
            return Matches.of_columns(run.columns, judgments.columns)
        return Matches.of_lists((run.get(query, ()) for query in judgments), list(judgments.values()))

    @cached_property
    def _pairs(self) -> dict[str, tuple[list[float], list[float]]]:
        """By query, the labels and the scores of the items that have both."""
        pairs = {}
        for query, scores in as_scores(self._run).items():
            grades = self.labels.get(query, {})
            both = [item for item in grades if item in scores]
            pairs[query] = [grades[item] for item in both], [scores[item] for item in both]
        return pairs

    def _notes(self, metrics: Iterable[OfflineMetric]) -> list[str]:
        definitions = [chosen.definition for chosen in metrics]
        kinds = {definition.kind for definition in definitions}
        notes = spelled_differently(self.rankings.keys(), self.judgments.keys())
        if "ranking" in kinds and all(
            grades.keys().isdisjoint(self.rankings.get(query, ())) for query, grades in self.judgments.items()
        ):
            notes.append(NOTHING_JUDGED)
        if "scores" in kinds:
            labels = sum(map(len, self.judgments.values()))
            if unscored := labels - sum(len(pair[0]) for pair in self._pairs.values()):
                notes.append(f"{unscored:,} of {labels:,} labelled items lack a score in some run and are skipped.")
        if any(definition.needs for definition in definitions):
            notes += uncatalogued(self.rankings.values(), self._catalog)
        return notes


def align(scorers: Sequence[Scorer], metrics: Iterable[OfflineMetric]) -> None:
    """Put runs on the same users and labelled items, so that none gains by leaving out the hard ones."""
    users = {user: None for scorer in scorers for user in scorer.users}
    labels = scorers[0].judgments
    if any(chosen.definition.kind == "scores" for chosen in metrics):
        for scorer in scorers:
            labels = {
                query: {item: grade for item, grade in labels[query].items() if item in scored}
                for query in labels
                if (scored := set(scorer.rankings.get(query, ())))
            }
    for scorer in scorers:
        scorer.users, scorer.labels = users, labels


def uncatalogued(lists: Iterable[Sequence[str]], catalog: Catalog) -> list[str]:
    """A note, if the catalog lacks some of the ranked items."""
    ranked = {item for items in lists for item in items}
    unknown = len(ranked - catalog.items)
    note = f"{unknown:,} of {len(ranked):,} ranked items are not in the catalog; catalog metrics skip them."
    return [note] if unknown else []


def spelled_differently(ranked: Set[str], judged: Set[str]) -> list[str]:
    """A note, if judged queries were not ranked but look like some that were."""

    def looks(query: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", query).casefold().translate(_PLAIN_MARKS).split())

    if not (missing := judged - ranked):
        return []
    unjudged = {looks(query): query for query in sorted(ranked - judged)}
    alike = [(query, unjudged[looks(query)]) for query in sorted(missing) if looks(query) in unjudged]
    return [
        f"{len(alike):,} of the judged queries match none that was ranked only because of letter case, spaces or the "
        f"form of a character: {ours!a:.80} is not {theirs!a:.80}."
        for ours, theirs in alike[:1]
    ]


def _require_common(rankings: Mapping[str, object], other: Mapping[str, object], what: str) -> None:
    if rankings.keys().isdisjoint(other):
        ours, theirs = (", ".join(map(repr, list(side)[:3])) or "none" for side in (rankings, other))
        raise InputError(f"the run and {what} have no query in common: the run has {ours}; {what}: {theirs}")


def _defined(values: dict[str, Any]) -> dict[str, float]:
    return {query: value for query, value in values.items() if value is not None} if None in values.values() else values


def _undefined(name: str) -> str:
    return f"{name} is undefined for this input: every query was left out, or the values do not vary or overflow."
