"""Reports, inspections and exports from a store: bring the log's files up to date, then ask the analysis."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

import msgspec
from msgspec import Raw

from interleave.analysis import Question, Report
from interleave.analysis.engine import PLAIN, analysis_of, kept_analysis
from interleave.analysis.exports import export
from interleave.analysis.inspection import Inspection, inspect
from interleave.analysis.parquet_files import DamagedFile, ParquetLog, checksum
from interleave.analysis.steps.setup import beyond_clicks
from interleave.analysis.uploads import Upload, read_upload, report_with_uploads
from interleave.base.release import RELEASE
from interleave.experiment.definition import DAY, Experiment
from interleave.records.export_layout import Format, What
from interleave.records.folders import Folder
from interleave.records.record_types import KINDS, SITE_KINDS
from interleave.results.learned import Learned
from interleave_service.store import Store, StoreError, experiments
from interleave_service.store.exceptions import NotFound
from interleave_service.store.experiments import LISTING, Listing, Log
from interleave_service.worker.housekeeping import move_backlog, sweep
from interleave_service.worker.log_files import ATTEMPTS, digest, files_of, mending
from interleave_service.worker.storage import Storage
from interleave_service.worker.stored_reports import Inputs, StoredReport, report_document

T = TypeVar("T")

LONGEST_LAG = 60.0


class Reports:
    """Each answer covers all that the store had acknowledged before the call."""

    def __init__(self, storage: Storage, archive_backlog: bool = False) -> None:
        self._storage, self._store, self._archive_backlog = storage, storage.store, archive_backlog

    def report(self, name: str, question: Question = PLAIN) -> Report:
        return self._report(name, question, time.time())[0]

    def answer(self, name: str, question: Question, stored: StoredReport) -> Report:
        """From the credited events behind this stored report, so that both show the same numbers."""
        listing = LISTING.read(self._store)
        experiment = listing.find(name)
        cache = self._storage.cache_of(experiment, listing.erasures)
        if stored.ready and stored.inputs.definition == _definition(listing, experiment) and not question.credit:
            with (
                suppress(DamagedFile, FileNotFoundError),
                kept_analysis(experiment, cache, stored.credited, self._storage.run) as analysis,
            ):
                if analysis:
                    plain = msgspec.json.decode(stored.report, type=Report)
                    report = report_with_uploads(
                        analysis, question, self._uploads(listing, experiment), stored.time, plain
                    )
                    if not _forgot_since(listing, self._store, experiment):
                        return report
        return self.report(name, question)

    def inspect(self, name: str, impression: str) -> Inspection:
        def look(_: Listing, experiment: Experiment, log: ParquetLog) -> Inspection | None:
            with analysis_of(experiment, log, self._storage.run) as analysis:
                return inspect(analysis, impression)

        if (found := self._with_log(name, look)) is None:
            raise NotFound(f"the experiment {name!r} has no impression {impression[:300]!r}")
        return found

    def learn(self, name: str, question: Question = PLAIN) -> Learned:
        from interleave.analysis.judgments import learn_from_log

        return self._with_log(name, lambda _, each, log: learn_from_log(each, log, question, self._storage.run))

    def export(self, name: str, folder: Folder, what: What = "all", format: Format = "parquet") -> list[str]:
        """Returns the names of the files."""
        as_of = time.time()

        def write(listing: Listing, experiment: Experiment, log: ParquetLog) -> list[str]:
            files = listing.uploads.get(experiment.id, {}).items() if what == "all" else ()
            uploads: dict[str, bytes] = {kind: experiments.download(self._store, file) for kind, file in files}
            return export(experiment, log, folder, what, format, as_of=as_of, uploads=uploads, run=self._storage.run)

        return self._with_log(name, write)

    def current(self, name: str) -> StoredReport:
        """The stored report if nothing has changed since, or else a new one, which is stored in its place."""
        listing = LISTING.read(self._store)
        experiment = listing.find(name)
        started, spent = time.time(), self._storage.clock()
        inputs = self.inputs(listing, experiment)
        if (stored := report_document(experiment).read(self._store)).holds(inputs):
            return stored
        report, credited = self._report(name, PLAIN, started)
        if report.end and report.end.over and experiment.ended is None:
            with suppress(StoreError):
                experiments.end(self._store, experiment, report.end.ends or started)
                return self.current(name)
        stored = StoredReport(
            report=Raw(msgspec.json.encode(report)),
            credited=credited,
            inputs=inputs,
            time=started,
            cost=self._storage.clock() - spent,
            expires=_expiry(report, experiment, started),
        )
        self.keep(listing, experiment, stored)
        return stored

    def keep(self, listing: Listing, experiment: Experiment, stored: StoredReport) -> None:
        """Store a report that was begun under this listing."""
        document = report_document(experiment)
        with suppress(StoreError):  # a full store still gives reports
            if not _forgot_since(listing, self._store, experiment):
                document.update(self._store, lambda old: stored if stored.time >= old.time else old)
            if _forgot_since(listing, self._store, experiment):
                document.delete(self._store)

    def inputs(self, listing: Listing, experiment: Experiment, known: dict[str, str] | None = None) -> Inputs:
        """This also checks the archive's files. Experiments that are looked at together share `known`."""
        known, logs = {} if known is None else known, logs_read_by(experiment)
        unknown = [log for log in logs if log.name not in known]
        marks = self._store.marks([log.name for log in unknown])
        for log in unknown:
            known[log.name] = f"{marks[log.name]} {digest(self._storage.files(log))}"
        own, site = ([known[log.name] for log in logs if log.is_shared is shared] for shared in (False, True))
        return Inputs(_definition(listing, experiment), *(checksum(msgspec.json.encode(each)) for each in (own, site)))

    def _report(self, name: str, question: Question, as_of: float) -> tuple[Report, str]:
        """With the name of its credited events."""

        def ask(listing: Listing, experiment: Experiment, log: ParquetLog) -> tuple[Report, str]:
            with analysis_of(experiment, log, self._storage.run, other_rule=question.credit) as analysis:
                return report_with_uploads(analysis, question, self._uploads(listing, experiment), as_of), analysis.name

        return self._with_log(name, ask)

    def _uploads(self, listing: Listing, experiment: Experiment) -> dict[str, Upload]:
        return {kind: _upload(self._store, kind, file) for kind, file in listing.uploads.get(experiment.id, {}).items()}

    def _log(self, listing: Listing, experiment: Experiment) -> ParquetLog:
        storage, files = self._storage, {}
        for log in logs_read_by(experiment):
            if self._archive_backlog:
                move_backlog(storage, log)
            files[log.kind] = files_of(storage, log, listing.erasures)
        return ParquetLog(files, storage.cache_of(experiment, listing.erasures), keeps=bool(storage.cache_owner))

    def _with_log(self, name: str, use: Callable[[Listing, Experiment, ParquetLog], T]) -> T:
        def attempt() -> T:
            return use(listing, experiment, self._log(listing, experiment))

        for _ in range(ATTEMPTS):
            listing = LISTING.read(self._store)
            experiment = listing.find(name)
            try:
                result = mending(self._storage, logs_read_by(experiment), attempt)
            finally:
                if forgot := _forgot_since(listing, self._store, experiment):
                    sweep(self._storage)  # of what this attempt wrote after the erasure's own sweep
            if not forgot:
                return result
        raise StoreError("erasures kept changing the log; try again")


def logs_read_by(experiment: Experiment) -> list[Log]:
    return [Log.of(kind, experiment) for kind in KINDS if kind not in SITE_KINDS or beyond_clicks(experiment)]


def _definition(listing: Listing, experiment: Experiment) -> str:
    # No report reads these.
    unscheduled = msgspec.structs.replace(experiment, schedule=[], scheduled=0.0, preview={}, rollout=None, rollouts=[])
    return checksum(
        msgspec.json.encode([unscheduled, listing.uploads.get(experiment.id, {}), listing.erasures, RELEASE])
    )


def _forgot_since(listing: Listing, store: Store, experiment: Experiment) -> bool:
    """Whether a unit was erased or the experiment deleted."""
    now = LISTING.read(store)
    return now.erasures != listing.erasures or all(each.id != experiment.id for each in now.experiments.values())


def _expiry(report: Report, experiment: Experiment, now: float) -> float | None:
    """Impressions settle one by one, from the first to the last; a report may lag that by a moment."""
    times = [report.end.changes] if report.end and report.end.changes else []
    for result, metric in zip(report.metrics, experiment.metrics):
        if result.provisional:
            last = result.provisional.settles
            moment = min(LONGEST_LAG, metric.seconds / 1_000)
            times.append(min(last, max(last - report.days_run * DAY, now + moment)))
    return min(times, default=None)


@lru_cache(8)
def _upload(store: Store, kind: str, file: str) -> Upload:
    """A file's name holds the hash of its content."""
    return read_upload(kind, experiments.download(store, file))
