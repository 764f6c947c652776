"""Each log as Parquet files: those of the archive, and in the cache those of what is still in the store.

It takes no lock: two processes at worst do the same work. The cached files are listed in a document in the store, so
that a store that is restored from a backup brings its own list back.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import TypeVar

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.parquet_files import DamagedFile, Parquet, checksum
from interleave.records import arrow_tables
from interleave_service.store import Cursor, StoreError
from interleave_service.store.documents import Document
from interleave_service.store.experiments import Log
from interleave_service.worker.archive_files import File, read_file
from interleave_service.worker.chunks import CHUNK_BYTES, chunks, next_few
from interleave_service.worker.storage import Storage

T = TypeVar("T")

ATTEMPTS = 4
_OWNERS = 64  # hosts whose lists are kept


class CachedFile(Struct, frozen=True):
    """A cached file with a log's entries from the part before it up to `cursor`."""

    name: str
    checksum: str
    records: int
    cursor: Cursor
    text_bytes: int

    def file(self, storage: Storage) -> Parquet:
        return Parquet(storage.cache, self.name, self.checksum, self.records)


class CachedFiles(Struct, frozen=True):
    """They hold only while the `basis` is the same: the number of erasures, and the archived files."""

    basis: str = ""
    parts: list[CachedFile] = []


def parts_document(log: str) -> Document[dict[str, CachedFiles]]:
    """By `Storage.cache_owner`."""
    return Document(f"parts-{log}", dict[str, CachedFiles])


def digest(files: Sequence[File]) -> str:
    return checksum("".join(file.checksum for file in files).encode())


def files_of(storage: Storage, log: Log, erasures: int) -> list[Parquet]:
    """Files that cover all that the log held before this call, in order."""
    after = storage.files(log)
    for _ in range(ATTEMPTS):
        before, parts = after, _parse_new(storage, log, erasures, after)
        if digest(after := storage.files(log)) == digest(before):  # or entries moved meanwhile, and may be in both
            break
    folder = storage.archive.folder if storage.archive else storage.cache
    archived = [Parquet(folder, file.name, file.checksum, file.records) for file in after]
    return archived + [part.file(storage) for part in parts]


def cached_parts(storage: Storage, log: Log, erasures: int, files: Sequence[File]) -> list[CachedFile]:
    """Those that still hold beside these archived files."""
    listed = parts_document(log.name).read(storage.store).get(storage.cache_owner or "", CachedFiles())
    present = (storage.cache / f"logs/{log.name}").sizes()
    missing = next((at for at, part in enumerate(listed.parts) if part.name.rpartition("/")[2] not in present), None)
    return listed.parts[:missing] if listed.basis == _basis(erasures, files) else []


def list_parts(storage: Storage, log: Log, erasures: int, files: Sequence[File], parts: list[CachedFile]) -> None:
    def put(lists: dict[str, CachedFiles]) -> dict[str, CachedFiles]:
        others = [each for each in lists.items() if each[0] != owner]
        return dict(others[-_OWNERS:]) | {str(owner): CachedFiles(_basis(erasures, files), parts)}

    if owner := storage.cache_owner:
        with suppress(StoreError):  # a full store still gives reports
            parts_document(log.name).update(storage.store, put)


def has_backlog(storage: Storage, log: Log) -> bool:
    """Whether the records in the store would fill a file."""
    first = next(chunks(storage.store.read(log.name, {})), None)
    return first is not None and first.full


def rewritten(storage: Storage, log: Log, part: CachedFile, table: pa.Table) -> CachedFile:
    """A part with the same cursor, and these records."""
    file = Parquet.written(storage.cache, _new_name(log), arrow_tables.to_parquet(table), len(table))
    return replace(part, name=file.name, checksum=file.checksum, records=file.rows)


def mending(storage: Storage, logs: Sequence[Log], attempt: Callable[[], T]) -> T:
    """Try again where a cached file was damaged, or another process removed a file. A damaged archive is refused."""
    mended, failures = set[str](), 0
    while True:
        try:
            return attempt()
        except DamagedFile as damage:
            file = damage.file
            for archived in (each for log in logs for each in storage.files(log) if each.name == file.name):
                read_file(file.folder, archived)
            if file.folder.path.startswith(storage.cache.path):
                file.folder.delete(file.name)
            failures += file.name in mended or len(mended) > 1_000
            mended.add(file.name)
            if failures == ATTEMPTS:
                raise
        except FileNotFoundError:
            if (failures := failures + 1) == ATTEMPTS:
                raise


def _basis(erasures: int, files: Sequence[File]) -> str:
    return f"{erasures} {digest(files)}"


def _parse_new(storage: Storage, log: Log, erasures: int, files: Sequence[File]) -> list[CachedFile]:
    parts = cached_parts(storage, log, erasures, files)
    known, cursor = len(parts), parts[-1].cursor if parts else {}
    remaining = chunks(storage.store.read(log.name, cursor))
    while few := next_few(remaining):
        for (content, records), chunk in zip(storage.run(partial(_parsed, log), [each.batches for each in few]), few):
            cursor, file = cursor | chunk.cursor, Parquet.written(storage.cache, _new_name(log), content, records)
            parts.append(CachedFile(file.name, file.checksum, records, cursor, chunk.text_bytes))
        if few[-1].full:
            list_parts(storage, log, erasures, files, parts)  # a long first parse survives a restart
    if len(parts) > known:
        parts = [_merged(storage, log, group) for group in _similar_neighbours(parts)]
        list_parts(storage, log, erasures, files, parts)
    return parts


def _parsed(log: Log, batches: list[bytes]) -> tuple[bytes, int]:
    table = arrow_tables.decode(log.kind, batches)
    return arrow_tables.to_parquet(table), len(table)


def _new_name(log: Log) -> str:
    return f"logs/{log.name}/{token_hex(8)}.parquet"


def _similar_neighbours(parts: list[CachedFile]) -> list[list[CachedFile]]:
    """A part joins the one before it once it has half its size, so that a record is rewritten only a few times."""
    groups: list[list[CachedFile]] = []
    for part in parts:
        groups.append([part])
        while len(groups) > 1:
            older, newer = (sum(each.text_bytes for each in group) for group in groups[-2:])
            if older > 2 * newer or older + newer > CHUNK_BYTES:
                break
            groups[-2:] = [groups[-2] + groups[-1]]
    return groups


def _merged(storage: Storage, log: Log, group: list[CachedFile]) -> CachedFile:
    if len(group) == 1:
        return group[0]
    table = pa.concat_tables(arrow_tables.from_parquet(log.kind, part.file(storage).content()) for part in group)
    return rewritten(storage, log, replace(group[-1], text_bytes=sum(part.text_bytes for part in group)), table)
