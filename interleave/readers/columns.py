"""Tables as Arrow columns, a block at a time.

pyarrow reads a block if it is regular. Any other block goes to `table`, which defines every rule and message.
`pyarrow.compute` takes as long to load as ten blocks take to read, so only the cells that need it load it.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from interleave.base.times import LATEST, PER_SECOND
from interleave.readers.cells import BLANKS, GROUPED_ID, NO_VALUES, WHOLE, blank
from interleave.readers.files import File
from interleave.readers.id_arrays import edges
from interleave.readers.json_records import json_records
from interleave.readers.table import TOTALS, Block, Csv, Fields, Json, Layout, Table, Wanted, headings, match_headings
from interleave.readers.text import COMMENT, SPREADSHEET_ERRORS, Text, name_of

_SPACE, _NEWLINE, _QUOTE = b' \n"'
_FRAME_ROWS = 65_536


def as_block(part: Table | Block, wanted: Wanted) -> Block:
    """Its numbers are finite floats, its ids are text, and its untyped roles keep the source's type or are text."""
    if isinstance(part, Block):
        return part
    columns = {}
    for role, cells in part.columns.items():
        if role in wanted.numbers:
            numbers = part.numbers(role) if role in wanted.required else part.optional_numbers(role)
            columns[role] = pa.array(numbers, pa.float64())
        elif role in wanted.untyped:
            columns[role] = pa.array([None if _is_gap(cell) else cell_text(cell) for cell in cells], pa.string())
        else:
            filled = [role in wanted.required or not _is_gap(cell) for cell in cells]
            ids = iter(part.where(filled).ids(role))
            columns[role] = pa.array([next(ids) if is_filled else None for is_filled in filled], pa.string())
    return Block(part.text, part.lines, columns)


def _is_gap(cell: object) -> bool:
    return blank(cell) or cell != cell  # a data frame's NaN


def cell_text(cell: object) -> str:
    """A map or a struct becomes JSON."""
    return json.dumps(cell, default=str) if isinstance(cell, dict | list) else str(cell)


def read_parquet(file: File, wanted: Wanted, limit: int | None) -> Iterator[Table | Block]:
    """A row's number stands for its line."""
    from pyarrow.parquet import ParquetFile

    source, text = file.source, Text(name_of(file.source), b"")
    try:
        with ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else os.fspath(source)) as stored:
            if limit is not None and _is_larger(stored, limit):
                raise text.error(None, f"larger than the limit of {limit:,} bytes, uncompressed")
            own = stored.schema_arrow.names
            shared = {key: value for key, value in file.partition.items() if key not in own}
            fitting = _fitting(text, [*own, *shared], wanted)
            batches = stored.iter_batches(columns=[name for name in _chosen(fitting) if name in own])
            yield from _parts(text, batches, fitting, wanted, shared)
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


def read_frame(text: Text, frame: Any, wanted: Wanted) -> Iterator[Table | Block]:
    try:
        if not isinstance(frame, pa.Table | pa.RecordBatch) and hasattr(frame, "columns"):
            fitting = _fitting(text, [name for name in frame.columns if isinstance(name, str)], wanted)
            table = pa.table(frame[_chosen(fitting)])  # its other columns may hold what Arrow cannot
        else:
            table = pa.table(frame)
            fitting = _fitting(text, table.column_names, wanted)
    except pa.ArrowException as error:
        raise text.error(None, "; ".join(map(str, error.args))) from None
    table = _without_views(table.select(_chosen(fitting)))
    # Slices share their buffers with the whole column, which the checks of ids would search each time.
    copies = (batch.take(np.arange(len(batch))) for batch in table.to_batches(_FRAME_ROWS))
    return _parts(text, copies, fitting, wanted, {})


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


def _fitting(text: Text, names: Sequence[str], wanted: Wanted) -> dict[str, list[str]]:
    fitting = match_headings(text, None, names, wanted.columns)
    if absent := [role for role in wanted.required if role not in fitting]:
        raise text.error(None, f"no column for {headings(wanted.columns, absent)}")
    return fitting


def _chosen(fitting: dict[str, list[str]]) -> list[str]:
    return list(dict.fromkeys(names[0] for names in fitting.values()))


def _parts(
    text: Text, batches: Iterable[pa.RecordBatch], fitting: dict[str, list[str]], wanted: Wanted, shared: dict[str, Any]
) -> Iterator[Table | Block]:
    """`shared` gives the columns that have one value in all rows."""
    row = 1
    for batch in batches:
        cells = {
            role: pa.repeat(shared[name], len(batch)) if name in shared else plain(batch[name])
            for role, (name, *_) in fitting.items()
        }
        lines, row = range(row, row + len(batch)), row + len(batch)
        yield (wanted.arrow and _checked(Block(text, lines, cells), wanted)) or Table(
            text, list(lines), {role: column.to_pylist() for role, column in cells.items()}, headings=fitting
        )


def plain(column: pa.Array) -> pa.Array:
    """The types in which warehouses keep ids, as text: decimals, UUIDs, and text that is not marked as such."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # 42.00 is the id 42
            column = column.cast(pa.decimal256(76, 0))
        return column.cast(pa.string())
    if column.type in (pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):
            if not _holds(texts := column.cast(pa.string()), "\0"):
                return texts
    if column.type in (pa.uuid(), pa.binary(16), pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):
            coded = column.cast(pa.binary(16)).dictionary_encode()
            uuids = [str(UUID(bytes=each)) for each in coded.dictionary.to_pylist()]
            return pa.array(uuids, pa.string()).take(coded.indices)
    return column


def regular_seconds(column: pa.Array) -> pa.Array | None:
    """`as_seconds` of a whole column, or None if some cell takes that rule itself."""
    import pyarrow.compute as pc

    if pa.types.is_boolean(column.type):
        return None
    with suppress(pa.ArrowException):
        numbers = np.asarray(column.cast(pa.float64(), safe=False))
        fits = [(numbers >= least) & (numbers <= most) for least, most in PER_SECOND.values()]
        may_be_date = (numbers >= 1e7) & (numbers < 1e8)  # 20260301
        if (np.any(fits, axis=0) & ~may_be_date | np.isnan(numbers)).all():
            return pa.array(numbers / np.select(fits, list(PER_SECOND), 1), from_pandas=True)
    for type_ in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")) if not pa.types.is_integer(column.type) else ():
        with suppress(pa.ArrowException):
            seconds = np.asarray(pc.divide(column.cast(type_).cast(pa.int64()), 1_000), float) / 1e6  # as a datetime
            if not ((seconds < 0) | (seconds > LATEST)).any():
                return pa.array(seconds, from_pandas=True)
    return None


def read_regular(text: Text, layout: Layout, wanted: Wanted) -> Block | None:
    """The block's columns, or None if it holds anything that takes a rule of the table reader."""
    if isinstance(layout, Csv):
        text = text.since(layout.header_line + 1)
    content = text.content if text.content.endswith(b"\n") else text.content + b"\n"
    lines = range(text.first_line, text.first_line + np.count_nonzero(np.frombuffer(content, np.uint8) == _NEWLINE))
    try:
        if isinstance(layout, Csv):
            cells = _csv(content, layout)
        elif isinstance(layout, Fields):
            cells = _fields(content, layout, len(lines), wanted.numbers)
        else:
            cells = _json(text, layout) if isinstance(layout, Json) else None
    except (pa.ArrowException, ValueError):
        return None
    return _checked(Block(text, lines, cells), wanted) if cells else None


def _split(
    content: bytes, width: int, places: dict[str, int], numbers: Collection[str] = (), **parsing: object
) -> dict[str, pa.Array]:
    names = {role: str(place) for role, place in places.items()}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=len(content)),
        pyarrow.csv.ParseOptions(**parsing),
        pyarrow.csv.ConvertOptions(
            include_columns=list(set(names.values())),
            column_types={name: pa.float64() if role in numbers else pa.string() for role, name in names.items()},
            null_values=BLANKS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return {role: table[name].combine_chunks() for role, name in names.items()}


def _csv(content: bytes, layout: Csv) -> dict[str, pa.Array] | None:
    import pyarrow.compute as pc

    data = np.frombuffer(content, np.uint8)
    if b'"' in content:  # pyarrow overlooks a quote that neither opens nor closes a cell
        quotes = np.flatnonzero(data == _QUOTE)
        beside = np.r_[data[quotes[::2] - 1], data[quotes[1::2] + 1]]
        if len(quotes) % 2 or not np.isin(beside, [ord(layout.separator), _NEWLINE, _QUOTE]).all():
            return None
    cells = _split(content, len(layout.header), layout.places, delimiter=layout.separator)
    spaced = not content.isascii() or ((data <= _SPACE) & (data != _NEWLINE) & (data != ord(layout.separator))).any()
    for column in cells.values():
        if (
            (spaced and not column.equals(pc.utf8_trim_whitespace(column)))
            or _holds(column, "\N{NO-BREAK SPACE}")
            or (layout.separator == ";" and _holds(column, "."))
        ):
            return None
    role, place = next(iter(layout.places.items()))
    heading = layout.header[place]
    return None if _holds(cells[role], heading) and heading in pc.unique(cells[role]).to_pylist() else cells


def _fields(content: bytes, layout: Fields, lines: int, numbers: Collection[str]) -> dict[str, pa.Array] | None:
    """Where every line has just its fields, between any spaces and tabs."""
    data = np.frombuffer(content := content.replace(b"\t", b" "), np.uint8)
    gaps = data <= _SPACE
    if np.count_nonzero(gaps) > lines * len(layout.names):  # its columns may be aligned
        padding = (data[:-1] == _SPACE) & ((data[1:] == _SPACE) | (data[1:] == _NEWLINE))
        data = data[np.append(~padding, True)]
        content, gaps = data.tobytes(), data <= _SPACE
    if np.count_nonzero(gaps) != lines * len(layout.names) or gaps[0] or (gaps[1:] & gaps[:-1]).any():
        return None
    marks = [mark.encode() for mark in COMMENT if mark[0].encode() in content]
    if any(content.startswith(mark) or b"\n" + mark in content for mark in marks):
        return None
    if not content.isascii() and re.search(r"[^\S\0-\x7f]", content.decode()):
        return None
    return _split(content, len(layout.names), layout.places, numbers, delimiter=" ", quote_char=False)


def _json(text: Text, layout: Json) -> dict[str, pa.Array] | None:
    sample = Text(text.name, text.start().encode())
    # Declared as text, so that what looks like a time stays as it is written.
    texts = [(key, pa.string()) for _, row in json_records(sample) for key in row if isinstance(row[key], str)]
    table = pyarrow.json.read_json(
        pa.BufferReader(text.content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text.content) + 1),
        pyarrow.json.ParseOptions(explicit_schema=pa.schema(texts)),
    )
    fitting = match_headings(text, None, table.schema.names, layout.columns)
    cells = {role: table[names[0]].combine_chunks() for role, names in fitting.items()}
    spelled_two_ways = any(cells[role].null_count for role, names in fitting.items() if names[1:])
    return None if spelled_two_ways or any(pa.types.is_timestamp(each.type) for each in cells.values()) else cells


def _checked(block: Block, wanted: Wanted) -> Block | None:
    typed = {}
    for role, column in block.columns.items():
        if len(column) != len(block.lines) or not block.lines:
            return None
        if role not in wanted.untyped and str(column[-1].as_py()).casefold() in TOTALS:
            return None
        try:
            found = column if role in wanted.untyped else (_numbers if role in wanted.numbers else _ids)(column)
        except pa.ArrowException:
            return None
        if found is None or (found.null_count and (role in wanted.required or not wanted.gaps)):
            return None
        typed[role] = found
    return Block(block.text, block.lines, typed) if typed.keys() >= set(wanted.required) else None


def _numbers(column: pa.Array) -> pa.Array | None:
    if column.type == pa.float64() and _is_finite(column):
        return column
    import pyarrow.compute as pc

    if str(column[0].as_py()).lower() in ("true", "false"):
        column = column.cast(pa.bool_())
    with suppress(pa.ArrowInvalid):
        if _is_finite(found := column.cast(pa.float64())):
            return found
    missing = pc.is_in(pc.utf8_lower(column.cast(pa.string())), pa.array(NO_VALUES))
    found = pc.if_else(missing, None, column).cast(pa.float64())
    return found if _is_finite(found) else None


def _is_finite(numbers: pa.Array) -> bool:
    return bool(np.isfinite(np.from_dlpack(_filled(numbers))).all())


def _filled(column: pa.Array) -> pa.Array:
    return column.drop_null() if column.null_count else column


def checked_ids(text: Text, lines: Iterable[int], role: str, column: pa.Array, semicolons: bool) -> pa.Array:
    """A column of text with gaps, under the table reader's rules for ids."""
    if not semicolons and (found := _ids(column)) is not None:
        return found
    table = Table(text, list(lines), {role: column.to_pylist()}, ";" if semicolons else None)
    return as_block(table, Wanted({}, ())).columns[role]


def _ids(column: pa.Array) -> pa.Array | None:
    if pa.types.is_integer(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    if column.type == pa.large_string():
        column = column.cast(pa.string())
    if column.type != pa.string():
        return None
    unusual = len(filled := _filled(column)) and (
        WHOLE.fullmatch(filled[0].as_py())
        or not np.diff(edges(filled)).all()
        or _holds(column, "\0")
        or (_holds(column, "\\") and _matches(column, r"^\\N$"))
        or (GROUPED_ID.fullmatch(filled[0].as_py()) and not _text_of(filled).isdigit())
        or (_holds(column, "+") and _matches(column, r"[0-9][eE]\+"))
        or (_holds(column, "#") and any(_holds(column, error) for error in SPREADSHEET_ERRORS))
    )
    return None if unusual else column


def _matches(column: pa.Array, pattern: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _text_of(column: pa.Array) -> bytes:
    return bytes(column.buffers()[2] or b"")


def _holds(column: pa.Array, part: str) -> bool:
    """Whether the cells' text, run together, holds the part."""
    content = _text_of(column)
    return part.encode()[:1] in content and part.encode() in content  # one byte is found many times sooner
