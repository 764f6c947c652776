"""MS MARCO runs: query, item and rank."""

import re
from collections.abc import Iterable
from itertools import groupby, islice

from interleave.readers.formats import file_format
from interleave.readers.layouts import Fields
from interleave.readers.text import Text

RUN = Fields(("query", "item", "rank"), ("query", "item", "rank"))
RANK_SECOND = Fields(("query", "rank", "item"), RUN.wanted)


@file_format("MS MARCO run", "run")
def run(head: Text) -> Fields | None:
    rows = [fields for _, content in islice(head.lines(), 10_000) if len(fields := RUN.split(content)) == 3]
    if len(RUN.split(head.start())) != 3:
        return None
    third, second = _ranks(rows, 2), _ranks(rows, 1)
    # Scores that were taken for ranks would turn every ranking upside down.
    lists = [each for each in third.values() if len(each) > 1]
    if lists and all(map(_never_rises, lists)):
        if _count_from_one(lists) and not _in_order([row[0] for row in rows]):
            return RUN
    elif min(map(min, third.values())) in (0, 1) and all(len(set(each)) == len(each) for each in lists):
        return RUN
    is_number = re.fullmatch(r"[-+.,0-9eE]+", rows[0][2])
    # Items that are numbered from 1 may stand before their scores, which fall.
    may_be_scores = is_number and (min(map(min, third.values())) < 0 or all(map(_never_rises, lists)))
    if _count_from_one(second.values()) and not may_be_scores:
        return RANK_SECOND
    if not is_number:
        return None
    cause = "the third field does not look like a rank, which counts up from 1"
    raise head.error(None, f"{cause}; add a header that names query, item, and score or rank")


def _ranks(rows: list[list[str]], place: int) -> dict[str, list[int]]:
    """By query. What is no whole number is -1."""
    ranks: dict[str, list[int]] = {}
    for row in rows:
        whole = re.fullmatch(r"([0-9]{1,9})(\.0)?", row[place])
        ranks.setdefault(row[0], []).append(int(whole[1]) if whole else -1)
    return ranks


def _never_rises(numbers: list[int]) -> bool:
    return numbers == sorted(numbers, reverse=True)


def _count_from_one(lists: Iterable[list[int]]) -> bool:
    return all(sorted(each) == list(range(1, len(each) + 1)) for each in lists)


def _in_order(queries: list[str]) -> bool:
    """Whether the lines may stand as a ranker wrote them: query by query, and not from the last to the first."""
    turns = [(len(query), query) for query, _ in groupby(queries)]
    return len(set(turns)) == len(turns) and (len(turns) == 1 or turns != sorted(turns, reverse=True))
