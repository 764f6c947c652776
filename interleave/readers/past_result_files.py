"""Files of changes that were tested both by interleaving and by an A/B test."""

from interleave.base.errors import InputError
from interleave.readers.headings import Wanted
from interleave.readers.reading import read_tables
from interleave.readers.table import Table
from interleave.readers.text import Source
from interleave.stats.past_results import PastResult

MOST_BYTES = 8 * 2**20
_ERRORS = ("se", "error", "stderr", "standarderror")
_COLUMNS = {
    "preference": ("preference", "interleaving", "interleavingpreference"),
    "preference error": tuple(f"{name}{error}" for name in ("preference", "interleaving") for error in _ERRORS),
    "lift": ("lift", "ablift", "uplift"),
    "lift error": tuple(f"{name}{error}" for name in ("lift", "ablift", "uplift") for error in _ERRORS),
}


def read_past_results(source: Source) -> list[PastResult]:
    """From a table with the columns preference, preference_se, lift and lift_se."""
    past = []
    for table in read_tables(source, Wanted(_COLUMNS, list(_COLUMNS)), MOST_BYTES):
        for line, *row in zip(table.lines, *_with_error(table, "preference"), *_with_error(table, "lift")):
            try:
                past.append(PastResult(*row))
            except InputError as error:
                raise table.text.error(line, str(error)) from None
    return past


def _with_error(table: Table, role: str) -> list[list[float]]:
    """A column and its errors, where 1.5% is 0.015. Beside that, a bare 0.4 could be either, and is refused."""
    roles = (role, f"{role} error")
    in_percent = str(table.cells(role)[0]).endswith("%")
    bare: dict[str, list[str | None]] = {name: [] for name in roles}
    for name in roles:
        for line, cell in zip(table.lines, table.cells(name)):
            if cell not in (None, "") and str(cell).endswith("%") != in_percent:
                raise table.text.error(line, f"write every {role} and its error with a % sign, or none: {cell!r:.60}")
            bare[name].append(None if cell is None else str(cell).removesuffix("%"))
    numbers = Table(table.text, table.lines, {**bare}, table.separator).numbers
    return [[value / 100 if in_percent else value for value in numbers(name).tolist()] for name in roles]
