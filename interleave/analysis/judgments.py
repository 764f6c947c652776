"""`learn`: position bias and judgments from an export, or from the records that a program holds."""

import os
from collections.abc import Iterable
from typing import Any

from interleave.analysis.cluster import Run
from interleave.analysis.engine import analysis_of
from interleave.analysis.learning import learn_from
from interleave.analysis.local import local_log, tables_of
from interleave.analysis.parquet_files import ParquetLog
from interleave.analysis.question import Question
from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.records.export_reading import Export
from interleave.records.record_types import KINDS, Record
from interleave.results.learned import Learned


def learn(
    source: Experiment | str | os.PathLike[str], records: Iterable[Record] | None = None, **filters: Any
) -> Learned:
    """Learn how much users look at each position, and judge each query's items by their clicks.

    Args:
        source: An export's folder, or an experiment.
        records: That experiment's impressions and events.
        **filters: Those of a `Question`: `where`, `since`, `until`, `query`, `unit` and `exclude_units`.

    Returns:
        The curve and the judgments. `write_judgments` saves them, and `plan` takes them.
    """
    question = Question(**filters)
    if question != Question(**question.filters):
        raise InputError("learn takes only filters: where, since, until, query, unit and exclude_units")
    if isinstance(source, Experiment) and records is not None:
        experiment, tables = source, tables_of(source, records)
    elif not isinstance(source, Experiment) and records is None:
        export = Export(source)
        experiment, tables = export.experiment, ((kind, table) for kind in KINDS for table in export.tables(kind))
    else:
        raise InputError("give an experiment with its records, or an export alone")
    with local_log(tables) as log:
        return learn_from_log(experiment, log, question)


def learn_from_log(experiment: Experiment, log: ParquetLog, question: Question, run: Run = map) -> Learned:
    with analysis_of(experiment, log, run) as analysis:
        return learn_from(analysis.job(question), analysis.db, log)
