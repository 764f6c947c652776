"""What the client hands to its host."""

from typing import Any

from msgspec import Struct

from interleave.client.parcels import Destination
from interleave.serving.answering import Served


class Unlogged(Struct, frozen=True, gc=False):
    """All that a page's record is built from. The host holds no reference to any mutable part of it."""

    experiment: str
    experiment_id: str
    served: Served
    context: dict[str, str] | None
    search_id: str | None

    @property
    def destination(self) -> Destination:
        return Destination("impressions", self.experiment, self.experiment_id)


class Page(Struct, frozen=True):
    """The items to show, in order. `reason` is "mixed", or why they are not.

    `impression` goes with the page's clicks, and is None if the page is no part of the experiment. `seed` asks for
    later pages of the same search. `deferred` is for `Client.shown`. `shown_by` names the ranker of a counterfactual
    page, and is None for any other. `failed` names the rankers that failed, for this page or an earlier one of its
    search.
    """

    items: list[Any]
    impression: str | None
    seed: str
    reason: str
    deferred: Unlogged | None = None
    shown_by: str | None = None
    failed: list[str] = []

    def __repr__(self) -> str:
        shown = ["items", "impression", "seed", "reason"] + ["failed"] * bool(self.failed)
        return f"Page({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


class Exposure(Struct, frozen=True):
    """A unit was shown a page of an experiment. `arm` is "mixed" or a ranker's name."""

    experiment: str
    unit: str
    arm: str
    impression: str
