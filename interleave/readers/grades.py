"""Grades that a file gives as words, or not at all."""

import math
import re
from collections.abc import Mapping

from interleave.base.errors import InputError
from interleave.readers.cells import NO_VALUES, blank, caseless
from interleave.readers.reading import is_large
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
    words = {cell: caseless(cell) for cell in dict.fromkeys(map(str, table.columns[role]))}
    unrated = {cell for cell, word in words.items() if word in _UNRATED and word not in scale}
    if unrated or None in table.columns[role]:
        ends_on_item = table.separator and table.columns[role][-1] is None and not blank(table.columns["item"][-1])
        if ends_on_item and not is_large(table.text):  # a large block has others after it
            cause = f"the {role} is missing, so the file may be cut short; end the row with {table.separator!r}"
            raise table.text.error(table.lines[-1], f"{cause} if it is unrated")
        table = table.where([cell is not None and str(cell) not in unrated for cell in table.columns[role]])
    cells = table.columns[role]
    used = {words[cell]: cell for cell in dict.fromkeys(cell for cell in cells if isinstance(cell, str))}
    spelled = [word for word in used if not _NO_WORD.fullmatch(word)]
    if not scale and len(spelled) == len(used):
        scale = next((each for each in _PUBLISHED if each.keys() >= used.keys()), {})
    if missing := [word for word in spelled if word not in scale]:
        unknown = used[min(missing, key=lambda word: word in _WANDS | _ESCI)]
        example = ",".join(f"{repr(used[word])[1:-1]:.30}=N" for word in spelled[:10])
        cause = f"the {role} {unknown!r:.60} is not a number; map the words to grades with --grades '{example}'"
        raise table.text.error(table.lines[cells.index(unknown)], f"{cause} (in Python or an upload, grades=)")
    if not scale:
        return table
    # A mapped grade has a decimal point, whatever the file's own numbers have.
    mapped = [cell if cell is None else scale.get(words[str(cell)], cell) for cell in cells]
    return Table(table.text, table.lines, table.columns | {role: mapped}, headings=table.headings)
