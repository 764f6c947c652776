"""Reading an export back as checked tables, a chunk at a time, also after another program has written it again."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.readers.cells import no_value
from interleave.readers.files import is_data
from interleave.readers.headings import Wanted, fold
from interleave.readers.layouts import find_layout, in_blocks
from interleave.readers.parquet import plain
from interleave.readers.table import Table
from interleave.readers.text import joined, read_blocks
from interleave.records.arrow_tables import SCHEMAS, conform, from_records, to_records
from interleave.records.export_cells import as_record, csv_texts
from interleave.records.export_layout import EXPERIMENT_FILE, Format
from interleave.records.folders import Folder
from interleave.records.record_types import Record, Time
from interleave.records.table_checks import all_valid

T = TypeVar("T")

CHUNK_VALUES = 4_000_000  # of a Parquet file, counting each entry of a list
_INDEX = re.compile(r"__index_level_\d+__|level_\d+|unnamed: \d+|index|row_nr|")  # as data frames name their own


class _Made(msgspec.Struct):
    exported: Time | None = None
    strangers: int = 0  # the site's events of units that saw no page, which are left out


def is_export(source: str | os.PathLike[str]) -> bool:
    """Whether this is meant as an export, and not as a team-labelled log, which may be a folder too."""
    path = Path(source)
    return "://" in str(source) or (path / EXPERIMENT_FILE).exists() or any(path.glob("impressions.*"))


class Export:
    """An exported folder, or an s3:// address. `as_of` is when it was made, if it says so."""

    def __init__(self, address: str | os.PathLike[str]) -> None:
        self.folder = Folder.at(address)
        try:
            content = self.folder.read(EXPERIMENT_FILE)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.folder} is not an exported folder: it has no {EXPERIMENT_FILE}") from None
        text = joined(list(read_blocks(content, name=f"{self.folder}/{EXPERIMENT_FILE}")))
        try:
            self.experiment = msgspec.json.decode(text.content, type=Experiment)
            self.as_of, self.strangers = msgspec.structs.astuple(msgspec.json.decode(text.content, type=_Made))
        except msgspec.DecodeError as error:
            raise text.error(None, str(error)) from None
        self._names = list(self.folder.sizes())

    def upload(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """The judgments or the catalog, if the export has them."""
        return parse(self.folder.read(name)) if name in self._names else None

    def tables(self, kind: str, optional: bool = False) -> Iterator[pa.Table]:
        """The records of one kind, in order. Impressions and events must have a file, unless `optional`."""
        names = self._files(kind)
        if len(names) > 1:
            raise InputError(f"{self.folder} has both {names[0]} and {names[1]}; keep the one that is meant")
        if kind in ("impressions", "events") and not optional:
            self.require(kind)
        for name in names:
            read = self._parquet if name.endswith(".parquet") else self._text
            for part in self._parts(name):
                with self.folder.open(part) as file:
                    yield from read(kind, file, f"{self.folder}/{part}")

    def require(self, *kinds: str) -> None:
        """Refuse an export that has no file for one of these kinds of record."""
        for kind in kinds:
            if not self._files(kind):
                raise InputError(f"{self.folder} has no {kind}.parquet, {kind}.csv or {kind}.jsonl")

    def _files(self, kind: str) -> list[str]:
        return [name for ending in get_args(Format) if self._parts(name := f"{kind}.{ending}")]

    def _parts(self, name: str) -> list[str]:
        """The file, or the parts in a folder of that name, as Spark and Dask write them."""
        return [each for each in self._names if each.split("/")[0] == name and all(map(is_data, each.split("/")))]

    def records(self, kind: str) -> Iterator[Record]:
        for table in self.tables(kind):
            yield from to_records(kind, table)

    def _parquet(self, kind: str, file: pa.NativeFile, path: str) -> Iterator[pa.Table]:
        first = 1
        for chunk in _chunks(file, path):
            table = _in_columns(kind, chunk)
            if table is None or not all_valid(kind, table, self.experiment):
                table = self._in_rows(kind, f"{path}, row", enumerate(chunk.to_pylist(), first))
            first += len(table)
            yield table

    def _text(self, kind: str, file: pa.NativeFile, path: str) -> Iterator[pa.Table]:
        for block in _text_tables(file, path, SCHEMAS[kind].names):
            columns = {name: block.cells(name) for name in block.columns}
            if block.separator is not None:
                columns = _csv_columns(kind, block, columns)
            numbered = zip(block.lines, (dict(zip(columns, cells)) for cells in zip(*columns.values())))
            yield self._in_rows(kind, f"{path}, line", numbered, from_csv=block.separator is not None)

    def _in_rows(
        self, kind: str, place: str, rows: Iterable[tuple[int, dict[str, Any]]], from_csv: bool = False
    ) -> pa.Table:
        records = []
        for number, row in rows:
            try:
                records.append(as_record(kind, row, self.experiment, from_csv))
            except ValueError as error:
                raise InputError(f"{place} {number}: {error}") from None
        return from_records(kind, records)


def _chunks(file: pa.NativeFile, path: str) -> Iterator[pa.Table]:
    """A Parquet file's rows, without a data frame's index."""
    try:
        reader = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
        names = [name for name in reader.schema_arrow.names if not _INDEX.fullmatch(name.lower())]
        widest = max(map(_values_in_a_row, map(reader.metadata.row_group, range(reader.num_row_groups))), default=1)
        for batch in reader.iter_batches(1 + CHUNK_VALUES // widest, columns=names, use_threads=False):
            batch.validate(full=True)
            yield pa.table(list(map(plain, batch.columns)), names=[name.lower() for name in batch.schema.names])
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _values_in_a_row(group: pq.RowGroupMetaData) -> int:
    return int(1 + sum(group.column(at).num_values for at in range(group.num_columns)) // max(1, group.num_rows))


def _in_columns(kind: str, table: pa.Table) -> pa.Table | None:
    """With today's schema, or None if only its rows can tell what they hold, or what is wrong with them."""
    schema = SCHEMAS[kind]
    with suppress(pa.ArrowException, InputError):
        for at, (name, column) in enumerate(zip(table.column_names, table.columns)):
            wanted = schema.field(name).type if name in schema.names else column.type
            if column.null_count == len(column):
                table = table.set_column(at, name, pa.nulls(len(column), wanted))
            elif pa.types.is_map(wanted) and not pa.types.is_map(column.type):
                table = table.set_column(at, name, _as_map(column.combine_chunks(), wanted))
            elif _is_number(_leaf(wanted)) != _is_number(_leaf(column.type)) and _leaf(column.type) != pa.null():
                return None
        return conform(kind, table)
    return None


def _leaf(type_: pa.DataType) -> pa.DataType:
    return _leaf(type_.value_type) if hasattr(type_, "value_type") else type_


def _is_number(type_: pa.DataType) -> bool:
    return bool(pa.types.is_integer(type_) or pa.types.is_floating(type_))


def _as_map(lists: pa.Array, wanted: pa.DataType) -> pa.Array:
    """From a list of pairs, as pandas writes a map, or of structs."""
    entries, sizes = pc.list_flatten(lists), pc.list_value_length(lists).fill_null(0)
    if pa.types.is_struct(entries.type):
        keys, values = pc.struct_field(entries, "key"), pc.struct_field(entries, "value")
    else:
        pairs = entries.cast(pa.list_(pa.string(), 2))
        keys, values = pc.list_element(pairs, 0), pc.list_element(pairs, 1)
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(sizes).cast(pa.int32())])
    return pa.MapArray.from_arrays(offsets, keys.cast(pa.string()), values.cast(pa.string()), wanted)


def _text_tables(file: pa.NativeFile, path: str, names: list[str]) -> Iterator[Table]:
    if file.size() <= len("\r\n") and path.endswith(".jsonl") and not file.read_at(2, 0).strip():
        return  # no record
    blocks = read_blocks(file, name=path)
    head = next(blocks)
    layout = find_layout(head, Wanted({name: [fold(name)] for name in names}, ["v", "time"]))
    if layout is None:
        raise head.error(None, f"has no header with the columns {', '.join(names)}")
    yield from in_blocks(head, blocks, layout)


def _csv_columns(kind: str, block: Table, read: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """A number's spelling is settled by its whole column."""
    columns = dict(read)
    for name, cells in read.items():
        wanted = SCHEMAS[kind].field(name).type
        if pa.types.is_string(wanted):
            columns[name] = csv_texts(cells)
        elif pa.types.is_floating(wanted) and not any(":" in cell for cell in cells if cell):  # not a time of day
            columns[name] = block.optional_numbers(name)
        elif pa.types.is_integer(wanted):
            columns[name] = [None if no_value(cell) else cell for cell in cells]
    return columns
