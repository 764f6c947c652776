"""Removing one person's records from every log, live and archived, and from all that was made of them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from hashlib import sha256

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zstandard
from scipy.sparse import coo_array, csgraph

from interleave.analysis.parquet_files import DamagedFile
from interleave.base.ids import PLACEHOLDERS
from interleave.records import arrow_tables, batches
from interleave.records.record_types import KINDS, Impression
from interleave_service.store import excluding
from interleave_service.store.documents import Document
from interleave_service.store.experiments import LISTING, Listing, Log
from interleave_service.worker import webhook
from interleave_service.worker.archive import Archive
from interleave_service.worker.archive_files import FileLabel, read_file, to_parquet
from interleave_service.worker.housekeeping import purge, sweep
from interleave_service.worker.log_files import CachedFile, cached_parts, files_of, list_parts, mending, rewritten
from interleave_service.worker.storage import Storage
from interleave_service.worker.stored_reports import report_document


class Match:
    """Records with one of these values in one of these fields. A record that names another unit is that unit's own."""

    def __init__(self, **values: set[str]) -> None:
        self._values = values
        self.fields = list(values)
        every = set().union(*values.values())
        # Searching the bytes for a few values is far quicker than decoding them.
        self._needles = [msgspec.json.encode(value) for value in every] if len(every) < 50 else [b""]

    def may_be_in(self, batch: bytes) -> bool:
        text = zstandard.decompress(batch)
        return any(needle in text for needle in self._needles)

    def rows(self, table: pa.Table) -> pa.ChunkedArray:
        found = {field: pc.is_in(table[field], pa.array(each, pa.string())) for field, each in self._values.items()}
        for field in found.keys() & {"impression", "search_id"} if "unit" in found else ():
            found[field] = pc.and_(found[field], pc.is_null(table["unit"]))
        return reduce(pc.or_, found.values())

    def others_in(self, kind: str, parquet: bytes) -> pa.Table | None:
        """The file's other records, or None if it has none of these."""
        rows = self.rows(_columns(parquet, self.fields))
        return arrow_tables.from_parquet(kind, parquet).filter(pc.invert(rows)) if pc.any(rows).as_py() else None


def erase(storage: Storage, unit: str) -> tuple[int, list[str]]:
    """Erase the unit and, if it is an account, its guests. Calling again finishes an erasure that was cut short.

    Returns the number of stored records removed, and warnings about the store's own files.
    """
    store = storage.store
    # Aliases go last, but a crash among them would lose the way to some guests.
    pending = Document(f"erasing-{sha256(unit.encode()).hexdigest()}", set[str])
    purge(storage)
    with storage.changing():
        listing = LISTING.read(store)
        logs, erasures = {log.name: log for log in listing.logs()}, listing.erasures
        if storage.archive:
            for name in logs:
                storage.archive.tidy(name)  # a damaged archive is refused before anything is changed
        units = pending.read(store) | _person(_read(storage, logs["aliases"], erasures), unit)
        pending.write(store, units)
        removed, cleaned = 0, []
        for log, match in _steps(storage, logs, erasures, units):
            parts = _cleaned_parts(storage, log, erasures, match)
            removed += _remove(storage, log, match)
            cleaned.append((log, storage.files(log), parts))
    # Other hosts parse the log again. This one need not, unless another erasure came between.
    if LISTING.edit(store, lambda listing: _note_erasure(listing, units)) == erasures + 1:
        for log, files, parts in cleaned:
            list_parts(storage, log, erasures + 1, files, parts)
    for experiment in LISTING.read(store).experiments.values():
        report_document(experiment).delete(store)
    webhook.withdraw(store)
    sweep(storage)
    pending.delete(store)
    return removed, store.scrub()


def _note_erasure(listing: Listing, units: set[str]) -> int:
    excluding.forget_units(listing, units)
    listing.erasures += 1
    return listing.erasures


def _columns(parquet: bytes, names: list[str]) -> pa.Table:
    """These columns of text. An older file may lack one."""
    table = pq.ParquetFile(pa.BufferReader(parquet)).read(names, use_threads=False)
    return pa.table(
        {name: table[name] if name in table.column_names else pa.nulls(len(table), pa.string()) for name in names}
    )


def _read(storage: Storage, log: Log, erasures: int, match: Match | None = None) -> pa.Table:
    """A whole log, or the ids and search ids of its pages that match."""

    def attempt() -> pa.Table:
        contents = (file.content() for file in files_of(storage, log, erasures))
        empty = arrow_tables.SCHEMAS[log.kind].empty_table()
        if match is None:
            return pa.concat_tables([empty, *(arrow_tables.from_parquet(log.kind, each) for each in contents)])
        tables = (_columns(each, list({"id", "search_id", *match.fields})) for each in contents)
        found = [row for table in tables for row in table.filter(match.rows(table)).to_pylist()]
        return pa.Table.from_pylist(found, empty.select(["id", "search_id"]).schema)

    return mending(storage, [log], attempt)


def _person(aliases: pa.Table, unit: str) -> set[str]:
    """The unit, its guests and theirs. A guest keeps its first account, and a placeholder joins nobody."""
    for column in ("guest", "account"):
        spelled = pc.utf8_lower(pc.utf8_trim(aliases[column], " "))
        aliases = aliases.filter(pc.invert(pc.is_in(spelled, pa.array(PLACEHOLDERS))))
    first = aliases.sort_by("time").group_by("guest", use_threads=False).aggregate([("account", "first")])
    guests, accounts = first["guest"].chunks, first["account_first"].chunks
    coded = pa.concat_arrays([pa.array([unit], pa.string()), *accounts, *guests]).dictionary_encode()
    number, names = coded.indices.to_numpy(), coded.dictionary
    links = coo_array((np.ones(len(first), bool), tuple(np.split(number[1:], 2))), shape=(len(names), len(names)))
    return set(names.take(csgraph.breadth_first_order(links, number[0], return_predecessors=False)).to_pylist())


def _steps(storage: Storage, logs: Mapping[str, Log], erasures: int, units: set[str]) -> Iterator[tuple[Log, Match]]:
    """Each step leaves what it searched by for a later one."""
    pages = [log for log in logs.values() if KINDS[log.kind] is Impression]
    for events in (log for log in logs.values() if log.kind == "events"):
        own = [log for log in pages if log.experiment == events.experiment]
        found = pa.concat_tables(_read(storage, log, erasures, Match(unit=units)) for log in own)
        ids, searches = (set(found[name].drop_null().to_pylist()) for name in ("id", "search_id"))
        # Where other units' pages have the same search id, its events may be theirs.
        alike = (_read(storage, log, erasures, Match(search_id=searches)) for log in own if searches)
        searches = searches - {row["search_id"] for each in alike for row in each.to_pylist() if row["id"] not in ids}
        yield events, Match(unit=units, impression=ids, search_id=searches)
        yield from ((log, Match(unit=units)) for log in own)
    yield logs["site_events"], Match(unit=units)
    yield logs["aliases"], Match(guest=units, account=units)


def _cleaned_parts(storage: Storage, log: Log, erasures: int, match: Match) -> list[CachedFile]:
    """The log's cached files without these records, as far as they are sound."""
    parts = []
    with suppress(DamagedFile):
        for part in cached_parts(storage, log, erasures, storage.files(log)):
            others = match.others_in(log.kind, part.file(storage).content())
            parts.append(part if others is None else rewritten(storage, log, part, others))
    return parts


def _remove(storage: Storage, log: Log, match: Match) -> int:
    counts: dict[bytes, int] = {}  # by batch, since the store may ask about one twice

    def without(batch: bytes) -> bytes | None:
        if not match.may_be_in(batch):
            return batch
        records = batches.unpack(batch, KINDS[log.kind])
        fields = {field: pa.array([getattr(each, field) for each in records], pa.string()) for field in match.fields}
        others = [each for each, matches in zip(records, match.rows(pa.table(fields)).to_pylist()) if not matches]
        if len(others) == len(records):
            return batch
        counts[batch] = len(records) - len(others)
        return batches.pack(others) if others else None

    storage.store.rewrite(log.name, without)
    return sum(counts.values()) + (_remove_archived(storage.archive, log, match) if storage.archive else 0)


def _remove_archived(archive: Archive, log: Log, match: Match) -> int:
    removed = 0
    for file in archive.files(log.name):
        if (others := match.others_in(log.kind, read_file(archive.folder, file))) is not None:
            label = FileLabel({}, file.newest, archive.id, archive.new_name(log.name), file.text_bytes)
            archive.add(log.name, label.name, to_parquet(others, label), in_place_of=file)
            removed += file.records - len(others)
    return removed
