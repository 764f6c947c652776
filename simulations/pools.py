"""Watched experiments, drawn from a pool of simulated searches. Each search is a new user's.

A pool is an array [block, pair, rule, field of `Sums`]. A block sums `BLOCK` searches, and the rules are the
experiment's and `crowding.TAKEN`. The report's own functions read the sums.
"""

from collections.abc import Iterator

import numpy as np

from interleave import Duel, Mix
from interleave.analysis.verdict.crowding import TAKEN, uncrowded
from interleave.analysis.verdict.judging import Preferences, in_doubt
from interleave.crediting import RULES
from interleave.experiment.definition import Experiment
from interleave.stats import Sums, boundary
from interleave.stats.units import credit_sides, unit_terms
from simulations.watching import Floats, Ints

BLOCK = 100


def page_credits(experiment: Experiment, page: Mix, positions: list[int]) -> list[tuple[float, float]]:
    """[pair, rule] for one multileaved page and its clicked positions."""
    duels = [Duel(page, *pair) for pair in experiment.pairs]
    rule, scales = RULES[experiment.credit], dict.fromkeys(positions, 1.0)
    return [(rule(duel, scales), TAKEN(duel, scales)) for duel in duels]


def as_pool(credits: Floats, block: int = BLOCK) -> Floats:
    """From credits[search, pair, rule]."""
    blocks = credits[: len(credits) // block * block].reshape(-1, block, *credits.shape[1:])
    return np.stack([each.sum(axis=1) for each in unit_terms(*credit_sides(blocks))], axis=-1)


def watch(
    experiment: Experiment, blocks: Floats, looks: Ints, allow: bool = True, every: bool = False
) -> Iterator[tuple[int, Preferences]]:
    """The searches and preferences at each look where a pair could be called, or at `every` one.

    `looks` count blocks. Without `allow`, a multileave is read with no allowance for crowding.
    """
    totals, pairs = blocks.cumsum(axis=0)[looks - 1], experiment.pairs
    each = Sums(*np.moveaxis(totals[:, :, 0], -1, 0))
    called = each.z_squared(0.5) > boundary(np.maximum(each.units, 1), experiment.alpha / len(pairs))
    for look in np.flatnonzero(called.any(axis=1) | every):
        credit, lost = ({p: Sums(*row) for p, row in zip(pairs, totals[look, :, rule].tolist())} for rule in (0, 1))
        others = {pair: filter(None, [uncrowded(experiment, credit[pair], lost[pair])] * allow) for pair in pairs}
        yield looks[look] * BLOCK, {pair: in_doubt(experiment, credit[pair], others[pair]) for pair in pairs}
