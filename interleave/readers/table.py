"""A table: Arrow columns by role, and the rules by which their cells are ids and numbers, whatever the format."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.readers.arrays import Column, matches, may_hold, to_numpy
from interleave.readers.cells import BLANKS, blank, cell_text, no_value, number_fault, spelled_number
from interleave.readers.headings import Fitting
from interleave.readers.text import SPREADSHEET_ERRORS, Text

_TOTALS = ("total", "totals", "grand total", "sum")
_WHOLE = r"-?[0-9]{1,15}\.0"
_DAMAGED_IDS = {
    r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+": "{!r:.60} is an id that a spreadsheet rounded; save it as text",
    "|".join(map(re.escape, SPREADSHEET_ERRORS)): "is {}, a spreadsheet's error",
    r"(?s).*\x00.*": "{!r:.60} holds a NUL",
}


class BlankChoice(InputError):
    """The column that was chosen for a role has a blank, and another column fits the role too."""

    def __init__(self, message: str, role: str = "") -> None:
        super().__init__(message)
        self.role = role


class Table(Struct, frozen=True):
    """Cells by role, as Arrow arrays or lists, and the line of each row. A cell that its row lacks is None."""

    text: Text
    lines: Sequence[int] | Column
    columns: dict[str, Any]
    separator: str | None = None
    headings: Fitting = {}

    @classmethod
    def of(cls, text: Text, roles: Sequence[str], rows: Sequence[Sequence[Any]]) -> "Table":
        """From rows that hold a line's number, and then a cell for each role."""
        lines, *columns = ([row[at] for row in rows] for at in range(len(roles) + 1))
        return Table(text, lines, dict(zip(roles, columns)))

    def __len__(self) -> int:
        return len(self.lines)

    def error(self, row: int | np.integer[Any], cause: str) -> InputError:
        return self.text.error(self.lines[int(row)], cause)

    def where(self, kept: Column) -> Self:
        rows = np.flatnonzero(kept)
        columns = {
            role: [cells[row] for row in rows.tolist()] if isinstance(cells, list) else cells.take(rows)
            for role, cells in self.columns.items()
        }
        return replace(self, lines=np.asarray(self.lines)[rows], columns=columns)

    def with_column(self, role: str, cells: Any) -> Self:
        return replace(self, columns=self.columns | {role: cells})

    def cells(self, role: str) -> list[Any]:
        """As the file has them. All are None if it lacks the column."""
        cells = self.columns.get(role, [None] * len(self))
        return cells if isinstance(cells, list) else list(cells.to_pylist())

    def column(self, role: str) -> pa.Array:
        """With null for a blank. It is text, unless the file gives it a plain type of its own."""
        column = self.columns.get(role, pa.nulls(len(self)))
        if isinstance(column, list) or pa.types.is_nested(column.type):
            texts = [None if blank(cell) else cell_text(cell) for cell in self.cells(role)]
            try:
                return pa.array(texts, pa.string())
            except UnicodeEncodeError as error:
                cause = f"the {role} {error.object!r:.60} holds half a surrogate pair"
                raise self.error(texts.index(error.object), cause) from None
        if column.type == pa.string() and (may_hold(column, "\\") or pc.min(pc.binary_length(column)).as_py() == 0):
            return pc.if_else(pc.is_in(column, pa.array(BLANKS)), None, column)
        return column

    def texts(self, role: str) -> pa.Array:
        try:
            return self.column(role).cast(pa.string())
        except pa.ArrowException:
            raise self.text.error(None, f"the column {role} holds {self.columns[role].type}, not text") from None

    def each(self, role: str, read: Callable[[str], Any], type_: pa.DataType | None = None) -> pa.Array:
        """What `read` makes of each cell. It is called once for each distinct one, with "" for a blank."""
        column = self.column(role)
        column = column.cast(pa.string()) if column.null_count == len(column) else column
        coded, values = pc.dictionary_encode(column, null_encoding="encode"), []
        for code, cell in enumerate(coded.dictionary.to_pylist()):
            try:
                values.append(read("" if blank(cell) else str(cell).strip()))
            except InputError as error:
                raise self.error(pc.index(coded.indices, code).as_py(), str(error)) from None
        return pa.array(values, type_).take(coded.indices)

    def ids(self, role: str, *, optional: bool = False) -> pa.Array:
        """As text. Ids that a spreadsheet has changed are refused."""
        ids = self._id_texts(role)
        if ids.null_count and not optional:
            raise self._missing(role, ids.to_pylist().index(None))
        if _all_match(ids, _WHOLE):  # a data frame that once held a gap writes its integer ids as 42.0
            return pc.utf8_slice_codeunits(ids, 0, -2)
        faults = dict(_DAMAGED_IDS) if may_hold(ids, "+#\0") else {}
        marks = ",’ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}" + "." * (self.separator == ";")
        if _all_match(ids, f"[0-9]{{1,3}}([{marks}][0-9]{{3}})*"):
            faults[f".*[{marks}].*"] = "{!r} is an id with thousands marks; save it as text"
        for pattern, cause in faults.items():
            for row in np.flatnonzero(matches(ids, pattern)):
                raise self.error(row, f"the {role} {cause.format(ids[row].as_py())}")
        return ids

    def numbers(self, role: str, *, finite: bool = True, optional: bool = False) -> Column:
        """Floats. With `optional`, NaN stands for a cell that has no value."""
        values = self._floats(role, optional)
        for row in np.flatnonzero((np.isnan(values) & (not optional)) | (np.isinf(values) & finite)):
            raise self.error(row, number_fault(role, self.cells(role)[row], values[row]))
        if self._ends_on_totals() and values[-1] and math.isclose(values[-1], np.nansum(values[:-1])):
            raise self.error(-1, "this looks like a row of totals; remove it")
        return values

    def optional_numbers(self, role: str) -> list[float | None]:
        return [None if math.isnan(value) else value for value in self.numbers(role, optional=True).tolist()]

    def _id_texts(self, role: str) -> pa.Array:
        column = self.columns[role]
        if isinstance(column, list) or not (column.type == pa.string() or pa.types.is_integer(column.type)):
            cells = self.cells(role)
            if not all(blank(cell) or re.fullmatch(_WHOLE, str(cell)) for cell in cells):
                for row, cell in enumerate(cells):
                    try:
                        as_text("" if blank(cell) else cell, f"{role}: an id")
                    except InputError as error:
                        raise self.error(row, str(error)) from None
            return self.with_column(role, cells).texts(role)
        return self.texts(role)

    def _missing(self, role: str, row: int) -> InputError:
        if row == len(self) - 1 and self._ends_on_totals():
            return self.error(row, "this looks like a row of totals; remove it")
        if len(fitting := self.headings.get(role, [])) > 1:
            chosen = f"the column {fitting[0]!r}, which was chosen over {fitting[1]!r}"
            return BlankChoice(str(self.error(row, f"the {role} is missing from {chosen}")), role)
        return self.error(row, f"the {role} is missing")

    def _floats(self, role: str, optional: bool) -> Column:
        """Whether 1,200 has a decimal comma is settled by the whole column, or refused."""
        semicolons = self.separator == ";"  # what spreadsheets write where 1.200 means twelve hundred
        if not semicolons:
            with suppress(pa.ArrowException):
                return to_numpy(self.column(role).cast(pa.float64()))
        coded = pc.dictionary_encode(self.texts(role), null_encoding="encode")
        cells, codes = [cell or "" for cell in coded.dictionary.to_pylist()], to_numpy(coded.indices)
        point, comma = (
            np.array([spelled_number(cell, decimal_comma=mark) for cell in cells], float)[codes]
            for mark in (False, True)
        )
        filled = np.array([not (optional and no_value(cell)) for cell in cells], bool)[codes]
        values = point
        if semicolons or any("," in cell for cell in cells):
            if np.isnan(comma).sum() < np.isnan(point).sum():
                values = comma
            elif not np.isnan(comma[filled]).any():
                for row in np.flatnonzero(filled & (point != comma)):
                    cause = f"the {role} {cells[codes[row]]!r:.60} could be {point[row]:g} or {comma[row]:g}"
                    raise self.error(row, f"{cause}; save with commas between fields, and numbers like 1234.5")
        for row in np.flatnonzero(filled & np.isnan(values)):
            raise self.error(row, number_fault(role, cells[codes[row]], math.nan))
        return values

    def _ends_on_totals(self) -> bool:
        return len(self) > 2 and any(str(cells[-1]).casefold() in _TOTALS for cells in self.columns.values())


def _all_match(texts: pa.Array, pattern: str) -> bool:
    """Of the cells that are not null. The first one mostly settles it."""
    filled = texts.drop_null() if texts.null_count else texts
    return bool(len(filled) and re.fullmatch(pattern, filled[0].as_py()) and matches(filled, pattern).all())
