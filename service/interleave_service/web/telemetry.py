"""Prometheus metrics, summed over the workers of one host."""

import os
from collections.abc import Iterable
from itertools import product

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from interleave.records.record_types import KINDS

PAGES = Counter("interleave_pages", "Pages served by /mix", ["experiment", "reason"])
RECORDS = Counter("interleave_records", "Records sent in batches", ["kind", "outcome"])
REFUSALS = Counter("interleave_refusals", "Requests answered with an error", ["status"])
STORE_FAILURES = Counter("interleave_store_failures", "Times that the store stopped taking writes")
TASK_FAILURES = Counter("interleave_task_failures", "Failed rounds of background work", ["task"])
WRITE_SECONDS = Histogram("interleave_write_seconds", "Time to store one shared write")
REPORT_SECONDS = Histogram("interleave_report_seconds", "Time to a report", buckets=(0.1, 0.3, 1, 3, 10, 30, 100))

_LOGGED = ("mixed", "ranker_failed", "plain_arm", "last_one_left", "preview")
_REASONS = (*_LOGGED, "not_enrolled", "paused", "stopped", "rolled_out", "store_unavailable")
_started: set[str] = set()


def start(counter: Counter, *labels: Iterable[object]) -> None:
    """Show a series at zero for each combination. Prometheus sees no increase in one that first appears at 1."""
    for values in product(*labels):
        counter.labels(*values)


def start_pages(experiments: Iterable[str]) -> None:
    new = set(experiments) - _started
    start(PAGES, new, _REASONS)
    _started.update(new)


start(PAGES, [""], ["store_unavailable"])  # for a name that could not be looked up
start(RECORDS, KINDS, ("accepted", "rejected"))


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
