"""Judgment lists of OpenSearch's Search Relevance Workbench."""

from collections.abc import Iterator
from typing import Any

import msgspec

from interleave.readers.formats import file_format
from interleave.readers.headings import Wanted
from interleave.readers.json_records import is_json, json_records
from interleave.readers.layouts import Json, Layout
from interleave.readers.table import Table
from interleave.readers.text import Text

_RATINGS = Json(Wanted({"query": ("query",), "item": ("docid",), "grade": ("rating",)}, ("query", "item", "grade")))


class _Query(msgspec.Struct):
    query: Any
    ratings: list[dict[str, Any]] | None = None


class _List(msgspec.Struct, rename="camel"):
    judgment_ratings: list[_Query]


@file_format("OpenSearch judgment list", "judgments")
def judgment_list(head: Text) -> Layout | None:
    return _table if b'"judgmentRatings"' in head.content and is_json(head) else None


def _table(text: Text) -> Table:
    return _RATINGS.table(text, _ratings(text))


def _ratings(text: Text) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, record in json_records(text):
        try:
            queries = msgspec.convert(record, _List).judgment_ratings
        except msgspec.ValidationError as error:
            raise text.error(line, f"not a judgment list: {error}") from None
        for each in queries:
            for rating in each.ratings or [{"docId": None, "rating": None}]:
                yield line, {"query": each.query, **rating}
