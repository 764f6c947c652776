"""Runs, judgments and ratings: a number for each pair of a query and an item."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from interleave.readers.formats import Holds, recognise, trec
from interleave.readers.grades import Grades, parse_grades, rated
from interleave.readers.reading import by_header, no_rows, read_parts, read_tables, text_of
from interleave.readers.table import Block, Columns, Csv, Json, Layout, Table, Wanted, find_layout, headings
from interleave.readers.text import Source, Text
from interleave.readers.values import Judgments, PackedJudgments, PackedRun, Rankings, RatedJudgments

if TYPE_CHECKING:
    from interleave.readers.pair_columns import PairColumns

QUERY = ("query", "qid", "queryid", "user", "userid", "querytext", "topic", "topicid")
ITEM_IDS = (
    *("item", "itemid", "docid", "docno", "documentid", "corpusid"),
    *("productid", "movieid", "objectid", "pid", "sku"),
)
ITEM = (*ITEM_IDS, "doc", "document", "product", "movie")
_GRADE = ("grade", "relevance", "rating", "label", "escilabel", "rel", "judgment", "judgement", "score")
_SCORE = ("score", "prediction", "predicted", "estimate")
_JUDGMENTS = {"query": QUERY, "item": ITEM, "grade": _GRADE, "attraction": ("attraction",)}
_RUN = {"query": QUERY, "item": ITEM, "score": _SCORE, "rank": ("rank", "position")}
_RATINGS = {"query": ("user", "userid", *QUERY), "item": ITEM, "rating": ("rating", *_GRADE)}
_PAIR = ("query", "item")


def read_judgments(source: Source, limit: int | None = None, grades: Grades | None = None) -> RatedJudgments:
    """Read a table, TREC qrels, LETOR, RankLib or an OpenSearch judgment list.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.
        grades: Maps words to grades.

    Returns:
        {query: {item: grade}}, whose `unrated` counts the rows that have no grade.
    """
    return _unpacked(_graded(source, limit, _JUDGMENTS, "judgments", "grade", grades))


def read_packed_judgments(
    source: Source, limit: int | None = None, grades: Grades | None = None
) -> Mapping[str, dict[str, float]]:
    """`read_judgments` for large files.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.
        grades: Maps words to grades.

    Returns:
        A {query: {item: grade}} to be read only, which takes far less memory and is scored sooner.
    """
    return _graded(source, limit, _JUDGMENTS, "judgments", "grade", grades)


def read_ratings(source: Source, limit: int | None = None, grades: Grades | None = None) -> RatedJudgments:
    """Read a table of ratings.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.
        grades: Maps words to grades.

    Returns:
        {user: {item: rating}}, whose `unrated` counts the rows that have no rating.
    """
    return _unpacked(_graded(source, limit, _RATINGS, None, "rating", grades))


def read_history(source: Source, limit: int | None = None) -> Rankings:
    """Read a table of what each user has had. A file of ratings will do.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        {user: [item, ...]}
    """
    tables = read_tables(source, Wanted({"user": _RATINGS["query"], "item": ITEM}, ("user", "item")), limit)
    history: Rankings = {}
    for user, item in dict.fromkeys(pair for table in tables for pair in zip(table.ids("user"), table.ids("item"))):
        history.setdefault(user, []).append(item)
    return history


def read_run(source: Source, limit: int | None = None) -> Rankings:
    """Read a table, a TREC run or an MS MARCO run.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        {query: [item, ...]} in trec_eval's order.
    """
    return dict(read_packed_run(source, limit))


def read_packed_run(source: Source, limit: int | None = None) -> Mapping[str, list[str]]:
    """`read_run` for large files.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        A {query: [item, ...]} to be read only, which takes far less memory and is scored sooner.
    """
    role, pairs = _run(source, limit, ("score", "rank"))
    return PackedRun(pairs.ranked(lowest_first=role == "rank"))


def read_scores(source: Source, limit: int | None = None) -> dict[str, dict[str, float]]:
    """Read the scores in a file that `read_run` reads.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        {query: {item: score}}
    """
    pairs = _run(source, limit, ("score",))[1]
    return {query: pairs.values_of(query) for query in pairs.numbers}


def judgments_file(judgments: Judgments) -> bytes:
    """JSON Lines that `read_judgments` reads back."""
    rows = [{"query": q, "item": item, "grade": grade} for q, each in judgments.items() for item, grade in each.items()]
    return msgspec.json.Encoder().encode_lines(rows)


def _parts(
    source: Source, limit: int | None, columns: Columns, holds: Holds | None, quick: bool
) -> Iterator[Table | Block]:
    required, numbers = _PAIR if holds == "run" else tuple(columns)[:3], columns.keys() - _PAIR
    wanted = Wanted(columns, required, numbers, arrow=quick)
    return read_parts(source, wanted, limit, partial(_layout, holds) if holds else by_header)


def _layout(holds: Holds, head: Text, wanted: Wanted) -> Layout:
    layout: Layout | None = find_layout(head, wanted.columns, wanted.required)
    if not isinstance(layout, Csv):
        is_table = isinstance(layout, Json) and layout.fits(head)
        layout = recognise(head, holds) or (None if is_table else recognise(head, holds, plugins=True)) or layout
    if layout is None:
        raise _unknown_format(head, wanted.columns, wanted.required, holds)
    return layout


def _unknown_format(head: Text, columns: Columns, needed: Sequence[str], holds: Holds) -> Exception:
    line, content = next(head.lines())
    for absent in needed:
        if isinstance(header := find_layout(head, columns, [role for role in needed if role != absent]), Csv):
            return head.error(header.header_line, f"the header has no column for {headings(columns, [absent])}")
    wanted = f"{headings(columns, _PAIR)}, and score or rank" if holds == "run" else headings(columns, needed)
    mismatch = (trec.RUN if holds == "run" else trec.QRELS).mismatch(content)
    return head.error(line, f"{mismatch}; a table needs a header with {wanted}")


def _graded(
    source: Source, limit: int | None, columns: Columns, holds: Holds | None, role: str, grades: Grades | None
) -> RatedJudgments | PackedJudgments:
    parts = _parts(source, limit, columns, holds, quick=not grades)
    scale, unrated, from_clicks, in_text = parse_grades(grades or {}), 0, False, False

    def rated_parts() -> Iterator[tuple[Table | Block, str]]:
        nonlocal unrated, from_clicks, in_text
        for part in parts:
            from_clicks, in_text = "attraction" in part.columns, bool(part.text.content)
            if isinstance(part, Table):
                rows, part = len(part.lines), rated(part, role, scale)
                unrated += rows - len(part.lines)
            yield part, role

    pairs = _gathered(rated_parts(), may_repeat=True)
    if not pairs:
        raise text_of(source).error(None, f"no row has a {role}") if unrated else no_rows(source)
    judgments: RatedJudgments | PackedJudgments = PackedJudgments(pairs)
    if from_clicks and in_text:
        judgments = RatedJudgments(
            {_unquoted(query): dict(zip(map(_unquoted, each), each.values())) for query, each in judgments.items()}
        )
    judgments.unrated, judgments.from_clicks = unrated, from_clicks
    return judgments


def _unquoted(id: str) -> str:
    """`interleave judgments` writes an id as JSON where a spreadsheet would run it or change it."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(id, type=str) if id.startswith('"') else id
    return id


def _unpacked(judgments: RatedJudgments | PackedJudgments) -> RatedJudgments:
    unpacked = RatedJudgments(judgments)
    unpacked.unrated, unpacked.from_clicks = judgments.unrated, judgments.from_clicks
    return unpacked


def _run(source: Source, limit: int | None, roles: Sequence[str]) -> "tuple[str, PairColumns]":
    """The first of the roles that the file has, and its values."""
    wanted = " or ".join(headings(_RUN, [role]) for role in roles)
    parts = _parts(source, limit, _RUN, "run", quick=True)

    def scored_parts() -> Iterator[tuple[Table | Block, str]]:
        nonlocal roles
        for part in parts:
            if not (roles := [role for role in roles if role in part.columns][:1]):
                raise part.text.error(None, f"no column for {wanted}")
            yield part, roles[0]

    if not (pairs := _gathered(scored_parts(), may_repeat=False)):
        raise no_rows(source)
    return roles[0], pairs


def _gathered(parts: Iterator[tuple[Table | Block, str]], *, may_repeat: bool) -> "PairColumns | None":
    from interleave.readers.pair_columns import read_pair_columns  # the metrics' names are wanted without numpy

    return read_pair_columns(parts, may_repeat=may_repeat)
