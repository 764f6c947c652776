"""Concurrent requests share one write, and each returns only once its records are stored."""

import asyncio
import logging
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from interleave.records import batches
from interleave_service.store import Store, StoreError
from interleave_service.web import telemetry

DEADLINE = 1.0
PROBE_INTERVAL = 0.2
OWN_BATCH = 100  # a request with this many records is packed by itself

logger = logging.getLogger("interleave")


class _Group:
    def __init__(self) -> None:
        self.lines: dict[str, list[bytes]] = defaultdict(list)
        self.packed: list[tuple[str, bytes]] = []
        self.done = asyncio.Event()
        self.failure: str | None = None

    def finish(self, failure: str | None) -> None:
        self.failure = failure
        self.done.set()


class Writer:
    """After a write fails or runs late, writes are refused at once until the store takes a probe.

    They are also refused while there is a `risk` that the store would lose them.
    """

    def __init__(self, store: Store) -> None:
        self.failure: str | None = None
        self.risk: str | None = None
        self._store = store
        self._group = _Group()
        self._waiting = asyncio.Event()
        self._thread = ThreadPoolExecutor(1, "writer")

    async def write(self, log: str, lines: list[bytes]) -> None:
        if cause := self.risk or self.failure:
            raise StoreError(cause)
        group = self._group
        if len(lines) >= OWN_BATCH:
            group.packed.append((log, batches.pack_lines(lines)))
        else:
            group.lines[log] += lines
        self._waiting.set()
        await group.done.wait()
        if group.failure:
            raise StoreError(group.failure)

    def note_risks(self, risks: list[str]) -> None:
        risk = f"the store may lose the log: {'; '.join(risks)}" if risks else None
        if risk and not self.risk:
            logger.error("records are refused, and pages are not mixed: %s", risk)
            telemetry.STORE_FAILURES.inc()
        self.risk = risk

    async def run(self) -> None:
        while True:
            await self._waiting.wait()
            group = self._take()
            started = time.perf_counter()
            packed = group.packed + [(log, batches.pack_lines(lines)) for log, lines in group.lines.items()]
            try:
                await self._append(packed)
            except Exception as error:
                self.failure = str(error) or type(error).__name__
                group.finish(self.failure)
                self._take().finish(self.failure)
                await self._recover()
            else:
                group.finish(None)
                telemetry.WRITE_SECONDS.observe(time.perf_counter() - started)

    async def _append(self, packed: list[tuple[str, bytes]]) -> None:
        """The deadline is for each batch, by the writing thread's clock: a busy event loop is not a slow store."""
        progress = time.monotonic()

        def append_all() -> None:
            nonlocal progress
            for log, batch in packed:
                self._store.append(log, batch)
                progress = time.monotonic()

        written = self._thread.submit(append_all)
        waiting = asyncio.wrap_future(written)
        while not written.done():
            if (left := progress + DEADLINE - time.monotonic()) <= 0:
                waiting.cancel()
                raise StoreError("the store did not answer in time")
            await asyncio.wait([waiting], timeout=left)
        await waiting

    def _take(self) -> _Group:
        group, self._group = self._group, _Group()
        self._waiting.clear()
        return group

    async def _recover(self) -> None:
        logger.error("the store takes no writes, so pages are not mixed: %s", self.failure)
        telemetry.STORE_FAILURES.inc()
        while self.failure:
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._store.probe)
                self.failure = None
            except Exception:
                await asyncio.sleep(PROBE_INTERVAL)
        logger.warning("the store takes writes again")
