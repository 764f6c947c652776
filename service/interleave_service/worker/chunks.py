"""A log in chunks that are small enough to decode at once."""

from collections.abc import Iterable, Iterator
from itertools import islice

import zstandard
from msgspec import Struct

from interleave_service.store import Cursor, Entry

CHUNK_BYTES = 32 * 2**20  # before compression
AT_ONCE = 8  # chunks handed to a cluster together


class Chunk(Struct, frozen=True):
    entries: list[Entry]
    full: bool

    @property
    def text_bytes(self) -> int:
        return sum(map(zstandard.frame_content_size, self.batches))

    @property
    def batches(self) -> list[bytes]:
        return [entry.batch for entry in self.entries]

    @property
    def cursor(self) -> Cursor:
        return {entry.shard: entry.place for entry in self.entries}

    def up_to(self, cursor: Cursor) -> "Chunk":
        return Chunk([entry for entry in self.entries if entry.place <= cursor.get(entry.shard, (0, 0))], False)


def chunks(entries: Iterable[Entry]) -> Iterator[Chunk]:
    taken, size = [], 0
    for entry in entries:
        taken.append(entry)
        size += zstandard.frame_content_size(entry.batch)
        if size >= CHUNK_BYTES:
            yield Chunk(taken, True)
            taken, size = [], 0
    if taken:
        yield Chunk(taken, False)


def next_few(remaining: Iterator[Chunk]) -> list[Chunk]:
    return list(islice(remaining, AT_ONCE))
