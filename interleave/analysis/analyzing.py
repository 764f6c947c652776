"""`analyze`: a report on what a program holds, be it records, an export or a team-labelled log."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from interleave.analysis.engine import report_on
from interleave.analysis.local import local_log, tables_of
from interleave.analysis.question import Question
from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.metrics import Catalog, Judgments
from interleave.records.export_reading import Export, is_export
from interleave.records.record_types import Record
from interleave.results.report import Report

if TYPE_CHECKING:
    from interleave.readers.reading import Frame
    from interleave.readers.text import Source


def analyze(
    experiment: "Experiment | Source | Frame",
    records: Iterable[Record] | None = None,
    *,
    judgments: Judgments | None = None,
    catalog: Catalog | None = None,
    as_of: float | None = None,
    **question: Any,
) -> Report:
    """The report on an experiment's records, an export or a team-labelled log. Rows may come in any order, and repeat.

    Args:
        experiment: An experiment; an export's local folder; or a team-labelled log, as a path, a pandas or Polars
            frame or an Arrow table.
        records: The experiment's impressions, events, aliases and drops.
        judgments: For the offline metrics of an experiment.
        catalog: For those that need the items' attributes.
        as_of: The time by which an experiment's impressions settle; by default that of the last record.
        **question: The fields of a `Question`, such as `by`, `where`, `since`, `until` and `exclude_units`. A
            team-labelled log also takes `columns` (a heading by role), `control` (a team), `no_team` (labels),
            `context` (keys) and `cap` (of values).

    Returns:
        The report. A bad log or question raises `InputError`.
    """
    if isinstance(experiment, str | os.PathLike) and is_export(experiment):
        from interleave.analysis.exports import report_on_export

        if records is not None or as_of is not None:
            raise InputError("an export has its own records and time, so it takes neither records nor as_of")
        return report_on_export(Export(experiment), Question(**question), judgments=judgments, catalog=catalog)
    if not isinstance(experiment, Experiment):
        from interleave.analysis.labelled.labelled_report import OPTIONS, report_on_labelled

        if any(each is not None for each in (records, judgments, catalog, as_of)):
            raise InputError("records, judgments, catalog and as_of go with an experiment, which `create` makes")
        options = {name: question.pop(name) for name in OPTIONS if name in question}
        return report_on_labelled(experiment, Question(**question), **options)
    if records is None or hasattr(records, "__arrow_c_stream__"):
        raise InputError("an experiment needs its records; a team-labelled data frame goes alone, as analyze(frame)")
    asked = Question(**question)
    with local_log(tables_of(experiment, records)) as log:
        return report_on(experiment, log, asked, judgments=judgments, catalog=catalog, as_of=as_of)
