"""Processes of low priority for heavy work, so that reports and archiving never stall a page."""

import asyncio
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from msgspec import Struct

from interleave_service.store import StoreError
from interleave_service.worker.scratch import Scratch

T = TypeVar("T")

MOST = 8
WAIT = 0.3  # seconds that a job waits for a busy process before another is started
IDLE_SECONDS = 120.0


class JobSettings(Struct, frozen=True):
    """The fields of `Settings` that jobs read. As a plain value, they spare each process the import of pydantic."""

    store: str
    archive: str | None
    archive_after: float
    retention_days: float | None
    cache: str | None
    dask: str | None
    root_path: str = ""

    def __repr__(self) -> str:
        return "JobSettings(...)"  # the addresses may hold passwords


class JobPool:
    """A process runs one job at a time. They start as they are needed, so a long job holds up no other."""

    def __init__(self, settings: JobSettings) -> None:
        self._settings = settings
        self._all: set[ProcessPoolExecutor] = set()
        # The one used last is used next: it has the analysis loaded, and the others can end.
        self._idle: asyncio.LifoQueue[tuple[ProcessPoolExecutor, float]] = asyncio.LifoQueue()
        self._starting = asyncio.Lock()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """Call `job(settings, *arguments)` in one of the processes."""
        process = await self._take()
        try:
            done = asyncio.wrap_future(process.submit(_call, job, self._settings, *arguments))
        except BrokenProcessPool:  # it died while idle
            self._all.discard(process)
            return await self.run(job, *arguments)
        done.add_done_callback(lambda done: self._give_back(process, done))
        try:
            return await asyncio.shield(done)
        except BrokenProcessPool:
            raise StoreError("a job's process ended before it had finished") from None

    async def run_for(self, experiment: str, job: Callable[..., T], *arguments: Any) -> T:
        """Call `job(settings, experiment, *arguments)`. One experiment's jobs take turns, so it holds one process."""
        async with self._turns.setdefault(experiment, asyncio.Lock()):
            return await self.run(job, experiment, *arguments)

    async def retire_idle(self) -> None:
        idle = [self._idle.get_nowait() for _ in range(self._idle.qsize())]
        for rank, (process, since) in reversed(list(enumerate(idle))):
            if rank and time.monotonic() - since > IDLE_SECONDS:
                self._all.discard(process)
                process.shutdown(wait=False)
            else:
                self._idle.put_nowait((process, since))

    def stop(self) -> None:
        """Every job is safe to cut short."""
        for child in multiprocessing.active_children():
            child.terminate()
        for process in list(self._all):
            process.shutdown(cancel_futures=True)

    async def _take(self) -> ProcessPoolExecutor:
        async with self._starting:  # a burst of quick jobs starts one process at a time, if any
            while self._all:
                with suppress(TimeoutError):
                    async with asyncio.timeout(WAIT):
                        return (await self._idle.get())[0]
                if len(self._all) < MOST:
                    break
            process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare)
            self._all.add(process)
            return process

    def _give_back(self, process: ProcessPoolExecutor, done: "asyncio.Future[Any]") -> None:
        if done.cancelled() or isinstance(done.exception(), BrokenProcessPool):
            self._all.discard(process)
        else:
            self._idle.put_nowait((process, time.monotonic()))


def exit_with_parent() -> None:
    """A child would outlive a parent that was killed, and hold its port or its memory."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent,), daemon=True).start()


def _call(job: Callable[..., T], *arguments: Any) -> T:
    try:
        return job(*arguments)
    except StopIteration as error:  # from a plug-in, say; asyncio cannot deliver it, and the request would hang
        raise RuntimeError("a job raised StopIteration") from error
    except OSError as error:  # a disk or a bucket that fails is like a store that does
        raise StoreError(str(error)) from None


def _prepare() -> None:
    os.nice(5)
    if hasattr(os, "sched_setscheduler"):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # never displaces a worker on waking
    # Arrow and numpy read this as they load. A core stays free for pages.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) - 1)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # The process keeps its temporary files in a folder of its own, and takes them along when it ends.
    scratch = Scratch()
    tempfile.tempdir = str(scratch.path)

    def leave(*signal_and_frame: object) -> None:
        scratch.close()
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    exit_with_parent()
