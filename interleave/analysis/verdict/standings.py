"""The contest of more than two rankers, read from a summary: its leaderboard, its end, and the pair to lead with."""

import math
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.summary import Summary
from interleave.analysis.verdict import contest
from interleave.analysis.verdict.contest import SEARCHES_OF_TWINS, Pair, Results
from interleave.analysis.verdict.health import Evidence
from interleave.analysis.verdict.judging import Judgement, Outcome, pair_winner, within_margin
from interleave.analysis.verdict.remaining import growth_until, remaining
from interleave.enrolment.duel_pairs import fewest_left
from interleave.experiment.definition import Experiment
from interleave.results.leaderboard import Leaderboard, Place, Status
from interleave.stats.sequential import LookKind

_KINDS = ("contested", "same", "lacking")


class Standings(Struct, frozen=True):
    """A void verdict has no `leaderboard`."""

    judged: Judgement
    shown: Pair
    leaderboard: Leaderboard | None = None


def standings(evidence: Evidence, judged: Judgement, look: LookKind) -> Standings:
    experiment, summary = evidence.experiment, evidence.summary
    if len(experiment.rankers) == 2:
        return Standings(judged, (0, 1))
    sums = {pair: summary.total("credit", 0, number) for number, pair in enumerate(experiment.pairs)}
    scheduled = experiment.retire and judged.long_enough and judged.outcome.verdict != "invalid"
    twins = _twins(experiment, summary) if scheduled and any(each.units for each in sums.values()) else []
    level = [*judged.level, *twins] if scheduled else []
    results = Results.of(sums, judged.preferences, judged.won, level, experiment.alpha)
    order = _order(experiment, judged, results)
    leader, retired, schedule = order[0], set[int](), []
    if scheduled:
        before = [experiment.rankers.index(name) for name in experiment.retired]
        retired = contest.retirements(results, order, before, fewest_left(experiment))
        schedule = contest.weights(results, experiment.pairs, leader, retired)
        if look == "final":  # nobody meets any more, so nobody retires for it
            retired = {ranker for ranker in before if results.beaten_by(ranker)}
        judged = _ended(judged, results, leader)
        if judged.outcome.verdict == "undecided":
            judged = replace(
                judged, remaining=remaining(evidence, _growth(evidence, judged, results, leader, schedule))
            )
    shown = _shown_pair(experiment, judged, results, order)
    if judged.outcome.verdict == "invalid":
        return Standings(judged, shown)
    names, against = experiment.rankers, 0 if experiment.design == "challengers" else leader
    top = contest.contenders(results.rankers, results.wins)
    places = [
        Place(
            ranker=names[ranker],
            status="retired" if ranker in retired else _status(experiment, judged, results, ranker, leader),
            beaten_by=[names[other] for other in order if other in results.beaten_by(ranker)],
            retired_at=_last_credit(experiment, summary, ranker) if ranker in retired else None,
            impressions=evidence.supply[names[ranker]].impressions,
            preference=share and share[0],
            interval=share and share[1],
        )
        for ranker in order
        for share in [_share(judged, ranker, against)]
    ]
    leaderboard = Leaderboard(
        places=places,
        against=names[against],
        circle=[names[ranker] for ranker in order if ranker in top] if results.circle else [],
        twins=[names[sum(pair) - leader] for pair in twins if leader in pair],
        schedule=[] if set(schedule) == {1.0} else schedule,
    )
    return Standings(judged, shown, leaderboard)


def _twins(experiment: Experiment, summary: Summary) -> list[Pair]:
    """Pairs that always agree give no credit, so no interval would ever find them equivalent."""
    return [
        pair
        for pair in experiment.pairs
        if not summary.count("duels", *pair, "contested")
        and summary.count("duels", *pair, "same")
        >= max(SEARCHES_OF_TWINS, 100 * summary.count("duels", *pair, "lacking"))
    ]


def _order(experiment: Experiment, judged: Judgement, results: Results) -> list[int]:
    if experiment.design != "challengers":
        return contest.standing(results)

    def rank(ranker: int) -> tuple[bool, bool, float]:
        share = judged.preferences[0, ranker].estimate if ranker else 0.5
        return ranker != judged.leader, bool(results.beaten_by(ranker)), -share

    return sorted(range(results.rankers), key=rank)


def _ended(judged: Judgement, results: Results, leader: int) -> Judgement:
    """Pairs that have stopped meeting will never be found equivalent, so the leader's own results end the contest."""
    if judged.outcome.verdict in ("winner", "equivalent"):
        return judged
    if results.circle:
        return replace(judged, outcome=Outcome("inconclusive"), remaining=None)
    level = any((leader, other) in results.level for other in results.others(leader))
    if level and not results.yet_to_beat(leader):
        return replace(judged, outcome=Outcome("equivalent"), remaining=None)
    return judged


def _shown_pair(experiment: Experiment, judged: Judgement, results: Results, order: list[int]) -> Pair:
    """In duels, the result that is awaited. A winner is shown against the control, and so is any other design."""
    leader, *others = order
    if judged.leader is not None or not experiment.dueling:
        challengers = [each for each in order if each and not results.beaten_by(each)] or range(1, len(order))
        return 0, judged.leader or max(sorted(challengers), key=lambda other: judged.preferences[0, other].estimate)
    unbeaten = [other for other in others if not results.beaten_by(other)]
    awaited = results.yet_to_beat(leader)
    level = [other for other in others if (leader, other) in results.level]
    if results.circle:
        rival = next(other for other in others if other in results.beaten_by(leader))
    else:
        rival = [*(other for other in unbeaten if other in awaited), *([] if awaited else level), *awaited, *others][0]
    return min(leader, rival), max(leader, rival)


def _status(experiment: Experiment, judged: Judgement, results: Results, ranker: int, leader: int) -> Status:
    if ranker == judged.outcome.winner:
        return "winner"
    if results.beaten_by(ranker):
        return "beaten"
    if judged.outcome.verdict == "equivalent" or (leader, ranker) in results.level:
        return "equivalent"
    return "leads" if ranker == leader and results.units and experiment.design != "challengers" else "contends"


def _share(judged: Judgement, ranker: int, against: int) -> tuple[float, tuple[float, float]] | None:
    each = judged.preferences.get((min(ranker, against), max(ranker, against)))
    if each is None or not each.units:
        return None
    low, high = each.interval
    return (each.estimate, (low, high)) if ranker > against else (1 - each.estimate, (1 - high, 1 - low))


def _last_credit(experiment: Experiment, summary: Summary, ranker: int) -> float:
    pairs = experiment.pairs
    return max(times.last for (pair, _), times in summary.looks.items() if ranker in pairs[pair])


def _growth(evidence: Evidence, judged: Judgement, results: Results, leader: int, schedule: list[float]) -> float:
    """Each of the leader's open pairs needs its own number of searches, and the schedule gives them a share of all."""
    experiment, summary, searches, share = evidence.experiment, evidence.summary, 0.0, 0.0

    def is_decided(pair: Pair, growth: float) -> bool:
        preference = judged.grown(growth)[pair]
        return pair_winner(pair, preference) is not None or within_margin(preference, experiment.margin)

    for pair in ((min(leader, other), max(leader, other)) for other in results.yet_to_beat(leader)):
        number, met = experiment.pairs.index(pair), sum(summary.count("duels", *pair, kind) for kind in _KINDS)
        searches += (growth_until(partial(is_decided, pair), evidence, [number]) - 1) * max(1, met)
        share += schedule[number] / sum(schedule)
    return 1 + searches / share / max(1, summary.count("mixed")) if share else math.inf
