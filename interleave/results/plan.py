"""What a plan holds."""

from typing import Any

import msgspec
from msgspec import Struct

from interleave.base.printing import Printable

CAVEAT = (
    "These clicks are simulated from the judgments, so they cannot confirm those judgments: "
    "if the judgments are wrong, so is the plan."
)
LEARNED_CAVEAT = (
    "These clicks are simulated from those of {name}, on its first {length} positions and for queries that made up "
    "{share:.0%} of its searches. Other queries are supposed to behave as those do, and an unseen item is a guess."
)


class Need(Struct, frozen=True):
    """`winner` is None where the rankers come out equivalent. `impressions` is None where no verdict can come."""

    winner: str | None
    impressions: int | None
    days: float | None


class ModelForecast(Need, frozen=True):
    """Under one click model. `resampled` holds the middle 80% of the impressions needed over resampled queries, and
    `same_winner` is the share of those resamples with this winner. The A/B tests compare clicks and satisfaction.
    `with_end` is the length of an experiment with a planned end.
    """

    model: str
    preference: float
    resampled: tuple[int | None, int | None]
    same_winner: float
    ab_clicks: Need
    ab_satisfaction: Need
    with_end: Need


class Plan(Need, Printable, frozen=True):
    """`winner`, `impressions` and `days` are the first click model's. `over_models` is the range of impressions.

    `end` is the planned end to give the experiment, such as {"impressions": 12000}, if a verdict can come.
    In a plan on a past experiment, `unseen` is the share of each ranker's slots whose item its log could not judge.
    """

    rankers: list[str]
    method: str
    credit: str
    power: float
    alpha: float
    per_day: float
    queries: int
    models_agree: bool
    over_models: tuple[int | None, int | None]
    forecasts: list[ModelForecast]
    end: dict[str, int] | None = None
    caveat: str = CAVEAT
    unseen: dict[str, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(msgspec.json.encode(self)))
