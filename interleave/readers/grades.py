"""Grades that a file gives as words, or not at all."""

import math
import re
from collections.abc import Mapping
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.readers import text
from interleave.readers.arrays import to_numpy
from interleave.readers.cells import NO_VALUES, blank, caseless
from interleave.readers.table import Table

Grades = str | Mapping[str, float]
"""The grade of each word, as a mapping or as text like ``Good=2,Fair=1,Bad=0``."""

# ESCI: Reddy et al., 2022, and `ranking/train.py` of amazon-science/esci-data. WANDS: Chen et al., ECIR 2022.
_ESCI = {"exact": 1.0, "substitute": 0.1, "complement": 0.01, "irrelevant": 0.0}
_WANDS = {"exact": 1.0, "partial": 0.5, "irrelevant": 0.0}
_PUBLISHED = (_WANDS, _ESCI, {word[0]: grade for word, grade in _ESCI.items()})
_UNRATED = NO_VALUES - {"none"} | {"#n/a"}  # None may be the lowest grade
_NO_WORD = re.compile(r"[\W\d]*(e[-+]?\d+|nan|inf|infinity|true|false)?|#.*")


def parse_grades(grades: Grades) -> dict[str, float]:
    """By word, in lower case."""
    if isinstance(grades, str):
        pairs = [re.fullmatch(r"(.*)[=:](.*)|.*", part, re.DOTALL) for part in grades.split(",") if part.strip()]
        given: list[tuple[object, object]] = [(pair[1] or pair[0], pair[2]) for pair in pairs if pair]
    else:
        given = list(grades.items())
    scale: dict[str, float] = {}
    for word, spelled in given:
        try:
            grade = float(str(spelled))
        except ValueError:
            grade = math.nan
        if not math.isfinite(grade) or scale.setdefault(caseless(word), grade) != grade:
            raise InputError(f"grades: {word!r:.60} needs one number; write them like Good=2,Fair=1,Bad=0")
    return scale


def rated(table: Table, role: str, scale: Mapping[str, float]) -> Table:
    """The rows that have a grade, with numbers for words."""
    coded = pc.dictionary_encode(table.texts(role), null_encoding="encode")
    cells, codes = [cell or "" for cell in coded.dictionary.to_pylist()], to_numpy(coded.indices)
    words = list(map(caseless, cells))
    is_rated = np.array([word in scale or word not in _UNRATED for word in words])
    if not is_rated[codes[-1]]:
        _check_last_row(table, role)
    used = dict(compress(zip(words, cells), is_rated))
    spelled = [word for word in used if not _NO_WORD.fullmatch(word)]
    if not scale and len(spelled) == len(used):
        scale = next((each for each in _PUBLISHED if each.keys() >= used.keys()), {})
    if missing := [word for word in spelled if word not in scale]:
        unknown = used[min(missing, key=lambda word: word in _WANDS | _ESCI)]
        example = ",".join(f"{repr(used[word])[1:-1]:.30}=N" for word in spelled[:10])
        cause = f"the {role} {unknown!r:.60} is not a number; map the words to grades with --grades '{example}'"
        row = np.argmax(codes == cells.index(unknown))
        raise table.error(row, f"{cause} (in Python or an upload, grades=)")
    if scale:  # a mapped grade has a decimal point, whatever the file's own numbers have
        mapped = pa.array([str(scale.get(word, cell)) for word, cell in zip(words, cells)])
        table = replace(table.with_column(role, mapped.take(coded.indices)), separator=None)
    return table if is_rated.all() else table.where(is_rated[codes])


def _check_last_row(table: Table, role: str) -> None:
    is_last_block = len(table.text.content) < text.BLOCK * 0.9
    if table.separator and is_last_block and table.cells(role)[-1] is None and not blank(table.cells("item")[-1]):
        cause = f"the {role} is missing, so the file may be cut short; end the row with {table.separator!r}"
        raise table.error(-1, f"{cause} if it is unrated")
