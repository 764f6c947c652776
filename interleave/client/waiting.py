"""Waiting between the host's threads and the client's own.

`threading.Event` is not used. It deadlocks a signal handler that interrupts it, and gevent, which may patch a process
after the client's threads have started, changes it under them.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress


class Bell:
    """Wakes one thread. A ring while it is awake cuts its next wait short."""

    def __init__(self) -> None:
        self._silent = threading.Lock()
        self._silent.acquire()

    def ring(self) -> None:
        with suppress(RuntimeError):
            self._silent.release()

    def wait(self, seconds: float) -> None:
        self._silent.acquire(timeout=seconds)


def until(condition: Callable[[], bool], timeout: float) -> bool:
    start = time.monotonic()
    while not condition():
        if (waited := time.monotonic() - start) >= timeout:
            return False
        time.sleep(min(0.001 + waited / 20, 0.05))
    return True
