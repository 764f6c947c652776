"""What `mix` has decided before any ranker runs."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from interleave.client.items import Ranked
from interleave.enrolment.assignment import Assignment
from interleave.experiment.definition import Experiment
from interleave.serving.search import Search


class PendingPage(Struct, frozen=True, gc=False):
    """`needed` are the rankers to run. `admission` is the unit's assignment, or the reason why it has none."""

    name: str
    search: Search
    rankings: Mapping[str, Any]
    control: str
    needed: list[str]
    deadline: float
    admission: Assignment | str
    experiment: Experiment | None = None

    def substitutes(self, ranked: Ranked) -> list[str]:
        """If every ranker that ran has failed, those to try next: the control, or else all that are left.

        Those that failed on an earlier page come last.
        """
        for ranking in ranked.values():
            if ranking is not None:
                return []
        rest = [name for name in self.rankings if name not in ranked]
        left_out = self.search.left_out(self.experiment) if self.experiment else []
        rest = [name for name in rest if name not in left_out] or rest
        return [self.control] if self.control in rest else rest
