"""The one way to read a table: CSV, JSON, fields or Parquet, in any number of files, or a data frame."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

from interleave.readers.files import Sources, files_of
from interleave.readers.headings import Wanted
from interleave.readers.layouts import Csv, Layout, find_layout, in_blocks
from interleave.readers.parquet import read_frame, read_parquet
from interleave.readers.table import Table
from interleave.readers.text import NoData, Text, name_of, read_blocks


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
    if (layout := find_layout(head, wanted)) is None:
        nearest = find_layout(head, Wanted(wanted.columns))
        absent = [role for role in wanted.required if not (isinstance(nearest, Csv) and role in nearest.places)]
        raise head.error(None, f"needs a header with {wanted.spelled(absent or wanted.required)}")
    return layout


def read_tables(
    source: Sources | Frame,
    wanted: Wanted,
    limit: int | None = None,
    layout_of: Callable[[Text, Wanted], Layout] = by_header,
) -> Iterator[Table]:
    """The rows, a block at a time. `limit` bounds each file's size in bytes after decompression."""
    is_empty = True
    for table in filter(len, _tables(source, wanted, limit, layout_of)):
        is_empty = False
        yield table
    if is_empty:
        raise text_of(source).error(None, "has no rows below its header")


def _tables(
    source: Sources | Frame, wanted: Wanted, limit: int | None, layout_of: Callable[[Text, Wanted], Layout]
) -> Iterator[Table]:
    if isinstance(source, Frame):
        yield from read_frame(text_of(source), source, wanted.choose)
        return
    for file in (files := files_of(source)):
        if file.is_parquet:
            yield from read_parquet(file, wanted.choose, limit)
            continue
        blocks = read_blocks(file.source, limit)
        try:
            head = next(blocks)
        except NoData:
            if len(files) > 1:  # an empty part still has a size once it is gzipped
                continue
            raise
        yield from in_blocks(head, blocks, layout_of(head, wanted))
