"""The files of the archive: Parquet that says where it belongs, and the manifest that lists it."""

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from msgspec import Struct

from interleave.analysis.parquet_files import checksum
from interleave.records import arrow_tables
from interleave.records.folders import Folder
from interleave_service.store import Cursor, StoreError
from interleave_service.store.documents import unwrap, wrap

MANIFEST = "manifest"
_LABEL = b"interleave"


class DamagedArchive(StoreError):
    @classmethod
    def at(cls, folder: Folder, name: str, fault: str) -> "DamagedArchive":
        return cls(f"the archive is damaged: {folder}/{name} {fault}")


class FileLabel(Struct, frozen=True):
    """In a file's metadata: its last entry in each shard, when the newest was stored, and where the file belongs.

    `text_bytes` is the size of its records as they were sent.
    """

    cursor: Cursor
    newest: float
    archive: str = ""
    name: str = ""
    text_bytes: int = 0


class File(Struct, frozen=True, gc=False):
    """`name` is relative to the archive, and `number` is the file's turn in its log."""

    name: str
    number: int
    records: int
    size: int
    checksum: str
    modified: int
    newest: float
    text_bytes: int = 0


class Manifest(Struct):
    """The files of each log, in order. `retired` ones no longer count, and may not be deleted yet."""

    archive: str
    serial: int = 0
    logs: dict[str, list[File]] = {}
    retired: list[str] = []

    def encode(self) -> bytes:
        return zstandard.ZstdCompressor(write_checksum=True).compress(wrap(self))

    @classmethod
    def decode(cls, content: bytes) -> "Manifest":
        return unwrap(zstandard.decompress(content), cls)


def to_parquet(table: pa.Table, label: FileLabel) -> bytes:
    return arrow_tables.to_parquet(table.replace_schema_metadata({_LABEL: msgspec.json.encode(label)}))


def describe(content: bytes) -> tuple[FileLabel, int] | None:
    """A file's label and its number of records, or None if no archive wrote it."""
    try:
        footer = pq.read_metadata(pa.BufferReader(content))
        return msgspec.json.decode((footer.metadata or {})[_LABEL], type=FileLabel), footer.num_rows
    except (OSError, pa.ArrowException, KeyError, msgspec.DecodeError):
        return None


def read_file(folder: Folder, file: File) -> bytes:
    try:
        content = folder.read(file.name)
    except FileNotFoundError:
        raise missing(folder, file) from None
    if checksum(content) != file.checksum:
        raise DamagedArchive.at(folder, file.name, "is not as it was written; restore it from a backup")
    return content


def missing(folder: Folder, file: File) -> DamagedArchive:
    return DamagedArchive.at(folder, file.name, f"is missing, with {file.records:,} records; restore it from a backup")
