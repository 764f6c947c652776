"""Step 2: each event finds its slot. It alone reads all rankings, so what it finds is kept for the next report."""

from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa
from msgspec import Struct

from interleave.analysis.database import VERSION, Database
from interleave.analysis.files import DamagedFile, Parquet, ParquetLog, Shelf, read_records, read_tables, write_table
from interleave.analysis.steps.rules import multileaved_slots
from interleave.analysis.steps.setup import rankings_each
from interleave.crediting.audit import audit
from interleave.experiment import Experiment
from interleave.mixing import METHODS
from interleave.records import Impression
from interleave.stats.shares import EXPOSURE_POSITIONS

RECORD = "struct_pack({})".format(", ".join(f'"{name}"' for name in Impression.__struct_fields__))
_KEPT = ("shapes", "finds", "slots", "sampled")
_SAMPLED_KEYS = 2**32 // 64


class Matched(Struct, frozen=True):
    version: str
    tables: dict[str, Parquet]


def match(db: Database, experiment: Experiment, log: ParquetLog, files: Mapping[int, Parquet]) -> list[Parquet]:
    """For these files of impressions and the view `named`. Returns the file of `sampled` pages, if it is kept."""
    shelf = Shelf(log.cache / "matched" / str(min(files, default=0)))
    read_records(db, "impressions", "impressions", files)
    db.connection.register("files", numbered(files))
    kept = _read_kept(db, shelf) if log.keeps else {}
    db.run("kept", {"earlier": kept})
    known, sought = ({number for (number,) in rows} for rows in db.results("sought"))
    new = [number for number, file in files.items() if file.rows and number not in known]
    if unread := {number: files[number] for number in sorted({*new, *sought})}:
        read_records(db, "unread", "impressions", unread)
        _read_pages(db, experiment, new, _SAMPLED_KEYS * log.keeps)
        if log.keeps:
            kept = {name: write_table(db, _by_checksum(name), shelf.folder) for name in _KEPT}
            shelf.replace(Matched(VERSION, kept))
    return [kept["sampled"]] if kept else []


def numbered(files: Mapping[int, Parquet]) -> pa.Table:
    checksums = pa.array([file.checksum for file in files.values()], pa.string())
    return pa.table({"number": pa.array(files, pa.int64()), "checksum": checksums})


def _read_kept(db: Database, shelf: Shelf) -> dict[str, Parquet]:
    if (earlier := shelf.read(Matched)) and earlier.version == VERSION:
        with suppress(DamagedFile):
            read_tables(db, {f"kept_{name}": [file] for name, file in earlier.tables.items()})
            return earlier.tables
    return {}


def _read_pages(db: Database, experiment: Experiment, new: list[int], sampled_keys: int) -> None:
    method = METHODS[experiment.method]
    shape = {
        "sides": range(1, rankings_each(experiment) + 1),
        "positions": range(1, EXPOSURE_POSITIONS + 1),
        "even_teams": not (experiment.multileaved or method.whole_pages)
        and audit(method.name, "team", size=3).unbiased,
        "deep": method.deep,
        "record": RECORD,
    }
    db.run("slots", shape, new_files=[-1, *new], sampled_keys=sampled_keys)
    if experiment.multileaved:
        db.connection.from_arrow(multileaved_slots(db, experiment)).insert_into("slots")


def _by_checksum(table: str) -> str:
    """Two files may be the same, and are then kept once."""
    return f"""SELECT checksum, row_of(place)::INTEGER AS row, {table}.* EXCLUDE (place) FROM {table}
        JOIN (SELECT checksum, min(number) AS number FROM files GROUP BY ALL) ON file_of(place) = number"""
