"""Tables from Parquet and from data frames. A row's number stands for its line."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from interleave.readers.arrays import may_hold
from interleave.readers.files import File
from interleave.readers.headings import Fitting
from interleave.readers.table import Table
from interleave.readers.text import Text, name_of

Choose = Callable[[Text, Sequence[str]], Fitting]
"""Picks the columns to read from the names of all."""

_FRAME_ROWS = 65_536


def read_parquet(file: File, choose: Choose, limit: int | None = None) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile  # slow to load

    source, text = file.source, Text(file.name or name_of(file.source), b"")
    try:
        with ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else os.fspath(source)) as stored:
            if limit is not None and _is_larger(stored, limit):
                raise text.error(None, f"larger than the limit of {limit:,} bytes, uncompressed")
            own = stored.schema_arrow.names
            shared = {key: value for key, value in file.partition.items() if key not in own}
            fitting = choose(text, [*own, *shared])
            batches = stored.iter_batches(columns=[name for name in _chosen(fitting) if name in own])
            yield from _tables(text, batches, fitting, shared)
    except (pa.ArrowException, OSError) as error:
        raise text.error(None, f"cannot read it as Parquet: {error}") from None


def _is_larger(stored: Any, limit: int) -> bool:
    """Parquet stores a repeated value once, so only decoding tells its size. No batch can pass the limit by much."""
    groups = list(map(stored.metadata.row_group, range(stored.num_row_groups)))
    sizes = [group.total_byte_size for group in groups]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    if max(sum(sizes), values) > limit:
        return True
    batches = stored.iter_batches(min(2**16, limit // max([1, *sizes])))
    return any(so_far > limit for so_far in accumulate(batch.get_total_buffer_size() for batch in batches))


def read_frame(text: Text, frame: Any, choose: Choose) -> Iterator[Table]:
    try:
        if not isinstance(frame, pa.Table | pa.RecordBatch) and hasattr(frame, "columns"):
            fitting = choose(text, [name for name in frame.columns if isinstance(name, str)])
            table = pa.table(frame[_chosen(fitting)])  # its other columns may hold what Arrow cannot
        else:
            table = pa.table(frame)
            fitting = choose(text, table.column_names)
    except pa.ArrowException as error:
        raise text.error(None, "; ".join(map(str, error.args))) from None
    table = _without_views(table.select(_chosen(fitting)))
    # Slices share their buffers with the whole column, which the checks of ids would search each time.
    copies = (batch.take(np.arange(len(batch))) for batch in table.to_batches(_FRAME_ROWS))
    return _tables(text, copies, fitting, {})


def _without_views(table: pa.Table) -> pa.Table:
    """Polars holds text as views, on which few functions work."""
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}

    def viewless(type_: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(type_):
            return pa.dictionary(type_.index_type, viewless(type_.value_type))
        if pa.types.is_struct(type_):
            return pa.struct([each.with_type(viewless(each.type)) for each in type_])
        return next((plain for view, plain in views.items() if type_ == view), type_)

    return table.cast(pa.schema([each.with_type(viewless(each.type)) for each in table.schema]))


def _chosen(fitting: Fitting) -> list[str]:
    return list(dict.fromkeys(names[0] for names in fitting.values()))


def _tables(text: Text, batches: Iterable[pa.RecordBatch], fitting: Fitting, shared: dict[str, Any]) -> Iterator[Table]:
    """`shared` gives the columns that have one value in all rows."""
    row = 1
    for batch in batches:
        columns = {
            role: pa.repeat(shared[name], len(batch)) if name in shared else plain(batch[name])
            for role, (name, *_) in fitting.items()
        }
        yield Table(text, range(row, row := row + len(batch)), columns, headings=fitting)


def plain(column: pa.Array) -> pa.Array:
    """The types in which warehouses keep ids, as text: decimals, UUIDs, and text that is not marked as such."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type == pa.large_string():
        return column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # 42.00 is the id 42
            column = column.cast(pa.decimal256(76, 0))
        return column.cast(pa.string())
    if column.type in (pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):
            if not may_hold(texts := column.cast(pa.string()), "\0"):
                return texts
    if column.type in (pa.uuid(), pa.binary(16), pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):
            coded = column.cast(pa.binary(16)).dictionary_encode()
            uuids = [str(UUID(bytes=each)) for each in coded.dictionary.to_pylist()]
            return pa.array(uuids, pa.string()).take(coded.indices)
    return column
