"""The heavy work that runs in the job pool. Importing this module loads nothing heavy; running a job does."""

import logging
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from interleave.analysis import Question
from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.records.export_layout import Format, What
from interleave_service.store import Store, StoreError, experiments, open_store
from interleave_service.store.exceptions import NotFound
from interleave_service.store.experiments import LISTING
from interleave_service.worker.lease import Lease
from interleave_service.worker.pool import JobSettings
from interleave_service.worker.rescheduling import move_schedule
from interleave_service.worker.stored_reports import Inputs, StoredReport, report_document

if TYPE_CHECKING:
    from interleave_service.worker.reports import Reports
    from interleave_service.worker.storage import Storage

logger = logging.getLogger("interleave")


def report(settings: JobSettings, name: str, question: Question) -> bytes:
    """As JSON, so that the worker never imports the analysis."""
    reports = open_reports(settings)
    experiment, stored = LISTING.read(_store(settings)).find(name), reports.current(name)
    with suppress(StoreError):  # a full store still gives reports
        move_schedule(_store(settings), experiment, stored)
    return msgspec.json.encode(stored.report if question == Question() else reports.answer(name, question, stored))


def answer(settings: JobSettings, name: str, question: Question, stored: StoredReport) -> bytes:
    """On the records that this stored report covers."""
    return msgspec.json.encode(open_reports(settings).answer(name, question, stored))


def click_judgments(settings: JobSettings, name: str, question: Question, format: str) -> tuple[bytes, str]:
    """With the ending of the file's name."""
    from interleave.analysis.judgment_files import ENDINGS, WRITERS

    learned = open_reports(settings).learn(name, question)
    return (msgspec.json.encode(learned), "") if format == "json" else (WRITERS[format](learned), ENDINGS[format])


def export(settings: JobSettings, name: str, folder: Path, what: What, format: Format) -> list[str]:
    from interleave.records.folders import Folder

    return open_reports(settings).export(name, Folder.at(folder), what, format)


def due(settings: JobSettings, names: list[str]) -> list[tuple[str, bool]]:
    """Those of the experiments whose stored report should be made again, the cheapest first, and whether it is slow."""
    reports, store = open_reports(settings), _store(settings)
    listing, found = LISTING.read(store), []
    known: dict[str, str] = {}
    for experiment in filter(None, map(listing.experiments.get, names)):
        stored = report_document(experiment).read(store)
        try:
            inputs = reports.inputs(listing, experiment, known)
        except OSError:
            inputs = Inputs()
        if not stored.time or stored.is_due(inputs, len(names)):
            found.append((stored.cost, experiment.name, stored.slow))
    return [(name, slow) for _, name, slow in sorted(found)]


def refresh(settings: JobSettings, name: str) -> None:
    """Store a new report or the cause of its failure, unless another worker is at it."""
    reports, store = open_reports(settings), _store(settings)
    listing, started, inputs = LISTING.read(store), time.time(), Inputs()
    with suppress(NotFound):
        experiment = listing.find(name)
        with Lease(store, f"report-{experiment.id}", wait=0) as lease:
            try:
                if lease.held:
                    inputs = reports.inputs(listing, experiment)
                    reports.current(name)
            except Exception as error:
                failure, now = cause_of(error, name), time.time()
                reports.keep(
                    listing, experiment, StoredReport(failure=failure, inputs=inputs, time=now, cost=now - started)
                )


def cause_of(error: Exception, name: str) -> str:
    """Why a report failed, as far as a page may say."""
    if isinstance(error, InputError | StoreError):
        return str(error)
    logger.error("the report of %s failed", name, exc_info=error)
    return "the service's log has the cause"


def upload_judgments(
    settings: JobSettings, experiment: Experiment, content: bytes, grades: str | None
) -> tuple[int, int]:
    """Returns the numbers of judged queries and of rows without a grade."""
    from interleave.metrics import read_judgments
    from interleave.readers.pairs import judgments_file

    judgments = read_judgments(content, limit=limits.UPLOAD_BYTES, grades=grades)
    experiments.upload(_store(settings), experiment, "judgments", judgments_file(judgments) if grades else content)
    return len(judgments), judgments.unrated


def upload_catalog(settings: JobSettings, experiment: Experiment, content: bytes) -> int:
    """Returns the number of items."""
    from interleave.metrics import read_catalog

    catalog = read_catalog(content, limit=limits.UPLOAD_BYTES)
    experiments.upload(_store(settings), experiment, "catalog", content)
    return len(catalog.items)


def erase(settings: JobSettings, unit: str) -> tuple[int, list[str]]:
    from interleave_service.worker import erasure

    return erasure.erase(open_storage(settings), unit)


def purge(settings: JobSettings) -> None:
    from interleave_service.worker import housekeeping

    housekeeping.purge(open_storage(settings))


def move_to_archive(settings: JobSettings) -> int:
    from interleave_service.worker import housekeeping

    return housekeeping.move_to_archive(open_storage(settings), settings.archive_after, settings.retention_days)


def sweep(settings: JobSettings, unused_since: dict[str, float] | None) -> dict[str, float]:
    from interleave_service.worker import housekeeping

    return housekeeping.sweep(open_storage(settings), unused_since)


def open_reports(settings: JobSettings) -> "Reports":
    from interleave_service.worker.reports import Reports

    return Reports(open_storage(settings), archive_backlog=True)


def open_storage(settings: JobSettings) -> "Storage":
    from interleave_service.worker.storage import Storage

    return Storage(_store(settings), settings.archive, settings.cache, settings.dask)


@cache
def _store(settings: JobSettings) -> Store:
    return open_store(settings.store, create=False)
