"""What one worker holds: the store, its writer, the job pool, and a copy of the experiments and keys."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, Request

from interleave.experiment.definition import Experiment
from interleave.results.check import Check
from interleave_service.settings import Settings, is_loopback
from interleave_service.store import Store, StoreError
from interleave_service.store.experiments import LISTING, Listing, unlist
from interleave_service.store.keys import KEYS, Key
from interleave_service.web import telemetry
from interleave_service.web.rate import RateLimit
from interleave_service.web.writer import DEADLINE, Writer
from interleave_service.worker import checking, jobs, scratch
from interleave_service.worker.pool import JobPool, JobSettings
from interleave_service.worker.refresh import Refresher

T = TypeVar("T")

REFRESH_INTERVAL = 0.5


class Service:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.writer = Writer(store)
        self.pool = JobPool(msgspec.convert(settings, JobSettings, from_attributes=True))
        self.refresher = Refresher(settings, store, self.pool)
        self.browser_rate = RateLimit(settings.browser_rate)
        self.listing: Listing = LISTING.read(store)
        telemetry.start_pages(self.listing.experiments)
        self.keys: dict[str, Key] = KEYS.read(store)
        self.needs_keys = bool(self.keys) or not is_loopback(settings.host)
        self._refreshing = asyncio.Lock()
        self._refreshes = 0
        self._forgotten_at: tuple[int, set[str]] | None = None
        self._unused_since: dict[str, float] = {}
        self._read_failure: str | None = None

    async def refresh(self) -> None:
        """Bring the copy up to date with all changes made before this call. Concurrent callers share one read."""
        before = self._refreshes
        async with self._refreshing:
            if self._refreshes == before:
                self._refreshes += 1
                try:
                    self.listing, self.keys = await asyncio.to_thread(
                        lambda: (LISTING.read(self.store), KEYS.read(self.store))
                    )
                    self.needs_keys |= bool(self.keys)
                    telemetry.start_pages(self.listing.experiments)
                    self._read_failure = None
                except StoreError as error:
                    self._read_failure = str(error)
        if self._read_failure:
            raise StoreError(self._read_failure)

    async def refresh_quickly(self) -> None:
        """For a name or key that is not in the copy: another worker may just have made it."""
        if self._read_failure:
            raise StoreError(self._read_failure)
        refresh = asyncio.ensure_future(self.refresh())
        refresh.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.wait_for(asyncio.shield(refresh), DEADLINE)
        except TimeoutError:
            raise StoreError("the store did not answer in time") from None

    async def check_store(self) -> None:
        """A store's settings can change under a running service, and a failover brings another server's."""
        with suppress(StoreError):  # writes fail by themselves then
            self.writer.note_risks(await asyncio.to_thread(self.store.risks))

    async def experiment(self, name: str) -> Experiment:
        if name not in self.listing.experiments:
            await self.refresh_quickly()
        return self.listing.find(name)

    async def edit(self, change: Callable[..., T], *arguments: Any) -> T:
        """Run `change(store, *arguments)`, and see its result at once in this worker."""
        result = await asyncio.to_thread(change, self.store, *arguments)
        await self.refresh()
        return result

    async def check(self, experiment: Experiment, since: float) -> Check:
        """Not in the job pool, where it might wait for a process to start."""
        try:
            return await asyncio.to_thread(checking.check, self.store, self.settings.archive, experiment, since)
        except OSError as error:  # a disk or a bucket that fails is like a store that does
            raise StoreError(str(error)) from None

    async def delete(self, name: str, id: str | None = None) -> None:
        """Delete an experiment with its log, archive and uploads."""
        await self.edit(unlist, name, id)
        await let_other_workers_notice()
        await self.pool.run(jobs.purge)

    async def forget(self) -> None:
        """Rid this host's cache and scratch of what any host has erased or deleted, also while this one was down."""
        listing = self.listing
        ids = {experiment.id for experiment in listing.experiments.values()}
        before = self._forgotten_at
        stale = before is None or listing.erasures != before[0] or not before[1] <= ids
        if stale:
            await asyncio.to_thread(scratch.clear_abandoned)
        if stale and self.settings.cache and os.path.isdir(self.settings.cache):
            await self.pool.run(jobs.sweep, None)
        self._forgotten_at = listing.erasures, ids

    async def tidy(self) -> None:
        await self.pool.retire_idle()
        await asyncio.to_thread(scratch.clear_abandoned)
        if self.listing.deleted:
            await self.pool.run(jobs.purge)

    async def sweep(self) -> None:
        self._unused_since = await self.pool.run(jobs.sweep, self._unused_since)


async def let_other_workers_notice() -> None:
    await asyncio.sleep(2 * REFRESH_INTERVAL)


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


RunningService = Annotated[Service, Depends(_service_of)]
