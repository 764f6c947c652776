"""Events as analytics pipelines export them: plain tables, Segment, Snowplow, GA4 in BigQuery, and UBI."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.base.ids import PLACEHOLDERS
from interleave.base.times import as_seconds
from interleave.readers.cells import NO_VALUES, no_value, regular_seconds, without
from interleave.readers.files import File
from interleave.readers.headings import fold
from interleave.readers.nested import Indexes, Paths, Records, read_records
from interleave.readers.table import Table

ROLES = ("search_id", "impression", "unit", "item", "position", "type", "time", "value", "id")

_SNOWPLOW = r"(unstructevent|contexts)(.*\d|(data){0,2})"
_PRODUCT = r"contexts.*ecommerceproduct\d+"
_LISTED = f"(items|items?itemparams|(properties)?products|{_PRODUCT})"
_OWN = f"(|properties|eventparams|ecommerce|eventattributes(object|position)?|{_SNOWPLOW})"
HOLDERS = f"{_OWN}|{_LISTED}|(eventattributesposition)?ordinal"


def anywhere(*names: str) -> list[str]:
    """At the top, or where one of the pipelines keeps an event's own fields."""
    return [f"{holder}{name}" for name in names for holder in ("", _OWN, _LISTED)]


USUAL = {
    "search_id": anywhere("searchid", "queryid"),
    "impression": anywhere("interleaveimpression", "impression", "impressionid", "queryid"),
    "unit": ["unit", "unitid", "userid", "user"],
    "guest": ["anonymousid", "userpseudoid", "domainuserid", "clientid", "visitorid"],
    "item": [*anywhere("item", "itemid", "productid", "objectid", "docid", "documentid", "sku"), f"{_PRODUCT}id"],
    "position": [*anywhere("position", "itemlistindex", "ordinal", "ordinalindex", "rank"), "(eventparams|items)index"],
    "type": ["actionname", "seaction", "eventname", "eventtype", "event", "type", "action"],
    "time": ["time", "timestamp", "eventtimestamp", "eventtime", "derivedtstamp", "collectortstamp"],
    "value": [f"{_OWN}value", "sevalue", f"{_OWN}revenue"],
    "id": ["id", *anywhere("orderid", "transactionid"), "eventid", "messageid"],
    "revenue": [f"{_LISTED}(value|revenue|itemrevenue)"],
    "price": [f"{_LISTED}price"],
    "quantity": [f"{_LISTED}quantity"],
}
_HELPERS = {"unit": ("guest",), "value": ("revenue", "price", "quantity")}  # they go where their role is named
_NUMBER = r"^[-+−]?[\d.,][\d.,'’ \x{202f}]*([eE][-+]?\d{1,2})?$"


class EventReader:
    """`types` gives the event type for each name that is wanted. The name "" is for an item with no field for it.

    `columns` gives the path for a role. While it reads, `others` counts the names that are not wanted, `filled` gathers
    the roles that had a value, and `names` lists the files.
    """

    def __init__(self, types: Mapping[str, str], columns: Mapping[str, str] = {}) -> None:
        if unknown := [role for role in columns if role not in ROLES]:
            raise InputError(f"the roles are {', '.join(ROLES)}, not {unknown[0]!r}")
        unused = {helper: () for role in columns for helper in _HELPERS.get(role, ())}
        self._paths, self._shares_value = Paths(USUAL | unused, HOLDERS, columns), "value" not in columns
        self._types = {fold(name) or name: type for name, type in types.items()}
        self.others, self.filled, self.names = Counter[str](), set[str](), list[str]()
        self._records = 0

    def tables(self, files: Iterable[File]) -> Iterator[pa.Table]:
        """A column for each role, in which a number that cannot be read is NaN.

        `guest` is an anonymous id. `file`, `line` and `record` say where a row stood, and `several` whether that record
        listed other items too.
        """
        for file in files:
            for part in read_records(file, self._paths):
                name, columns = part.table.text.name, part.table.columns
                if name not in self.names[-1:]:
                    self.names.append(name)
                self.filled.update(role for role, column in columns.items() if column.null_count < len(column))
                yield self._table(*self._wanted(part))
                self._records += len(part.numbers)

    def place(self, file: int, line: int) -> str:
        return f"{self.names[file]}, line {line}"

    def _wanted(self, part: Records) -> tuple[Table, Indexes]:
        """The rows of the wanted types, and the number of each one's record."""
        columns = part.table.columns
        coded = pc.dictionary_encode(columns["type"].fill_null(""))
        names = coded.dictionary.to_pylist()
        types = pa.array([(name and self._types.get(fold(name) or name)) or None for name in names], pa.string())
        nameless = pc.and_(columns["type"].is_null(), columns["item"].is_valid())
        default = None if "type" in part.headed else self._types.get("")
        columns["type"] = pc.if_else(nameless, default, types.take(coded.indices))
        kept = np.asarray(columns["type"].is_valid())
        firsts = np.diff(part.numbers, prepend=-1) > 0
        self.others += Counter(dict(zip(names, np.bincount(np.asarray(coded.indices)[firsts & ~kept]).tolist())))
        return part.table.where(kept), part.numbers[kept]

    def _table(self, part: Table, records: Indexes) -> pa.Table:
        found = {role: _ids(part, role) for role in ("search_id", "impression", "unit", "guest", "item", "id")}
        found |= {"type": part.columns["type"], "time": _times(part), "position": _numbers(part, "position")}
        value, sharing = _numbers(part, "value"), np.bincount(records)[records]
        if self._shares_value:  # an order's total is not the value of each of its items
            price = pc.multiply(_numbers(part, "price"), _numbers(part, "quantity").fill_null(1))
            own = pc.if_else(pc.equal(found["type"], "click"), None, pc.coalesce(_numbers(part, "revenue"), price))
            value = pc.coalesce(pc.if_else(sharing == 1, value, None), own, pc.divide(value, sharing))
        places = {"file": np.full(len(value), len(self.names) - 1), "line": part.lines, "several": sharing > 1}
        return pa.table(found | places | {"value": value, "record": records + self._records})


def _ids(part: Table, role: str) -> pa.Array:
    column = part.columns[role] if role == "item" else without(part.columns[role], PLACEHOLDERS)
    return part.with_column(role, column).ids(role, optional=True)


def _numbers(part: Table, role: str) -> pa.Array:
    if part.columns[role].null_count == len(part):
        return pa.nulls(len(part), pa.float64())
    column = pc.utf8_trim_whitespace(without(part.columns[role], NO_VALUES))
    usable = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, None)
    alone = replace(part, columns={role: usable})  # an event named Total is no row of totals
    return pa.array(alone.numbers(role, optional=True), mask=np.asarray(column.is_null()))


def _times(part: Table) -> pa.Array:
    column = without(part.columns["time"], NO_VALUES)
    return regular_seconds(column) or part.each("time", _seconds, pa.float64())


def _seconds(cell: str) -> float | None:
    try:
        return None if no_value(cell) else as_seconds(cell, "time")
    except InputError:
        return math.nan
