"""The list of experiments, each with as much of its stored report as a row shows."""

import math

import msgspec
from msgspec import Struct

from interleave.experiment.definition import Experiment
from interleave.results.progress import Progress
from interleave.results.side import headline_side
from interleave_service.worker.privacy import without_units
from interleave_service.worker.stored_reports import StoredReport

ROWS = 20  # on one page, so that it costs the same however many experiments there are


class _Counts(Struct):
    impressions: int


class _Metric(Struct):
    units: int


class Headline(Struct):
    """Some fields of a report. A worker reads them without loading the analysis."""

    verdict: str
    winner: str | None
    summary: str
    between: tuple[str, str]
    preference: float
    interval: tuple[float, float]
    counts: _Counts
    metrics: list[_Metric]
    health: list[msgspec.Raw]
    end: Progress | None = None


class Row(Struct, frozen=True):
    experiment: Experiment
    stored: StoredReport
    headline: Headline | None


class ListPage(Struct, frozen=True):
    """The `number`th page of the list, with the `experiments` on it, of so many in all."""

    experiments: list[Experiment]
    number: int
    total: int

    @property
    def first(self) -> int:
        return (self.number - 1) * ROWS + 1

    @property
    def last(self) -> int:
        return min(self.total, self.number * ROWS)


def page_of(ordered: list[Experiment], number: int) -> ListPage:
    """Past the end lies the last page."""
    number = max(1, min(number, math.ceil(len(ordered) / ROWS)))
    return ListPage(ordered[(number - 1) * ROWS : number * ROWS], number, len(ordered))


def rows(experiments: list[Experiment], reports: list[StoredReport], for_admin: bool) -> list[Row]:
    return [
        Row(each, stored, _headline(stored, for_admin) if stored.ready else None)
        for each, stored in zip(experiments, reports)
    ]


def _headline(stored: StoredReport, for_admin: bool) -> Headline:
    headline = msgspec.json.decode(stored.report, type=Headline)
    if not for_admin:
        headline = msgspec.json.decode(without_units(msgspec.json.encode(headline)), type=Headline)
    return headline_side(headline)
