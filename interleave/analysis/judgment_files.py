"""Judgments from clicks as files, each of which `read_judgments` reads back."""

import csv
import io
import os
import re
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import astuple

from interleave.base.errors import InputError
from interleave.records.export_cells import to_cell
from interleave.results.learned import Judgment, Learned

_COLUMNS = Judgment.__struct_fields__
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}


def _csv(learned: Learned) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_COLUMNS, *(map(to_cell, astuple(row)) for row in learned.rows)])
    return text.getvalue().encode()


def _parquet(learned: Learned) -> bytes:
    schema, file = pa.schema({name: _TYPES[kind] for name, kind in Judgment.__annotations__.items()}), io.BytesIO()
    pq.write_table(pa.Table.from_pylist(msgspec.to_builtins(learned.rows), schema), file)
    return file.getvalue()


def _qrels(learned: Learned) -> bytes:
    def field(id: str) -> str:
        """Spaces separate the fields, and a # starts a comment."""
        return re.sub(r"[\s%]|^#", lambda found: quote(found[0]), id)

    return "".join(f"{field(row.query)} 0 {field(row.item)} {row.grade}\n" for row in learned.rows).encode()


def _opensearch(learned: Learned) -> bytes:
    """The body of `PUT _plugins/_search_relevance/judgments`."""
    ratings = [
        {"query": query, "ratings": [{"docId": row.item, "rating": f"{row.grade:.3f}"} for row in rows]}
        for query, rows in groupby(learned.rows, lambda row: row.query)
    ]
    about = {"name": learned.experiment, "description": "Judgments from clicks", "type": "IMPORT_JUDGMENT"}
    return msgspec.json.encode(about | {"judgmentRatings": ratings})


WRITERS: dict[str, Callable[[Learned], bytes]] = {
    "csv": _csv,
    "parquet": _parquet,
    "qrels": _qrels,
    "opensearch": _opensearch,
}
ENDINGS = {"csv": ".csv", "parquet": ".parquet", "qrels": ".qrels", "opensearch": ".json"}


def format_of(path: Path, format: str | None = None) -> str:
    by_ending = {ending: name for name, ending in ENDINGS.items()} | {".txt": "qrels", ".trec": "qrels"}
    if (found := format or by_ending.get(path.suffix.lower())) not in WRITERS:
        raise InputError(f"name a file that ends in {', '.join(by_ending)}, or give a format: {', '.join(WRITERS)}")
    return str(found)


def write_judgments(learned: Learned, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write judgments from clicks to a file.

    Args:
        learned: From `learn` or `Admin.judgments`.
        path: The file.
        format: `csv`, `parquet`, `qrels` or `opensearch`. By default the file's ending tells, and `.json` is the last.
    """
    Path(path).write_bytes(WRITERS[format_of(Path(path), format)](learned))
