"""Bringing stored data of an earlier format to today's. Reading needs none of these steps, and takes none.

Format 1 has no facts, and its archive has no manifest. Its records and documents read as they are, since every field
that came later has a default. `STORE_FORMAT` names today's format.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from interleave_service.store import Store, StoreError
from interleave_service.store.documents import STORE_FORMAT
from interleave_service.store.experiments import LISTING

if TYPE_CHECKING:
    from interleave_service.worker.archive import Archive


def is_current(store: Store) -> bool:
    """Until it is, an earlier release may still use the store, and its erasure would not reach facts."""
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
