"""The bounded queue between the host's threads and the sender. Each record is in memory, and in a file if it can be."""

import threading
import time
from collections import Counter, defaultdict
from secrets import token_hex

from interleave.client.parcels import Destination, Parcel, Records, encoded, parcels_of
from interleave.client.problems import Problems, log
from interleave.client.spool import Spool, SpoolFile, line
from interleave.records.refusals import ALIAS, drops_of

# Pages stop at the capacity, and everything else at this multiple of it.
RESERVE = 3
MOST_BYTES = 64 * 2**20


class Outbox:
    """The host adds fresh records to one file. The sender collects them as `parcels`, with that file.

    The locks are re-entrant for the sake of signal handlers. The host's calls take only the first, which is never held
    for more than one record's write.
    """

    def __init__(self, spool: Spool, capacity: int) -> None:
        self.dropped = 0
        self._spool = spool
        self._capacity = capacity
        self._problems = Problems()

        self._fresh_lock = threading.RLock()
        self.fresh = self._fresh_bytes = self._fresh_unwritten = 0
        self._records: Records = defaultdict(list)
        self._file: SpoolFile | None = None
        self._drops: Counter[tuple[Destination, str, str | None]] = Counter()

        self._parcels_lock = threading.RLock()
        self.parcels: list[Parcel] = []
        self._collected = self._collected_bytes = self._unwritten = 0
        self._files: list[SpoolFile] = []
        self._outdated = False

    def has_room_for_page(self) -> bool:
        return self.fresh + self._collected < self._capacity and self._fresh_bytes + self._collected_bytes < MOST_BYTES

    def has_room(self) -> bool:
        return self.fresh + self._collected < self._capacity * RESERVE

    def is_spooled(self) -> bool:
        return not (self._unwritten or self._fresh_unwritten)

    def put(self, destination: Destination, record: bytes) -> int:
        """Gives the number of fresh records."""
        with self._fresh_lock:
            try:
                self._file = self._file or self._spool.create()
                self._file.write(line(destination, record))
            except OSError as error:
                self._fresh_unwritten += 1
                self._problems.warn("unwritten", f"records wait in memory only, as the spool takes none: {error}")
            self._records[destination].append(record)
            self._fresh_bytes += len(record)
            self.fresh += 1
            return self.fresh

    def drop(self, destination: Destination, count: int, cause: str | None, type: str | None = None) -> None:
        """Count records that are lost. The reports hear of them, unless the service has counted them: no `cause`."""
        if destination.kind == "drops":
            return
        with self._fresh_lock:
            self.dropped += count
            if cause:
                self._drops[destination, cause, ALIAS if destination.kind == "aliases" else type] += count
        if self.has_room():
            self.put_drops()

    def put_drops(self) -> None:
        with self._fresh_lock:
            counts, self._drops = self._drops, Counter()
        for (to, cause, type), count in counts.items():
            drops = drops_of(to.kind, count, cause, type, token_hex(12), time.time())
            self.put(Destination("drops", to.experiment, to.experiment_id), encoded(drops))

    def collect(self) -> int:
        """Make parcels of the fresh records, and give their number. The next file is made here, to spare the host."""
        with self._parcels_lock:
            if not self.fresh:
                return 0
            try:
                following = self._spool.create()
            except OSError:
                following = None
            return self._collect(following)

    def adopt(self) -> bool:
        """Make parcels of some files that other clients left. They take none of the queue's room."""
        with self._parcels_lock:
            claim = self._spool.claim()
            self._add(claim.records, claim.files)
        for destination in claim.damaged:
            self.drop(destination, 1, "damaged spool")
        return bool(claim.files)

    def replace(self, parcel: Parcel, rest: list[Parcel]) -> None:
        """Put what is left of a parcel in its place, unless `leave` took it meanwhile."""
        with self._parcels_lock:
            if parcel in self.parcels:
                self.parcels = [each for each in self.parcels if each is not parcel] + rest
                self._outdated = True

    def tidy_spool(self) -> None:
        """Leave in the spool just what is undelivered, in one file."""
        with self._parcels_lock:
            if self.parcels and not self._outdated:
                return
            self._collected = min(self._collected, sum(len(parcel.records) for parcel in self.parcels))
            self._collected_bytes = min(self._collected_bytes, sum(parcel.size for parcel in self.parcels))
            self._unwritten = min(self._unwritten, self._collected)
            rewritten: list[SpoolFile] = []
            try:
                if self.parcels:
                    rewritten.append(self._spool.create())
                for parcel in self.parcels:
                    rewritten[0].write(b"".join(line(parcel.destination, record) for record in parcel.records))
                self._files, useless, self._unwritten, self._outdated = rewritten, self._files, 0, False
            except OSError:
                useless = rewritten
            for file in useless:
                file.delete()

    def leave(self) -> None:
        """Hand all that is undelivered to other clients, even a parcel in flight, since it may never arrive."""
        with self._parcels_lock:
            self.put_drops()
            self._collect(None)
            self._outdated |= bool(self._unwritten)
            self.tidy_spool()
            if self._unwritten:
                self.dropped += self._unwritten
                log.error("%d undelivered records are lost, as the spool cannot be written", self._unwritten)
            if self._files:
                self._problems.warn("spooled", f"undelivered records wait in {self._spool.folder}")
            for file in self._files:
                file.release()
            self.parcels, self._files = [], []
            self.tidy_spool()

    def _collect(self, following: SpoolFile | None) -> int:
        with self._fresh_lock:
            records, file, count = self._records, self._file, self.fresh
            self._collected += count
            self._collected_bytes += self._fresh_bytes
            self._unwritten += self._fresh_unwritten
            self._records, self._file = defaultdict(list), following
            self.fresh = self._fresh_bytes = self._fresh_unwritten = 0
        self._add(records, [file] if file else [])
        return count

    def _add(self, records: Records, files: list[SpoolFile]) -> None:
        self._outdated |= bool(self._files and files)
        self.parcels = self.parcels + parcels_of(records)
        self._files += files
