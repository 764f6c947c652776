"""Which two rankers meet in a duel. `analysis/verdict/contest.py` says how often each pair should."""

import re
from collections.abc import Container
from itertools import count

from interleave.enrolment.assignment import point
from interleave.experiment.definition import Experiment

Pair = tuple[int, int]

_NAMED_PAIR = re.compile(r"[0-9a-f]{24}-(\d)v(\d)")


def meeting(experiment: Experiment, key: str, seed: str, given: Container[str] | None = None) -> tuple[int, ...]:
    """The indexes of a search's two rankers, or that of the last one left.

    `given` are the rankers that the caller has. It may have chosen them under an earlier schedule, so where they lack
    the search's pair, two of them meet instead.
    """
    rankers, pairs = experiment.rankers, experiment.pairs
    if not experiment.retire:
        return _drawn(experiment, key, [1.0] * len(pairs))
    here = {number for number, name in enumerate(rankers) if given is None or name in given}
    named = _NAMED_PAIR.fullmatch(seed)
    if (
        named
        and here.issuperset(kept := sorted({int(named[1]), int(named[2])}))
        and len(kept) >= fewest_left(experiment)
    ):
        return tuple(kept)
    left = {number for number, name in enumerate(rankers) if name not in experiment.retired}
    weights = [
        weight * (a in left and b in left) for (a, b), weight in zip(pairs, experiment.schedule or [1.0] * len(pairs))
    ]
    due = _drawn(experiment, key, weights) if any(weights) else tuple(sorted(left))
    if here.issuperset(due) or not (experiment.schedule or experiment.retired):
        return due
    for among in (here & left, here):
        if len(among) > 1:
            return _drawn(experiment, key, [float(among.issuperset(pair)) for pair in pairs])
    return due


def naming(seed: str, pair: tuple[int, ...]) -> str:
    """A fresh seed that names its pair, so that later pages keep it when the schedule moves."""
    return f"{seed}-{pair[0]}v{pair[-1]}"


def fewest_left(experiment: Experiment) -> int:
    """Plain arms are compared with the mixed one, so beside them the last duel goes on."""
    return 1 if len(experiment.arms) == 1 else 2


def _drawn(experiment: Experiment, key: str, weights: list[float]) -> Pair:
    """A search tries pairs in an order of its own, so a change of weights moves few searches to another pair."""
    pairs, most, attempts = experiment.pairs, max(weights), count(1)
    place = point("pair", experiment.salt, key) * len(pairs)
    while place % 1 * most >= weights[int(place)]:
        place = point("pair", experiment.salt, f"{key}:{next(attempts)}") * len(pairs)
    return pairs[int(place)]
