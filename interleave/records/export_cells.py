"""An export's values as cells, and cells as records again, also after a data frame has guessed at their types."""

import json
import re
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from interleave.base.errors import InputError
from interleave.base.times import as_seconds
from interleave.experiment.definition import Experiment
from interleave.records.arrow_tables import SCHEMAS
from interleave.records.record_types import FORMAT, KINDS, Impression, Record, Versioned, unknown_format

# What a data frame makes of whole numbers in a column with gaps: 42.0, and past 15 digits 4.2e+16.
_AS_FLOAT = r"-?[0-9]+\.0|-?[0-9](?:\.[0-9]+)?[eE]\+[0-9]+"
# A spreadsheet would run these as formulas, a CSV reader would trim or mangle them, or they would pass for floats.
_UNSAFE = re.compile(rf'^[=+\-@"#\s]|\s$|[\x00-\x1f\xa0]|^(?:{_AS_FLOAT})$')
_EXACT = 2**53  # floats hold every whole number below this


def to_cell(value: Any) -> Any:
    """Lists, maps and unsafe text are written as JSON."""
    is_json = isinstance(value, list | dict) or (isinstance(value, str) and _UNSAFE.search(value))
    return json.dumps(value, separators=(",", ":")) if is_json else value


def csv_texts(cells: list[str | None]) -> list[Any]:
    """A CSV column of texts, as floats if a data frame wrote it so."""
    if all(re.fullmatch(_AS_FLOAT, cell) for cell in cells if cell):
        return [float(cell) if cell else None for cell in cells]
    return cells


def as_record(kind: str, row: dict[str, Any], experiment: Experiment, from_csv: bool = False) -> Record:
    """The record in a row, checked as the service would check it. An empty cell stands for the default."""
    row = {name: cell for name, cell in row.items() if cell is not None and cell != ""}
    # Another version may differ in any field, and then the version is the cause to name.
    if (version := msgspec.convert(row, Versioned, strict=False).v) != FORMAT:
        raise unknown_format(version)
    teams = row.get("teams", "")
    for name, read in _READERS[kind].items():
        if name in row:
            try:
                is_quoted = from_csv and read is _text and str(row[name]).startswith('"')
                row[name] = read(_json(row[name]) if is_quoted else row[name])
            except (TypeError, ValueError) as error:
                raise InputError(f"{name}: {error}") from None
    if KINDS[kind] is Impression:
        row.setdefault("teams", "")  # an empty page
        was_number = type(teams) in (int, float) or (from_csv and teams.isdigit())
        if was_number and isinstance(row.get("page"), list):
            row["teams"] = row["teams"].zfill(len(row["page"]))  # 0110 was taken for a number
    record = msgspec.convert(row, KINDS[kind], strict=False)
    if isinstance(record, Impression):
        record.check(experiment)
    return record


def _json(cell: Any) -> Any:
    try:
        return json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        raise InputError(f"{cell!r:.60} is not JSON; a CSV file must come from an export as CSV") from None


def _text(cell: Any) -> Any:
    if isinstance(cell, float):
        if abs(cell) >= _EXACT:
            raise InputError(f"{cell} was rounded as a number; read and save this column as text")
        return str(int(cell) if cell.is_integer() else cell)
    return str(cell) if type(cell) is int else cell


def _map(cell: Any) -> Any:
    """Data frames hold a map as pairs, as structs of key and value, or as one struct with every row's keys."""
    entries = _json(cell)
    if isinstance(entries, list):
        entries = dict((each.get("key"), each.get("value")) if isinstance(each, dict) else each for each in entries)
    if isinstance(entries, dict):
        return {key: _text(value) for key, value in entries.items() if value is not None}
    return entries


_READERS = {
    kind: {"time": partial(as_seconds, what="it")}
    | {field.name: _text for field in schema if pa.types.is_string(field.type)}
    | {field.name: _json for field in schema if pa.types.is_list(field.type)}
    | {field.name: _map for field in schema if pa.types.is_map(field.type)}
    for kind, schema in SCHEMAS.items()
}
