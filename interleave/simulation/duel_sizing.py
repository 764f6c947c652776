"""The traffic that more than two rankers need in duels on a schedule, from each pair's moments.

Each pair's lead is a Gaussian random walk, and the report's own rules say which pair walks next.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from interleave.experiment.definition import End, Experiment
from interleave.simulation.moments import Moments
from interleave.simulation.scanning import Floats
from interleave.simulation.sizing import NEVER, Size, UnitMoments, unit_moments
from interleave.simulation.tournament import Draw, look_at, play
from interleave.stats import units_needed

RUNS = 100
LOOKS = np.geomspace(1 / 30, 30, 72)  # in multiples of the outlook's impressions


class Outlook(Struct, frozen=True):
    """What the moments alone suggest. `preference` is the best ranker's against its closest rival.

    `impressions` is what the best needs against all others on the expected path, and inf if no click tells any apart.
    """

    preference: float
    winner: int | None
    impressions: float


class Duels(Struct, frozen=True):
    """`moments` are those of the experiment's pairs."""

    experiment: Experiment
    moments: Sequence[Moments]
    searches_per_user: float

    def outlook(self) -> Outlook:
        experiment, shares = self.experiment, np.ones((len(self.experiment.rankers),) * 2)
        for (a, b), each in zip(experiment.pairs, self.moments):
            shares[b, a], shares[a, b] = each.preference, 1 - each.preference
        best = int(shares.min(axis=1).argmax())
        alpha, margin, lowest = experiment.alpha / len(self.moments), experiment.margin, float(shares[best].min())
        needed = [
            units_needed(max(abs(unit.mean), margin * unit.total), unit.mean_square, alpha) / unit.per_impression
            for pair, unit in zip(experiment.pairs, self._units())
            if best in pair and unit.per_impression
        ]
        winner = best if lowest > 0.5 + margin / 2 else None
        return Outlook(lowest, winner, sum(needed) or math.inf)

    def size(self, power: float, seed: int) -> Size:
        """The likeliest winner, and the impressions within which a share `power` of experiments end."""
        looks, rng, ends = self.outlook().impressions * LOOKS, np.random.default_rng(seed), []
        if looks[0] == math.inf:
            return NEVER
        for _ in range(RUNS):
            rounds = play(self.experiment, self._walks(rng), looks, self._twins())
            ends.append(next(((each.winner, each.searches) for each in rounds if each.decided), (None, math.inf)))
        winners, searches = zip(*ends)
        return Size(Counter(winners).most_common(1)[0][0], float(np.quantile(searches, power, method="higher")))

    def end(self, power: float, seed: int) -> float:
        """The planned end by whose final look a share `power` of experiments have a result."""
        experiment = replace(self.experiment, end=End(days=1))
        looks, rng = self.outlook().impressions * LOOKS, np.random.default_rng(seed)
        if looks[0] == math.inf:
            return math.inf
        decided = np.ones((RUNS, len(looks)), bool)
        for run in decided:
            for number, early in enumerate(play(experiment, self._walks(rng), looks, self._twins())):
                if early.decided:
                    break
                run[number] = look_at(experiment, early.searches, early.sums, early.twins, (), final=True).decided
        return float(min(looks[decided.mean(axis=0) >= power], default=math.inf))

    def _units(self) -> list[UnitMoments]:
        return [unit_moments(each, self.searches_per_user) for each in self.moments]

    def _twins(self) -> list[tuple[int, int]]:
        return [pair for pair, each in zip(self.experiment.pairs, self.moments) if not each.nonzero]

    def _walks(self, rng: np.random.Generator) -> Draw:
        mean, mean_square, total, per_impression = np.transpose([astuple(each) for each in self._units()])
        seen, lead, none = np.zeros((3, len(mean)))

        def draw(searches: Floats) -> Floats:
            more = np.maximum(searches * per_impression - seen, 0)
            lead[:] += rng.normal(more * mean, np.sqrt(more * np.maximum(mean_square - mean**2, 0)))
            seen[:] += more
            # Near a tie Σ(b − p·t)² hardly depends on p, so the first of its three sums can stand for it.
            return np.stack([seen, lead + seen * total / 2, seen * total, seen * mean_square, none, none], axis=1)

        return draw
