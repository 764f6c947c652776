"""How a command reaches an experiment straight from its store."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from interleave_service.store import open_store
from interleave_service.worker.archive_place import ARCHIVE_PLACE
from interleave_service.worker.cache_place import cache_beside
from interleave_service.worker.migrations import is_current

if TYPE_CHECKING:
    from interleave_service.worker.reports import Reports
    from interleave_service.worker.storage import Storage


@contextmanager
def storage_of(location: str, archive: str | Path | None = None, dask: str | None = None) -> Iterator["Storage"]:
    """A cache is kept only where an erasure reaches it: in the archive, or beside an SQLite file of today's format."""
    from interleave_service.worker.storage import Storage

    with closing(open_store(location, create=False)) as store:
        cache = cache_beside(location) if is_current(store) else None
        visitor = _is_anothers(str(archive or ARCHIVE_PLACE.read(store).folder or location))
        yield Storage(store, str(archive) if archive else None, str(cache) if cache else None, dask, visitor)


@contextmanager
def reports_of(location: str, archive: str | Path | None = None, dask: str | None = None) -> Iterator["Reports"]:
    from interleave_service.worker.reports import Reports

    with storage_of(location, archive, dask) as storage:
        yield Reports(storage)


def _is_anothers(path: str) -> bool:
    """A cache is private to its maker, so that of another user, such as root, would lock the service out."""
    return os.path.exists(path) and (os.stat(path).st_uid != os.geteuid() or not os.access(path, os.W_OK))
