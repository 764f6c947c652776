"""All the places that hold records: the store, its archive and the cache."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from socket import gethostname
from typing import Any

from interleave.analysis.cluster import ClusterError, Run, runner
from interleave.experiment.definition import Experiment
from interleave.records.folders import Folder
from interleave_service.store import Store, StoreError
from interleave_service.store.experiments import Log
from interleave_service.worker.archive import LOCK, open_archive
from interleave_service.worker.archive_files import File
from interleave_service.worker.lease import Lease
from interleave_service.worker.migrations import upgrade_archive
from interleave_service.worker.scratch import Scratch

_SHARED = "archive"


class Storage:
    """Opened for one job. The cache is in the archive, or else in `own_folder`, one of this host.

    With neither, or for a `visitor`, who must leave no files, it lasts only as long as this object.
    """

    def __init__(
        self, store: Store, archive: str | None, cache: str | None, dask: str | None = None, visitor: bool = False
    ) -> None:
        self.store = store
        self.archive = open_archive(store, archive)
        self.own_folder = Folder.at(cache) if cache else None
        self.run: Run = map if dask is None else partial(_run_on_dask, dask)
        self.clock = time.process_time if dask is None else time.monotonic  # by which work costs
        self._visitor = visitor

    @property
    def cache(self) -> Folder:
        if self.archive and self.cache_owner == _SHARED:
            return self.archive.folder / "cache"
        return self.own_folder if self.own_folder and self.cache_owner else Folder.at(self._scratch.path / "cache")

    @property
    def cache_owner(self) -> str | None:
        """The name under which the store lists the cached files, unless they are temporary."""
        if self._visitor:
            return None
        if self.archive and self.archive.adopted:
            return _SHARED
        return f"{gethostname()}:{self.own_folder}" if self.own_folder else None

    def cache_of(self, experiment: Experiment, erasures: int) -> Folder:
        """For what one report keeps for the next. An erasure, on any host, leaves none of it in use."""
        return self.cache / f"reports/{experiment.id}-{erasures}"

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch()

    def files(self, log: Log) -> list[File]:
        return self.archive.files(log.name) if self.archive else []

    @contextmanager
    def changing(self, wait: float = math.inf) -> Iterator[None]:
        """Keeps out all others who move, erase or delete records."""
        with Lease(self.store, LOCK, wait) as lease:
            lease.confirm()
            self.archive = self.archive or open_archive(self.store)
            with self.archive.changing(lease) if self.archive else nullcontext():
                if self.archive:
                    upgrade_archive(self.store, self.archive)
                yield
            lease.confirm()


def _run_on_dask(address: str, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
    # A connection of its own each time: most jobs need none, and the scheduler may have been restarted.
    if tasks := list(tasks):
        try:
            with runner(address) as run:
                yield from run(function, tasks)
        except ClusterError as error:  # it ends the whole job, which may hold the archive's lease
            raise StoreError(str(error)) from None
