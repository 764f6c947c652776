"""LETOR and RankLib (SVMlight with query ids): ``2 qid:7 1:0.5 3:0.25 # docid = a``, or ``2 qid:7 # a``."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec

from interleave.readers.cells import number
from interleave.readers.formats import file_format
from interleave.readers.layouts import Layout
from interleave.readers.table import Table
from interleave.readers.text import Source, Text, read_text
from interleave.readers.values import Judgments

_NAMED = re.compile(r'\bdoc_?id\s*[=:]\s*(?:"([^"]+)"|(\S+))', re.IGNORECASE)
_FIRST = re.compile(r'[\s#]*(?:"([^"]+)"|([^\s#]\S*))')


class LetorDocument(msgspec.Struct, frozen=True):
    item: str
    """The comment's ``docid``, or else its first word. Without a comment, ``query-n`` for the query's n-th line."""
    grade: float
    features: dict[int, float]
    """By the file's own feature numbers. One that is absent is 0."""


class Letor(dict[str, list[LetorDocument]]):
    """{query: [document, ...]} in the file's order."""

    def judgments(self) -> Judgments:
        """{query: {item: grade}}"""
        return {query: {document.item: document.grade for document in documents} for query, documents in self.items()}

    def scores(self, weights: Mapping[int, float]) -> dict[str, dict[str, float]]:
        """The run of a linear ranker; ``{25: 1}`` ranks by feature 25."""
        return {
            query: {
                document.item: sum(weight * document.features.get(feature, 0.0) for feature, weight in weights.items())
                for document in documents
            }
            for query, documents in self.items()
        }


def read_letor(source: Source, limit: int | None = None) -> Letor:
    """Read a LETOR or RankLib file.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        {query: [document, ...]} with grades and features.
    """
    text = read_text(source, limit)
    queries: dict[str, dict[str, LetorDocument]] = {}
    for line, query, item, grade, features in _rows(text):
        if item in (documents := queries.setdefault(query, {})):
            raise text.error(line, f"item {item!r:.60} is listed twice for {query!r:.60}; a comment names the item")
        documents[item] = LetorDocument(item, number(text, line, "grade", grade), features)
    return Letor({query: list(documents.values()) for query, documents in queries.items()})


@file_format("LETOR", "judgments")
def judgments(head: Text) -> Layout | None:
    return _table if re.match(r'[^\s{\["]+\s+qid:\S+(\s+[0-9]+:|\s*(#|$))', head.start(), re.IGNORECASE) else None


def _table(text: Text) -> Table:
    return Table.of(text, ("query", "item", "grade"), [row[:4] for row in _rows(text)])


def _rows(text: Text) -> Iterator[tuple[int, str, str, str, dict[int, float]]]:
    seen: Counter[str] = Counter()
    for line, content in text.lines():
        data, _, comment = content.partition("#")
        grade, *fields = data.split()
        if not fields or not fields[0].lower().startswith("qid:") or not (query := fields[0][4:]):
            raise text.error(line, "expected a grade and then a query, as in '2 qid:7 1:0.5'")
        seen[query] += 1
        name = _NAMED.search(comment) or _FIRST.match(comment)
        item = name[1] or name[2] if name else f"{query}-{seen[query]}"
        yield line, query, item, grade, _features(text, line, fields[1:])


def _features(text: Text, line: int, fields: list[str]) -> dict[int, float]:
    features: dict[int, float] = {}
    for field in fields:
        key, _, spelled = field.partition(":")
        try:
            feature, value = int(key), float(spelled)
        except ValueError:
            raise text.error(line, f"{field!r:.60} is not a feature like 3:0.25") from None
        if not math.isfinite(value):
            raise text.error(line, f"feature {feature} is {spelled:.60}, which is not a finite number")
        if feature in features:
            raise text.error(line, f"feature {feature} is given twice")
        features[feature] = value
    return features
