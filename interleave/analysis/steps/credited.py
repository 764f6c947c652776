"""Steps 1 to 3: from the log's files to the credited events, which every question starts from.

A small log goes through them in one database. A large one is cut up, for step 2 by its files and for step 3 by
person, and the same SQL then runs on each part, here or on a cluster.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import accumulate, groupby
from operator import add, or_
from typing import Any, TypeVar

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.cluster import Run
from interleave.analysis.database import Database, database
from interleave.analysis.parquet_files import Parquet, ParquetLog, read_records, read_tables, write_parts, write_table
from interleave.analysis.steps.matching import match
from interleave.analysis.steps.persons import Persons
from interleave.analysis.steps.planned_span import Span, find_span
from interleave.analysis.steps.readings import rules_of
from interleave.analysis.steps.rule_calls import page_answers, slot_answers
from interleave.analysis.steps.setup import beyond_clicks, set_up
from interleave.analysis.summary import Summary, times_of
from interleave.analysis.verdict.doubts import CLOCK_ERROR, RETRY_SECONDS
from interleave.experiment.definition import Experiment
from interleave.records.folders import Folder
from interleave.records.record_types import PREVIEW, SITE_KINDS

T = TypeVar("T")
Tables = dict[str, list[Parquet]]

PARTITION_ROWS = 2_000_000  # impressions and events
MOST_CONTEXT_KEYS = 100
MOST_PAGES_OF_SEARCH = 200
CLICK_DELAY = 120  # seconds
# Of `earned`, no question reads the other readings.
_CREDITED = {
    "pages": "*",
    "units": "unit_number, person, pages",
    "credits": "*",
    "earned": "page, metric, slot, time, net, value, credit",
    "credited_events": "* EXCLUDE (copies, retried, unshown)",
}
_USES = pa.schema(
    {"use": "int16", "type": "string", "metric": "int8", "window": "double", "cap": "double", "min_value": "double"}
    | {"guardrail": "bool", "closes": "double", "share": "double"}
)


class Credited(Struct, frozen=True, kw_only=True):
    """`whole` counts all that the log holds. `partitions` have no tables where those are in the caller's database."""

    log: ParquetLog
    span: Span
    whole: Summary
    partitions: list[Tables]
    samples: dict[int, Parquet]

    @property
    def tables(self) -> Tables:
        return {name: [file for each in self.partitions for file in each[name]] for name in self.partitions[0]}


class Crediting(Struct, frozen=True, kw_only=True):
    """What each task is given. `keep` is the folder for the credited events, if they must leave their database."""

    experiment: Experiment
    log: ParquetLog
    other_rule: str | None = None
    plain: bool = False  # also work out what each slot earned
    keep: Folder | None = None
    count: int = 1
    persons: Persons | None = None

    def files_of(self, kind: str) -> dict[int, Parquet]:
        return self.log.of(kind) if kind not in SITE_KINDS or beyond_clicks(self.experiment) else {}

    @contextmanager
    def database(self, tables: Tables) -> Iterator[Database]:
        with database(min(PARTITION_ROWS, self.log.rows(*self.log.files))) as db:
            set_up(db, self.experiment, self.other_rule)
            read_tables(db, tables)
            if self.persons:
                self.persons.register(db)
            yield db


def partitions_for(log: ParquetLog) -> int:
    """An even number beyond one, which two workers can share."""
    count = math.ceil(log.rows("impressions", "events", "site_events") / PARTITION_ROWS)
    return 1 if count <= 1 else count + count % 2


def credit(db: Database, job: Crediting, run: Run, scratch: Folder) -> Credited:
    experiment, log = job.experiment, job.log
    read_records(db, "aliases", "aliases", job.files_of("aliases"))
    job = replace(job, persons=(persons := Persons.of(db)))
    persons.register(db)
    each, samples = _in_one_place(db, job) if job.count == 1 else _in_partitions(job, run, scratch)
    span = Span()
    if experiment.end:
        hours = list(reduce(add, each(_hours)).by_hour("impressions").values())
        span = find_span(experiment, hours, lambda *which: reduce(add, each(partial(_first, *which))))
        job = replace(job, persons=Persons.of(db, _last_alias(experiment, span)))
    summaries, partitions = zip(*each(partial(_credit_persons, job, span)))
    whole = reduce(add, summaries)
    whole += _drops(db, job, span, whole)
    return Credited(log=log, span=span, whole=whole, partitions=list(partitions), samples=samples)


Each = Callable[[Callable[[Database], Any]], Iterable[Any]]


def _in_one_place(db: Database, job: Crediting) -> tuple[Each, dict[int, Parquet]]:
    _name_events(db, job)
    samples = match(db, job.experiment, job.log, job.log.of("impressions"))
    db.run("matched", {"in_one_place": True})
    db.run("distinct")
    return lambda step: [step(db)], samples


def _in_partitions(job: Crediting, run: Run, scratch: Folder) -> tuple[Each, dict[int, Parquet]]:
    files = job.log.of("impressions")
    # A new file changes only the last group, so the others find what was kept for them.
    before = dict(zip(files, accumulate((file.rows for file in files.values()), initial=0)))
    size = min(PARTITION_ROWS // 2, math.ceil(job.log.rows("impressions") / 2) or 1)
    groups = [list(numbers) for _, numbers in groupby(files, lambda number: before[number] // size)] or [[]]
    [(named, unmatched)] = run(partial(_send_events, job, scratch), [groups])
    routed, samples = zip(*run(partial(_send_matches, job, scratch), list(zip(groups, named))))
    inputs = [
        {name: [file for sent in routed for file in sent[name][number]] for name in routed[0]} | {"unmatched": events}
        for number, events in enumerate(unmatched)
    ]
    return lambda step: run(partial(_on_partition, job, step), inputs), reduce(or_, samples)


def _name_events(db: Database, job: Crediting) -> None:
    previews = bool(job.log.rows("previews"))
    for kind in ("impressions", "events", "site_events", *["previews"] * previews):
        read_records(db, kind, kind, job.files_of(kind))
    shape = {"searches": db.has("events WHERE search_id IS NOT NULL"), "previews": previews}
    db.run("named", shape, preview=PREVIEW, most_units_of_search=2, most_pages_of_search=MOST_PAGES_OF_SEARCH)


def _send_events(job: Crediting, scratch: Folder, groups: list[list[int]]) -> tuple[list[list[Parquet]], ...]:
    """Those that name an impression go to the group of its file, and the others to their persons."""
    with job.database({}) as db:
        _name_events(db, job)
        db.bind("groups", [0, *(at for at, numbers in enumerate(groups) for _ in numbers)])
        named = write_parts(
            db, "SELECT *, getvariable('groups')[file_of(page) + 2] AS part FROM named", len(groups), scratch
        )
        return named, _to_persons(db, job, "unmatched", scratch)


def _send_matches(
    job: Crediting, scratch: Folder, task: tuple[list[int], list[Parquet]]
) -> tuple[dict[str, list[list[Parquet]]], dict[int, Parquet]]:
    numbers, named = task
    with job.database({"named": named}) as db:
        files = {at: job.log.files["impressions"][at] for at in numbers}
        read_records(db, "impressions", "impressions", files)
        samples = match(db, job.experiment, job.log, files)
        db.run("matched", {"in_one_place": False})
        tables = ["visits", "matched_events", "matched_slots", *["matched_pages"] * bool(db.shape["by_page"])]
        return {table: _to_persons(db, job, table, scratch) for table in tables}, samples


def _to_persons(db: Database, job: Crediting, table: str, scratch: Folder) -> list[list[Parquet]]:
    """By the spelling, so that a unit that is misspelled meets the one that was meant."""
    part = f"key_of(spelling(coalesce(person, unit))) % {job.count}"
    query = f"SELECT {table}.*, {part} AS part FROM {table} LEFT JOIN persons USING (unit)"
    return write_parts(db, query, job.count, scratch)


def _on_partition(job: Crediting, step: Callable[[Database], T], tables: Tables) -> T:
    with job.database(tables | {"logged": tables["visits"], "shapes": tables["visits"]}) as db:
        db.run("distinct")
        return step(db)


def _hours(db: Database) -> Summary:
    return Summary(hours=times_of(("impressions", *row) for row in db.run("hours").fetchall()))


def _first(first: float, last: float, most: int, db: Database) -> list[tuple[float, int]]:
    return db.run("last_planned", first=first, last=last, most=most).fetchall()


def _last_alias(experiment: Experiment, span: Span) -> float:
    """Aliases join the events that name only a unit. One that comes after the deciding look must not move it."""
    joined = beyond_clicks(experiment)
    closes = span.closes(experiment.metrics[0]) if experiment.metrics[0] in joined else None
    return closes or max(map(span.closes, [None, *joined]))


def _credit_persons(job: Crediting, span: Span, db: Database) -> tuple[Summary, Tables]:
    experiment, rules = job.experiment, rules_of(job.experiment, job.other_rule)
    measures = experiment.metrics + experiment.guardrails
    db.connection.register("uses", _uses(experiment, span))
    if job.persons and experiment.end:  # they are those of its last alias now
        job.persons.register(db)
    db.parameters |= {"cutoff": span.cutoff, "last_key": span.last_key, "last_close": span.closes(None)}
    db.parameters |= {"checks_close": span.closes(measures[0]), "most_keys": MOST_CONTEXT_KEYS}
    db.run("pages")
    shape = {
        "by_unit": db.has("unmatched WHERE NOT missing AND NOT of_preview"),
        "searches": db.has("matched_events WHERE by_search"),
    }
    db.run("events", shape, click_delay=CLICK_DELAY, clock_error=CLOCK_ERROR, retry_seconds=RETRY_SECONDS)
    db.connection.register("answers", slot_answers(db.rows("earned").to_arrow_table(), rules))
    if db.shape["by_page"]:
        db.connection.register("ruled", page_answers(db, experiment, rules))
    db.run("credits")
    if job.plain:
        db.run("plain_credits")
    kept = _CREDITED | {"slot_credits": "*"} if job.plain else _CREDITED
    tables = {
        name: [write_table(db, f"SELECT {columns} FROM {name}", job.keep)] for name, columns in kept.items() if job.keep
    }
    return _hours(db) + _accounts(*db.results("accounts")), tables


def _uses(experiment: Experiment, span: Span) -> pa.Table:
    """A row for each type of event in each metric and guardrail. A `share` is its weight over the metric's highest."""
    rows = [
        (
            type,
            number,
            each.seconds,
            each.cap,
            each.min_value,
            number >= len(experiment.metrics),
            span.closes(each),
            share,
        )
        for number, each in enumerate(experiment.metrics + experiment.guardrails)
        for type, weight in each.types.items()
        for share in [weight / max(each.types.values())]
    ]
    return pa.table([range(len(rows)), *map(list, zip(*rows))], schema=_USES)


def _accounts(
    causes: Sequence[Any], hours: Sequence[Any], totals: Sequence[Any], keys: Sequence[Any], shared: Sequence[Any]
) -> Summary:
    counts: dict[Any, float] = {("events", cause): count for cause, count, _ in causes}
    counts["events", "repeats"] = sum(repeats for *_, repeats in causes)
    names = "planned", "deciding", "clicks", "retried", "near_cap"
    counts |= {(name,): count or 0 for name, count in zip(names, totals[0])}
    counts |= {("context", key): 1 for (key,) in keys} | {("guests", account): count for account, count in shared}
    return Summary(counts=counts, hours=times_of(hours))


def _drops(db: Database, job: Crediting, span: Span, whole: Summary) -> Summary:
    if not job.log.rows("drops"):
        return Summary()
    for kind in ("drops", "previews"):
        read_records(db, kind, kind, job.files_of(kind))
    counts: Counter[Any] = Counter()
    closes = max(map(span.closes, job.experiment.metrics + job.experiment.guardrails))
    first, last = whole.time_span("impressions") if whole.by_hour("impressions") else (math.inf, math.inf)
    rows = db.run("drops", last_close=closes, first_page=first, last_page=last).fetchall()
    for cause, type, excluded, impressions, events in rows:
        counts["refused", "impressions", cause or "", "", excluded] += impressions
        counts["refused", "events", cause or "", type or "", excluded] += events
    return Summary(counts=dict(+counts))
