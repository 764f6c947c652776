"""The part of the site's logs that concerns one experiment. They also hold people whom it never saw."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from interleave.analysis.database import database
from interleave.analysis.parquet_files import ParquetLog, read_records
from interleave.analysis.steps.persons import Persons
from interleave.analysis.steps.setup import beyond_clicks, set_up
from interleave.experiment.definition import Experiment

_UNIT_COLUMN = {"aliases": "guest", "site_events": "unit"}


@contextmanager
def concerning(experiment: Experiment, log: ParquetLog) -> Iterator[Callable[[str, pa.Table], pa.Table]]:
    """Gives a filter for tables of site events and of aliases."""
    if not beyond_clicks(experiment):
        yield lambda kind, table: table[:0]
        return
    with database(log.rows(*log.files)) as db:
        set_up(db, experiment)
        for kind in ("impressions", "aliases"):
            read_records(db, kind, kind, log.of(kind))
        Persons.of(db).register(db)
        db.run("seen")

        def concerned(kind: str, table: pa.Table) -> pa.Table:
            db.connection.register("site_rows", table.append_column("number", pa.array(np.arange(len(table)))))
            return db.rows("concerned", {"column": _UNIT_COLUMN[kind]}).to_arrow_table().cast(table.schema)

        yield concerned
