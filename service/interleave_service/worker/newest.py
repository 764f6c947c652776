"""The newest records of a log, at a cost that does not grow with the log."""

from collections.abc import Collection
from typing import Any

import msgspec
import zstandard
from msgspec import Struct

from interleave.records.record_types import KINDS
from interleave_service.store import Store
from interleave_service.store.experiments import Log
from interleave_service.worker.archive_place import ARCHIVE_PLACE

# Of one log. Each takes time, however few records it has.
MOST_ENTRIES = 3_000
MOST_BYTES = 16 * 2**20
MOST_FILES = 4


class _Head(Struct, gc=False):
    """Far quicker to decode than a page."""

    time: float
    id: str = ""
    search_id: str | None = None


_decode_head = msgspec.json.Decoder(_Head).decode


class Tail(Struct):
    """`records` are those kept of the `count` that were looked at, newest first. `whole` says that there are no more.

    `start` is the time of the oldest that was looked at.
    """

    records: list[Any] = []
    count: int = 0
    whole: bool = False
    start: float = 0.0


class Newest(Struct, frozen=True):
    """Looks at the newest `most` records that arrived from `since` on, and keeps all of them.

    With `keep` it keeps only so many, and the older pages that have one of these `ids` or `search_ids`.
    """

    most: int
    since: float = 0.0
    keep: int | None = None
    ids: Collection[str] = ()
    search_ids: Collection[str] = ()

    def read(self, store: Store, archive: str | None, log: Log) -> Tail:
        """The store comes first, so a record that is archived meanwhile may come twice, but is never missed."""
        tail = Tail()
        tail.whole = self._from_store(store, log, tail) and self._from_archive(store, archive, log, tail)
        return tail

    def _from_store(self, store: Store, log: Log, tail: Tail) -> bool:
        size, decode = 0, msgspec.json.Decoder(KINDS[log.kind]).decode
        for number, entry in enumerate(store.newest(log.name), 1):
            if entry.stored < self.since:
                break
            lines = zstandard.decompress(entry.batch).splitlines()[tail.count - self.most :]
            older = self._older(len(lines), tail)
            found = [line for line in lines[:older] if self._is_sought(_decode_head(line))]
            tail.records += map(decode, reversed(found + lines[older:]))
            tail.count, tail.start = tail.count + len(lines), _decode_head(lines[0]).time
            size += zstandard.frame_content_size(entry.batch)
            if tail.count == self.most or number == MOST_ENTRIES or size >= MOST_BYTES:
                return False
        return True

    def _from_archive(self, store: Store, address: str | None, log: Log, tail: Tail) -> bool:
        if not ARCHIVE_PLACE.read(store).exists:
            return True
        # Only a store with an archive makes a web worker load these.
        import numpy as np
        import pyarrow as pa
        import pyarrow.compute as pc

        from interleave.records import arrow_tables
        from interleave_service.worker.archive import open_archive
        from interleave_service.worker.archive_files import read_file

        archive = open_archive(store, address)
        assert archive is not None
        files = [file for file in archive.listed(log.name) if file.newest >= self.since]
        for file in reversed(files[-MOST_FILES:]):
            table = arrow_tables.from_parquet(log.kind, read_file(archive.folder, file))
            if self.since:  # a file knows no time of arrival but that of its last record
                table = table.filter(table["time"].to_numpy() >= self.since)
            if len(table := table.slice(max(0, len(table) + tail.count - self.most))):
                kept = np.arange(len(table)) >= self._older(len(table), tail)
                for field, values in (("id", self.ids), ("search_id", self.search_ids)):
                    if values:
                        kept |= pc.is_in(table[field], pa.array(values, pa.string())).to_numpy()
                tail.records += reversed(arrow_tables.to_records(log.kind, table.filter(kept)))
                tail.count, tail.start = tail.count + len(table), table["time"][0].as_py()
            if tail.count == self.most:
                return False
        return len(files) <= MOST_FILES

    def _older(self, count: int, tail: Tail) -> int:
        """How many of the next records are kept only if they are sought."""
        return 0 if self.keep is None else max(0, count - max(0, self.keep - tail.count))

    def _is_sought(self, head: _Head) -> bool:
        return head.id in self.ids or head.search_id in self.search_ids
