"""TREC runs and qrels."""

import re

from interleave.readers.formats import file_format
from interleave.readers.json_records import is_json
from interleave.readers.layouts import Fields
from interleave.readers.text import Text

RUN = Fields(("query", "Q0", "item", "rank", "score", "tag"), ("query", "item", "score"))
QRELS = Fields(("query", "0", "item", "grade"), ("query", "item", "grade"))


@file_format("TREC run", "run")
def run(head: Text) -> Fields | None:
    return RUN if _fits(RUN, head) else None


@file_format("TREC qrels", "judgments")
def qrels(head: Text) -> Fields | None:
    return QRELS if _fits(QRELS, head) else None


def _fits(layout: Fields, head: Text) -> bool:
    fields = layout.split(line := head.start())
    if len(fields) != len(layout.names) or is_json(head) or fields[1].lower().startswith("qid:"):
        return False
    # Three columns between tabs may have the right number of words by chance.
    return line.count("\t") != 2 or bool(re.fullmatch("[Qq]?[0-9]+", fields[1]))
