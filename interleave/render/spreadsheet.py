"""A table of a report's page as CSV, for a spreadsheet."""

import csv
import io
import re
from datetime import UTC, datetime
from typing import Any

from interleave.base.errors import InputError
from interleave.render.links import TABLES_OF_SHARES, TABLES_OF_THE_PAIR
from interleave.render.question_text import scope
from interleave.results.frames import TIMES, table_of
from interleave.results.report import Report
from interleave.results.side import USUAL, View, from_one_side

# What a spreadsheet would run as a formula, or would alter as a number: 007, 1e5, a long id.
_NOT_TEXT = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]|(0\d+|\d+(\.\d*)?[eE][+-]?\d+|\d{12,})$")


def table_csv(report: Report, table: str, view: View = USUAL) -> bytes:
    """Further columns say what the rows are about. The byte order mark tells Excel that it is UTF-8."""
    if report.verdict == "invalid" and table in TABLES_OF_SHARES:
        raise InputError("the verdict is invalid, so no preference is given: the credit may point to the wrong ranker")
    shown = from_one_side(report, view.side)
    columns, rows = table_of(shown, table)
    about = _sides(report, shown, table)
    if table in TABLES_OF_SHARES and table != "metrics":
        about["metric"] = (table in ("segments", "queries") and report.segment_metric) or report.metrics[0].event
    if view.search and table in ("segments", "arms_segments"):
        about["label_holds"] = view.search
    about |= {"experiment": report.experiment, "counting": scope(report)}
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*columns, *about])
    for row in rows:
        own = about | {"share_for": row["ranker_b"]} if table == "pairs" else about
        writer.writerow([*(_cell(name, row.get(name)) for name in columns), *map(_cell, own, own.values())])
    return text.getvalue().encode("utf-8-sig")


def _sides(report: Report, shown: Report, table: str) -> dict[str, str]:
    if table == "leaderboard" and report.leaderboard:
        return {"against": report.leaderboard.against}
    if table == "pairs":
        return {"share_for": ""}  # each row's second ranker
    if table not in TABLES_OF_THE_PAIR:
        return {}
    lifted = {"lift_for": report.between[1]} if table == "metrics" and report.lift_caveat else {}
    return {"share_for": shown.between[1], "against": shown.between[0], **lifted}


def _cell(column: str, value: Any) -> Any:
    if column in TIMES and value is not None:
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, list):
        value = ", ".join(value)
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value
