"""Writing an export's files, a slice of a table at a time."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from zipfile import ZipFile

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.records.arrow_tables import PARQUET
from interleave.records.export_cells import to_cell
from interleave.records.export_layout import EXPERIMENT_FILE
from interleave.records.folders import Folder

_ROW_GROUP_BYTES = 64 * 2**20
_TEXT_SLICE_BYTES = 2 * 2**20  # as Python objects, rows take ten times their size in Arrow
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def new_folder(address: str | os.PathLike[str]) -> Folder:
    """Where an export may be written."""
    folder = Folder.at(address)
    if folder.is_local and Path(folder.path).is_file():
        raise InputError(f"{folder} is a file, not a folder")
    if folder.sizes():
        raise InputError(f"{folder} is not empty; files of two exports would be read as one")
    return folder


def paths_in(address: str | os.PathLike[str]) -> list[str]:
    """Of an export's files, spelled as its folder was."""
    return [f"{str(address).rstrip('/')}/{name}" for name in Folder.at(address).sizes()]


def write_tables(folder: Folder, name: str, format: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
    """Write the tables, laid end to end, as one file. Returns its name."""
    with folder.create(f"{name}.{format}") as file:
        _WRITERS[format](file, schema, tables)
    return f"{name}.{format}"


def write_definition(folder: Folder, experiment: Experiment, as_of: float | None, strangers: int = 0) -> str:
    """Written last, so that an export that was cut short is not taken for a whole one."""
    # Without the salt, with which anyone could work out the coins.
    fields = (
        msgspec.to_builtins(experiment)
        | {"salt": "", "exported": as_of}
        | ({"strangers": strangers} if strangers else {})
    )
    folder.write(EXPERIMENT_FILE, msgspec.json.format(msgspec.json.encode(fields)))
    return EXPERIMENT_FILE


def save_download(download: Iterable[bytes], folder: Folder, name: str | None) -> None:
    """An export as it arrives from a service: as the file `name`, or without one as the files of a zip."""
    with folder.create(name) if name else TemporaryFile() as saved:
        for part in download:
            saved.write(part)
        if name is None:
            with ZipFile(saved) as files:
                # The definition comes last, so that an export that was cut short is not taken for a whole one.
                for member in sorted(files.namelist(), key=lambda each: each == EXPERIMENT_FILE):
                    with files.open(member) as content, folder.create(PurePath(member).name) as file:
                        shutil.copyfileobj(content, file)


def _write_parquet(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    # Without Arrow's own schema, coded texts read back as plain ones.
    with pq.ParquetWriter(file, schema, store_schema=False, write_page_checksum=True, **PARQUET) as writer:
        for table in tables:
            for rows in _slices(table, _ROW_GROUP_BYTES):
                writer.write_table(rows)


def _write_csv(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    file.write(f"{','.join(map(_field, schema.names))}\r\n".encode())
    for rows in _text_slices(tables):
        lines = pc.binary_join_element_wise(*(_fields(column.combine_chunks()) for column in rows.columns), ",")
        file.write("\r\n".join([*lines.to_pylist(), ""]).encode())


def _fields(column: pa.Array) -> pa.Array:
    """Values repeat, so each is made a field once."""
    if pa.types.is_nested(column.type):
        return pa.array(map(_field, map(to_cell, column.to_pylist(maps_as_pydicts="strict"))), pa.string())
    coded = column.dictionary_encode(null_encoding="encode")
    return pa.array(map(_field, map(to_cell, coded.dictionary.to_pylist())), pa.string()).take(coded.indices)


def _field(cell: Any) -> str:
    """RFC 4180. Arrow's writer would quote every text, and write 1.0 as 1."""
    text = "" if cell is None else str(cell)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_jsonl(file: BinaryIO, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    encoder = msgspec.json.Encoder()
    for table in _text_slices(tables):
        rows = table.to_pylist(maps_as_pydicts="strict")
        file.write(encoder.encode_lines({key: cell for key, cell in row.items() if cell is not None} for row in rows))


_WRITERS = {"parquet": _write_parquet, "csv": _write_csv, "jsonl": _write_jsonl}


def _text_slices(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in tables:
        plain = [
            each.cast(each.type.value_type) if pa.types.is_dictionary(each.type) else each for each in table.columns
        ]
        yield from _slices(pa.table(plain, table.column_names), _TEXT_SLICE_BYTES)


def _slices(table: pa.Table, size: int) -> Iterator[pa.Table]:
    step = max(1, size * len(table) // max(1, table.nbytes))
    return (table.slice(start, step) for start in range(0, len(table), step))
