"""Step 2: each event finds its slot. It alone reads all rankings, so what it finds is kept for the next report.

Arrow reads a file and takes the rows that events name, since DuckDB would work through the lists of all the others too.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.database import VERSION, Database
from interleave.analysis.parquet_files import (
    Parquet,
    ParquetLog,
    Shelf,
    is_sound,
    read_numbered,
    read_tables,
    write_table,
)
from interleave.analysis.steps.rule_calls import multileaved_slots
from interleave.analysis.steps.setup import rankings_each
from interleave.crediting.audit import audit
from interleave.experiment.definition import Experiment
from interleave.mixing import METHODS
from interleave.records.arrow_tables import SCHEMAS, from_parquet, to_parquet
from interleave.records.folders import Folder
from interleave.stats.shares import EXPOSURE_POSITIONS

_SAMPLED_KEYS = 2**32 // 64


class Matched(Struct, frozen=True):
    """Of one file of impressions. The `sample` holds those with the lowest keys, which spares most reports the file."""

    shapes: Parquet
    finds: Parquet
    sample: Parquet | None

    @property
    def files(self) -> list[Parquet]:
        return [self.shapes, self.finds, *filter(None, [self.sample])]


def match(db: Database, experiment: Experiment, log: ParquetLog, files: Mapping[int, Parquet]) -> dict[int, Parquet]:
    """Make the views `shapes` and `finds`, for these files and the view `named`. Returns the samples that are kept."""
    shelf = Shelf(log.cache / "matched" / str(min(files, default=0)) if log.keeps else Folder.at(db.folder / "matched"))
    kept = (shelf.read(dict[str, dict[str, Matched]]) or {}).get(VERSION, {})  # by checksum, as numbers may change
    found = {at: each for at, file in files.items() if (each := kept.get(file.checksum)) and is_sound(db, *each.files)}
    if found:
        read_numbered(db, "finds", {number: each.finds for number, each in found.items()})
    sought = db.rows("sought", {"kept": bool(found)}).to_arrow_table()
    numbers = sought["file"].to_numpy()
    unread = sorted(files.keys() - found.keys() | set(np.unique(numbers).tolist())) if files else [0]
    for number in unread:
        pages = from_parquet("impressions", files[number].content()) if files else SCHEMAS["impressions"].empty_table()
        finds = _finds(db, experiment, pages, sought[slice(*np.searchsorted(numbers, [number, number + 1]))])
        if earlier := found.get(number):
            read_tables(db, {"earlier_finds": [earlier.finds]})
            both = write_table(db, f"FROM ({finds}) UNION ALL FROM earlier_finds", shelf.folder)
            found[number] = replace(earlier, finds=both)
        else:
            new, shapes = write_table(db, finds, shelf.folder), _shapes(db, experiment, pages, shelf)
            found[number] = Matched(shapes, new, _sample(db, pages, shapes) if log.keeps else None)
    if log.keeps and files and unread:
        kept = {files[number].checksum: each for number, each in found.items()}
        shelf.replace({VERSION: kept}, [file for each in found.values() for file in each.files])
    read_numbered(db, "shapes", {number: each.shapes for number, each in found.items()})
    read_numbered(db, "finds", {number: each.finds for number, each in found.items()})
    return {number: each.sample for number, each in found.items() if each.sample}


def _shapes(db: Database, experiment: Experiment, pages: pa.Table, shelf: Shelf) -> Parquet:
    method = METHODS[experiment.method]
    shape = {
        "sides": range(1, rankings_each(experiment) + 1),
        "positions": range(1, EXPOSURE_POSITIONS + 1),
        "even_teams": not (experiment.multileaved or method.whole_pages)
        and audit(method.name, "team", size=3).unbiased,
        "deep": method.deep,
    }
    lists = pages["rankings"].combine_chunks()
    columns = {  # so that DuckDB need not take over each item's id
        "rankings": pa.ListArray.from_arrays(lists.offsets, pc.binary_join(lists.values, "\0")),
        "lengths": pa.ListArray.from_arrays(lists.offsets, pc.list_value_length(lists.values)),
        "row": np.arange(len(pages), dtype=np.int32),
    }
    db.connection.register("unread", pa.table(dict(zip(pages.column_names, pages.columns)) | columns))
    return write_table(db, db.query("shapes", shape), shelf.folder)


def _finds(db: Database, experiment: Experiment, pages: pa.Table, sought: pa.Table) -> str:
    """The query for them."""
    taken = pages.select(["rankings", "pinned", "page", "teams", "rivals", "offset"]).take(sought["row"])
    db.connection.register("unread", pa.table(taken.columns + sought.columns, taken.column_names + sought.column_names))
    if not experiment.multileaved:
        return db.query("finds")
    db.connection.register("unread", multileaved_slots(db.rows("finds").to_arrow_table(), pages, experiment))
    return "FROM unread"


def _sample(db: Database, pages: pa.Table, shapes: Parquet) -> Parquet:
    read_numbered(db, "shapes", {0: shapes})
    rows = db.connection.sql(f"SELECT row FROM shapes WHERE key < {_SAMPLED_KEYS}").to_arrow_table()["row"]
    content = to_parquet(pages.take(rows).append_column("row", rows))
    return Parquet.written(shapes.folder, f"sample-{shapes.name}", content, len(rows))
