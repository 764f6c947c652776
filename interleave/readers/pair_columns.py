"""A run, or judgments, as numpy columns with a row for each pair of a query and an item."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
from msgspec import Struct

from interleave.readers.id_arrays import (
    Column,
    concatenated,
    cut,
    decoded,
    edges,
    encoded,
    falling_within,
    grouped,
    repeats,
)
from interleave.readers.table import Block, Table
from interleave.readers.text import Text


class PairColumns(Struct, frozen=True):
    """The rows of a query stand together, and the queries in the order of their numbers."""

    numbers: dict[str, int]
    """Each query's number, from 0."""
    bounds: Column
    """Where each query's rows start, and where the last one's end."""
    items: Column
    values: Column

    @classmethod
    def of(cls, by_query: Mapping[str, Mapping[str, float]]) -> "PairColumns":
        each = by_query.values()
        return cls(
            {query: number for number, query in enumerate(by_query)},
            np.cumsum([0, *map(len, each)]),
            encoded(list(chain.from_iterable(each))),
            np.fromiter(chain.from_iterable(values.values() for values in each), float),
        )

    def queries(self) -> Column:
        """The number of each row's query."""
        return np.repeat(np.arange(len(self.numbers), dtype=np.int32), np.diff(self.bounds))

    def items_of(self, query: str) -> list[str]:
        return decoded(self.items[self._rows(query)])

    def values_of(self, query: str) -> dict[str, float]:
        rows = self._rows(query)
        return dict(zip(decoded(self.items[rows]), self.values[rows].tolist()))

    def ranked(self, *, lowest_first: bool) -> "PairColumns":
        """In the order of `values.ranked`: within each query by value, and equal values by descending id."""
        items, values = self.items, self.values
        same_query = np.ones(len(values) - 1, bool)  # as the next row
        same_query[self.bounds[1:-1] - 1] = False
        if (same_query & (values[1:] < values[:-1] if lowest_first else values[1:] > values[:-1])).any():
            order = grouped(self.queries(), np.argsort(values if lowest_first else -values))
            items, values = items[order], values[order]
        items = falling_within(items, same_query & (values[1:] == values[:-1]))
        return PairColumns(self.numbers, self.bounds, items, values)

    def _rows(self, query: str) -> slice:
        number = self.numbers[query]
        return slice(self.bounds[number], self.bounds[number + 1])


def read_pair_columns(parts: Iterable[tuple[Table | Block, str]], *, may_repeat: bool) -> PairColumns | None:
    """From each part and the role of its numbers. With `may_repeat`, an item may come again with the same value."""
    numbers: dict[bytes, int] = {}
    places, query_parts, item_parts, value_parts = [], [], [], []
    for part, role in parts:
        queries, items, values = _columns(part, role)
        places.append(zip(repeat(Text(part.text.name, b"")), part.lines))
        query_parts.append(_numbered(queries, numbers))
        item_parts.append(items)
        value_parts.append(values)
    if not numbers:
        return None
    queries, items, values = np.concatenate(query_parts), concatenated(item_parts), np.concatenate(value_parts)
    del query_parts, item_parts, value_parts
    names = list(map(bytes.decode, numbers))

    earlier, later = repeats(queries, items)
    if len(later):
        wrong = np.flatnonzero(values[earlier] != values[later]) if may_repeat else np.arange(len(later))
        if len(wrong):
            first = wrong[later[wrong].argmin()]
            before, row = earlier[first], later[first]
            file, line = next(islice(chain.from_iterable(places), row, None))
            item, query = items[row].decode(), names[queries[row]]
            detail = f", with {values[before]:g} and {values[row]:g}" if may_repeat else ""
            raise file.error(line, f"item {item!r:.60} is listed twice for {query!r:.60}{detail}")
        queries, items, values = (np.delete(column, later) for column in (queries, items, values))
    if (queries[1:] < queries[:-1]).any():
        order = grouped(queries, np.arange(len(queries)))
        queries, items, values = queries[order], items[order], values[order]
    bounds = np.searchsorted(queries, np.arange(len(names) + 1, dtype=queries.dtype))
    return PairColumns(dict(zip(names, range(len(names)))), bounds, items, values)


def _columns(part: Table | Block, role: str) -> tuple[Column, Column, Column]:
    if isinstance(part, Table):
        queries, items = part.ids("query", "user" if role == "rating" else None), part.ids("item")
        return encoded(queries), encoded(items), np.array(part.numbers(role, finite=role != "score"), float)
    return _ids(part.columns["query"]), _ids(part.columns["item"]), np.from_dlpack(part.columns[role])


def _ids(texts: Any) -> Column:
    bounds = edges(texts)
    return cut(texts.buffers()[2].to_pybytes(), bounds[:-1], bounds[1:])


def _numbered(ids: Column, numbers: dict[bytes, int]) -> Column:
    """Each id's number. One that is new gets the next."""
    comparable = ids.view(np.uint64) if ids.dtype == "S8" else ids
    starts = np.flatnonzero(np.append(len(ids) > 0, comparable[1:] != comparable[:-1]))
    found = [numbers.setdefault(each, len(numbers)) for each in ids[starts].tolist()]
    return np.repeat(np.array(found, np.int32), np.diff(starts, append=len(ids)))
