"""Step 4, for all partitions at once: the queries, segments, units and impressions that a report lists."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from interleave.analysis.database import Database
from interleave.analysis.question import IN_ORDER
from interleave.analysis.steps.credited import Credited
from interleave.analysis.steps.job import Job
from interleave.base.collector import collector_paused
from interleave.records.arrow_tables import conform, read_columns, to_records
from interleave.records.record_types import Impression
from interleave.stats import Sums

EXAMPLES = 10
QUERIES_EACH_WAY = 5
SEGMENTS = 50
SEGMENTS_IN_ORDER = 10_000
UNIFORM_SAMPLE = 2_000
MOST_PER_JUDGED_QUERY = 20
JUDGED_SAMPLE = 20_000  # with more judged queries, each gets fewer impressions, down to one
SAMPLE_IDS = 1_000_000  # where rankings are so deep that a sample passes this, it is cut short
# A query is scripted where one ranker wins this share of all its pages, and at least so many.
SCRIPTED_SHARE = 0.7
FEWEST_SCRIPTED = 20


class Queries(Struct, frozen=True):
    """Of one pair: how many have credit, and those that favour A most, and B."""

    count: int = 0
    leading: tuple[list[tuple[str, Sums]], ...] = ([], [])


class Suspects(Struct, frozen=True):
    """What checks look at beside the sums: the pages of the `busiest` units, and by pair the `scripted` queries, each
    with its sums and its pages."""

    busiest: dict[str, int]
    scripted: dict[int, list[tuple[str, Sums, int]]]
    queries: dict[int, Queries]


class Listed(Struct, frozen=True):
    """`examples` are by pair. The first `uniform` pages of the `sample` stand for all traffic."""

    examples: dict[int, list[Impression]]
    sample: list[Impression]
    uniform: int


class Segments(Struct, frozen=True):
    """`among` share the error rate, the search `found` so many, and `rows` are the values and sums of one page."""

    among: int
    found: int
    rows: list[tuple[list[str], Any]]


def suspects(job: Job, db: Database, metric: int = 0) -> Suspects:
    job.set_up(db)
    leading = db.run("queries", metric=metric, most=QUERIES_EACH_WAY).fetchall()
    found = db.run("scripts", metric=metric, fewest_scripted=FEWEST_SCRIPTED, scripted_share=SCRIPTED_SHARE).fetchall()
    queries = {
        pair: Queries(count, tuple([(query, Sums(*sums)) for query, sums in side or []] for side in sides))
        for pair, count, *sides in leading
    }
    scripted: dict[int, list[tuple[str, Sums, int]]] = {}
    for pair, query, sums, pages in found:
        scripted.setdefault(pair, []).append((query, Sums(*sums), pages))
    return Suspects(dict(db.run("busiest").fetchall()), scripted, queries)


def listed(job: Job, credited: Credited, db: Database) -> Listed:
    job.set_up(db)
    examples, uniform, *judged = db.results(
        "lists",
        examples=EXAMPLES,
        uniform_sample=UNIFORM_SAMPLE if job.experiment.offline else EXAMPLES,
        most_per_query=max(1, min(MOST_PER_JUDGED_QUERY, JUDGED_SAMPLE // max(1, len(job.judged)))),
        challengers=[challenger for _, challenger in job.experiment.pairs],
    )
    first = _fitting([(place, size, number) for number, (place, size) in enumerate(uniform, 1)])
    sample = list(dict.fromkeys(first + [place for rows in judged for place in _fitting(rows)]))
    shown = {pair: dict(examples).get(pair, []) + first[:EXAMPLES] for pair in range(len(job.experiment.pairs))}
    shown = {pair: list(dict.fromkeys(places))[:EXAMPLES] for pair, places in shown.items()}
    pages = impressions_at(credited, [*sample, *(place for each in shown.values() for place in each)])
    return Listed(
        examples={pair: [pages[place] for place in places] for pair, places in shown.items()},
        sample=[pages[place] for place in sample],
        uniform=len(first),
    )


def newest(job: Job, credited: Credited, db: Database) -> list[Impression]:
    if not job.question.newest:
        return []
    job.set_up(db)
    places = [place for (place,) in db.run("newest", newest=job.question.newest).fetchall()]
    return list(map(impressions_at(credited, places).__getitem__, places))


def segments(job: Job, pair: int | None, db: Database) -> Segments:
    """Of one pair, or for None of the plain arms."""
    job.set_up(db)
    question, built_in = job.question, set(job.built_in_keys) & set(IN_ORDER)
    sort = question.sort or ("label" if built_in else "units")
    if pair is None:
        db.run("arms")
    [(among, found, rows)] = db.run(
        "segments",
        {"of_arms": pair is None, "sort": "units" if pair is None and sort != "label" else sort},
        metric=job.asked_metric,
        pair=pair,
        search=question.search or "",
        offset=question.offset,
        limit=question.limit or (SEGMENTS_IN_ORDER if set(question.by) <= built_in else SEGMENTS),
    ).fetchall()
    return Segments(among, found, rows or [])


@collector_paused()
def impressions_at(credited: Credited, places: Iterable[int]) -> dict[int, Impression]:
    places = sorted(set(places))
    rows = {file: [place % 2**32 for place in group] for file, group in groupby(places, lambda place: place >> 32)}
    tables = [_rows_of(credited, *each) for each in rows.items()]
    return dict(zip(places, to_records("impressions", pa.concat_tables(tables)))) if tables else {}


def _rows_of(credited: Credited, file: int, rows: list[int]) -> pa.Table:
    """Its kept sample comes first, since the file itself is only read whole."""
    if file in credited.samples:
        sample = read_columns(credited.samples[file].content())
        if not (within := pc.index_in(rows, sample["row"])).null_count:
            return conform("impressions", sample.drop_columns("row").take(within))
    return conform("impressions", read_columns(credited.log.files["impressions"][file].content()).take(rows))


def _fitting(rows: Sequence[tuple[int, int, int]]) -> list[int]:
    """The places that fit in SAMPLE_IDS, and the first of each group."""
    so_far = accumulate(size for _, size, _ in rows)
    return [place for (place, _, number), ids in zip(rows, so_far) if ids <= SAMPLE_IDS or number == 1]
