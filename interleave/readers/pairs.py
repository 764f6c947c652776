"""Runs, judgments and ratings: a number for each pair of a query and an item."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from interleave.readers.formats import Holds, recognise, trec
from interleave.readers.grades import Grades, parse_grades, rated
from interleave.readers.headings import Wanted
from interleave.readers.layouts import Csv, Json, Layout, find_layout
from interleave.readers.pair_columns import PairColumns, read_pair_columns
from interleave.readers.reading import by_header, read_tables, text_of
from interleave.readers.table import Table
from interleave.readers.text import Source, Text
from interleave.readers.values import Judgments, PackedJudgments, PackedRun, Rankings, RatedJudgments

QUERY = ("query", "qid", "queryid", "user", "userid", "querytext", "topic", "topicid")
ITEM_IDS = (
    *("item", "itemid", "docid", "docno", "documentid", "corpusid"),
    *("productid", "movieid", "objectid", "pid", "sku"),
)
ITEM = (*ITEM_IDS, "doc", "document", "product", "movie")
_GRADE = ("grade", "relevance", "rating", "label", "escilabel", "rel", "judgment", "judgement", "score")
_SCORE = ("score", "prediction", "predicted", "estimate")
_USER = ("user", "userid", *QUERY)
_JUDGMENTS = Wanted(
    {"query": QUERY, "item": ITEM, "grade": _GRADE, "attraction": ("attraction",)}, ("query", "item", "grade")
)
_RUN = Wanted({"query": QUERY, "item": ITEM, "score": _SCORE, "rank": ("rank", "position")}, ("query", "item"))
_RATINGS = Wanted({"user": _USER, "item": ITEM, "rating": ("rating", *_GRADE)}, ("user", "item", "rating"))
_HISTORY = Wanted({"user": _USER, "item": ITEM}, ("user", "item"))


def read_judgments(source: Source, limit: int | None = None, grades: Grades | None = None) -> RatedJudgments:
    """Read a table, TREC qrels, LETOR, RankLib or an OpenSearch judgment list.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.
        grades: Maps words to grades.

    Returns:
        {query: {item: grade}}, whose `unrated` counts the rows that have no grade.
    """
    return _unpacked(_graded(source, limit, _JUDGMENTS, grades))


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
    return _graded(source, limit, _JUDGMENTS, grades)


def read_ratings(source: Source, limit: int | None = None, grades: Grades | None = None) -> RatedJudgments:
    """Read a table of ratings.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.
        grades: Maps words to grades.

    Returns:
        {user: {item: rating}}, whose `unrated` counts the rows that have no rating.
    """
    return _unpacked(_graded(source, limit, _RATINGS, grades))


def read_history(source: Source, limit: int | None = None) -> Rankings:
    """Read a table of what each user has had. A file of ratings will do.

    Args:
        source: A path, or the content as bytes, gzipped or not.
        limit: The most bytes to read, after decompression.

    Returns:
        {user: [item, ...]}
    """
    history: dict[str, dict[str, None]] = {}
    for table in read_tables(source, _HISTORY, limit):
        for user, item in zip(table.ids("user").to_pylist(), table.ids("item").to_pylist()):
            history.setdefault(user, {})[item] = None
    return {user: list(items) for user, items in history.items()}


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


def _layout(holds: Holds, head: Text, wanted: Wanted) -> Layout:
    layout: Layout | None = find_layout(head, wanted)
    if not isinstance(layout, Csv):
        is_table = isinstance(layout, Json) and layout.fits(head)
        layout = recognise(head, holds) or (None if is_table else recognise(head, holds, plugins=True)) or layout
    if layout is None:
        raise _unknown_format(head, wanted, holds)
    return layout


def _unknown_format(head: Text, wanted: Wanted, holds: Holds) -> Exception:
    line, content = next(head.lines())
    for absent in wanted.required:
        others = Wanted(wanted.columns, [role for role in wanted.required if role != absent])
        if isinstance(header := find_layout(head, others), Csv):
            return head.error(header.header_line, f"the header has no column for {wanted.spelled([absent])}")
    needed = wanted.spelled(wanted.required) + (", and score or rank" if holds == "run" else "")
    mismatch = (trec.RUN if holds == "run" else trec.QRELS).mismatch(content)
    return head.error(line, f"{mismatch}; a table needs a header with {needed}")


def _graded(
    source: Source, limit: int | None, wanted: Wanted, grades: Grades | None
) -> RatedJudgments | PackedJudgments:
    query_role, _, role = wanted.required
    layout_of = partial(_layout, "judgments") if wanted is _JUDGMENTS else by_header
    scale, unrated, from_clicks, in_text = parse_grades(grades or {}), 0, False, False

    def rated_tables() -> Iterator[tuple[Table, str, str]]:
        nonlocal unrated, from_clicks, in_text
        for table in read_tables(source, wanted, limit, layout_of):
            from_clicks, in_text = "attraction" in table.columns, bool(table.text.content)
            kept = rated(table, role, scale)
            unrated += len(table) - len(kept)
            yield kept, query_role, role

    pairs = read_pair_columns(rated_tables(), may_repeat=True)
    if not pairs.numbers:
        raise text_of(source).error(None, f"no row has a {role}")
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


def _run(source: Source, limit: int | None, roles: Sequence[str]) -> tuple[str, PairColumns]:
    """The first of the roles that the file has, and its values."""
    needed = " or ".join(_RUN.spelled([role]) for role in roles)

    def scored_tables() -> Iterator[tuple[Table, str, str]]:
        nonlocal roles
        for table in read_tables(source, _RUN, limit, partial(_layout, "run")):
            if not (roles := [role for role in roles if role in table.columns][:1]):
                raise table.text.error(None, f"no column for {needed}")
            yield table, "query", roles[0]

    pairs = read_pair_columns(scored_tables(), may_repeat=False)
    return roles[0], pairs
