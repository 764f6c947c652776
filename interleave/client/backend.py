"""A client's tie to the service, which lasts through forks and is wound up at exit."""

import atexit
import os
import threading
from pathlib import Path
from time import monotonic
from typing import Protocol

from interleave.client.experiment_cache import ExperimentCache
from interleave.client.parcels import Destination
from interleave.client.sender import Sender
from interleave.client.spool import Spool
from interleave.experiment.definition import Experiment
from interleave.protocol.transport import Address, Transport

EXIT_SECONDS = 2.0
WAIT_SECONDS = 10.0


class Backend(Protocol):
    """All that a client needs from outside. The test double has one in memory."""

    @property
    def dropped(self) -> int: ...

    def find(self, name: str) -> Experiment | None: ...

    def obstacle(self, experiment: Experiment | None) -> str | None:
        """The reason why no page can be logged now, if there is one."""

    def put(self, destination: Destination, record: bytes) -> None: ...

    def refuse(self, destination: Destination, cause: str, type: str | None) -> None:
        """Count a record that cannot be put."""

    def refresh(self, timeout: float) -> bool: ...

    def flush(self, timeout: float) -> bool: ...

    def close(self, timeout: float) -> None: ...


class ServiceBackend:
    def __init__(self, address: Address, spool: Path, capacity: int, interval: float, stale_after: float) -> None:
        self._address = address
        self._spool = Spool(spool, address.url)
        self._capacity = capacity
        self._interval = interval
        self._stale_after = stale_after
        self._closed = False
        self._restart_locks: dict[int, threading.Lock] = {}
        self._start(None)
        _open.add(self)

    def __str__(self) -> str:
        return self._address.url

    def _start(self, inherited: ExperimentCache | None) -> None:
        """A child gets new locks, connections and threads, and an empty queue: the parent delivers its own."""
        self._cache = ExperimentCache(Transport(self._address), self._interval, inherited)
        self._sender = Sender(Transport(self._address), self._spool, self._capacity)
        self._pid = os.getpid()
        if self._closed:
            self.close(0)

    def follow_fork(self) -> None:
        """Called on each use, since servers written in C may fork without running Python's hooks."""
        if (pid := os.getpid()) != self._pid:
            with self._restart_locks.setdefault(pid, threading.Lock()):  # an inherited lock might be held
                if pid != self._pid:
                    self._start(self._cache)

    def find(self, name: str) -> Experiment | None:
        self.follow_fork()
        experiment = self._cache.experiments.get(name)
        if experiment is None:
            self._cache.missed(name)
        return experiment

    def obstacle(self, experiment: Experiment | None) -> str | None:
        fetched = self._cache.fetched
        if self._closed:
            return "closed"
        if fetched is None or monotonic() - fetched > self._stale_after:
            return "service_unavailable"
        return None if experiment is None or self._sender.outbox.has_room_for_page() else "queue_full"

    @property
    def dropped(self) -> int:
        self.follow_fork()
        return self._sender.outbox.dropped

    def put(self, destination: Destination, record: bytes) -> None:
        self.follow_fork()
        self._sender.put(destination, record)

    def refuse(self, destination: Destination, cause: str, type: str | None) -> None:
        self.follow_fork()
        self._sender.refuse(destination, cause, type)

    def refresh(self, timeout: float) -> bool:
        self.follow_fork()
        return self._cache.refresh(timeout)

    def flush(self, timeout: float) -> bool:
        self.follow_fork()
        return self._sender.flush(timeout)

    def close(self, timeout: float, *, patient: bool = True) -> None:
        self._closed = True
        _open.discard(self)
        if self._pid == os.getpid():  # else all that it holds is the parent's
            self._cache.stop()
            self._sender.close(timeout, patient=patient)


_open: set[ServiceBackend] = set()


def _restart_all() -> None:
    for backend in _open.copy():
        backend.follow_fork()


@atexit.register  # early, so that it runs after the host's own
def _close_all() -> None:
    end = monotonic() + EXIT_SECONDS
    for backend in _open.copy():
        backend.close(end - monotonic(), patient=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
