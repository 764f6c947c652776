"""Running the host's rankers. The control runs as it would with no experiment; the others have a deadline."""

import asyncio
import inspect
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import Any

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.client.items import Ranked, as_list
from interleave.client.problems import Problems
from interleave.enrolment.assignment import Assignment
from interleave.experiment.definition import Experiment
from interleave.serving.search import Search

Ranker = Iterable[Any] | Callable[[], Iterable[Any] | None] | None
AsyncRanker = Ranker | Awaitable[Iterable[Any] | None] | Callable[[], Awaitable[Iterable[Any] | None]]

MOST_THREADS = 128


class PendingPage(Struct, frozen=True, gc=False):
    """What `mix` has decided before any ranker runs.

    `needed` are the rankers to run. `admission` is the unit's assignment, or the reason why it has none.
    """

    name: str
    search: Search
    rankings: Mapping[str, Any]
    control: str
    needed: list[str]
    deadline: float
    admission: Assignment | str
    experiment: Experiment | None = None

    def substitutes(self, ranked: Ranked) -> list[str]:
        """If every ranker that ran has failed, those to try next: the control, or else all that are left.

        Those that failed on an earlier page come last.
        """
        for ranking in ranked.values():
            if ranking is not None:
                return []
        rest = [name for name in self.rankings if name not in ranked]
        left_out = self.search.left_out(self.experiment) if self.experiment else []
        rest = [name for name in rest if name not in left_out] or rest
        return [self.control] if self.control in rest else rest


class RankerRunner:
    """Both methods give None for a ranker that raised or was late."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._threads: _Threads | None = None  # made at first use, by when gevent has patched what it will

    def run(self, pending: PendingPage, names: list[str]) -> Ranked:
        ranked: Ranked = {}
        for name in names:
            ranked[name] = ranking = pending.rankings[name]
            if type(ranking) is not list:
                return self._run_lazy(pending, names)
        return ranked

    def _run_lazy(self, pending: PendingPage, names: list[str]) -> Ranked:
        given, end = pending.rankings, monotonic() + pending.deadline
        challengers = [name for name in names if name != pending.control and callable(given[name])]
        started = {name: self._submit(partial(_call_plain, given[name])) for name in challengers}
        ranked = {name: self._result(name, partial(_call_plain, given[name])) for name in names if name not in started}
        if started:
            wait(started.values(), min(max(end - monotonic(), 0), threading.TIMEOUT_MAX))
            ranked |= {name: self._collect(name, future) for name, future in started.items()}
        return {name: ranked[name] for name in names}

    async def run_async(self, pending: PendingPage, names: list[str]) -> Ranked:
        given, control = pending.rankings, pending.control
        end = monotonic() + pending.deadline
        ranked: Ranked = {}
        tasks: dict[str, asyncio.Task[Any]] = {}
        for name in names:
            if callable(given[name]) or inspect.isawaitable(given[name]):
                ranked[name] = None
                tasks[name] = asyncio.create_task(self._await(given[name], name == control))
            else:
                ranked[name] = self._result(name, partial(as_list, given[name]))
        try:
            if control in tasks:
                await asyncio.wait([tasks[control]])
            if unfinished := [task for task in tasks.values() if not task.done()]:
                await asyncio.wait(unfinished, timeout=max(end - monotonic(), 0))
            return ranked | {name: self._collect(name, task) for name, task in tasks.items()}
        finally:
            for task in tasks.values():
                task.cancel()

    async def _await(self, ranker: Any, is_control: bool) -> Any:
        if inspect.iscoroutinefunction(ranker):
            ranker = ranker()
        elif callable(ranker):
            # It may block, or be a lambda that gives a coroutine. Only calling it tells which.
            call = partial(_call, ranker)
            ranker = await (asyncio.to_thread(call) if is_control else asyncio.wrap_future(self._submit(call)))
        return as_list(await ranker) if inspect.isawaitable(ranker) else ranker

    def _submit(self, call: Callable[[], Any]) -> Future[Any]:
        if self._threads is None or self._threads.pid != os.getpid():
            self._threads = _Threads()
        return self._threads.submit(partial(copy_context().run, call))

    def _collect(self, name: str, future: Future[Any] | asyncio.Task[Any]) -> Any:
        if future.done() and not future.cancelled():
            return self._result(name, future.result)
        self._problems.warn(("late", name), f"the ranker {name!r} missed its deadline (repeats are not logged)")
        return None

    def _result(self, name: str, get: Callable[[], Any]) -> Any:
        try:
            return get()
        except Exception as error:
            self._problems.error(f"the ranker {name!r} failed", error)
            return None


def _call(ranker: Any) -> Any:
    return as_list(ranker() if callable(ranker) else ranker)


def _call_plain(ranker: Any) -> Any:
    ranking = _call(ranker)
    if inspect.iscoroutine(ranking):
        ranking.close()
        raise InputError("an async ranker needs AsyncClient")
    return ranking


class _Threads:
    """Unlike ThreadPoolExecutor, it queues nothing behind hung rankers, and does not wait for them at exit."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._unstarted = threading.Semaphore(MOST_THREADS)

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        try:
            if not self._idle.acquire(blocking=False):
                if not self._unstarted.acquire(blocking=False):
                    raise RuntimeError(f"{MOST_THREADS} earlier calls of rankers are still running")
                threading.Thread(target=self._work, name="interleave-ranker", daemon=True).start()
            self._jobs.put((call, future))
        except RuntimeError as error:
            future.set_exception(error)
        return future

    def _work(self) -> None:
        while True:
            call, future = self._jobs.get()
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
            self._idle.release()
