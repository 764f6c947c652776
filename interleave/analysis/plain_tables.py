"""An export's tables that are made from the credited events: by unit, by shown slot and by attributed event."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from msgspec.structs import replace

from interleave.analysis.cluster import Run
from interleave.analysis.engine import Analysis, analysis_of
from interleave.analysis.parquet_files import ParquetLog, read_records
from interleave.analysis.reporting.answers import listed_keys
from interleave.analysis.steps.credited import MOST_CONTEXT_KEYS
from interleave.analysis.steps.setup import meetings
from interleave.experiment.definition import CLICK, Experiment, Metric

ROWS_AT_ONCE = 200_000


def unit_credits(analysis: Analysis, as_of: float | None = None) -> pa.Table:
    """A row for each unit, metric and pair with settled events."""
    experiment = analysis.experiment
    analysis.job(as_of=as_of).set_up(analysis.db)
    a, b = ([experiment.rankers[pair[side]] for pair in experiment.pairs] for side in (0, 1))
    return analysis.db.rows("units", rankers_a=a, rankers_b=b).to_arrow_table()


class PlainTables:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, experiment = analysis, analysis.experiment
        keys = listed_keys(analysis.credited.whole)[:MOST_CONTEXT_KEYS]
        self._names = {f"context_{at}": f"context.{key}" for at, key in enumerate(keys)}
        for at, (a, b) in enumerate(meetings(experiment)):
            pair = f".{experiment.rankers[a]}.{experiment.rankers[b]}" * experiment.multileaved
            self._names[f"credit_{at}"] = f"credit{pair}"
        click = list(map(_is_every_click, experiment.metrics)).index(True)
        analysis.db.shape["context_keys"] = len(keys)
        analysis.db.parameters |= {"context_keys": keys, "rankers": experiment.rankers, "click_metric": click}
        analysis.db.run("plain_events")

    def read(self, name: str) -> Iterator[pa.Table]:
        """`slots` or `attributed_events` in parts. The first has no rows, so that there always is a schema."""
        db, files = self._analysis.db, self._analysis.credited.log.of("impressions")
        for number in (-1, *files):
            read_records(db, "chunk", "impressions", {number: files[number]} if number in files else {})
            places = {"first_place": number << 32, "last_place": (number + 1 << 32) - 1}
            reader = db.rows("plain_table", {"table": name}, **places).to_arrow_reader(ROWS_AT_ONCE)
            for part in map(pa.table, reader) if number in files else [reader.read_all()]:
                yield part.rename_columns(self._names)


@contextmanager
def plain_tables(
    experiment: Experiment, log: ParquetLog, as_of: float | None = None, run: Run = map, partitions: int | None = None
) -> Iterator[PlainTables]:
    # Slots say what was clicked, also where clicks are no metric.
    clicks = [] if any(map(_is_every_click, experiment.metrics)) else [Metric()]
    experiment = replace(experiment, metrics=experiment.metrics + clicks, guardrails=[])
    with analysis_of(experiment, log, run, partitions, plain=True) as analysis:
        analysis.job(as_of=as_of).set_up(analysis.db)
        yield PlainTables(analysis)


def _is_every_click(metric: Metric) -> bool:
    return metric.types.keys() == {CLICK} and metric.min_value is None
