"""Moving logs to the archive, and removing what has expired, was deleted or is no longer used."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile

import pyarrow as pa
import zstandard

from interleave.analysis.parquet_files import DamagedFile
from interleave.base.errors import InputError
from interleave.experiment.definition import DAY
from interleave.records import arrow_tables
from interleave_service.store import StoreError, experiments
from interleave_service.store.experiments import LISTING, Log
from interleave_service.worker.archive import Archive
from interleave_service.worker.archive_files import (
    DamagedArchive,
    File,
    FileLabel,
    describe,
    read_file,
    to_parquet,
)
from interleave_service.worker.chunks import Chunk, chunks, next_few
from interleave_service.worker.log_files import cached_parts, has_backlog, parts_document
from interleave_service.worker.storage import Storage
from interleave_service.worker.stored_reports import report_document

# A report that is under way may still read files that were merged since, and writes to scratch.
CACHE_GRACE = 600.0
SCRATCH_GRACE = 6 * 3_600.0
BACKLOG_WAIT = 15.0  # seconds that a report waits for its turn at the archive


def move_to_archive(storage: Storage, after: float = 0, retention_days: float | None = None) -> int:
    """Move each log once it fills a file or its oldest entry is `after` seconds old. Counts the records moved."""
    archive, moved, failures = storage.archive, 0, []
    if archive is None:
        return 0
    for log in LISTING.read(storage.store).logs():
        try:
            moved += _move(storage, archive, log, time.time() - after)
            if retention_days is not None:
                _expire(storage, archive, log, time.time() - retention_days * DAY)
        except (DamagedArchive, InputError) as error:  # the other logs must not fill the store meanwhile
            failures.append(error)
    if failures:
        raise failures[0]
    return moved


def move_backlog(storage: Storage, log: Log) -> None:
    """Archive whole files of records before a report, so that they are written once. It need not wait for this."""
    if storage.archive and has_backlog(storage, log):
        with suppress(StoreError):
            _move(storage, storage.archive, log, deadline=-math.inf, wait=0 if log.is_shared else BACKLOG_WAIT)


def _move(storage: Storage, archive: Archive, log: Log, deadline: float, wait: float = math.inf) -> int:
    def ready(chunk: Chunk) -> bool:
        return chunk.full or chunk.entries[0].stored <= deadline

    def waiting() -> Iterator[Chunk]:
        return takewhile(ready, chunks(storage.store.read(log.name, {})))

    moved = 0
    while next(waiting(), None):
        with storage.changing(wait):
            if not (few := next_few(waiting())):
                break
            archive.tidy(log.name)
            if _finish_trimming(storage, archive, log, few[0]):
                continue
            labels = [
                FileLabel(each.cursor, each.entries[-1].stored, archive.id, archive.new_name(log.name), each.text_bytes)
                for each in few
            ]
            parsed = [_parsed_already(storage, log, few[0]), *(([], each.batches) for each in few[1:])]
            done = storage.run(partial(_convert, log), list(zip(parsed, labels)))
            for content, label, chunk in zip(done, labels, few):
                moved += archive.add(log.name, label.name, content).records
                storage.store.delete(log.name, chunk.entries)
        if not few[-1].full:
            break
    return moved


def _finish_trimming(storage: Storage, archive: Archive, log: Log, chunk: Chunk) -> bool:
    """After a crash the newest file's entries may still be in the store. Where that is not certain, they are archived
    twice, and count once."""
    for file in archive.files(log.name)[-1:]:
        if chunk.entries[0].stored <= file.newest and (described := describe(read_file(archive.folder, file))):
            covered = chunk.up_to(described[0].cursor)
            if covered.cursor == described[0].cursor and _count(covered.batches) == file.records:
                storage.store.delete(log.name, covered.entries)
                return True
    return False


def _parsed_already(storage: Storage, log: Log, chunk: Chunk) -> tuple[list[bytes], list[bytes]]:
    """The cached files that hold the chunk's first entries, and the batches of its other entries."""
    parts = cached_parts(storage, log, LISTING.read(storage.store).erasures, storage.files(log))
    while parts:
        covered = chunk.up_to(parts[-1].cursor)
        if covered.cursor == parts[-1].cursor and _count(covered.batches) == sum(part.records for part in parts):
            with suppress(DamagedFile):
                others = [each.batch for each in chunk.entries if each.place > covered.cursor.get(each.shard, (0, 0))]
                return [part.file(storage).content() for part in parts], others
        parts.pop()
    return [], chunk.batches


def _convert(log: Log, task: tuple[tuple[list[bytes], list[bytes]], FileLabel]) -> bytes:
    (files, batches), label = task
    tables = [*(arrow_tables.from_parquet(log.kind, each) for each in files), arrow_tables.decode(log.kind, batches)]
    return to_parquet(pa.concat_tables(tables), label)


def _count(batches: list[bytes]) -> int:
    return sum(zstandard.decompress(batch).count(b"\n") for batch in batches)


def _expire(storage: Storage, archive: Archive, log: Log, deadline: float) -> None:
    def expired() -> list[File]:
        return list(takewhile(lambda file: file.newest <= deadline, archive.files(log.name)))

    if expired():
        with storage.changing():
            _remove(storage, archive, log, expired())


def forget(storage: Storage, archive: Archive, path: str) -> File:
    """Give up a file that is lost for good."""
    with storage.changing():
        for log in LISTING.read(storage.store).logs():
            for file in archive.listed(log.name):
                if f"/{path}".endswith(f"/{file.name}"):
                    _remove(storage, archive, log, [file])
                    return file
    raise InputError(f"the archive lists no file {path}")


def _remove(storage: Storage, archive: Archive, log: Log, files: list[File]) -> None:
    # Without its files the log may look as it did when these records were in the store, and were cached.
    parts_document(log.name).delete(storage.store)
    archive.remove(log.name, [file.name for file in files])
    listing = LISTING.read(storage.store)
    for experiment in [log.experiment] if log.experiment else listing.experiments.values():
        report_document(experiment).delete(storage.store)
        storage.cache_of(experiment, listing.erasures).clear()
    (storage.cache / f"logs/{log.name}").clear()


def purge(storage: Storage) -> None:
    """Remove the data of the experiments that were unlisted."""
    if not LISTING.read(storage.store).deleted:
        return

    def drop(log: Log) -> None:
        storage.store.drop(log.name)
        if storage.archive:
            storage.archive.drop(log.name)
        parts_document(log.name).delete(storage.store)
        if log.experiment:
            report_document(log.experiment).delete(storage.store)

    with storage.changing():
        experiments.purge(storage.store, drop)
    sweep(storage)


def sweep(storage: Storage, unused_since: dict[str, float] | None = None) -> dict[str, float]:
    """Delete the cached files that no log needs: all of them now, or those that earlier sweeps also found unused.

    Returns `unused_since` for the next sweep.
    """
    if storage.own_folder and storage.own_folder != storage.cache:
        storage.own_folder.clear()  # from before the archive
    waiting, now = {}, time.time()
    for name in _unused(storage):
        since = 0.0 if unused_since is None else unused_since.get(name, now)
        if now - since >= (SCRATCH_GRACE if "/scratch/" in name else CACHE_GRACE):
            storage.cache.delete(name)
        else:
            waiting[name] = since
    return waiting


def _unused(storage: Storage) -> set[str]:
    names, listing = set(storage.cache.sizes()), LISTING.read(storage.store)
    for log in listing.logs() if names else ():
        with suppress(DamagedArchive):  # then none of its files can be vouched for
            names -= {part.name for part in cached_parts(storage, log, listing.erasures, storage.files(log))}
    kept = tuple(f"{storage.cache_of(each, listing.erasures).path}/" for each in listing.experiments.values())
    return {name for name in names if "/scratch/" in name or not f"{storage.cache.path}/{name}".startswith(kept)}
