"""Offline metrics from the logged rankings, and whether they agree with users."""

import msgspec

from interleave.analysis.summary import Summary
from interleave.experiment.definition import Experiment
from interleave.metrics import Catalog, Judgments, Logged, Offline, parse_metric, score_logged
from interleave.metrics.leaders import leader
from interleave.mixing import PINNED
from interleave.records.record_types import Impression
from interleave.results.report import OfflineReport, Verdict
from interleave.wording.sentences import agreement

SampledPage = tuple[tuple[int, int], Logged]  # with the indexes of its pair


def sampled_page(page: Impression, representative: bool) -> SampledPage:
    lengths, pinned = [len(ranking or ()) for ranking in page.rankings], page.teams.count(PINNED)
    complete = [not page.depth or length + pinned < page.depth for length in lengths]
    logged = Logged(page.query, page.unit, page.rankings, max(len(page.teams), *lengths), complete, representative)
    return (page.baseline, page.challenger), logged


def offline_scores(
    experiment: Experiment,
    sample: list[SampledPage],
    judgments: Judgments | None,
    catalog: Catalog | None,
    challenger: int,
) -> Offline:
    """Each challenger is scored on the pages where it met the control, and the control on those of `challenger`.

    In duels the control may retire, so there each ranker is scored on all of its own pages.
    """
    rankers = experiment.rankers

    def score(other: int, names: list[str]) -> Offline:
        logged = [page for met, page in sample if met == (0, other)]
        return score_logged(logged, names, experiment.offline, judgments, catalog)

    def alone(ranker: int) -> Offline:
        logged = [_one_side(page, met.index(ranker)) for met, page in sample if ranker in met]
        return score_logged(logged, [rankers[ranker]], experiment.offline, judgments, catalog)

    if experiment.multileaved:
        return score(1, rankers)
    if experiment.dueling:
        each_alone = [alone(ranker) for ranker in range(len(rankers))]
        scores = msgspec.structs.replace(
            each_alone[challenger],
            rankers={name: each.rankers[name] for name, each in zip(rankers, each_alone)},
            between={name: score(at, [rankers[0], name]).between[name] for at, name in enumerate(rankers) if at},
        )
    else:
        scores = score(challenger, [rankers[0], rankers[challenger]])
        for other in set(range(1, len(rankers))) - {challenger}:
            more = score(other, [rankers[0], rankers[other]])
            scores.rankers[rankers[other]] = more.rankers[rankers[other]]
            scores.between.update(more.between)
    for name in scores.leaders:
        values = {ranker: each[name] for ranker, each in scores.rankers.items() if name in each}
        scores.leaders[name] = leader(values, parse_metric(name).definition.better)
    return scores


def _one_side(page: Logged, side: int) -> Logged:
    return msgspec.structs.replace(page, rankings=[page.rankings[side]], complete=[page.complete[side]])


def offline_report(scores: Offline, summary: Summary, verdict: Verdict, winner: str | None) -> OfflineReport:
    return OfflineReport(
        **msgspec.structs.asdict(scores),
        judged_traffic=summary.count("judged") / max(1, summary.count("mixed")),
        agreement=agreement(scores, verdict, winner),
    )
