"""The background thread that delivers the outbox and the spool. Every record has its id, so a retry is harmless."""

import os
import random
import threading
from collections import Counter
from time import monotonic

import msgspec

from interleave.client.outbox import Outbox
from interleave.client.parcels import Destination, Parcel
from interleave.client.problems import Problems, log
from interleave.client.spool import Spool
from interleave.client.waiting import Bell, until
from interleave.protocol.messages import Receipt
from interleave.protocol.transport import Transport

# The sender rests for longer after a larger batch. So a lone record leaves at once, and a stream in few requests.
REST_FOR_EACH, LONGEST_REST = 0.015, 0.25
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_PAUSE_IN_FLUSH = 0.1, 5.0, 0.5
SURVEY_INTERVAL = 1.0
OTHERS_SECONDS = 2 * LONGEST_REST

TRY_LATER = {0, 401, 403, 408, 429, 502, 503, 504}
NO_SUCH_EXPERIMENT = {404, 409, 410}


class Sender:
    """It works in numbered rounds. One that succeeds has delivered all that was put before it began."""

    def __init__(self, transport: Transport, spool: Spool, capacity: int) -> None:
        self.outbox = Outbox(spool, capacity)
        self._transport = transport
        self._spool = spool
        self._urgent = capacity // 2  # this many fresh records end a rest
        self._problems = Problems()
        self._bell = Bell()
        self._pid = os.getpid()
        self._closed = False
        self._begun = self._ended = self._succeeded = 0
        self._awaited: list[int] = []
        self._pause = self._rest = self._ended_at = self._survey_at = 0.0
        self._dropped_at_flush = 0
        threading.Thread(target=self._run, name="interleave-send", daemon=True).start()

    def put(self, destination: Destination, record: bytes) -> None:
        if not self.outbox.has_room():
            self._give_up(Parcel(destination, [record]), "queue full", "the queue is full")
        elif (fresh := self.outbox.put(destination, record)) == 1 or fresh == self._urgent:
            self._bell.ring()
        if self._closed:
            self.outbox.leave()

    def refuse(self, destination: Destination, cause: str, type: str | None) -> None:
        self.outbox.drop(destination, 1, cause, type)
        self._bell.ring()
        if self._closed:
            self.outbox.leave()

    def flush(self, timeout: float) -> bool:
        delivered = self._await_round(timeout, patient=True)
        before, self._dropped_at_flush = self._dropped_at_flush, self.outbox.dropped
        return delivered and before == self._dropped_at_flush

    def close(self, timeout: float, *, patient: bool) -> None:
        """Unless it is `patient`, it does not try again to deliver what is safe in the spool."""
        end = monotonic() + timeout
        try:
            delivered = timeout > 0 and self._await_round(timeout, patient)
            if delivered and (others := [path for path, size in self._spool.survey().items() if size]):
                # A pool's workers may be about to deliver these, and be ended as soon as their parent goes on.
                until(lambda: not any(map(os.path.exists, others)), min(OTHERS_SECONDS, end - monotonic()))
                self._await_round(end - monotonic(), patient=False)
        finally:
            self._closed = True
            self._bell.ring()
            self.outbox.leave()

    def _await_round(self, timeout: float, patient: bool) -> bool:
        wanted = self._begun + 1
        self._awaited.append(wanted)
        self._bell.ring()

        def is_over() -> bool:
            if patient or not self.outbox.is_spooled():
                return self._closed or self._succeeded >= wanted
            return self._closed or self._ended >= wanted

        try:
            until(is_over, timeout)
        finally:
            self._awaited.remove(wanted)
        return self._succeeded >= wanted

    def _is_stopped(self) -> bool:
        return self._closed or self._pid != os.getpid()  # under gevent this is a greenlet, which a fork copies

    def _due(self) -> float:
        """When the next round begins."""
        if max(self._awaited.copy(), default=0) > self._begun:
            return 0.0
        if self._pause:
            return self._ended_at + (min(self._rest, LONGEST_PAUSE_IN_FLUSH) if self._awaited else self._rest)
        if self.outbox.fresh:
            return 0.0 if self.outbox.fresh >= self._urgent else self._ended_at + self._rest
        return self._survey_at

    def _run(self) -> None:
        jitter = random.SystemRandom()  # forked workers must not retry in step
        while not self._is_stopped():
            if (early := self._due() - monotonic()) > 0:
                self._bell.wait(early)
                continue
            self._begun += 1
            try:
                # What a round gives up makes records of its own.
                dropped = self.outbox.dropped
                succeeded = self._deliver() and (dropped == self.outbox.dropped or self._deliver())
            except Exception as error:
                self._problems.error("records could not be sent", error)
                succeeded = False
            if succeeded:
                self._succeeded, self._pause = self._begun, 0.0
            else:
                self._pause = min(self._pause * 2 or FIRST_PAUSE, LONGEST_PAUSE)
                self._rest = self._pause * jitter.uniform(0.5, 1)
                self._spool.survey()
            self._ended, self._ended_at = self._begun, monotonic()
        self._transport.close()

    def _deliver(self) -> bool:
        """Parcels that met faults go last, so that one which the service cannot bear holds up no other."""
        outbox = self.outbox
        outbox.put_drops()
        if not self._send_sound():
            return False
        count = outbox.collect()
        self._rest = 0.0 if self._awaited else min(count * REST_FOR_EACH, LONGEST_REST)
        if surveys := bool(self._awaited) or monotonic() >= self._survey_at:
            self._survey_at = monotonic() + SURVEY_INTERVAL
        while self._send_sound():
            if not (surveys and outbox.adopt()):
                return self._send(sorted(outbox.parcels, key=lambda parcel: parcel.faults))
        return False

    def _send_sound(self) -> bool:
        return self._send([parcel for parcel in self.outbox.parcels if not parcel.faults])

    def _send(self, parcels: list[Parcel]) -> bool:
        """Stops at the first parcel that must wait."""
        go_on = True
        while parcels and go_on and not self._is_stopped():
            rest, go_on = self._post(parcels[0])
            if rest != parcels[:1]:
                self.outbox.replace(parcels[0], rest)
            parcels = rest + parcels[1:]
        if self._pid == os.getpid():
            (self.outbox.leave if self._closed else self.outbox.tidy_spool)()
        return not parcels and not self._is_stopped()

    def _post(self, parcel: Parcel) -> tuple[list[Parcel], bool]:
        """What is left to deliver of the parcel, and whether to go on without a pause."""
        destination, count = parcel.destination, len(parcel.records)
        answer = self._transport.post(destination.path, parcel.body())
        status = answer.status
        if receipt := answer.decode(Receipt):
            self._pause = 0.0
            for rejection in receipt.rejected:
                self.outbox.drop(destination, 1, None)
                self._tell(destination, f"the service says {rejection.cause!r}")
            return [], True
        # The service explains itself in JSON. A proxy that has lost its route during a deployment does not.
        refused = 400 <= status < 500 and status not in TRY_LATER and (status != 404 or answer.is_json)
        if refused and count > 1 and status not in NO_SUCH_EXPERIMENT:
            return parcel.halves(), True
        if refused:
            self._give_up(parcel, "request refused", str(answer))
            return [], True
        self._problems.warn(status, f"records could not be delivered, and are kept for another try: {answer}")
        if status in TRY_LATER:
            return [parcel], False
        parcel.faults += 1
        return parcel.halves() if status == 500 and count > 1 else [parcel], False

    def _give_up(self, parcel: Parcel, cause: str, explanation: str) -> None:
        for type, count in Counter(msgspec.json.decode(record).get("type") for record in parcel.records).items():
            self.outbox.drop(parcel.destination, count, cause, type)
        self._tell(parcel.destination, explanation)

    def _tell(self, destination: Destination, explanation: str) -> None:
        if destination.kind != "drops" and self._problems.is_new((destination, explanation[:32])):
            log.error("records for %s are dropped: %s (repeats are not logged)", destination.path, explanation)
