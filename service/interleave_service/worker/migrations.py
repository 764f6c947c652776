"""Bringing stored data of an earlier format to today's. Reading needs none of these steps, and takes none.

The archive of format 1 has no manifest. Format 2 has a cache of "facts", which today's erasure would not reach. Their
records and documents read as they are, since every field that came later has a default.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from interleave_service.store import Store, StoreError
from interleave_service.store.documents import STORE_FORMAT
from interleave_service.store.experiments import LISTING

if TYPE_CHECKING:
    from interleave_service.worker.archive import Archive


def is_current(store: Store) -> bool:
    """Until it is, an earlier release may still use the store, and its erasure would not reach the cache."""
    return LISTING.format(store) == STORE_FORMAT


def upgrade_store(store: Store) -> None:
    """Every release reads the experiments first, and refuses a later format by name."""
    if not is_current(store):
        with suppress(StoreError):  # it may be full
            LISTING.update(store, lambda listing: listing)


def upgrade_archive(store: Store, archive: "Archive") -> None:
    """List the files of an archive of format 1 as they are now. The caller holds the archive's lease."""
    if not archive.adopted:
        archive.adopt([log.name for log in LISTING.read(store).logs()])


def remove_facts(store: Store, cache: Path | None, archive: str | None) -> None:
    """They were beside where the cache is now. Every host removes its own when it starts."""
    if cache:
        shutil.rmtree(cache.with_name(f"{cache.name.removesuffix('cache')}facts"), ignore_errors=True)
    if archive:
        from interleave.records.folders import Folder

        (Folder.at(archive) / "facts").clear()
    with suppress(StoreError):
        for name in (f"facts-{log.name}" for log in LISTING.read(store).logs()):
            if store.get(name):
                store.put(name, None)
