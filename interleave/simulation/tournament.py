"""Duels played out on sums alone, by the report's own rules. It is quick enough for hundreds of runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import numpy as np
from msgspec import Struct

from interleave.analysis.verdict import contest
from interleave.analysis.verdict.contest import Pair
from interleave.analysis.verdict.judging import pair_winner, preferences_of, within_margin
from interleave.experiment.definition import Experiment
from interleave.simulation.scanning import Floats
from interleave.stats import Sums

Draw = Callable[[Floats], Floats]  # from each pair's searches so far to its sums so far, [pair, field of `Sums`]


class Round(Struct, frozen=True):
    """A look after so many `searches`. Once it is `decided`, `winner` is None where there is no single best."""

    searches: float
    sums: Mapping[Pair, Sums]
    twins: Collection[Pair]
    retired: set[int]
    weights: list[float]
    decided: bool
    winner: int | None


def play(experiment: Experiment, draw: Draw, looks: Iterable[float], twins: Collection[Pair] = ()) -> Iterator[Round]:
    """Look after each of these numbers of searches, and move the schedule, until one ranker is left."""
    pairs, retired = experiment.pairs, set[int]()
    met, weights = np.zeros(len(pairs)), np.ones(len(pairs))
    for searches in looks:
        met += (searches - met.sum()) * weights / weights.sum()
        sums = {pair: Sums(*row) for pair, row in zip(pairs, draw(met).tolist())}
        known = [pair for pair in twins if met[pairs.index(pair)] >= contest.SEARCHES_OF_TWINS]
        yield (latest := look_at(experiment, searches, sums, known, retired))
        retired, weights = latest.retired, np.array(latest.weights)
        if not weights.any():
            return


def look_at(
    experiment: Experiment,
    searches: float,
    sums: Mapping[Pair, Sums],
    twins: Collection[Pair],
    retired: Collection[int],
    final: bool = False,
) -> Round:
    preferences = preferences_of(experiment, sums, final=final)
    won = {pair: winner for pair, each in preferences.items() if (winner := pair_winner(pair, each)) is not None}
    level = [pair for pair, each in preferences.items() if within_margin(each, experiment.margin)]
    results = contest.Results.of(sums, preferences, won, [*level, *twins], experiment.alpha)
    leader, *others = order = contest.standing(results)
    winner = leader if all((leader, other) in results.wins for other in others) else None
    if not experiment.retire:
        return Round(
            searches, sums, twins, set(), [1.0] * len(sums), winner is not None or len(level) == len(sums), winner
        )
    now = contest.retirements(results, order, retired)
    weights = contest.weights(results, list(sums), leader, now)
    return Round(searches, sums, twins, now, weights, results.circle or not results.yet_to_beat(leader), winner)
