"""Records as Arrow tables. The columns come from the record types, so no field can be left out."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zstandard
from msgspec import inspect

from interleave.base.errors import InputError
from interleave.records.record_types import FORMAT, KINDS, Record, unknown_format

if TYPE_CHECKING:
    import duckdb

_SCALARS: dict[type, pa.DataType] = {
    inspect.StrType: pa.string(),
    inspect.FloatType: pa.float64(),
    inspect.BoolType: pa.bool_(),
}


def _arrow_type(field: Any) -> pa.DataType:
    match field:
        case inspect.Metadata():
            return _arrow_type(field.type)
        case inspect.UnionType():
            [given] = [each for each in field.types if not isinstance(each, inspect.NoneType)]
            return _arrow_type(given)
        case inspect.ListType():
            return pa.list_(_arrow_type(field.item_type))
        case inspect.DictType():
            return pa.map_(_arrow_type(field.key_type), _arrow_type(field.value_type))
        case inspect.IntType():
            return pa.int64() if (field.le or 0) >= 2**31 else pa.int32()
    return _SCALARS[type(field)]


# For the log's Parquet files. Ids gain nothing from a dictionary, or from a least and a greatest value.
PARQUET: dict[str, Any] = {"compression": "zstd", "dictionary_pagesize_limit": 2**17, "write_statistics": ["time"]}

_FIELDS = {kind: msgspec.structs.fields(record) for kind, record in KINDS.items()}

SCHEMAS: dict[str, pa.Schema] = {
    kind: pa.schema([(field.name, _arrow_type(inspect.type_info(field.type))) for field in fields])
    for kind, fields in _FIELDS.items()
}
DEFAULTS: dict[str, dict[str, Any]] = {
    kind: {
        field.name: field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        for field in fields
        if not field.required
    }
    for kind, fields in _FIELDS.items()
}
_KNOWN_FIELDS = {
    kind: msgspec.json.Decoder(
        msgspec.defstruct(
            kind,
            [("v", Literal[FORMAT]), *((name, msgspec.Raw, None) for name in schema.names if name != "v")],
            forbid_unknown_fields=True,
            gc=False,
        )
    )
    for kind, schema in SCHEMAS.items()
}


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **PARQUET)
    return bytes(sink.getvalue())


def from_parquet(kind: str, content: bytes) -> pa.Table:
    return conform(kind, read_columns(content))


def read_columns(content: bytes, names: list[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read(names, use_threads=False)


def decode(kind: str, batches: Iterable[bytes]) -> pa.Table:
    """The records of these batches, in order. DuckDB parses a file far quicker than a column of lines."""
    decompress, longest = zstandard.ZstdDecompressor().decompress, 2**20
    with TemporaryFile() as file, _json_parser(os.getpid()).cursor() as db:  # it has no name, so a kill leaves nothing
        for text in map(decompress, batches):
            _check_lines(kind, text)
            file.writelines([text, b"\n"])
            longest = max(longest, len(text) + 1)
        file.seek(0)
        db.execute("SET enable_progress_bar = false")
        empty = db.from_arrow(SCHEMAS[kind].empty_table())
        types = dict(zip(empty.columns, map(str, empty.types)))
        path = f"/dev/fd/{file.fileno()}"
        rows = db.read_json(path, columns=types, format="newline_delimited", maximum_object_size=longest)
        return conform(kind, rows.to_arrow_table())


def _check_lines(kind: str, text: bytes) -> None:
    """DuckDB would pass over a field that it does not know."""
    try:
        _KNOWN_FIELDS[kind].decode_lines(text)
    except msgspec.ValidationError:
        records = msgspec.json.Decoder(dict).decode_lines(text)
        _check(kind, (each.get("v") for each in records), set().union(*records))


@cache
def _json_parser(process: int) -> "duckdb.DuckDBPyConnection":
    """One thread keeps the order of the log, and leaves the other cores to serving."""
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def conform(kind: str, table: pa.Table) -> pa.Table:
    """A table that any release wrote, with today's columns and types, and with the defaults filled in."""
    _check(kind, pc.unique(table["v"]).to_pylist() if "v" in table.column_names else [None], table.column_names)
    columns = []
    for field, type_ in zip(_FIELDS[kind], SCHEMAS[kind].types):
        given = field.name in table.column_names
        column = table[field.name].cast(type_) if given else pa.nulls(len(table), type_)
        if column.null_count and (default := DEFAULTS[kind].get(field.name)) is not None:
            column = pc.fill_null(column, pa.scalar(default, type_))
        columns.append(column)
    return pa.table(columns, schema=SCHEMAS[kind])


def from_records(kind: str, records: Sequence[Record]) -> pa.Table:
    schema = SCHEMAS[kind]
    return pa.table([pa.array(list(map(attrgetter(f.name), records)), f.type) for f in schema], schema=schema)


def to_records(kind: str, table: pa.Table) -> list[Any]:
    return [KINDS[kind](**row) for row in table.to_pylist(maps_as_pydicts="strict")]


def _check(kind: str, versions: Iterable[object], fields: Iterable[str]) -> None:
    # The version comes first: another one may differ in any field.
    for version in versions:
        if version != FORMAT:
            raise unknown_format(version)
    if unknown := set(fields) - set(SCHEMAS[kind].names):
        raise InputError(f"the {kind} have a field {min(unknown)!r}, which this release does not know")
