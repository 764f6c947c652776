"""Blanks, numbers and times, as files spell them."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interleave.base.times import LATEST, PER_SECOND
from interleave.readers.text import Text

_PLAIN = re.compile(r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[, '’\u202f][0-9]{3})+(?:\.[0-9]*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_TRUTH = {"true": 1.0, "false": 0.0}
BLANKS = ("", "\\N")  # the second is how MySQL, PostgreSQL, Hive and Snowflake write NULL
NO_VALUES = frozenset(("", "\\n", "null", "none", "na", "n/a", "<na>", "nan", "nat"))


def blank(cell: object) -> bool:
    return cell is None or cell in BLANKS or cell != cell  # the last is a data frame's NaN


def no_value(cell: object) -> bool:
    """`blank` for a cell that holds no free text, where NA cannot be Namibia."""
    return str(cell).strip().casefold() in NO_VALUES


def without(texts: pa.Array, words: Iterable[str]) -> pa.Array:
    """With null for these words, which are in lower case."""
    return pc.if_else(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(texts)), pa.array(words)), None, texts)


def caseless(cell: object) -> str:
    """Words that look alike are equal in this, whatever their case and however their accents are encoded."""
    return unicodedata.normalize("NFC", " ".join(str(cell).casefold().split()))


def cell_text(cell: object) -> str:
    """A map or a list becomes JSON."""
    return json.dumps(cell, default=str) if isinstance(cell, dict | list) else str(cell)


def spelled_number(cell: str, *, decimal_comma: bool) -> float | None:
    """With any thousands marks. None if the cell is no number with that decimal mark."""
    spelled = _unpadded(cell).translate(_SWAP_MARKS) if decimal_comma else _unpadded(cell)
    if _PLAIN.fullmatch(spelled):
        return float(spelled)
    return float(re.sub("[^-.0-9]", "", spelled)) if _GROUPED.fullmatch(spelled) else _TRUTH.get(spelled.lower())


def number(text: Text, line: int, role: str, cell: object) -> float:
    """A finite number with a decimal point and no grouping."""
    value = float(_unpadded(cell)) if _PLAIN.fullmatch(_unpadded(cell)) else math.nan
    if not math.isfinite(value):
        raise text.error(line, number_fault(role, cell, value))
    return value


def number_fault(role: str, cell: object, value: float) -> str:
    if cell is None or cell in BLANKS:
        return f"the {role} is missing"
    return f"the {role} {cell!r:.60} is not {'a number' if math.isnan(value) else 'finite'}"


def _unpadded(cell: object) -> str:
    return str(cell).strip().replace("\N{MINUS SIGN}", "-")


def regular_seconds(column: pa.Array) -> pa.Array | None:
    """`as_seconds` of a whole column, or None if some cell takes that rule itself."""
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
