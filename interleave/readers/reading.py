"""The one way to read a table: CSV, JSON, fields or Parquet, in any number of files, or a data frame."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol, runtime_checkable

from interleave.base.errors import InputError
from interleave.readers import text as texts
from interleave.readers.files import Sources, files_of
from interleave.readers.table import Block, Csv, Layout, Table, Wanted, find_layout, headings, in_blocks
from interleave.readers.text import NoData, Text, joined, name_of, read_blocks


@runtime_checkable
class Frame(Protocol):
    """A pandas or Polars data frame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def text_of(source: Sources | Frame) -> Text:
    """For messages that name the source."""
    if isinstance(source, list | tuple):
        return Text(f"{name_of(source[0])} and {len(source) - 1:,} more" if source[1:] else name_of(source[0]), b"")
    return Text("the data frame" if isinstance(source, Frame) else name_of(source), b"")


def by_header(head: Text, wanted: Wanted) -> Layout:
    if (layout := find_layout(head, wanted.columns, wanted.required)) is None:
        nearest = find_layout(head, wanted.columns, ())
        absent = [role for role in wanted.required if not (isinstance(nearest, Csv) and role in nearest.places)]
        raise head.error(None, f"needs a header with {headings(wanted.columns, absent or wanted.required)}")
    return layout


def read_parts(
    source: Sources | Frame,
    wanted: Wanted,
    limit: int | None = None,
    layout_of: Callable[[Text, Wanted], Layout] = by_header,
) -> Iterator[Table | Block]:
    """The rows, a part at a time: as a `Block` where pyarrow could read and check them, and else as a `Table`.

    `limit` bounds each file's size in bytes after decompression.
    """
    if isinstance(source, Frame):
        from interleave.readers.columns import read_frame

        yield from read_frame(text_of(source), source, wanted)
        return
    for file in (files := files_of(source)):
        if file.is_parquet:
            from interleave.readers.columns import read_parquet

            yield from read_parquet(file, wanted, limit)
            continue
        blocks = read_blocks(file.source, limit)
        try:
            layout = layout_of(head := next(blocks), wanted)
        except NoData:
            if len(files) > 1:  # an empty part still has a size once it is gzipped
                continue
            raise
        if wanted.arrow:
            from interleave.readers.columns import read_regular

            yield from in_blocks(head, blocks, layout, partial(read_regular, layout=layout, wanted=wanted))
        else:
            yield layout(joined([head, *blocks]))


def read_tables(source: Sources, wanted: Wanted, limit: int | None = None) -> list[Table]:
    """For a small source, whose every cell is wanted in Python."""
    tables = [part for part in read_parts(source, wanted, limit) if isinstance(part, Table) and part.lines]
    if not tables:
        raise no_rows(source)
    return tables


def no_rows(source: Sources | Frame) -> InputError:
    return text_of(source).error(None, "has no rows below its header")


def is_large(text: Text) -> bool:
    return len(text.content) >= texts.BLOCK * 0.9
