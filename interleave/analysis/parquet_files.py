"""The Parquet files that the analysis reads and writes. Each is checked against its checksum before DuckDB sees it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar

import msgspec
import xxhash
from msgspec import Struct
from pyarrow import fs

from interleave.analysis.database import Database
from interleave.records.arrow_tables import DEFAULTS, SCHEMAS
from interleave.records.folders import Folder

T = TypeVar("T")


class DamagedFile(OSError):
    """The `file` is missing, or is not as it was written."""

    def __init__(self, file: "Parquet") -> None:
        super().__init__(f"{file.folder}/{file.name} is missing or damaged")
        self.file = file

    def __reduce__(self) -> tuple[type, tuple["Parquet"]]:
        return type(self), (self.file,)


class Parquet(Struct, frozen=True):
    folder: Folder
    name: str
    checksum: str
    rows: int

    @classmethod
    def written(cls, folder: Folder, name: str, content: bytes, rows: int) -> "Parquet":
        folder.write(name, content, durable=False)
        return cls(folder, name, checksum(content), rows)

    def content(self) -> bytes:
        with suppress(FileNotFoundError):
            if checksum(content := self.folder.read(self.name)) == self.checksum:
                return content
        raise DamagedFile(self)


class ParquetLog(Struct, frozen=True):
    """The files of each kind of record, in the order of the log. A record that is in two of them counts once.

    `cache` is this experiment's own folder, for what one report keeps for the next. Dask's workers must reach it.
    """

    files: dict[str, list[Parquet]]
    cache: Folder
    keeps: bool = False  # whether the cache outlasts one report

    def of(self, kind: str) -> dict[int, Parquet]:
        """By their numbers."""
        return dict(enumerate(self.files.get(kind, [])))

    def rows(self, *kinds: str) -> int:
        return sum(file.rows for kind in kinds for file in self.files.get(kind, []))


def checksum(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def read_records(db: Database, view: str, kind: str, files: Mapping[int, Parquet]) -> None:
    """Make a view of these files of the log, with today's columns and each row's `place`."""
    types = _column_types(db, kind)
    if not files:
        columns = ", ".join(f'NULL::{type} AS "{name}"' for name, type in types.items())
        db.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS SELECT 0::BIGINT AS place, {columns} LIMIT 0")
        return
    defaults = {name: str(each) for name, each in DEFAULTS[kind].items() if isinstance(each, int | str)}
    schema = {name: {"name": name, "type": type, "default_value": defaults.get(name)} for name, type in types.items()}
    db.bind(f"{kind}_schema", {"key": list(schema), "value": list(schema.values())})
    read_numbered(db, view, files, "file_row_number", f", schema = ${kind}_schema")


def read_numbered(db: Database, view: str, files: Mapping[int, Parquet], row: str = "row", options: str = "") -> None:
    """Make a view in which a file's number and its column `row` give a `place`."""
    db.bind(f"{view}_numbers", list(files))
    db.bind(f"{view}_paths", _paths(db, files.values()))
    db.execute(
        f"""CREATE OR REPLACE TEMP VIEW {view} AS
        SELECT place_of(${view}_numbers[file_index::BIGINT + 1], "{row}") AS place, *
        FROM read_parquet(${view}_paths, hive_partitioning = false{options})"""
    )


def read_tables(db: Database, tables: Mapping[str, Sequence[Parquet]]) -> None:
    """Make a view of each of the tables that `write_table` wrote."""
    for view, paths in {view: _paths(db, files) for view, files in tables.items()}.items():  # all of them, or none
        db.bind(f"{view}_paths", paths)
        db.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS FROM read_parquet(${view}_paths, hive_partitioning = false)")


def is_sound(db: Database, *files: Parquet) -> bool:
    with suppress(DamagedFile):
        _paths(db, files)
        return True
    return False


def write_table(db: Database, query: str, folder: Folder) -> Parquet:
    db.bind("written", str(path := db.folder / "written"))
    [(rows,)] = db.execute(f"COPY ({query}) TO $written ({_PARQUET})").fetchall()
    return _moved(path, folder, rows)


def write_parts(db: Database, query: str, count: int, folder: Folder) -> list[list[Parquet]]:
    """The files of each of `count` parts, by the query's column `part`. A part without rows has a file too."""
    empty, path = write_table(db, f"SELECT * EXCLUDE (part) FROM ({query}) LIMIT 0", folder), db.folder / token_hex(8)
    copy = f"COPY ({query}) TO $path ({_PARQUET}, PARTITION_BY part, RETURN_STATS)"
    parts = [[empty] for _ in range(count)]
    for name, rows, *_ in db.connection.execute(copy, {"path": str(path)}).fetchall():
        parts[int(Path(name).parent.name.removeprefix("part="))].append(_moved(Path(name), folder, rows))
    return parts


_PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 2048"


def _moved(path: Path, folder: Folder, rows: int) -> Parquet:
    file = Parquet.written(folder, f"{token_hex(8)}.parquet", path.read_bytes(), rows)
    path.unlink()
    return file


def _paths(db: Database, files: Iterable[Parquet]) -> list[str]:
    """In the database's own folder, so that DuckDB needs no client for buckets, and takes no name for a pattern."""
    paths = []
    for file in files:
        if not (path := db.folder / f"{file.checksum}.parquet").is_file():
            content = file.content()
            path.unlink(missing_ok=True)
            path.symlink_to(f"{file.folder}/{file.name}") if file.folder.is_local else path.write_bytes(content)
        paths.append(str(path))
    return paths


_TYPES: dict[str, dict[str, str]] = {}


def _column_types(db: Database, kind: str) -> dict[str, str]:
    if kind not in _TYPES:
        empty = db.connection.from_arrow(SCHEMAS[kind].empty_table())
        _TYPES[kind] = dict(zip(empty.columns, map(str, empty.types)))
    return _TYPES[kind]


class Shelf:
    """A folder that keeps one value, with the files that it names. A new value takes the place of the last."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._earlier = folder.sizes().keys() - {"index"}

    def read(self, type: type[T]) -> T | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            written, _, content = self.folder.read("index").partition(b"\n")
            if written == checksum(content).encode():
                return msgspec.msgpack.decode(content, type=type, dec_hook=self._file_system)
        return None

    def replace(self, value: Any, still_named: Iterable[Parquet] = ()) -> None:
        content = msgspec.msgpack.encode(value, enc_hook=lambda system: system.type_name)
        self.folder.write("index", b"%s\n%s" % (checksum(content).encode(), content), durable=False)
        for name in self._earlier - {file.name for file in still_named}:
            self.folder.delete(name)

    def _file_system(self, _: type, scheme: str) -> fs.FileSystem:
        return fs.LocalFileSystem() if scheme == "local" else self.folder.system
