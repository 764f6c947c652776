"""The files of a log that no service holds: from records in memory, from other files, or from a simulation."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from secrets import token_hex
from tempfile import mkdtemp

import pyarrow as pa

from interleave.analysis.parquet_files import Parquet, ParquetLog
from interleave.base.collector import collector_paused
from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.records.arrow_tables import from_records, to_parquet
from interleave.records.folders import Folder
from interleave.records.record_types import KINDS, Impression, Record

FILE_BYTES = 32 * 2**20  # of records in memory
_RECORDS_AT_ONCE = 2_000  # few enough to stay in the processor's cache

# Where two kinds share a type, this gives the later in KINDS: the experiment's own events, and real pages.
_KIND_OF = {record_type: kind for kind, record_type in KINDS.items()}


def tables_of(experiment: Experiment, records: Iterable[Record]) -> Iterator[tuple[str, pa.Table]]:
    """For records from outside, which are checked."""
    return as_tables(iter(records), partial(_checked_kind, experiment))


def _checked_kind(experiment: Experiment, record: Record) -> str:
    if type(record) not in _KIND_OF:
        raise InputError(f"a record is an impression, event, alias or drops, not {type(record).__name__}")
    if type(record) is Impression:
        record.check(experiment)
        return record.kind(experiment)
    return _KIND_OF[type(record)]


def as_tables(
    records: Iterator[Record], kind_of: Callable[[Record], str] = lambda record: _KIND_OF[type(record)]
) -> Iterator[tuple[str, pa.Table]]:
    while tables := _by_kind(islice(records, _RECORDS_AT_ONCE), kind_of):
        yield from tables


@collector_paused()
def _by_kind(records: Iterable[Record], kind_of: Callable[[Record], str]) -> list[tuple[str, pa.Table]]:
    by_kind = defaultdict(list)
    for record in records:
        by_kind[kind_of(record)].append(record)
    return [(kind, from_records(kind, each)) for kind, each in by_kind.items()]


@contextmanager
def local_log(tables: Iterable[tuple[str, pa.Table]] = (), folder: Folder | None = None) -> Iterator[ParquetLog]:
    """Its files last as long as the block. A cluster needs a `folder` for them that all its workers can reach."""
    owner = os.getpid()
    log = ParquetLog({}, Folder.at(mkdtemp(prefix="interleave-")) if folder is None else folder / f"log-{token_hex(8)}")
    try:
        add_tables(log, tables)
        yield log
    finally:
        if os.getpid() == owner:  # a forked child that exits must leave its parent's files
            log.cache.clear()


def add_tables(log: ParquetLog, tables: Iterable[tuple[str, pa.Table]]) -> None:
    for kind, table in _gathered(tables):
        file = Parquet.written(log.cache, f"{kind}-{token_hex(8)}.parquet", to_parquet(table), len(table))
        log.files.setdefault(kind, []).append(file)


def _gathered(tables: Iterable[tuple[str, pa.Table]]) -> Iterator[tuple[str, pa.Table]]:
    waiting: dict[str, list[pa.Table]] = defaultdict(list)
    held: Counter[str] = Counter()
    for kind, table in tables:
        waiting[kind].append(table)
        held[kind] += table.nbytes
        if held[kind] >= FILE_BYTES:
            del held[kind]
            yield kind, pa.concat_tables(waiting.pop(kind))
    yield from ((kind, pa.concat_tables(each)) for kind, each in waiting.items())
