"""The background thread that delivers the outbox and the spool. Every record has its id, so a retry is harmless."""

import random
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic

from interleave.client.endings import Endings
from interleave.client.experiment_cache import ExperimentCache
from interleave.client.outbox import Entry, Outbox
from interleave.client.page import Unlogged
from interleave.client.parcels import Destination, Parcel
from interleave.client.problems import Problems, log
from interleave.client.spool import Spool
from interleave.protocol import Receipt
from interleave.transport import Transport

LINGER = 0.25
PROMPT_RECORDS = 500
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_PAUSE_IN_FLUSH = 0.1, 5.0, 0.5

TRY_LATER = {0, 408, 429, 502, 503, 504}
NO_SUCH_EXPERIMENT = {404, 409, 410}
BAD_KEY = {401, 403}


class Sender:
    def __init__(
        self, transport: Transport, cache: ExperimentCache, outbox: Outbox, spool: Spool, endings: Endings
    ) -> None:
        self._transport = transport
        self._cache = cache
        self._outbox = outbox
        self._spool = spool
        self._endings = endings
        self._spilling = threading.RLock()
        self._problems = Problems()
        self._waiters: set[threading.Event] = set()
        self._wake = threading.Event()
        self._stopped = False
        self._pause = 0.0
        self._claimed: Path | None = None
        self._dropped_at_flush = 0
        threading.Thread(target=self._run, name="interleave-send", daemon=True).start()

    def put(self, entry: Entry) -> None:
        outbox = self._outbox
        if not outbox.has_room():
            to = entry[0]
            self._give_up(to.destination if isinstance(to, Unlogged) else to, 1, "the queue is full")
            return
        outbox.entries.append(entry)
        if self._stopped:
            with self._endings.postponed():
                self._spill()
        elif len(outbox.entries) == PROMPT_RECORDS:
            self._wake.set()

    def flush(self, timeout: float) -> bool:
        done = threading.Event()
        self._waiters.add(done)
        self._wake.set()
        delivered = not self._stopped and done.wait(timeout)
        self._waiters.discard(done)
        before, self._dropped_at_flush = self._dropped_at_flush, self._outbox.dropped
        return delivered and before == self._dropped_at_flush

    def close(self, timeout: float) -> None:
        with self._endings.postponed():
            if not self._outbox.is_empty() or self._claimed:
                self.flush(timeout)
            self._stopped = True
            self._wake.set()
            self._spill()
            if claimed := self._claimed:
                self._spool.release(claimed)

    def _spill(self) -> None:
        """A parcel still in flight is spooled too, since it may never arrive."""
        with self._spilling:  # a second caller must not end the process while the first still writes
            if not (parcels := self._outbox.take_all()):
                return
            try:
                self._spool.write(parcels)
            except OSError as error:
                self._problems.error("undelivered records are lost, as the spool cannot be written", error)
                return
        count = sum(len(parcel.records) for parcel in parcels)
        self._problems.warn("spooled", f"{count} undelivered records wait in {self._spool.folder}")

    def _run(self) -> None:
        jitter = random.SystemRandom()  # forked workers must not retry in step
        failed_at, pause = 0.0, 0.0
        while True:
            self._wake.wait(min(LINGER, pause or LINGER))
            self._wake.clear()
            if self._stopped:
                break
            waiters = self._waiters.copy()
            try:
                parcels = self._outbox.pack()
                if monotonic() - failed_at < (min(pause, LONGEST_PAUSE_IN_FLUSH) if waiters else pause):
                    continue
                delivered = self._send(parcels) and self._send_spool() and self._send(self._outbox.pack_drops())
            except Exception as error:
                self._problems.error("records could not be sent", error)
                delivered = False
            if delivered:
                self._pause = pause = 0.0
                for waiter in waiters:
                    waiter.set()
            else:
                self._pause = min(self._pause * 2 or FIRST_PAUSE, LONGEST_PAUSE)
                failed_at, pause = monotonic(), self._pause * jitter.uniform(0.5, 1)
        self._transport.close()

    def _send(self, parcels: list[Parcel]) -> bool:
        """Stops at the first parcel that must wait."""
        for parcel in parcels:
            rest, go_on = self._post(parcel)
            if rest != [parcel]:
                self._outbox.replace(parcel, rest)
            if self._stopped or not go_on or not self._send(rest):
                return False
        return True

    def _send_spool(self) -> bool:
        for path, parcel in self._spool.claim_each():
            self._claimed = path
            rest, go_on = self._post(parcel)
            if rest == [parcel] or (rest and self._stopped):
                self._spool.release(path)
            else:
                self._outbox.replace(None, rest)
                with suppress(FileNotFoundError):
                    path.unlink()
            self._claimed = None
            if self._stopped or not go_on or not self._send(rest):
                return False
        return True

    def _post(self, parcel: Parcel) -> tuple[list[Parcel], bool]:
        """What is left to deliver of the parcel, and whether to go on without a pause."""
        destination, count = parcel.destination, len(parcel.records)
        answer = self._transport.post(destination.path, parcel.body())
        status = answer.status
        if receipt := answer.decode(Receipt):
            self._pause = 0.0
            if receipt.rejected:
                self._outbox.count_drops("", len(receipt.rejected), [])  # the service counts them for the reports
                self._problems.warn(receipt.rejected[0].cause[:24], f"the service says {receipt.rejected[0].cause!r}")
            return [], True
        # The service explains itself in JSON. A proxy that has lost its route during a deployment does not.
        refused = 400 <= status < 500 and status not in TRY_LATER | BAD_KEY and (status != 404 or answer.is_json)
        if refused and count > 1 and status not in NO_SUCH_EXPERIMENT:
            return parcel.halves(), True
        if refused:
            self._give_up(destination, count, str(answer))
            return [], True
        self._problems.warn(status, f"records could not be delivered, and are kept for another try: {answer}")
        if status in TRY_LATER:
            return [parcel], False
        parcel.faults += 1
        return parcel.halves() if status == 500 and count > 1 else [parcel], False

    def _give_up(self, destination: Destination, count: int, cause: str) -> None:
        if destination.kind == "drops":
            return
        if destination.experiment:
            experiments = [(destination.experiment, destination.experiment_id)]
        else:
            experiments = [(e.name, e.id) for e in self._cache.experiments.values() if e.state != "stopped"]
        self._outbox.count_drops("impressions" if destination.kind == "impressions" else "events", count, experiments)
        if self._problems.is_new((destination, cause[:24])):
            log.error(
                "%d of the %s for %s are dropped: %s (repeats are not logged)",
                count,
                destination.kind,
                destination.path,
                cause,
            )
