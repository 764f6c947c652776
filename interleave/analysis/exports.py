"""Exports and the analysis: making one from a log, and reporting on one."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain

from msgspec.structs import replace

from interleave.analysis import Question, Report
from interleave.analysis.cluster import Run
from interleave.analysis.engine import analysis_of
from interleave.analysis.local import local_log
from interleave.analysis.parquet_files import ParquetLog
from interleave.analysis.plain_tables import plain_tables, unit_credits
from interleave.analysis.site_records import concerning
from interleave.analysis.steps.setup import beyond_clicks
from interleave.analysis.summary import Summary
from interleave.analysis.uploads import Upload, read_upload, report_with_uploads
from interleave.analysis.verdict.accounting import strangers
from interleave.experiment.definition import Experiment
from interleave.metrics import Catalog, Judgments
from interleave.records.arrow_tables import SCHEMAS, from_parquet, from_records
from interleave.records.export_layout import PLAIN_TABLES
from interleave.records.export_reading import Export
from interleave.records.export_writing import write_definition, write_tables
from interleave.records.folders import Folder
from interleave.records.record_types import KINDS, SITE_KINDS, Event


def export(
    experiment: Experiment,
    log: ParquetLog,
    folder: Folder,
    what: str = "all",
    format: str = "parquet",
    *,
    as_of: float | None,
    uploads: Mapping[str, bytes] = {},
    run: Run = map,
) -> list[str]:
    """Write an export, and return the names of its files.

    The log's order and its repeats are kept, so that the export gives the same report. `as_of` is a time before the
    log was read; None leaves it to the last record.
    """
    written, unknown = [], 0
    for kind in (kind for kind in KINDS if what in ("all", kind)):
        tables = (from_parquet(kind, file.content()) for file in log.files.get(kind, []))
        with concerning(experiment, log) if kind in SITE_KINDS else nullcontext(lambda _, table: table) as keep:
            written.append(write_tables(folder, kind, format, SCHEMAS[kind], (keep(kind, each) for each in tables)))
    if what in ("all", "units"):
        with analysis_of(experiment, log, run) as analysis:
            units, unknown = unit_credits(analysis, as_of), strangers(experiment, analysis.credited.whole)
        written.append(write_tables(folder, "units", format, units.schema, [units]))
    if names := [name for name in PLAIN_TABLES if what in ("all", name)]:
        with plain_tables(experiment, log, as_of, run) as plain:
            for name in names:
                parts = plain.read(name)
                written.append(write_tables(folder, name, format, next(parts).schema, parts))
    if what == "all":
        for name, content in uploads.items():
            folder.write(name, content)
        written += [*uploads, write_definition(folder, experiment, as_of, unknown)]
    return written


def report_on_export(
    source: Export,
    question: Question,
    *,
    judgments: Judgments | None = None,
    catalog: Catalog | None = None,
    clicks: Sequence[Event] = (),
    run: Run = map,
    scratch: Folder | None = None,
) -> Report:
    """The report as it stood when the export was made. `judgments` and `catalog` replace the exported ones.

    `clicks` join the exported events. Its files are kept under `scratch` meanwhile, which Dask's workers must reach.
    """
    uploads = {
        kind: Upload(given) if given is not None else source.upload(kind, partial(read_upload, kind)) or Upload()
        for kind, given in (("judgments", judgments), ("catalog", catalog))
    }
    exported = ((kind, table) for kind in KINDS for table in source.tables(kind, bool(clicks) and kind == "events"))
    tables = chain(exported, [("events", from_records("events", clicks))] if clicks else [])
    if source.as_of is not None and beyond_clicks(source.experiment):
        source.require(*SITE_KINDS)  # it was made with them, and purchases would go uncounted
    with local_log(tables, scratch) as log, analysis_of(source.experiment, log, run, None, question.credit) as analysis:
        # The events of people whom the experiment never saw are not exported, only their number.
        whole = analysis.credited.whole + Summary(counts={("strangers",): source.strangers})
        analysis.credited = replace(analysis.credited, whole=whole)
        return report_with_uploads(analysis, question, uploads, source.as_of)
