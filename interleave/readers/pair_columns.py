"""A run, or judgments, as columns with a row for each pair of a query and an item."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from interleave.readers.arrays import Column, from_numpy, to_numpy
from interleave.readers.table import Table
from interleave.readers.text import Text

_ROWS_AT_ONCE = 16_384  # a hash table of so many ids stays in the processor's cache


class PairColumns(Struct, frozen=True):
    """The rows of a query stand together, and the queries in the order of their numbers."""

    numbers: dict[str, int]
    """Each query's number, from 0."""
    bounds: Column
    """Where each query's rows start, and where the last one's end."""
    items: pa.Array
    values: Column

    def queries(self) -> Column:
        """The number of each row's query."""
        return np.repeat(np.arange(len(self.numbers), dtype=np.int32), np.diff(self.bounds))

    def items_of(self, query: str) -> list[str]:
        return list(self.items[self._rows(query)].to_pylist())

    def values_of(self, query: str) -> dict[str, float]:
        return dict(zip(self.items_of(query), self.values[self._rows(query)].tolist()))

    def ranked(self, *, lowest_first: bool) -> "PairColumns":
        """In the order of `values.ranked`: within each query by value, and equal values by descending id."""
        queries, values = self.queries(), -self.values if lowest_first else self.values
        # Most queries come in that order already.
        is_unsorted = np.zeros(len(self.numbers), bool)
        is_unsorted[queries[1:][(values[1:] >= values[:-1]) & (queries[1:] == queries[:-1])]] = True
        rows, order = np.flatnonzero(is_unsorted[queries]), np.arange(len(queries))
        columns = [from_numpy(queries[rows]), from_numpy(values[rows]), self.items.take(from_numpy(rows))]
        keys = [("query", "ascending"), ("value", "descending"), ("item", "descending")]
        order[rows] = rows[to_numpy(pc.sort_indices(pa.record_batch(columns, [key for key, _ in keys]), keys))]
        return PairColumns(self.numbers, self.bounds, self.items.take(from_numpy(order)), self.values[order])

    def shared_with(self, other: "PairColumns") -> Column:
        """The rows whose pair the other has too, in order, and its row for each."""
        numbers = np.fromiter(map(self.numbers.get, other.numbers, repeat(-1)), np.int32)
        their_queries, queries = numbers[other.queries()], self.queries()
        their_rows = np.argsort(their_queries, kind="stable")
        their_queries, their_items = their_queries[their_rows], other.items.take(from_numpy(their_rows))
        shared = [np.empty((2, 0), int)]
        for start, end in _slices(queries):
            first, last = np.searchsorted(their_queries, np.array([queries[start], queries[end - 1] + 1], np.int32))
            coded = their_items[first:last].dictionary_encode()
            codes = pc.index_in(self.items[start:end], coded.dictionary.cast(self.items.type))
            rows = start + np.flatnonzero(to_numpy(codes.is_valid()))
            ours = _keys(queries[rows], to_numpy(codes.drop_null()))
            theirs = _keys(their_queries[first:last], to_numpy(coded.indices))
            _, mine, its = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
            shared.append(np.stack([rows[mine], their_rows[first + its]])[:, mine.argsort()])
        return np.hstack(shared)

    def _rows(self, query: str) -> slice:
        number = self.numbers[query]
        return slice(self.bounds[number], self.bounds[number + 1])


def read_pair_columns(tables: Iterable[tuple[Table, str, str]], *, may_repeat: bool) -> PairColumns:
    """From each table, with the roles of its queries and its numbers.

    With `may_repeat`, an item may come again with the same value.
    """
    numbers: dict[str, int] = {}
    places, query_parts, item_parts, value_parts = [], [], [], []
    for table, query_role, role in tables:
        coded = table.ids(query_role).dictionary_encode()
        known = [numbers.setdefault(query, len(numbers)) for query in coded.dictionary.to_pylist()]
        query_parts.append(np.array(known, np.int32)[to_numpy(coded.indices)])
        item_parts.append(table.ids("item"))
        value_parts.append(table.numbers(role, finite=role != "score"))
        places.append(zip(repeat(Text(table.text.name, b"")), table.lines))
    if sum(part.nbytes for part in item_parts) >= 2**31:  # more than an array of plain strings holds
        item_parts = [part.cast(pa.large_string()) for part in item_parts]
    queries, items, values = np.concatenate(query_parts), pa.concat_arrays(item_parts), np.concatenate(value_parts)
    del query_parts, item_parts, value_parts

    rows: Column | range = range(len(queries))  # as they stand in the files
    if (queries[1:] < queries[:-1]).any():
        rows = np.argsort(queries, kind="stable")
        queries, items, values = queries[rows], items.take(from_numpy(rows)), values[rows]
    earlier, later = np.hstack([np.empty((2, 0), int), *_repeats(queries, items)])
    if len(wrong := np.flatnonzero((values[earlier] != values[later]) | (not may_repeat))):
        first = min(wrong, key=lambda at: rows[later[at]])
        before, row = earlier[first], later[first]
        file, line = next(islice(chain.from_iterable(places), rows[row], None))
        item, query = items[row].as_py(), list(numbers)[queries[row]]
        detail = f", with {values[before]:g} and {values[row]:g}" if may_repeat else ""
        raise file.error(line, f"item {item!r:.60} is listed twice for {query!r:.60}{detail}")
    if len(later):
        kept = np.delete(np.arange(len(queries)), later)
        queries, items, values = queries[kept], items.take(from_numpy(kept)), values[kept]
    return PairColumns(numbers, np.searchsorted(queries, np.arange(len(numbers) + 1, dtype=np.int32)), items, values)


def _keys(queries: Column, item_codes: Column) -> Column:
    """One whole number for each pair."""
    keys: Column = queries.astype(np.int64) << 32 | item_codes
    return keys


def _slices(queries: Column) -> Iterable[tuple[int, int]]:
    """Where to cut rows that stand by query, so that each query stays whole."""
    starts = dict.fromkeys(np.searchsorted(queries, queries[::_ROWS_AT_ONCE]).tolist())
    return pairwise([*starts, len(queries)])


def _repeats(queries: Column, items: pa.Array) -> Iterator[Column]:
    """Of rows that stand by query: those whose item comes again in their query, and where it next does."""
    for start, end in _slices(queries):
        codes = to_numpy(items[start:end].dictionary_encode().indices)
        rows = np.flatnonzero(np.bincount(codes)[codes] > 1)
        keys = _keys(queries[start + rows], codes[rows])
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(np.diff(keys[order]) == 0)
        yield start + rows[np.stack([order[same], order[same + 1]])]
