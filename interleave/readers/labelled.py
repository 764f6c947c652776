"""Team-labelled logs: a row for each slot that another mixer showed, with its team and whether it was clicked."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from string import ascii_uppercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.times import as_seconds
from interleave.readers.cells import NO_VALUES, caseless, no_value, regular_seconds
from interleave.readers.files import Sources
from interleave.readers.headings import Wanted, fold
from interleave.readers.layouts import Layout
from interleave.readers.reading import Frame, by_header, read_tables, text_of
from interleave.readers.table import BlankChoice, Table
from interleave.readers.text import SPREADSHEET_ERRORS, Text
from interleave.readers.ubi import is_ubi, labelled_slots

HEADINGS = {
    "unit": ("unit", "unitid", "user", "userid", "clientid", "visitor", "visitorid"),
    "impression": ("impression", "impressionid", "queryid", "searchid", "requestid"),
    "position": ("position", "rank", "pos", "ordinal"),
    "item": ("item", "itemid", "doc", "docid", "document", "documentid", "objectid", "productid"),
    "team": ("team", "interleaving", "searchconfigurationid", "searchconfig", "ranker"),
    "clicked": ("clicked", "click", "clicks", "isclicked", "isclick"),
    "time": ("time", "timestamp"),
    "query": ("query", "userquery"),
    "value": ("value",),
    "ranker_a": ("rankera",),
    "ranker_b": ("rankerb",),
    "credit": ("credit",),
    "context": ("context",),
}
NOBODY = ord("_")
NO_TEAM = (*NO_VALUES, "-", "both", "shared", "tie", "pinned")
_FILE_LINES = 2**40
_REQUIRED = ("unit", "impression", "position", "item")
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "x", "click", "clicked"), True)
_TRUTH |= dict.fromkeys((*NO_VALUES, "false", "f", "no", "n", "-", "impression", "view"), False)


class LabelledLog:
    """Read it once, with `blocks`. Then `teams` has each label by its letter, and `filled` the columns with a value.

    `columns` gives the heading for a role. `context` names context keys: each is a column KEY or context.KEY, or a key
    of the column `context`. The labels in `no_team` are nobody's, as a blank is.
    """

    def __init__(
        self, source: Sources | Frame, columns: Mapping[str, str], context: Sequence[str], no_team: Sequence[str]
    ) -> None:
        if unknown := [role for role in columns if role not in HEADINGS]:
            raise InputError(
                f"columns maps a role to a heading; the roles are {', '.join(HEADINGS)}, not {unknown[0]!r}"
            )
        self.error, self.teams, self.filled = text_of(source).error, dict[str, str](), set[str]()
        self.challengers: set[str] = set()  # the letters that stand in ranker_b
        self.context = {f"context.{key}": key for key in context}
        self._source, self._named, self._files = source, dict(columns), list[str]()
        self._codes = dict.fromkeys(map(team_key, (*NO_TEAM, *no_team)), NOBODY)
        taken = set(map(fold, columns.values()))
        self._headings = {
            role: [each for each in usual if each not in taken] or [""] for role, usual in HEADINGS.items()
        }
        self._headings |= {role: [fold(heading)] for role, heading in columns.items()}
        self._headings |= {role: [fold(role), fold(key)] for role, key in self.context.items()}
        if not context:
            del self._headings["context"]

    def blocks(self) -> Iterator[dict[str, pa.Array]]:
        """Columns by role, and each row's `place`. A team is its letter's code. A blank optional column is left out."""
        wanted = Wanted(self._headings, _REQUIRED)
        try:
            yield from map(self._block, read_tables(self._source, wanted, layout_of=self._layout))
        except BlankChoice as error:
            raise InputError(f"{error}; choose one with --column {error.role}=HEADING") from None
        for role in dict.fromkeys(["team", "clicked", *self._named]):
            if role not in self.filled and role != "context":
                raise self.error(None, f"the column {wanted.spelled([role])} is missing or empty")

    def _layout(self, head: Text, wanted: Wanted) -> Layout:
        return partial(labelled_slots, named=self._named | self.context) if is_ubi(head) else by_header(head, wanted)

    def error_at(self, place: int, cause: str) -> InputError:
        file, line = divmod(place, _FILE_LINES)
        return Text(self._files[file], b"").error(line, cause)

    def lines_at(self, places: Sequence[int]) -> str:
        """For a message about the last of them."""
        spelled = (divmod(place, _FILE_LINES) for place in places)
        own = places[-1] // _FILE_LINES
        return ", ".join(f"{line}" if file == own else f"{line} of {self._files[file]}" for file, line in spelled)

    def _block(self, table: Table) -> dict[str, pa.Array]:
        found = {role: table.ids(role) for role in ("unit", "impression", "item")}
        found["position"] = _positions(table)
        for role in ("value", "credit"):
            found[role] = pa.array(table.numbers(role, optional=True), from_pandas=True)
        found["time"] = regular_seconds(table.column("time")) or table.each("time", _seconds, pa.float64())
        found |= {role: table.texts(role) for role in ("query", *self.context)}
        for role, key in self.context.items():
            if not _is_filled(found[role]):
                found[role] = table.each("context", _entry(key), pa.string())
        found |= {role: table.column(role) for role in ("team", "clicked", "ranker_a", "ranker_b")}
        found = {role: column for role, column in found.items() if _is_filled(column)}
        self.filled.update(found)
        for role in ("team", *(role for role in ("ranker_a", "ranker_b") if role in found)):
            found[role] = table.each(role, self._team, pa.int8())
        if "ranker_b" in found:
            self.challengers.update(map(chr, pc.unique(found["ranker_b"]).to_pylist()))
        found["clicked"] = table.each("clicked", _clicked)
        if table.text.name not in self._files[-1:]:
            self._files.append(table.text.name)
        lines = np.arange(len(table)) + table.lines[0] if isinstance(table.lines, range) else np.array(table.lines)
        return found | {"place": pa.array((len(self._files) - 1) * _FILE_LINES + lines)}

    def _team(self, label: str) -> int:
        label = unicodedata.normalize("NFC", label)
        if (key := team_key(label)) not in self._codes:
            if label in SPREADSHEET_ERRORS or len(label) > 100:
                raise InputError(f"the team {label!r:.60} is no ranker's name")
            if len(self.teams) == len(ascii_uppercase):
                raise InputError(f"the team {label!r} comes after {len(self.teams)} others; is that the right column?")
            self._codes[key] = ord(letter := ascii_uppercase[len(self.teams)])
            self.teams[letter] = key if re.fullmatch(r"[-+\d.]+", label) else label
        elif (letter := chr(self._codes[key])) in self.teams and caseless(label) == key:
            self.teams[letter] = min(self.teams[letter], label)  # one spelling, whatever the order of the rows
        return self._codes[key]


def _is_filled(column: pa.Array) -> bool:
    return bool(column.null_count < len(column))


def _positions(table: Table) -> pa.Array:
    position = table.numbers("position")
    for row in np.flatnonzero((position < 0) | (position > limits.RANKING_LENGTH) | (position != position.round())):
        cause = f"the position {position[row]:g} is not a whole number from 0 to {limits.RANKING_LENGTH:,}"
        raise table.error(row, cause)
    return pa.array(position.astype(np.int32))


def _seconds(cell: str) -> float | None:
    return None if no_value(cell) else as_seconds(cell, "time")


def team_key(label: object) -> str:
    """Spellings of one team are equal in this: A and a, or 1, +1 and 1.0."""
    return re.sub(r"^\+?(-?\d+)(?:[.,]0+)?$", r"\1", caseless(label))


def _clicked(cell: str) -> bool:
    if re.fullmatch(r"\d+(?:[.,]0+)?", cell):  # a count of clicks
        return int(team_key(cell)) > 0
    if cell.casefold() not in _TRUTH:
        raise InputError(f"clicked is {cell!r:.60}; write 1 or 0, true or false, or yes or no")
    return _TRUTH[cell.casefold()]


def _entry(key: str) -> Callable[[str], str | None]:
    def read(cell: str) -> str | None:
        try:
            value = dict(json.loads("{}" if no_value(cell) else cell)).get(key)
        except (ValueError, TypeError):
            raise InputError(f"the context {cell!r:.60} is not a JSON object") from None
        return value if value is None or isinstance(value, str) else json.dumps(value)

    return read
