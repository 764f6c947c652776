"""How text becomes a table: CSV, JSON, or fields between white space.

pyarrow splits a block in which each line is one clean row. It cannot number, pad or trim the rows of any other block,
so the standard library splits those. Both give a `Table` of the same cells, and a test holds them equal.
"""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
from msgspec import Struct

from interleave.base.errors import InputError
from interleave.readers.arrays import may_hold, to_numpy, whole
from interleave.readers.headings import Fitting, Wanted, fold
from interleave.readers.json_records import is_json, is_json_lines, json_records
from interleave.readers.table import Table
from interleave.readers.text import COMMENT, Text, joined

Layout = Callable[[Text], Table]
"""How a file's text becomes rows: `Csv`, `Fields`, `Json`, or a function of a format's own."""

HEADER_WITHIN = 20  # lines; titles and export details may stand above the header
_SPACE, _NEWLINE, _QUOTE = b' \n"'


class _OpenQuote(InputError):
    """The text ends inside a quoted cell."""

    line: int


class Csv(Struct, frozen=True):
    header: list[str]
    header_line: int
    separator: str
    headings: Fitting

    @property
    def places(self) -> dict[str, int]:
        return {role: self.header.index(fitting[0]) for role, fitting in self.headings.items()}

    def __call__(self, text: Text) -> Table:
        below = text.since(self.header_line + 1)
        if columns := self._clean_columns(below):
            return Table(text, below.line_numbers, columns, self.separator, self.headings)
        width, places, rows = len(self.header), self.places, []
        for line, row in _csv_rows(text.since(self.header_line), self.separator):
            if not any(row) or row == self.header or (len(row) < width and row[0].startswith(COMMENT)):
                continue
            if any(row[width:]):
                cause = f"{len(row)} fields under a header of {width}; quote a value that holds {self.separator!r}"
                raise text.error(line, cause)
            rows.append((line, *(row[place] if place < len(row) else None for place in places.values())))
        table = Table.of(text, list(places), rows)
        return Table(text, table.lines, table.columns, self.separator, self.headings)

    def _clean_columns(self, text: Text) -> dict[str, pa.Array] | None:
        data = np.frombuffer(text.content + b"\n", np.uint8)
        if b'"' in text.content:  # pyarrow overlooks a quote that neither opens nor closes a cell
            quotes = np.flatnonzero(data == _QUOTE)
            beside = np.r_[data[quotes[::2] - 1], data[quotes[1::2] + 1]]
            if len(quotes) % 2 or not np.isin(beside, [ord(self.separator), _NEWLINE, _QUOTE]).all():
                return None
        if not (columns := _split(text, len(self.header), self.places, delimiter=self.separator)):
            return None
        if not text.content.isascii() or ((data <= _SPACE) & (data != _NEWLINE) & (data != ord(self.separator))).any():
            for column in columns.values():
                if not column.equals(pc.utf8_trim_whitespace(column)) or may_hold(column, "\N{NO-BREAK SPACE}"):
                    return None
        longest = pc.max_element_wise(*map(pc.binary_length, columns.values()))
        has_empty_row = pc.min(longest).as_py() == 0
        has_header = all(self.headings[role][0] in column.unique().to_pylist() for role, column in columns.items())
        return None if has_empty_row or has_header else columns


class Fields(Struct, frozen=True):
    """Lines without a header, whose fields stand between white space. ``wanted`` names the roles among them."""

    names: tuple[str, ...]
    wanted: tuple[str, ...]

    @property
    def places(self) -> dict[str, int]:
        return {role: self.names.index(role) for role in self.wanted}

    def split(self, content: str) -> list[str]:
        fields, width = content.split(), len(self.names)
        if len(fields) <= width:
            return fields
        if len(tabbed := [field.strip() for field in content.split("\t")]) == width and all(tabbed):
            return tabbed  # between tabs, a query may hold spaces
        # trec_eval lets a run's tag hold spaces. A number there means that the fields have shifted.
        is_tag = self.names[-1] == "tag" and fields[3].isdigit() and not fields[width - 1][-1].isdigit()
        return fields[:width] if is_tag else fields

    def mismatch(self, content: str) -> str:
        found = sum(map(bool, content.split("\t" if content.count("\t") > 1 else None)))
        return f"expected {len(self.names)} fields ({' '.join(self.names)}) but found {found}"

    def __call__(self, text: Text) -> Table:
        if columns := self._clean_columns(text):
            return Table(text, text.line_numbers, columns)
        width, lines, cells = len(self.names), [], []
        for line, content in text.lines():
            if len(fields := self.split(content)) != width:
                raise text.error(line, self.mismatch(content))
            lines.append(line)
            cells += fields
        return Table(text, lines, {role: cells[place::width] for role, place in self.places.items()})

    def _clean_columns(self, text: Text) -> dict[str, pa.Array] | None:
        """Where every line has just its fields, between any spaces and tabs."""
        content = text.content.replace(b"\t", b" ") + b"\n" * (not text.content.endswith(b"\n"))
        data, fields = np.frombuffer(content, np.uint8), len(text.line_numbers) * len(self.names)
        if np.count_nonzero(gaps := data <= _SPACE) > fields:  # its columns may be aligned
            padding = (data[:-1] == _SPACE) & ((data[1:] == _SPACE) | (data[1:] == _NEWLINE))
            data = data[np.append(~padding, True)]
            content, gaps = data.tobytes(), data <= _SPACE
        if np.count_nonzero(gaps) != fields or gaps[0] or (gaps[1:] & gaps[:-1]).any():
            return None
        marks = [mark.encode() for mark in COMMENT if mark[0].encode() in content]
        if any(content.startswith(mark) or b"\n" + mark in content for mark in marks):
            return None
        if not content.isascii() and re.search(r"[^\S\0-\x7f]", content.decode()):
            return None
        spaced = text if content is text.content else Text(text.name, content)
        columns = _split(spaced, len(self.names), self.places, floats=["score"], delimiter=" ", quote_char=False)
        # The message for a NaN quotes it as it is spelled.
        return None if columns and "score" in columns and np.isnan(to_numpy(columns["score"])).any() else columns


class Json(Struct, frozen=True):
    wanted: Wanted

    def __call__(self, text: Text) -> Table:
        with suppress(pa.ArrowException, ValueError):
            if table := self._clean_table(text):
                return table
        return self.table(text, json_records(text))

    def fits(self, head: Text) -> bool:
        """Whether the first object seems to have the required keys."""
        keys = {fold(key.decode()) for key in re.findall(rb'"([^"]*)"\s*:', head.content[:10_000].split(b"}")[0])}
        return all(keys.intersection(self.wanted.columns[role]) for role in self.wanted.required)

    def table(self, text: Text, records: Iterable[tuple[int, dict[str, Any]]]) -> Table:
        rows, seen = [], Fitting({role: [] for role in self.wanted.required})
        keys: list[str] | None = None
        chosen: list[Any] = []
        for line, record in records:
            if list(record) != keys:
                fitting = self.wanted.choose(text, keys := list(record), line, "key")
                chosen = [fitting[role][0] if role in fitting else None for role in self.wanted.columns]
                seen |= {role: names for role, names in fitting.items() if len(names) > len(seen.get(role, ()))}
            rows.append((line, *map(record.get, chosen)))
        table = Table.of(text, list(self.wanted.columns), rows)
        return Table(text, table.lines, {role: table.columns[role] for role in seen}, headings=seen)

    def _clean_table(self, text: Text) -> Table | None:
        """Where each line is an object, and each wanted key has one spelling and one plain type."""
        if not is_json_lines(text):
            return None
        _, first = next(json_records(Text(text.name, text.start().encode())), (0, {}))
        # Declared as text, so that what looks like a time stays as it is written.
        texts = pa.schema([(key, pa.string()) for key, cell in first.items() if isinstance(cell, str)])
        rows = pyarrow.json.read_json(
            pa.BufferReader(text.content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text.content) + 1),
            pyarrow.json.ParseOptions(explicit_schema=texts),
        )
        fitting = self.wanted.choose(text, rows.column_names)
        columns = {role: whole(rows[names[0]]) for role, names in fitting.items()}
        for role, column in columns.items():
            lacks_key = column.null_count and (role in self.wanted.required or len(fitting[role]) > 1)
            is_rounded = column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53
            if lacks_key or is_rounded or pa.types.is_nested(column.type) or pa.types.is_timestamp(column.type):
                return None
        return Table(text, text.line_numbers, columns, None, fitting) if len(rows) == len(text.line_numbers) else None


def in_blocks(head: Text, rest: Iterator[Text], layout: Layout) -> Iterator[Table]:
    """A table for each block, where the layout allows that."""
    if not (isinstance(layout, Csv | Fields) or (isinstance(layout, Json) and is_json_lines(head))):
        yield layout(joined([head, *rest]))
        return
    left: list[Text] = []
    for block in chain([head], rest):
        text, left = joined([*left, block]), []
        try:
            yield layout(text)
        except _OpenQuote as error:  # the cell may go on in the next block
            left = [text.since(error.line)]
            if len(left[0].content) > max(len(block.content), 1 << 24):
                raise
            yield layout(Text(text.name, text.content.removesuffix(left[0].content), text.first_line))
    if left:
        yield layout(left[0])


def find_layout(text: Text, wanted: Wanted) -> Csv | Json | None:
    """JSON, or else the line and separator that name the most columns, if the required ones are among them."""
    if is_json(text):
        return Json(wanted)
    best, most = None, 0
    for line, content in islice(text.lines(), HEADER_WITHIN):
        for separator in ",;\t| ":
            names = {fold(name) for name in content[:100_000].split(separator)}
            roles = {role for role, accepted in wanted.columns.items() if names.intersection(accepted)}
            # Words in a title are no header, so spaces separate only where every word is a heading.
            is_header = roles.issuperset(wanted.required) and (separator != " " or len(roles) == len(names - {""}))
            if is_header and len(roles) > most:
                best, most = (line, separator), len(roles)
    if best is None:
        return None
    line, separator = best
    header = next(_csv_rows(text.since(line), separator))[1]
    fitting = wanted.fitting(text, line, header)
    return Csv(header, line, separator, fitting) if fitting.keys() >= set(wanted.required) else None


def _split(
    text: Text, width: int, places: dict[str, int], floats: Collection[str] = (), **parsing: object
) -> dict[str, pa.Array] | None:
    """The columns, as text unless among `floats`; or None unless each line is a row of that width."""
    names = {role: str(place) for role, place in places.items()}
    types = {name: pa.float64() if role in floats else pa.string() for role, name in names.items()}
    try:
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(text.content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text.content) + 1, column_names=list(map(str, range(width)))
            ),
            pyarrow.csv.ParseOptions(**parsing),
            pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types, check_utf8=False),
        )
    except pa.ArrowException:
        return None
    is_clean = len(rows) == len(text.line_numbers)
    return {role: whole(rows[name]) for role, name in names.items()} if is_clean else None


def _csv_rows(text: Text, separator: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text.content)))
    lines = (line.decode().replace("\N{NO-BREAK SPACE}", " ").rstrip(" \n") + "\n" for line in io.BytesIO(text.content))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = text.first_line
    try:
        for row in reader:
            yield start, list(map(str.strip, row))
            start = text.first_line + reader.line_num
    except csv.Error as error:
        refusal = text.error(start, f"bad CSV ({error}); check the quotation marks")
        if "end of data" in str(error):
            refusal = _OpenQuote(*refusal.args)
            refusal.line = start
        raise refusal from None
