"""Fields by path, from records that nest: JSON, Parquet, CSV with JSON in its cells, and Snowplow's enriched TSV.

A path is its keys run together as `fold` spells them, so `properties.searchId` and `properties_search_id` are one.
`_Walk.arrow` repeats `_Walk.python` for speed, and a test holds them equal.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from interleave.readers.cells import BLANKS
from interleave.readers.files import File
from interleave.readers.headings import Fitting, Wanted, fold
from interleave.readers.json_records import is_json, is_json_lines, json_records
from interleave.readers.layouts import HEADER_WITHIN, Csv, find_layout, in_blocks
from interleave.readers.parquet import plain, read_parquet
from interleave.readers.table import Table
from interleave.readers.text import NoData, Text, joined, read_blocks

Indexes = NDArray[np.int64]

_GAPS = pa.array([*BLANKS, "(not set)"])  # the last is Google Analytics' blank
_TYPED = ("string_value", "int_value", "double_value", "float_value")  # a parameter there fills one of these
_SNOWPLOW_WIDTH = 131
_SNOWPLOW = {"collector_tstamp": 3, "event": 5, "event_id": 6, "user_id": 12, "domain_userid": 15, "network_userid": 17}
_SNOWPLOW |= {"contexts": 52, "se_category": 53, "se_action": 54, "se_label": 55, "se_property": 56, "se_value": 57}
_SNOWPLOW |= {"unstruct_event": 58, "derived_contexts": 122, "derived_tstamp": 124, "event_name": 126}
_fold = lru_cache(10_000)(fold)


class Paths:
    """`usual` has each role's patterns, best first, and `holders` is one for all that they lie in.

    A path in `named` takes the place of its role's patterns.
    """

    def __init__(self, usual: Mapping[str, Sequence[str]], holders: str, named: Mapping[str, str]) -> None:
        # Every entry of a list is read, and a parameter whatever its type.
        needless = rf"\[\d*\]|\.\d+(?=\.|$)|\.(value\.)?({'|'.join(_TYPED)})$"
        self._named = {role: fold(re.sub(needless, "", path)) for role, path in named.items()}
        self._holders, self._usual = holders, {role: each for role, each in usual.items() if role not in named}
        self.roles = [*self._usual, *named]
        self.of = lru_cache(10_000)(self._of)

    def _of(self, path: str) -> tuple[dict[str, int], bool]:
        """The roles that it fits, each with its rank, and whether more may lie inside it."""
        ranks = {role: 0 for role, named in self._named.items() if named == path}
        for role, patterns in self._usual.items() if not ranks else ():
            if fitting := [rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, path)]:
                ranks[role] = fitting[0]
        inside = any(named != path and named.startswith(path) for named in self._named.values())
        return ranks, inside or bool(re.fullmatch(self._holders, path))

    def matters(self, key: str) -> bool:
        return bool(_fold(key)) and any(self.of(_fold(key)))

    def choose(self, text: Text, names: Sequence[str]) -> Fitting:
        """The columns that matter, each under its own name."""
        return {name: [name] for name in names if self.matters(name)}


class Records(Struct, frozen=True):
    """A row for each record, or for each item that it lists. Each role has a column of text."""

    table: Table
    numbers: Indexes
    """Of each row's record within this part."""
    headed: set[str]
    """The roles for which a table has a column, even a blank one."""


def read_records(file: File, paths: Paths) -> Iterator[Records]:
    """A part at a time. In Parquet, a row's number stands for its line."""
    for part in read_parquet(file, paths.choose) if file.is_parquet else _text(file, paths):
        walk, rows = _Walk(paths), np.arange(len(part.lines))
        shared = {key: pa.repeat(value, len(rows)) for key, value in file.partition.items()}
        for key, cells in (shared | part.columns).items():
            if isinstance(cells, list):
                for row, cell in enumerate(cells):
                    walk.python(_fold(key), cell, row, -1)
            else:
                walk.arrow(_fold(key), cells, rows, np.full(len(rows), -1))
        numbers, columns = walk.by_role(len(rows))
        headed = {role for key in part.columns for role in paths.of(_fold(key))[0]}
        lines = np.asarray(part.lines, np.int64)[numbers]
        yield Records(Table(part.text, lines, columns, part.separator), numbers, headed)


def json_table(text: Text) -> Table:
    """Its one column has no name, and holds the records. The instructions of a bulk request are left out."""
    rows = [(line, each) for line, each in json_records(text) if list(each) not in (["index"], ["create"])]
    return Table.of(text, [""], rows)


def _text(file: File, paths: Paths) -> Iterator[Table]:
    blocks = read_blocks(file.source, name=file.name)
    try:
        head = next(blocks)
    except NoData:
        return
    if is_json(head):
        yield from map(json_table, chain([head], blocks) if is_json_lines(head) else [joined([head, *blocks])])
    elif _is_snowplow(head):
        yield from map(_snowplow_table, chain([head], blocks))
    else:
        words = re.split(rb"[,;\t|\n]", b"\n".join(head.content[:100_000].split(b"\n")[:HEADER_WITHIN]))
        names = {name: [name] for word in words if paths.matters(name := fold(word.decode(errors="ignore")))}
        if not isinstance(layout := find_layout(head, Wanted(names)), Csv):
            raise head.error(None, "needs a header that names its columns, such as search_id, item, position and time")
        yield from in_blocks(head, blocks, replace(layout, headings=paths.choose(head, layout.header)))


def _is_snowplow(head: Text) -> bool:
    fields = head.content.lstrip(b"\n").partition(b"\n")[0].split(b"\t")
    return len(fields) == _SNOWPLOW_WIDTH and fields[_SNOWPLOW["collector_tstamp"]][:1].isdigit()


def _snowplow_table(text: Text) -> Table:
    rows = []
    for line, content in enumerate(text.content.decode().split("\n"), text.first_line):
        if len(fields := content.split("\t")) == _SNOWPLOW_WIDTH:
            rows.append((line, *(fields[place] for place in _SNOWPLOW.values())))
        elif content.strip():
            raise text.error(line, f"{len(fields)} fields, where an enriched event of Snowplow has {_SNOWPLOW_WIDTH}")
    return Table.of(text, list(_SNOWPLOW), rows)


class _Leaf(Struct, frozen=True):
    """The cells at one path. Each has its record's row, and a number for the entry of a list that it is in, or -1."""

    path: str
    cells: pa.Array
    rows: Indexes
    entries: Indexes


class _Walk:
    def __init__(self, paths: Paths) -> None:
        self._paths, self._leaves, self._entries, self._lists = paths, list[_Leaf](), count(), count(1)
        self._cells = defaultdict[str, list[tuple[str, int, int]]](list)

    def python(self, path: str, value: Any, row: int, entry: int) -> None:
        ranks, holds = self._paths.of(path)
        if isinstance(value, str) and holds and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict):
            if holds:
                for key, each in value.items():
                    if any(self._paths.of(inner := path + _fold(key))):
                        self.python(inner, each, row, entry)
            if schema := "schema" in value and re.match(r"iglu:(.+)/jsonschema/(\d+)", str(value["schema"])):
                # Snowplow's warehouses name the column after the schema.
                self.python(path.removesuffix("data") + _fold(schema[1] + schema[2]), value.get("data"), row, entry)
        elif isinstance(value, list):
            for each in value:
                if isinstance(each, dict) and each.keys() == {"key", "value"}:
                    given = each["value"]
                    if isinstance(given, dict) and given.keys() & _TYPED:
                        given = next((given[name] for name in _TYPED if given.get(name) is not None), None)
                    self.python(path + _fold(str(each["key"])), given, row, entry)
                else:
                    self.python(path, each, row, next(self._entries) if entry < 0 else entry)
        elif ranks and value is not None and value == value:
            whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
            text = str(int(value) if whole else value)
            self._cells[path].append((text if text.isascii() else text.encode(errors="replace").decode(), row, entry))

    def arrow(self, path: str, column: pa.Array, rows: Indexes, entries: Indexes) -> None:
        ranks, holds = self._paths.of(path)
        if not (ranks or holds) or column.null_count == len(column):
            return
        column = plain(column)
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        if pa.types.is_map(column.type):
            column = column.cast(pa.list_(pa.struct({"key": column.type.key_type, "value": column.type.item_type})))
        if pa.types.is_struct(column.type):
            for field, inner in zip(column.type, column.flatten()) if holds else ():
                self.arrow(path + _fold(field.name), inner, rows, entries)
        elif pa.types.is_nested(column.type):
            inner, parents = column.flatten(), np.asarray(pc.list_parent_indices(column))
            rows, entries = rows[parents], entries[parents]
            if pa.types.is_struct(inner.type) and {field.name for field in inner.type} == {"key", "value"}:
                self._pairs(path, inner, rows, entries)
            else:
                own = (next(self._lists) << 32) + np.arange(len(inner))
                self.arrow(path, inner, rows, np.where(entries < 0, own, entries))
        elif holds and pc.any(pc.match_substring_regex(_as_text(column), r"^[{\[]")).as_py():
            for cell, row, entry in zip(column.to_pylist(), rows.tolist(), entries.tolist()):
                self.python(path, cell, row, entry)
        elif ranks:
            self._add(path, _as_text(column), rows, entries)

    def _pairs(self, path: str, pairs: pa.Array, rows: Indexes, entries: Indexes) -> None:
        keys, values = pc.struct_field(pairs, "key").dictionary_encode(), pc.struct_field(pairs, "value")
        codes = np.asarray(keys.indices.fill_null(-1))
        typed = [name for name in _TYPED if pa.types.is_struct(values.type) and name in values.type.names]
        for code, key in enumerate(keys.dictionary.to_pylist()):
            if any(self._paths.of(inner := path + _fold(str(key)))):
                given = values.take(at := np.flatnonzero(codes == code))
                given = pc.coalesce(*(_as_text(pc.struct_field(given, name)) for name in typed)) if typed else given
                self.arrow(inner, given, rows[at], entries[at])

    def _add(self, path: str, cells: pa.Array, rows: Indexes, entries: Indexes) -> None:
        filled = np.asarray(pc.and_(cells.is_valid(), pc.invert(pc.is_in(cells, _GAPS))))
        self._leaves.append(_Leaf(path, cells.filter(filled), rows[filled], entries[filled]))

    def by_role(self, records: int) -> tuple[Indexes, dict[str, pa.Array]]:
        """The record of each row, and the columns. What stands beside an item in a list belongs to that item alone."""
        for path, found in self._cells.items():
            cells, *places = zip(*found)
            self._add(path, pa.array(cells, pa.string()), np.array(places[0]), np.array(places[1]))
        items, has_item, slots = self._ranked("item"), np.zeros(records, bool), []
        for leaf in items:
            slots.append(np.stack([leaf.rows, leaf.entries])[:, ~has_item[leaf.rows]])
            has_item[leaf.rows] = True
        others = np.flatnonzero(~has_item)
        unsorted = np.hstack([*slots, np.stack([others, np.full(len(others), -1)])])
        rows, entries = unsorted[:, np.argsort(unsorted[0], kind="stable")]
        listed = pa.array(np.concatenate([[-2], *(leaf.entries[leaf.entries >= 0] for leaf in items)]))

        def spread(leaf: _Leaf) -> pa.Array:
            if np.array_equal(leaf.rows, rows) and (np.array_equal(leaf.entries, entries) or (leaf.entries < 0).all()):
                return leaf.cells  # the usual column, at once
            is_own, places = np.asarray(pc.is_in(leaf.entries, listed)), np.full(records, -1)
            shared, own = np.flatnonzero(~is_own)[::-1], np.flatnonzero(is_own)
            places[leaf.rows[shared]] = shared  # the first wins
            of_item = leaf.cells.take(own).take(pc.index_in(entries, pa.array(leaf.entries[own])))
            return pc.coalesce(of_item, leaf.cells.take(pa.array(places[rows], mask=places[rows] < 0)))

        nothing = pa.nulls(len(rows), pa.string())
        return rows, {role: pc.coalesce(*map(spread, self._ranked(role)), nothing) for role in self._paths.roles}

    def _ranked(self, role: str) -> list[_Leaf]:
        fitting = (leaf for leaf in self._leaves if role in self._paths.of(leaf.path)[0])
        return sorted(fitting, key=lambda leaf: (self._paths.of(leaf.path)[0][role], leaf.path))


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column).cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        return pc.coalesce(pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.string()), column.cast(pa.string()))
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))  # in UTC, and far quicker to spell without a zone
    return column.cast(pa.string())
