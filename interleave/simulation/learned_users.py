"""The queries and the users of a past experiment, to plan the next one on."""

import numpy as np
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.results.learned import Learned
from interleave.simulation.models import ByItem, PositionBased, look_up
from interleave.simulation.population import Population
from interleave.simulation.queries import QuerySet, Rankers, query_set
from interleave.simulation.scanning import Behaviour, ClickModel, Floats, Shown

# What an item that nobody has seen may be worth, as quantiles of the items that were judged.
UNSEEN = {"unseen items poor": 0.1, "unseen items good": 0.9}


class LearnedUser(PositionBased, frozen=True):
    """A click satisfies by its item's attraction, since an unseen item has no grade to go by."""

    best: float = 1.0

    def behaviour(self, shown: Shown) -> Behaviour:
        return replace(super().behaviour(shown), satisfy=look_up(self.attraction, shown) / self.best)


def queries_of(rankers: Rankers | QuerySet, learned: Learned) -> QuerySet:
    """The judged queries that any of the rankers answers."""
    if not learned.rows:
        raise InputError(f"the log of {learned.experiment!r} gives no judgments to plan on. {' '.join(learned.notes)}")
    if isinstance(rankers, QuerySet):
        rankers = {name: {query.id: query.rankings[name] for query in rankers.queries} for name in rankers.rankers}
    judged = query_set(rankers, learned.judgments)
    return replace(judged, queries=[query for query in judged.queries if any(query.rankings.values())])


def length_of(learned: Learned, length: int | None, usual: int) -> int:
    """A plan goes no further down the page than the curve is known."""
    known = [*learned.position_bias, None].index(None)
    if known < (length or 1):
        raise InputError(f"the log tells how much users look only down to position {known}, so plan a shorter page")
    return min(known, usual) if length is None else length


def population_of(learned: Learned, **given: float) -> Population:
    """With the `given` fields in place of the log's own."""
    if learned.days == 0 and "per_day" not in given:
        raise InputError("the log's pages all have one time, so it does not tell the searches a day; give per_day")
    per_day = given.pop("per_day") if "per_day" in given else max(1, learned.searches / learned.days)
    activity = {"searches_per_user": min(1_000, learned.searches / learned.units), "per_day": per_day} | given
    return Population(query_counts=None if given.get("query_skew") else learned.query_counts, **activity)


def models_of(learned: Learned, length: int, any_unseen: bool) -> dict[str, ClickModel]:
    """In the first, an item that nobody has seen is an average one."""
    looks, values = np.array(learned.position_bias[:length]), np.array([row.attraction for row in learned.rows])
    values = np.minimum(1, values * looks.max())
    chances: dict[str, dict[str, float]] = {}
    for row, value in zip(learned.rows, values.tolist()):
        chances.setdefault(row.query, {})[row.item] = value
    defaults = {"learned": values.mean()} | {name: np.quantile(values, at) for name, at in UNSEEN.items() if any_unseen}
    examination = tuple((looks / looks.max()).tolist())
    return {
        name: LearnedUser(ByItem(chances, float(each)), examination, values.max()) for name, each in defaults.items()
    }


def unseen_shares(queries: QuerySet, length: int, shares: Floats) -> dict[str, float]:
    """Of each ranker's slots in this traffic, those whose item has no judgment."""
    unseen = {}
    for ranker in queries.rankers:
        pages = [[item not in query.grades for item in query.rankings[ranker][:length]] for query in queries.queries]
        unseen[ranker] = float(shares @ list(map(sum, pages)) / (shares @ list(map(len, pages)) or 1))
    return unseen
