"""The click models. A table by grade runs from grade 0 to the top grade, and grades in between are interpolated."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from interleave.base.errors import InputError
from interleave.base.registry import Registry
from interleave.simulation.scanning import Behaviour, ClickModel, Floats, Shown


class ByItem(Struct, frozen=True):
    """In place of a table by grade: a chance for each query and item, and one for all other items."""

    chances: dict[str, dict[str, float]]
    default: float

    def __repr__(self) -> str:
        return f"ByItem({sum(map(len, self.chances.values())):,} items, default={self.default:.3f})"


Chances = Sequence[float] | ByItem


class PositionBased(Struct, frozen=True):
    """A click needs a look, which depends on the position alone, and an attractive item.

    `examination` is 1/rank unless given by position; its last value holds further down.
    """

    attraction: Chances = (0.05, 0.5, 0.95)
    examination: Sequence[float] | None = None

    @property
    def ignores_query(self) -> bool:
        return _by_grade(self, PositionBased, self.attraction)

    def behaviour(self, shown: Shown) -> Behaviour:
        return Behaviour(_examined(self.examination, shown) * look_up(self.attraction, shown), satisfy=shown.relevance)


class Cascade(Struct, frozen=True):
    """The user reads down the page, and may stop after a click."""

    click: Sequence[float]
    stop: Sequence[float]

    @property
    def ignores_query(self) -> bool:
        return _by_grade(self, Cascade, self.click, self.stop)

    def behaviour(self, shown: Shown) -> Behaviour:
        stop = look_up(self.stop, shown)
        return Behaviour(look_up(self.click, shown), stop, satisfy=stop if any(self.stop) else shown.relevance)


class DBN(Struct, frozen=True):
    """The dynamic Bayesian network: a satisfied user stops, and any other goes on with chance `persistence`."""

    attraction: Chances = (0.05, 0.5, 0.95)
    satisfaction: Chances = (0.0, 0.35, 0.7)
    persistence: float = 0.9

    @property
    def ignores_query(self) -> bool:
        return _by_grade(self, DBN, self.attraction, self.satisfaction)

    def behaviour(self, shown: Shown) -> Behaviour:
        satisfy = look_up(self.satisfaction, shown)
        stop = 1 - self.persistence * (1 - satisfy)
        return Behaviour(look_up(self.attraction, shown), stop, 1 - self.persistence, satisfy)


class Blind(Struct, frozen=True):
    """Clicks depend on the position alone, so no ranker deserves to win."""

    rate: float = 0.5
    examination: Sequence[float] | None = None

    @property
    def ignores_query(self) -> bool:
        return _by_grade(self, Blind)

    def behaviour(self, shown: Shown) -> Behaviour:
        return Behaviour(self.rate * _examined(self.examination, shown), satisfy=0.5)


def _by_grade(model: ClickModel, built_in: type, *tables: Chances) -> bool:
    """A subclass may read the query for its own ends."""
    return type(model) is built_in and not any(isinstance(table, ByItem) for table in tables)


def _examined(examination: Sequence[float] | None, shown: Shown) -> Floats:
    if examination is None:
        return 1 / shown.positions
    return np.interp(shown.positions, np.arange(1, len(examination) + 1), examination)


def look_up(table: Chances, shown: Shown) -> Floats:
    if isinstance(table, ByItem):
        known = table.chances.get(shown.query.id, {})
        return np.array([[known.get(item, table.default) for item in page] for page in shown.items])
    if len(table) < 2:
        raise InputError("a table by grade needs a chance for grade 0 and one for the top grade")
    return np.interp(shown.relevance * (len(table) - 1), np.arange(len(table)), table)


# For three grades and for five.
CASCADES = {
    "perfect": (Cascade((0, 0.5, 1), (0, 0, 0)), Cascade((0, 0.2, 0.4, 0.8, 1), (0, 0, 0, 0, 0))),
    "navigational": (
        Cascade((0.05, 0.5, 0.95), (0.2, 0.5, 0.9)),
        Cascade((0.05, 0.3, 0.5, 0.7, 0.95), (0.2, 0.3, 0.5, 0.7, 0.9)),
    ),
    "informational": (
        Cascade((0.4, 0.7, 0.9), (0.1, 0.3, 0.5)),
        Cascade((0.4, 0.6, 0.7, 0.8, 0.9), (0.1, 0.2, 0.3, 0.4, 0.5)),
    ),
}


def _cascade(user: str, top_grade: float) -> Cascade:
    return CASCADES[user][top_grade > 2]


MODELS: Registry[Callable[[float], ClickModel]] = Registry("click model")
"""Each entry makes a model for judgments with the given top grade."""
MODELS.add("position", lambda top_grade: PositionBased())
for _user in CASCADES:
    MODELS.add(_user, partial(_cascade, _user))
MODELS.add("dbn", lambda top_grade: DBN())
MODELS.add("blind", lambda top_grade: Blind())


def click_model(model: str | ClickModel, top_grade: float) -> ClickModel:
    """Find a click model.

    Args:
        model: A name in `MODELS`, or a model.
        top_grade: The best grade in the judgments.

    Returns:
        The model of that name; a model is returned as it is.
    """
    if isinstance(model, str):
        return MODELS[model](top_grade)
    if not callable(getattr(model, "behaviour", None)):
        raise InputError(f"a click model is a name or has a method behaviour(shown); {type(model).__name__} has none")
    return model
