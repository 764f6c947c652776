"""Numbers and ids, as files spell them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.readers.text import SPREADSHEET_ERRORS, Text

_PLAIN = re.compile(r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[, '’\u202f][0-9]{3})+(?:\.[0-9]*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_TRUTH = {"true": 1.0, "false": 0.0}
WHOLE = re.compile(r"-?[0-9]{1,15}\.0")
GROUPED_ID = re.compile(r"[0-9]{1,3}([,’\s][0-9]{3})*")
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
_NO_TEXT = re.compile("[\0\ud800-\udfff]")
BLANKS = ("", "\\N")  # the second is how MySQL, PostgreSQL, Hive and Snowflake write NULL
NO_VALUES = frozenset(("", "\\n", "null", "none", "na", "n/a", "<na>", "nan", "nat"))


def blank(cell: object) -> bool:
    return cell is None or cell in BLANKS


def no_value(cell: object) -> bool:
    """`blank` for a cell that holds no free text, where NA cannot be Namibia."""
    return str(cell).strip().casefold() in NO_VALUES


def caseless(cell: object) -> str:
    """Words that look alike are equal in this, whatever their case and however their accents are encoded."""
    return unicodedata.normalize("NFC", " ".join(str(cell).casefold().split()))


def number(text: Text, line: int, role: str, cell: object) -> float:
    """A finite number with a decimal point and no grouping."""
    spelled = _spelled(cell)
    return _checked(text, line, role, cell, float(spelled) if _PLAIN.fullmatch(spelled) else None, True)


def numbers(
    text: Text, lines: Sequence[int], role: str, cells: Sequence[Any], *, finite: bool, semicolons: bool
) -> list[float]:
    """A column of numbers. Whether 1,200 has a decimal comma is settled by the whole column, or refused."""
    with suppress(TypeError, ValueError):  # the usual column, at once
        if not semicolons and re.fullmatch(r"[-+.0-9eE]*", "".join(cells)):
            plain = list(map(float, cells))
            if math.isfinite(sum(plain)):
                return plain
    spelled = list(map(_spelled, cells))
    values = list(map(_read, spelled))
    # Semicolons are what spreadsheets write where 1.200 means twelve hundred.
    if semicolons or any("," in cell for cell in spelled):
        other = [_read(cell.translate(_SWAP_MARKS)) for cell in spelled]
        if other.count(None) < values.count(None):
            values = other
        elif None not in other:
            for line, cell, one, another in zip(lines, cells, values, other):
                if one != another:
                    cause = f"the {role} {cell!r:.60} could be {one:g} or {another:g}"
                    raise text.error(line, f"{cause}; save with commas between fields, and numbers like 1234.5")
    return [_checked(text, line, role, cell, value, finite) for line, cell, value in zip(lines, cells, values)]


def ids(text: Text, lines: Sequence[int], role: str, cells: Sequence[Any], *, semicolons: bool = False) -> list[str]:
    # A data frame that once held a gap writes its integer ids as 42.0.
    if all(WHOLE.fullmatch(str(cell)) for cell in cells):
        return [str(cell).removesuffix(".0") for cell in cells]
    if all(GROUPED_ID.fullmatch(str(cell).replace(".", ",") if semicolons else str(cell)) for cell in cells):
        for line, cell in zip(lines, cells):
            if not str(cell).isdigit():
                raise text.error(line, f"the {role} {cell!r} is an id with thousands marks; save it as text")
    with suppress(TypeError):  # the usual column, at once
        if all(cells) and not re.search("[+#\\\\\0\ud800-\udfff]", "".join(cells)):
            return list(cells)
    found = []
    for line, cell in zip(lines, cells):
        if blank(cell):
            raise text.error(line, f"the {role} is missing")
        try:
            found.append(as_text(cell, f"{role}: an id"))
        except InputError as error:
            raise text.error(line, str(error)) from None
        if _ROUNDED.fullmatch(found[-1]):
            raise text.error(line, f"the {role} {cell!r:.60} is an id that a spreadsheet rounded; save it as text")
        if cell in SPREADSHEET_ERRORS:
            raise text.error(line, f"the {role} is {cell}, a spreadsheet's error")
        if _NO_TEXT.search(found[-1]):
            raise text.error(line, f"the {role} {cell!r:.60} holds a NUL or half a surrogate pair")
    return found


def _spelled(cell: object) -> str:
    return str(cell).strip().replace("\N{MINUS SIGN}", "-")


def _read(spelled: str) -> float | None:
    if _PLAIN.fullmatch(spelled):
        return float(spelled)
    return float(re.sub("[^-.0-9]", "", spelled)) if _GROUPED.fullmatch(spelled) else _TRUTH.get(spelled.lower())


def _checked(text: Text, line: int, role: str, cell: object, value: float | None, finite: bool) -> float:
    if value is None:
        raise text.error(line, f"the {role} is missing" if blank(cell) else f"the {role} {cell!r:.60} is not a number")
    if finite and not math.isfinite(value):
        raise text.error(line, f"the {role} {cell!r:.60} is not finite")
    return value
