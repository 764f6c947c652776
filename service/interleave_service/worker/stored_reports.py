"""Each experiment's latest report, kept in the store for the list page, the dashboard and the webhook."""

import time

import msgspec
from msgspec import Raw, Struct

from interleave.experiment.definition import Experiment
from interleave.experiment.exclusions import Exclusion
from interleave_service.store.documents import Document

QUICK = 0.5  # CPU seconds; a report that costs less never rests
REST = 4  # times its cost, before a report takes in the experiment's own new records
SHARED_REST = 25  # the same for what all experiments share, site events and the clock, and for all of them together
REST_AFTER_FAILURE = 10.0


class Inputs(Struct, frozen=True):
    """Digests of all that a report depends on, apart from the time."""

    definition: str = ""
    own_logs: str = ""
    site_logs: str = ""


class _Excluding(Struct):
    exclusions: list[Exclusion] = []


class StoredReport(Struct, frozen=True, kw_only=True):
    """A report as JSON or the cause of its `failure`. With neither, none was made yet.

    It covers what was acknowledged before `time`. At `expires` the passing of time alone may have changed it.
    """

    report: Raw = Raw(b"null")
    credited: str = ""  # the name under which the cache may keep its credited events
    failure: str = ""
    inputs: Inputs = Inputs()
    time: float = 0.0
    cost: float = 0.0
    expires: float | None = None

    @property
    def ready(self) -> bool:
        return bool(self.time) and not self.failure

    @property
    def age(self) -> float:
        return max(0.0, time.time() - self.time)

    @property
    def slow(self) -> bool:
        return self.cost > QUICK

    def holds(self, inputs: Inputs) -> bool:
        """Whether a new report would be the same."""
        return self.ready and inputs == self.inputs and (self.expires is None or time.time() < self.expires)

    def is_due(self, inputs: Inputs, experiments: int) -> bool:
        """Whether to make a new one now, as one of so many `experiments` that are being kept fresh."""
        if self.holds(inputs):
            return False
        if inputs.definition != self.inputs.definition:
            return True
        if self.failure:
            return self.age >= max(REST_AFTER_FAILURE, REST * self.cost)
        if inputs.own_logs != self.inputs.own_logs:
            return not self.slow or self.age >= REST * self.cost
        return self.age >= SHARED_REST * experiments * self.cost

    def has_exclusions_of(self, experiment: Experiment) -> bool:
        """For a report that is ready: whether none was recorded or undone since."""
        return msgspec.json.decode(self.report, type=_Excluding).exclusions == experiment.exclusions

    def as_dict(self) -> dict[str, object]:
        return msgspec.json.decode(self.report, type=dict[str, object])


def report_document(experiment: Experiment) -> Document[StoredReport]:
    return Document(f"report-{experiment.id}", StoredReport)
