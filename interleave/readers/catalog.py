"""Catalogs: a row for each item, with any of genres, a vector and popularity."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import msgspec

from interleave.base.errors import InputError
from interleave.readers.cells import caseless, no_value, number
from interleave.readers.headings import Wanted
from interleave.readers.pairs import ITEM, ITEM_IDS
from interleave.readers.reading import read_tables
from interleave.readers.text import Source, Text
from interleave.readers.values import as_items, as_numbers, by_id

_COLUMNS = {
    "item": (*ITEM_IDS, "id", *ITEM),  # beside an id, a column such as "product" is a name
    "genres": ("genres", "genre", "categories", "category", "tags"),
    "vector": ("vector", "embedding", "features"),
    "popularity": ("popularity", "count", "interactions"),
}
_TITLES = ("title", "name", "producttitle", "productname", "itemtitle", "itemname", "headline", "label")
# What shows that a file is about pairs. A catalog may name each item's seller or topic, and its rating.
_OF_PAIRS = {
    "query": ("query", "qid", "queryid", "querytext"),
    "user": ("user", "userid", "topic", "topicid"),
    "grade": ("grade", "relevance", "rating", "label", "escilabel", "rel", "judgment", "judgement", "score", "rank"),
}
_NO_GENRE = ("", "(no genres listed)")  # the second is MovieLens's


class Catalog(msgspec.Struct, frozen=True, dict=True):
    """Make one with `Catalog.of` or `read_catalog`. An item is absent from a mapping that says nothing about it."""

    items: frozenset[str]
    genres: dict[str, frozenset[str]]
    vectors: dict[str, tuple[float, ...]]
    popularity: dict[str, float]

    @classmethod
    def of(
        cls,
        items: Iterable[Any] = (),
        *,
        genres: Mapping[Any, Collection[str]] | None = None,
        vectors: Mapping[Any, Sequence[float]] | None = None,
        popularity: Mapping[Any, float] | None = None,
    ) -> Self:
        """The catalog of every item named in any argument.

        Args:
            items: Ids of which nothing else need be known.
            genres: By item.
            vectors: By item, its features.
            popularity: By item, such as its number of purchases.
        """
        sets = {
            item: frozenset(as_items(names, f"the genres of item {item!r}"))
            for item, names in by_id(genres or {}, "the genres").items()
        }
        points = {item: _point(item, vector) for item, vector in by_id(vectors or {}, "the vectors").items()}
        if len(lengths := set(map(len, points.values()))) > 1:
            raise InputError(f"the vectors differ in length, from {min(lengths)} to {max(lengths)}")
        counts = as_numbers(popularity or {}, "the popularity", finite=True)
        for item, count in counts.items():
            if count < 0:
                raise InputError(f"item {item!r} has a negative popularity")
        return cls(
            frozenset([*as_items(items, "the catalog"), *sets, *points, *counts]),
            {item: names for item, names in sets.items() if names},
            {item: point for item, point in points.items() if any(point)},
            dict(counts),
        )

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def descending_popularity(self) -> list[float]:
        return sorted(self.popularity.values(), reverse=True)

    @cached_property
    def total_popularity(self) -> float:
        return sum(self.descending_popularity)

    @cached_property
    def least_popularity(self) -> float:
        """The smallest popularity above 0."""
        return min(filter(None, self.descending_popularity))


def _point(item: str, values: Sequence[float]) -> tuple[float, ...]:
    try:
        if math.isfinite(math.hypot(*values)):
            return tuple(map(float, values))
    except (TypeError, OverflowError):
        pass
    raise InputError(f"the vector of item {item!r} must be a list of finite numbers")


def read_catalog(source: Source, limit: int | None = None) -> Catalog:
    """Read a catalog from a table.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        The items, with what the file says of them.
    """
    items: dict[str, tuple[Text, int]] = {}
    genres, vectors, popularity = {}, dict[str, list[float]](), {}
    for table in read_tables(source, Wanted(_COLUMNS | _OF_PAIRS, ["item"]), limit):
        if table.columns.keys() >= {"query", "grade"} or table.columns.keys() == {"user", "item", "grade"}:
            cause = "grades items for each query or user, as judgments do; a catalog has one row for each item"
            raise table.text.error(None, cause)
        text, counts = table.text, table.optional_numbers("popularity")
        for line, item, names, vector, count in zip(
            table.lines, table.ids("item").to_pylist(), table.cells("genres"), table.cells("vector"), counts
        ):
            if item in items:
                file, first = items[item]
                elsewhere = f" of {file.name}" if file.name != text.name else ""
                raise text.error(line, f"item {item!r:.60} is already on line {first}{elsewhere}")
            items[item] = text, line
            if not no_value(names):
                genres[item] = _genres(text, line, names)
            if isinstance(vector, list) or not no_value(vector):
                vectors[item] = _vector(text, line, vector)
                if (length := len(vectors[item])) != (usual := len(next(iter(vectors.values())))):
                    raise text.error(line, f"the vector has {length} numbers, and the first one has {usual}")
            if count is not None:
                if count < 0:
                    raise text.error(line, f"the popularity {count:g} is negative")
                popularity[item] = count
    return Catalog.of(items, genres=genres, vectors=vectors, popularity=popularity)


def _genres(text: Text, line: int, cell: object) -> list[str]:
    if isinstance(cell, str):
        # A data frame writes a list as ['a', 'b']. A bar, where there is one, lets a genre hold a comma.
        cell = [name.strip("[]'\" ") for name in re.split(r"\|" if "|" in cell else "[,;]", cell)]
    if not isinstance(cell, list) or not all(isinstance(name, str | int) for name in cell):
        raise text.error(line, f"the genres {cell!r:.60} are not a list of names")
    return [genre for name in cell if (genre := caseless(name)) not in _NO_GENRE]


def _vector(text: Text, line: int, cell: object) -> list[float]:
    if isinstance(cell, str):
        inner = cell.strip("[]() ")
        # Split on one mark only, so that decimal commas between bars or spaces are refused and not read as two numbers.
        marks = (mark for mark in ("|", ";", ", ") if mark in inner)
        cell = inner.split(next(marks, "," if len(inner.split()) == 1 else None))
    if not isinstance(cell, list):
        raise text.error(line, f"the vector {cell!r:.60} is not a list of numbers")
    with suppress(msgspec.ValidationError):  # quick for long embeddings; the line below finds what is wrong
        if math.isfinite(sum(vector := msgspec.convert(cell, list[float], strict=False))):
            return vector
    return [number(text, line, "vector's value", value) for value in cell]


def read_titles(source: Source) -> dict[str, str]:
    """By item, as far as the catalog has them."""
    wanted = Wanted({"item": _COLUMNS["item"], "title": _TITLES}, ["item"])
    return {
        item: str(title)
        for table in read_tables(source, wanted, None)
        for item, title in zip(table.ids("item").to_pylist(), table.cells("title"))
        if title not in (None, "")
    }
