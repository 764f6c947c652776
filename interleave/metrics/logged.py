"""Offline metrics from the rankings in an experiment's log, which are cut at the depth that was shown."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import msgspec

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.metrics.diversity import NO_CATALOG, for_catalog, lacking, mean
from interleave.metrics.evaluation import NOTHING_JUDGED, spelled_differently, uncatalogued
from interleave.metrics.judged_columns import Matches
from interleave.metrics.leaders import leader
from interleave.metrics.names import OfflineMetric, parse_metric
from interleave.metrics.ranking import score_rankings
from interleave.metrics.scoring import score_between, score_list, score_together
from interleave.readers.catalog import Catalog
from interleave.readers.values import Judgments, as_items, as_judgments, without_repeats
from interleave.results.offline_scores import Offline


class Logged(msgspec.Struct, frozen=True):
    """The input rankings of one impression."""

    query: str
    unit: str
    rankings: Sequence[Sequence[str] | None]
    """In ranker order, cut to ``depth``; None where the ranker failed."""
    depth: int
    complete: Sequence[bool]
    """Whether each ranker had no more items."""
    representative: bool
    """Whether it belongs to the uniform sample of traffic, which alone serves the metrics that need no labels."""


class _Case(msgspec.Struct, eq=False, gc=False):
    """A query with its rankings. A query's impressions mostly repeat one case, which is scored once."""

    query: str
    rankings: list[Sequence[str] | None]
    depth: int
    cut: list[Sequence[str]]
    """The rankings that had more items."""
    known: float
    """How deep all rankings are known."""


_Sample = list[tuple[_Case, str]]
"""The case and the unit of each impression."""


def check_logged_metric(name: str) -> None:
    """Raise InputError unless the metric can be computed from a log."""
    definition = parse_metric(name).definition
    if definition.kind == "scores":
        raise InputError(f"{name} needs the rankers' scores, and a log holds only their order")
    if "history" in definition.needs:
        raise InputError(f"{name} needs the users' histories, which a log does not hold")


def score_logged(
    samples: Sequence[Logged],
    rankers: Sequence[str],
    names: Sequence[str],
    judgments: Judgments | None,
    catalog: Catalog | None,
) -> Offline:
    """Score each ranker on the same impressions. A metric that cannot be given is absent, and a note says why."""
    judgments, catalog = as_judgments(judgments or {}), catalog or NO_CATALOG
    cases = _cases(samples)
    judged = [(case, sample.unit) for case, sample in zip(cases, samples) if case.query in judgments]
    traffic = [(case, sample.unit) for case, sample in zip(cases, samples) if sample.representative]
    result = Offline(
        rankers={ranker: {} for ranker in rankers},
        between={ranker: {} for ranker in rankers[1:]},
        leaders={},
        judged_queries=len(_queries(judged)),
        notes=judgments.notes,
        from_clicks=judgments.from_clicks,
    )
    uses_catalog = False
    for name in dict.fromkeys(names):
        try:
            check_logged_metric(name)
            chosen = for_catalog(parse_metric(name), catalog)
            result.conventions[name] = str(chosen)
            if chosen.definition.kind == "ranking":
                result.needs_labels.append(name)
            _add(result, name, chosen, judged if chosen.definition.kind == "ranking" else traffic, judgments, catalog)
            uses_catalog |= bool(chosen.definition.needs)
        except InputError as error:
            result.notes.append(f"{error}.")
    if result.needs_labels and judged and all(_nothing_judged(case, judgments) for case, _ in judged):
        result.notes.append(NOTHING_JUDGED)
    result.notes.extend(spelled_differently({case.query for case in cases}, judgments.keys()))
    if uses_catalog:
        result.notes.extend(uncatalogued((items or () for case, _ in traffic for items in case.rankings), catalog))
    return result


def _add(
    result: Offline, name: str, chosen: OfflineMetric, samples: _Sample, judgments: Judgments, catalog: Catalog
) -> None:
    kind, rankers = chosen.definition.kind, list(result.rankers)
    if lack := "judgments" if kind == "ranking" and not judgments else lacking(chosen, catalog, has_history=False):
        raise InputError(f"{name} needs {lack}")
    if not samples:
        raise InputError(f"{name} has no value yet: no {'judged query' if kind == 'ranking' else 'ranking'} is logged")
    usable = _deep_enough(chosen, samples, judgments)
    if shallow := len(samples) - len(usable):
        result.too_shallow[name] = shallow
        result.notes.append(_shallow_note(name, chosen, samples, usable))
    if not usable:
        return
    if chosen.definition.per_user:
        usable = [(case, unit) for unit, case in {unit: case for case, unit in usable}.items()]
    times = Counter([case for case, _ in usable])
    table = result.between if kind == "between" else result.rankers
    values = {ranker: _score(chosen, times, rankers.index(ranker), judgments, catalog) for ranker in table}
    defined = {ranker: value for ranker, value in values.items() if value is not None}
    for ranker, value in defined.items():
        table[ranker][name] = value
    if undefined := [ranker for ranker in values if ranker not in defined]:
        result.notes.append(f"{name} is undefined on the logged rankings of {', '.join(undefined)}.")
    if kind == "between":
        if failed := sum(times[case] for case in times if None in case.rankings):
            result.notes.append(f"{name} skips a ranker where it failed: {failed:,} of {len(usable):,} impressions.")
    elif defined:
        result.leaders[name] = None if undefined else leader(defined, chosen.definition.better)


def _score(
    chosen: OfflineMetric, times: Counter[_Case], ranker: int, judgments: Judgments, catalog: Catalog
) -> float | None:
    kind, cases = chosen.definition.kind, list(times)
    if kind == "lists":
        return score_together(chosen, (case.rankings[ranker] or () for case in times.elements()), catalog)
    if kind == "between":
        cases = [case for case in cases if case.rankings[0] is not None and case.rankings[ranker] is not None]
    rankings = [case.rankings[ranker] or () for case in cases]
    if kind == "ranking":
        (values,) = score_rankings([chosen], Matches.of_lists(rankings, [judgments[case.query] for case in cases]))
    elif kind == "between":
        values = [score_between(chosen, case.rankings[0] or (), items) for case, items in zip(cases, rankings)]
    else:
        values = [score_list(chosen, items, catalog) for items in rankings]
    groups: defaultdict[str | None, list[float]] = defaultdict(list)
    for case, value in zip(cases, values):  # a judged query counts once, however often it was asked
        if value is not None:
            groups[case.query if kind == "ranking" else None] += [value] * times[case]
    return mean(map(mean, groups.values()))


def _cases(samples: Sequence[Logged]) -> list[_Case]:
    """The case of each impression."""
    lists = [items for sample in samples for items in sample.rankings if items is not None]
    ids = chain((sample.query for sample in samples), chain.from_iterable(lists))
    if not (set(map(type, lists)) <= {list} and set(map(type, ids)) <= {str}):
        samples = list(map(_with_text_ids, samples))
    known: dict[object, _Case] = {}
    cases = []
    for sample in samples:
        rankings = [None if items is None else tuple(items) for items in sample.rankings]
        key = sample.query, sample.depth, *sample.complete, *rankings
        cases.append(known.get(key) or known.setdefault(key, _case(sample)))
    return cases


def _with_text_ids(sample: Logged) -> Logged:
    rankings = [None if items is None else as_items(items, "a logged ranking") for items in sample.rankings]
    return msgspec.structs.replace(sample, query=as_text(sample.query, "a query"), rankings=rankings)


def _case(sample: Logged) -> _Case:
    case = _Case(sample.query, [], sample.depth, [], math.inf)
    for items, whole in zip(sample.rankings, sample.complete):
        if items is not None:
            items = without_repeats(items)
            if not whole or len(items) > sample.depth:
                case.cut.append(items := items[: sample.depth])
                case.known = min(case.known, len(items))
        case.rankings.append(items)
    return case


def _nothing_judged(case: _Case, judgments: Judgments) -> bool:
    return all(judgments[case.query].keys().isdisjoint(items or ()) for items in case.rankings)


def _deep_enough(chosen: OfflineMetric, samples: _Sample, judgments: Judgments) -> _Sample:
    """The impressions in which what was cut off could not have changed any ranker's value."""
    needed = chosen.k or math.inf
    deep = [sample for sample in samples if sample[0].known >= needed]
    if chosen.shared.get("unjudged") == "skip":  # items from below the cut would move up
        enough = {
            case
            for case in {case for case, _ in deep}
            if all(sum(judgments[case.query].get(item, -1) >= 0 for item in items) >= needed for items in case.cut)
        }
        return [sample for sample in deep if sample[0] in enough]
    return deep


def _shallow_note(name: str, chosen: OfflineMetric, samples: _Sample, usable: _Sample) -> str:
    what = "judged items" if chosen.shared.get("unjudged") == "skip" else "items"
    reason = f"a ranking was cut before {chosen.k} {what}" if chosen.k else "a ranking was cut, and it needs whole ones"
    if not usable:
        depth = max(case.depth for case, _ in samples)
        return f"{name} has no value: in every impression {reason}. The log is at most {depth} deep."
    note = f"{name} leaves out {len(samples) - len(usable):,} of {len(samples):,} impressions, in which {reason}."
    if chosen.definition.kind == "ranking" and (lost := len(_queries(samples) - _queries(usable))):
        note += f" That loses {lost:,} of {len(_queries(samples)):,} judged queries."
    return note


def _queries(samples: _Sample) -> set[str]:
    return {case.query for case, _ in samples}
