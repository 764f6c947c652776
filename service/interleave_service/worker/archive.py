"""Older parts of the logs, as Parquet files in a folder or a bucket that every host can reach.

No file is changed or renamed. A new one is written, then listed in the manifest, and only then are its records
trimmed from the store. None of this writes to the store, so one that is full can still be emptied.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from secrets import token_hex

import zstandard
from msgspec.structs import replace
from pyarrow import fs

from interleave.analysis.parquet_files import checksum
from interleave.base.errors import InputError
from interleave.records.folders import UNFINISHED, Folder
from interleave_service.store import Store, StoreError
from interleave_service.worker.archive_files import (
    MANIFEST,
    DamagedArchive,
    File,
    Manifest,
    describe,
    missing,
    read_file,
)
from interleave_service.worker.archive_place import ARCHIVE_PLACE, ArchivePlace
from interleave_service.worker.lease import Lease

LOCK = "archive"  # held by whatever changes what is in a log
_MARKER = "archive-id"
_LEFTOVERS = (UNFINISHED, "/partial")  # of a write that was killed; the second in format 1

_verified: set[File] = set()  # files that were copied or touched, and whose checksum this process has checked since


class Archive:
    def __init__(self, store: Store, folder: Folder, place: ArchivePlace) -> None:
        self.folder, self.id = folder, place.id
        self._store, self._place = store, place
        self._lease: Lease | None = None
        self._load()

    @property
    def adopted(self) -> bool:
        """False for an archive of format 1, which has no manifest."""
        return self._manifest.serial > 0

    def files(self, log: str) -> list[File]:
        """The log's files in order. One that is missing, cut, changed or foreign is refused by name."""
        while True:
            serial, found = self._manifest.serial, self._list(log)
            if found.keys() != {file.name for file in self.listed(log)}:
                self._load()
                serial, found = self._manifest.serial, self._list(log)
            try:
                return self._check(log, found)
            except DamagedArchive:
                self._load()
                if self._manifest.serial == serial:  # or another process was changing the files just then
                    raise

    @contextmanager
    def changing(self, lease: Lease) -> Iterator[None]:
        """The methods below work only in here."""
        self._load()
        self._lease = lease
        try:
            yield
        finally:
            self._lease = None

    def new_name(self, log: str) -> str:
        return f"{log}/{time.time_ns() // 1_000:018}-{token_hex(4)}.parquet"

    def add(self, log: str, name: str, content: bytes, in_place_of: File | None = None) -> File:
        """The file is listed only after reading it back gave the same bytes."""
        self._confirm()
        self.folder.write(name, content)
        files = self.files(log)
        [new] = [file for file in files if file.name == name]
        if new.checksum != checksum(content):
            self.folder.delete(name)
            raise StoreError(f"{self.folder}/{name} does not read back as it was written")
        if in_place_of:
            new = replace(new, number=in_place_of.number)
            files = [new if file.name == in_place_of.name else file for file in files if file.name != name]
        self._save({log: files}, [in_place_of.name] if in_place_of else [])
        return new

    def remove(self, log: str, names: Sequence[str]) -> None:
        self._save({log: [file for file in self.listed(log) if file.name not in names]}, names)

    def listed(self, log: str) -> list[File]:
        """Whether or not they are sound."""
        return self._manifest.logs.get(log, [])

    def tidy(self, log: str) -> None:
        """Finish what a crash left undone."""
        files = self.files(log)
        if files != self.listed(log) or self._manifest.retired:
            self._save({log: files})
        for name in (self.folder / log).sizes():
            if f"/{name}".endswith(_LEFTOVERS):
                self.folder.delete(f"{log}/{name}")

    def drop(self, log: str) -> None:
        self._save({log: []})
        (self.folder / log).clear()

    def adopt(self, logs: Sequence[str]) -> None:
        """List the files of an archive of format 1, as they are now."""
        self._save({log: self.files(log) for log in logs})

    def _save(self, logs: dict[str, list[File]], retired: Sequence[str] = ()) -> None:
        old = self._manifest
        listed = {log: files for log, files in (old.logs | logs).items() if files}
        self._write(Manifest(self.id, old.serial + 1, listed, [*old.retired, *retired]))
        if self._manifest.retired:
            for name in self._manifest.retired:
                self.folder.delete(name)
            self._write(Manifest(self.id, old.serial + 2, listed))
        with suppress(StoreError):  # it may be full
            ARCHIVE_PLACE.edit(self._store, lambda place: setattr(place, "serial", self._manifest.serial))

    def _write(self, manifest: Manifest) -> None:
        self._confirm()
        self.folder.write(MANIFEST, manifest.encode())
        self._manifest = manifest

    def _confirm(self) -> None:
        if self._lease is None:
            raise RuntimeError("the archive was changed without its lease")
        self._lease.confirm()

    def _load(self) -> None:
        try:
            self._manifest = Manifest.decode(self.folder.read(MANIFEST))
        except FileNotFoundError:
            if self._place.serial is not None:
                raise DamagedArchive.at(self.folder, MANIFEST, "is missing; restore it from a backup") from None
            self._manifest = Manifest(self.id)
        except zstandard.ZstdError:
            raise DamagedArchive.at(self.folder, MANIFEST, "is not as it was written") from None
        if self._manifest.archive != self.id:
            raise DamagedArchive.at(self.folder, MANIFEST, "belongs to another archive")
        if self._manifest.serial < (self._place.serial or 0):
            raise DamagedArchive.at(self.folder, MANIFEST, "is older than the store; restore a later backup of it")

    def _list(self, log: str) -> dict[str, fs.FileInfo]:
        found = self.folder.system.get_file_info(fs.FileSelector((self.folder / log).path, allow_not_found=True))
        named = {f"{log}/{each.base_name}": each for each in found if each.is_file and each.extension == "parquet"}
        return {name: each for name, each in named.items() if name not in self._manifest.retired}

    def _check(self, log: str, found: dict[str, fs.FileInfo]) -> list[File]:
        files = []
        for file in self.listed(log):
            if (info := found.pop(file.name, None)) is None:
                raise missing(self.folder, file)
            if info.size != file.size:
                fault = f"has {info.size:,} bytes in place of {file.size:,}; restore it from a backup"
                raise DamagedArchive.at(self.folder, file.name, fault)
            if info.mtime_ns != file.modified:
                file = replace(file, modified=info.mtime_ns)
                if file not in _verified:
                    read_file(self.folder, file)
                    _verified.add(file)
            files.append(file)
        # Our own files count before they are listed, so neither a crash nor a backup taken meanwhile loses one.
        for name, info in sorted(found.items()):
            files.append(self._unlisted(name, files[-1].number + 1 if files else 0, info.mtime_ns))
        return files

    def _unlisted(self, name: str, number: int, modified: int) -> File:
        try:
            content = self.folder.read(name)
        except FileNotFoundError:
            raise DamagedArchive.at(self.folder, name, "vanished while it was read") from None
        label, records = describe(content) or (None, 0)
        if label is None or ((self.adopted or label.archive) and (label.archive, label.name) != (self.id, name)):
            raise DamagedArchive.at(self.folder, name, "is cut, or no file of this archive; restore it or move it away")
        return File(name, number, records, len(content), checksum(content), modified, label.newest, label.text_bytes)


def open_archive(store: Store, address: str | None = None) -> Archive | None:
    """The store's archive, if it has one. `address` says where this host finds it."""
    place = ARCHIVE_PLACE.read(store)
    if not place.exists:
        return None
    folder = Folder.at(address or place.folder)
    with suppress(FileNotFoundError, NotADirectoryError):
        if folder.read(_MARKER) == place.id.encode():
            return Archive(store, folder, place)
    raise StoreError(f"this store's archive is not at {folder}; mount it there, or name its place with --archive")


def start_archive(store: Store, address: str) -> None:
    """Give the store an archive, unless it has one. Asking again finishes a start that was cut short."""
    if ARCHIVE_PLACE.read(store).exists:
        return
    folder = Folder.at(address)
    with Lease(store, LOCK):
        place = ARCHIVE_PLACE.read(store)
        if place.exists:
            return
        if place.folder != str(folder):
            if folder.sizes():
                raise InputError(f"the archive {folder} must be empty: this store has none yet")
            place = ArchivePlace(token_hex(8), str(folder), serial=1, starting=True)
            ARCHIVE_PLACE.write(store, place)
        folder.write(MANIFEST, Manifest(place.id, serial=1).encode())
        folder.write(_MARKER, place.id.encode())
        ARCHIVE_PLACE.write(store, replace(place, starting=False))
