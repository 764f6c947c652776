"""Where each of more than two rankers stands."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from interleave.experiment.definition import Experiment

Status = Literal["winner", "leads", "contends", "equivalent", "beaten", "retired"]


class Place(Struct, frozen=True, kw_only=True):
    """One ranker. `preference` is its share of credit against the leaderboard's `against`, which itself has none.

    `beaten_by` is in order of standing. `retired_at` is the time of a retired ranker's last page with a credit.
    """

    ranker: str
    status: Status
    beaten_by: list[str]
    retired_at: float | None
    impressions: int
    preference: float | None
    interval: tuple[float, float] | None


class Leaderboard(Struct, frozen=True, kw_only=True):
    """`places` are in order of standing. Shares are `against` the first, or the control where challengers never meet.

    `circle` lists the rankers that beat one another in turn, if none is unbeaten. `twins` gave the same rankings as
    the first. `schedule` is how often each of the report's `pairs` should meet from now on; empty for equally often.
    """

    places: list[Place]
    against: str
    circle: list[str]
    twins: list[str]
    schedule: list[float]

    def with_status(self, *statuses: Status) -> list[str]:
        return [place.ranker for place in self.places if place.status in statuses]

    def followed_by(self, experiment: Experiment) -> Experiment:
        """The experiment on this schedule. It lists its retired rankers in the order in which they left."""
        now = self.with_status("retired")
        retired = [name for name in dict.fromkeys([*experiment.retired, *reversed(now)]) if name in now]
        return replace(experiment, retired=retired, schedule=self.schedule)
