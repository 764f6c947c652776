"""The production store: Redis or Valkey streams, in shards that spread over a cluster.

No key has an expiry, since a full server with a `volatile-*` policy would evict it.
"""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from secrets import token_hex

from redis.exceptions import RedisClusterException, RedisError

from interleave_service.store import redis_scripts as scripts
from interleave_service.store.base import Cursor, Entry, Place, Store, StoreError
from interleave_service.store.redis_address import client_for
from interleave_service.store.redis_servers import Servers

SHARDS = 16  # part of the stored format
_PAGE = 16
_COPIES = "interleave:copies"  # the names of unfinished copies of shards


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        try:
            self._redis = client_for(url)
        except (RedisError, RedisClusterException) as error:
            raise StoreError(f"Redis failed: {error}") from None
        self._servers = Servers(self._redis)
        self._turn = count()
        self._id_clock: float | None = None  # how far the entries' ids are ahead of time.monotonic()

    def append(self, log: str, batch: bytes) -> None:
        shard = next(self._turn) % SHARDS
        earliest = 0 if self._id_clock is None else int(1000 * (self._id_clock + time.monotonic()))
        with self._servers.errors():
            id = self._servers.run(scripts.APPEND, [_stream(log, shard), _mark(log, shard)], batch, earliest)
        self._id_clock = _place(id)[0] / 1000 - time.monotonic()

    def read(self, log: str, after: Cursor) -> Iterator[Entry]:
        with self._servers.errors():
            # Fixing each shard's end first lets a slow reader finish under steady writes.
            pipeline = self._redis.pipeline(transaction=False)
            for shard in range(SHARDS):
                pipeline.xrevrange(_stream(log, shard), min=_past(after.get(shard, (0, 0))), count=1)
            with self._servers.still_primary():
                ends = {shard: newest[0][0] for shard, newest in enumerate(pipeline.execute()) if newest}
            # A cursor past the end of a promoted replica could hide the entries that it takes next.
            self._servers.replicate(_stream(log, shard) for shard in ends)
            shards = [self._shard(log, shard, after.get(shard, (0, 0)), end) for shard, end in ends.items()]
            yield from heapq.merge(*shards, key=lambda entry: entry.place)

    def _shard(self, log: str, shard: int, place: Place, end: bytes) -> Iterator[Entry]:
        while page := self._redis.xrange(_stream(log, shard), _past(place), end, count=_PAGE):
            for id, fields in page:
                place = _place(id)
                yield Entry(shard, place, place[0] / 1000, fields[b"batch"])
            if page[-1][0] == end:
                return

    def newest(self, log: str) -> Iterator[Entry]:
        with self._servers.errors():
            pipeline = self._redis.pipeline(transaction=False)
            for shard in range(SHARDS):
                pipeline.xrevrange(_stream(log, shard), count=1)
            shards = [self._backwards(log, shard, last) for shard, last in enumerate(pipeline.execute())]
            yield from heapq.merge(*shards, key=lambda entry: entry.place, reverse=True)

    def _backwards(self, log: str, shard: int, page: list[tuple[bytes, dict[bytes, bytes]]]) -> Iterator[Entry]:
        while page:
            for id, fields in page:
                place = _place(id)
                yield Entry(shard, place, place[0] / 1000, fields[b"batch"])
            page = self._redis.xrevrange(_stream(log, shard), b"(" + page[-1][0], count=min(2 * len(page), 4 * _PAGE))

    def marks(self, logs: Sequence[str]) -> dict[str, str]:
        shards = [(log, shard) for log in logs for shard in range(SHARDS)]
        fetch = self._redis.mget_nonatomic if self._servers.clustered else self._redis.mget
        with self._servers.errors():
            found = iter(fetch([_mark(*each) for each in shards]) if shards else [])
        return {log: repr(list(islice(found, SHARDS))) for log in logs}

    def delete(self, log: str, entries: Sequence[Entry]) -> None:
        ids = defaultdict(list)
        for entry in entries:
            ids[_stream(log, entry.shard)].append(_id(entry.place))
        with self._servers.errors():
            self._discard_abandoned()
            for stream, each in ids.items():
                self._servers.write(stream, "XDEL", stream, *each)

    def rewrite(self, log: str, change: Callable[[bytes], bytes | None]) -> None:
        with self._servers.errors():
            self._discard_abandoned()
            for shard in range(SHARDS):
                while self._redis.exists(_stream(log, shard)):
                    copy = f"{_stream(log, shard)}:copy:{token_hex(8)}"
                    try:
                        if self._rebuild(log, shard, change, copy):
                            break
                    finally:
                        with suppress(RedisError, RedisClusterException):  # then the next rewrite does it
                            self._discard(copy)

    def _rebuild(self, log: str, shard: int, change: Callable[[bytes], bytes | None], copy: str) -> bool:
        """Copy the shard and swap the copy in, unless others changed old entries meanwhile.

        Entries cannot be edited, and deleted ones linger in memory and on disk beside their neighbours.
        """
        stream = _stream(log, shard)
        rebuilds = f"{stream}:rebuilds"
        rebuilds_before, place, seen, kept = self._redis.get(rebuilds) or b"", (0, 0), 0, 0
        while True:
            entries = self._shard(log, shard, place, b"+")
            while page := list(islice(entries, 8 * _PAGE)):
                pipeline = self._redis.pipeline(transaction=False)
                pipeline.sadd(_COPIES, copy)
                for entry in page:
                    if (batch := change(entry.batch)) is not None:
                        pipeline.xadd(copy, {"batch": batch}, _id(entry.place))
                        kept += 1
                pipeline.execute()
                place, seen = page[-1].place, seen + len(page)
            found = self._servers.run(scripts.SWAP, [stream, copy, rebuilds], _past(place), seen, kept, rebuilds_before)
            if found != b"grown":
                return bool(found == b"swapped")

    def _discard_abandoned(self) -> None:
        """The copies of killed processes. A live one notices that its copy is short, and begins the shard again."""
        for copy in self._redis.smembers(_COPIES):
            self._discard(copy.decode())

    def _discard(self, copy: str) -> None:
        self._redis.unlink(copy)
        self._redis.srem(_COPIES, copy)

    def drop(self, log: str) -> None:
        with self._servers.errors():
            self._discard_abandoned()
            for shard in range(SHARDS):
                stream = _stream(log, shard)
                self._servers.write(stream, "UNLINK", stream, f"{stream}:rebuilds", _mark(log, shard))

    def get(self, name: str) -> bytes | None:
        with self._servers.errors():
            document: bytes | None = self._redis.get(_document(name))
            return document

    def put(self, name: str, document: bytes | None) -> None:
        key = _document(name)
        with self._servers.errors():
            if document is None:
                self._servers.write(key, "UNLINK", key)
            else:
                self._servers.write(key, "SET", key, document)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self._servers.errors():
            while True:
                old = self.get(name)
                if self._servers.run(scripts.REPLACE, [_document(name)], int(old is not None), old or b"", change(old)):
                    return

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        with self._servers.errors():
            return bool(self._servers.run(scripts.LEASE, [_lease(name)], holder, math.ceil(1000 * seconds)))

    def risks(self) -> list[str]:
        with self._servers.errors():
            return self._servers.risks()

    def scrub(self) -> list[str]:
        with self._servers.errors():
            return self._servers.scrub()

    def close(self) -> None:
        self._redis.close()


def _stream(log: str, shard: int) -> str:
    return f"interleave:log:{{{log}:{shard}}}"


def _mark(log: str, shard: int) -> str:
    return f"interleave:mark:{{{log}:{shard}}}"


def _document(name: str) -> str:
    return f"interleave:document:{name}"


def _lease(name: str) -> str:
    return f"interleave:lease:{name}"


def _id(place: Place) -> str:
    return f"{place[0]}-{place[1]}"


def _place(id: bytes) -> Place:
    milliseconds, sequence = map(int, id.split(b"-"))
    return milliseconds, sequence


def _past(place: Place) -> str:
    return _id((place[0], place[1] + 1))
