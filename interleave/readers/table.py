"""The table reader: named columns from CSV, JSON, or fields between white space."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, islice
from typing import Any, TypeVar

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.readers.cells import blank, caseless, ids, no_value, numbers
from interleave.readers.json_records import is_json, json_records
from interleave.readers.text import COMMENT, Text, joined

Columns = Mapping[str, Sequence[str]]
"""Each column's role, and the headings that stand for it: in lower case, without spaces or punctuation."""

HEADER_WITHIN = 20  # lines; titles and export details may stand above the header
TOTALS = ("total", "totals", "grand total", "sum")

T = TypeVar("T")


class Table(Struct, frozen=True):
    """Cells by role, and the line of each row. A cell that its row lacks is None."""

    text: Text
    lines: list[int]
    columns: dict[str, list[Any]]
    separator: str | None = None
    headings: dict[str, list[str]] = {}
    """For each role, the headings that fit it. The first was chosen."""

    @classmethod
    def of(cls, text: Text, roles: Sequence[str], rows: Sequence[Sequence[Any]]) -> "Table":
        """From rows that hold a line's number, and then a cell for each role."""
        lines, *columns = ([row[at] for row in rows] for at in range(len(roles) + 1))
        return cls(text, lines, dict(zip(roles, columns)))

    def ids(self, role: str, called: str | None = None) -> list[str]:
        if self._ends_on_totals() and blank(self.columns[role][-1]):
            raise self.text.error(self.lines[-1], "this looks like a row of totals; remove it")
        if others := self.headings.get(role, [])[1:]:
            for line in compress(self.lines, map(blank, self.columns[role])):
                chosen = f"the column {self.headings[role][0]!r}, which was chosen over {others[0]!r}"
                raise BlankChoice(str(self.text.error(line, f"the {called or role} is missing from {chosen}")), role)
        return ids(self.text, self.lines, called or role, self.columns[role], semicolons=self.separator == ";")

    def numbers(self, role: str, *, finite: bool = True) -> list[float]:
        found = numbers(
            self.text, self.lines, role, self.columns[role], finite=finite, semicolons=self.separator == ";"
        )
        if self._ends_on_totals() and found[-1] and math.isclose(found[-1], sum(found[:-1])):
            raise self.text.error(self.lines[-1], "this looks like a row of totals; remove it")
        return found

    def optional_numbers(self, role: str) -> list[float | None]:
        filled = [not no_value(cell) for cell in self.columns[role]]
        found = iter(self.where(filled).numbers(role))
        return [next(found) if is_filled else None for is_filled in filled]

    def _ends_on_totals(self) -> bool:
        lasts = (str(cells[-1]).casefold() for cells in self.columns.values() if cells)
        return len(self.lines) > 2 and any(last in TOTALS for last in lasts)

    def where(self, kept: Sequence[bool]) -> "Table":
        columns = {role: list(compress(cells, kept)) for role, cells in self.columns.items()}
        return Table(self.text, list(compress(self.lines, kept)), columns, self.separator, self.headings)


class Block(Struct, frozen=True):
    """As a `Table`, with Arrow arrays that have been checked."""

    text: Text
    lines: Sequence[int]
    columns: dict[str, Any]


class BlankChoice(InputError):
    """The column that was chosen for a role has a blank, and another column fits the role too."""

    def __init__(self, message: str, role: str = "") -> None:
        super().__init__(message)
        self.role = role


Layout = Callable[[Text], Table]
"""How a file's text becomes rows: `Csv`, `Fields`, `Json`, or a function of a format's own."""


class Wanted(Struct, frozen=True):
    """The columns to read. A role holds ids as text, unless it is among `numbers` or `untyped`."""

    columns: Columns
    required: Sequence[str]
    numbers: Collection[str] = ()
    untyped: Collection[str] = ()
    gaps: bool = False
    """Whether a `Block` may have nulls in the columns that are not required."""
    arrow: bool = False
    """Whether a part may be a `Block`."""


class _OpenQuote(InputError):
    """The text ends inside a quoted cell."""

    line: int


class Csv(Struct, frozen=True):
    header: list[str]
    header_line: int
    separator: str
    headings: dict[str, list[str]]

    @property
    def places(self) -> dict[str, int]:
        return {role: self.header.index(fitting[0]) for role, fitting in self.headings.items()}

    def __call__(self, text: Text) -> Table:
        table = Table(text, [], {role: [] for role in self.places}, self.separator, self.headings)
        width, wanted = len(self.header), [(table.columns[role], place) for role, place in self.places.items()]
        for line, row in _csv_rows(text.since(self.header_line), self.separator):
            if not any(row) or row == self.header or (len(row) < width and row[0].startswith(COMMENT)):
                continue
            if any(row[width:]):
                cause = f"{len(row)} fields under a header of {width}; quote a value that holds {self.separator!r}"
                raise text.error(line, cause)
            table.lines.append(line)
            for cells, place in wanted:
                cells.append(row[place] if place < len(row) else None)
        return table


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
        width, lines, cells = len(self.names), [], []
        for line, content in text.lines():
            if len(fields := self.split(content)) != width:
                raise text.error(line, self.mismatch(content))
            lines.append(line)
            cells += fields
        return Table(text, lines, {role: cells[place::width] for role, place in self.places.items()})


class Json(Struct, frozen=True):
    columns: Columns
    required: Sequence[str]

    def __call__(self, text: Text) -> Table:
        return self.table(text, json_records(text))

    def fits(self, head: Text) -> bool:
        """Whether the first object seems to have the required keys."""
        keys = {fold(key.decode()) for key in re.findall(rb'"([^"]*)"\s*:', head.content[:10_000].split(b"}")[0])}
        return all(keys.intersection(self.columns[role]) for role in self.required)

    def table(self, text: Text, records: Iterable[tuple[int, dict[str, Any]]]) -> Table:
        rows, seen = [], dict[str, list[str]]({role: [] for role in self.required})
        keys: list[str] | None = None
        chosen: list[Any] = []
        for line, record in records:
            if list(record) != keys:
                keys = list(record)
                fitting = match_headings(text, line, keys, self.columns)
                if absent := [role for role in self.required if role not in fitting]:
                    raise text.error(line, f"no key for {headings(self.columns, absent)}")
                chosen = [fitting[role][0] if role in fitting else None for role in self.columns]
                seen |= {role: names for role, names in fitting.items() if len(names) > len(seen.get(role, ()))}
            rows.append((line, *map(record.get, chosen)))
        table = Table.of(text, list(self.columns), rows)
        return Table(text, table.lines, {role: table.columns[role] for role in seen}, headings=seen)


def in_blocks(
    head: Text, rest: Iterator[Text], layout: Layout, quick: Callable[[Text], T | None] = lambda _: None
) -> Iterator[Table | T]:
    """A table for each block, where the layout allows that. ``quick`` may read a block in the layout's place."""
    start = head.start()
    if not (isinstance(layout, Csv | Fields) or (isinstance(layout, Json) and start[0] + start[-1] == "{}")):
        yield layout(joined([head, *rest]))
        return
    left: list[Text] = []
    for block in chain([head], rest):
        text, left = joined([*left, block]), []
        try:
            yield layout(text) if (found := quick(text)) is None else found
        except _OpenQuote as error:  # the cell may go on in the next block
            left = [text.since(error.line)]
            if len(left[0].content) > max(len(block.content), 1 << 24):
                raise
            yield layout(Text(text.name, text.content.removesuffix(left[0].content), text.first_line))
    if left:
        yield layout(left[0])


def find_layout(text: Text, columns: Columns, required: Sequence[str]) -> Csv | Json | None:
    """JSON, or else the line and separator that name the most columns, if the required ones are among them."""
    if is_json(text):
        return Json(columns, required)
    best, most = None, 0
    for line, content in islice(text.lines(), HEADER_WITHIN):
        for separator in ",;\t| ":
            names = {fold(name) for name in content[:100_000].split(separator)}
            roles = {role for role, accepted in columns.items() if names.intersection(accepted)}
            # Words in a title are no header, so spaces separate only where every word is a heading.
            is_header = roles.issuperset(required) and (separator != " " or len(roles) == len(names - {""}))
            if is_header and len(roles) > most:
                best, most = (line, separator), len(roles)
    if best is None:
        return None
    line, separator = best
    header = next(_csv_rows(text.since(line), separator))[1]
    fitting = match_headings(text, line, header, columns)
    return Csv(header, line, separator, fitting) if fitting.keys() >= set(required) else None


def headings(columns: Columns, roles: Iterable[str]) -> str:
    """The accepted headings, for a message."""
    spelled = ((columns[role][0], ", ".join(columns[role][1:4])) for role in roles)
    return ", ".join(f"{first} (or {others})" if others else first for first, others in spelled)


def match_headings(text: Text, line: int | None, names: Sequence[str], columns: Columns) -> dict[str, list[str]]:
    """The names that fit each role that has one. They come in the role's own order, and the first wins."""
    folded = list(map(fold, names))
    fitting = {}
    for role, accepted in columns.items():
        if found := [heading for heading in dict.fromkeys(accepted) if heading in folded]:
            if folded.count(found[0]) > 1:
                raise text.error(line, f"two columns are named {found[0]!r}")
            fitting[role] = [names[folded.index(heading)] for heading in found]
    return fitting


def fold(heading: str) -> str:
    return re.sub(r"[\W_]", "", caseless(heading))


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
