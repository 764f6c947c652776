"""Position bias and judgments, from the credited events of a log."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from interleave.analysis.database import Database
from interleave.analysis.parquet_files import ParquetLog, read_records
from interleave.analysis.steps import lists
from interleave.analysis.steps.job import Job
from interleave.experiment.definition import DAY
from interleave.results.learned import Judgment, Learned
from interleave.stats.position_based import Curve, attractions, position_curve
from interleave.wording.learning_notes import learning_notes

DEEPEST = 100
BOT_TIMES = 10  # a unit with many pages is a bot where it has this many times those of the median unit
MOST_REPEATS = 3  # of one query by one unit
MOST_MOVED = 0.05  # of the pages with clicks, those where a click reports another position than was logged
# An item is judged once it has these impressions, and a top item would have had these clicks in its place.
FEWEST_IMPRESSIONS = 5
FEWEST_EXPECTED_CLICKS = 2
FEWEST_CLICKS = 20  # on all items together, without which nothing says what a top item is
TOP_GRADE = 4
TOP_QUANTILE = 0.99  # of attraction, among all that was looked at: it gets the top grade

Ints = NDArray[np.int64]
_NO_CURVE = Curve(*np.empty((3, 0)))


def learn_from(job: Job, db: Database, log: ParquetLog) -> Learned:
    scripted = [query for found in lists.suspects(job, db).scripted.values() for query, *_ in found]
    read_records(db, "logged_pages", "impressions", log.of("impressions"))
    [(searches, units, seconds, of_bots, moved)] = db.run(
        "shown_and_clicked",
        scripted=scripted,
        bot_times=BOT_TIMES,
        most_repeats=MOST_REPEATS,
        fewest_impressions=FEWEST_IMPRESSIONS,
        deepest=DEEPEST,
    ).fetchall()
    items = db.rows("item_counts", fewest_impressions=FEWEST_IMPRESSIONS).to_arrow_table()
    moved = moved if (moved or 0) > MOST_MOVED else 0
    curve, judged = (_NO_CURVE, {}) if moved or not items else _judged(items)
    looks = [None if np.isnan(each) else round(each, 4) for each in curve.looks.tolist()]
    intervals = zip(looks, curve.low.round(4).tolist(), curve.high.round(4).tolist())
    rows = list(map(Judgment, *(judged.get(name, ()) for name in Judgment.__struct_fields__)))
    return Learned(
        experiment=job.experiment.name,
        position_bias=looks,
        intervals=[None if look is None else (low, high) for look, low, high in intervals],
        notes=learning_notes(looks, len(rows), of_bots, moved),
        searches=searches,
        units=units,
        days=(seconds or 0) / DAY,
        query_counts=dict(zip(judged.get("query", ()), judged.get("searches", ()))),
        rows=rows,
    )


def _judged(items: pa.Table) -> tuple[Curve, dict[str, list[Any]]]:
    """With the columns of the items that can be judged."""
    item = np.repeat(np.arange(len(items)), pc.list_value_length(items["cells"]))
    curve, columns, enough = fitted(
        item, *(each.to_numpy() for each in pa.table(pc.list_flatten(items["cells"])).columns)
    )
    named = {name: items[name] for name in ("query", "item", "searches")}
    return curve, pa.table(named | columns).filter(enough & items["named"].to_numpy()).to_pydict()


def fitted(
    item: Ints, ranks: Ints, position: Ints, *counts: Ints
) -> tuple[Curve, dict[str, NDArray[Any]], NDArray[np.bool_]]:
    """From cells with their impressions and clicks: the curve, each item's figures, and whether those are enough."""

    def by_position(row: Ints) -> list[csr_array]:
        return [csr_array((each.astype(float), (row, position - 1))) for each in counts]

    curve = position_curve(*by_position(np.unique(item << 32 | ranks, return_inverse=True)[1]))
    (shown, clicks), tied = by_position(item), np.isfinite(curve.looks)
    attraction, looks = attractions(shown, clicks, curve.looks), shown @ np.nan_to_num(curve.looks)
    top = np.quantile(attraction, TOP_QUANTILE, weights=looks + 1e-9, method="inverted_cdf")
    columns = {
        "grade": np.rint(TOP_GRADE * np.minimum(1, attraction / top)).astype(int),
        "attraction": attraction.round(5),
        "impressions": (shown @ tied).astype(int),
        "clicks": (clicks @ tied).astype(int),
        "looks": looks.round(2),
    }
    enough = (columns["impressions"] >= FEWEST_IMPRESSIONS) & (looks * top >= FEWEST_EXPECTED_CLICKS)
    return curve, columns, enough & (columns["clicks"].sum() >= FEWEST_CLICKS)
