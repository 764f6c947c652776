"""`interleave archive`: move the log to the archive."""

from contextlib import closing
from typing import Annotated

import typer

from interleave.base.errors import InputError
from interleave_service.cli.flags import with_settings
from interleave_service.cli.sources import storage_of
from interleave_service.settings import Settings
from interleave_service.store import open_store
from interleave_service.worker.archive_place import ARCHIVE_PLACE
from interleave_service.worker.cache_place import cache_beside
from interleave_service.worker.migrations import remove_facts, upgrade_store


@with_settings("store", "archive", "retention_days", "dask")
def archive(
    settings: Settings,
    after: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="Leave a log until its oldest record is this many seconds old."),
    ] = 0,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Give up an archived file that is lost for good. Repeat for more."),
    ] = None,
) -> None:
    """Move the log to Parquet now. `serve --archive` does this by itself."""
    from interleave_service.worker import housekeeping

    open_store(settings.store, create=False).close()
    with storage_of(settings.store, prepare(settings), settings.dask) as storage:
        if storage.archive is None:
            raise InputError("this store has no archive yet; name a folder with --archive")
        for name in forget or ():
            print(f"Gave up {housekeeping.forget(storage, storage.archive, name).records:,} records in {name}")
        moved = housekeeping.move_to_archive(storage, after, settings.retention_days)
        print(f"Moved {moved:,} records to {storage.archive.folder}")


def prepare(settings: Settings) -> str | None:
    """Bring the store and its archive to today's format, or start the archive. Returns the archive's address."""
    location, address, retention_days = settings.store, settings.archive, settings.retention_days
    with closing(open_store(location)) as store:
        has_archive = bool(address) or ARCHIVE_PLACE.read(store).exists
        if retention_days is not None and not (has_archive and retention_days > 0):
            raise InputError("--retention-days must be above 0, and needs --archive: only archived records expire")
        upgrade_store(store)
        remove_facts(store, cache_beside(location), None)
        if not has_archive:
            return None
        from interleave_service.worker.archive import start_archive

        if address:
            start_archive(store, address)
    with storage_of(location, address) as storage:
        if storage.archive and not storage.archive.adopted:
            with storage.changing():  # which upgrades it
                pass
        folder = str(storage.archive.folder) if storage.archive else None
        remove_facts(storage.store, None, folder)
        return folder
