"""`interleave serve` and `archive`: check the settings, bring the store to today's format, and start the work.

One worker runs in this very process, so the analysis is imported only where it is used.
"""

import os
import socket
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
import uvicorn

from interleave.base.errors import InputError
from interleave_service.cli.flags import with_settings
from interleave_service.cli.sources import storage_of
from interleave_service.settings import Settings, is_loopback, webhook_key
from interleave_service.store import Store, open_store
from interleave_service.store.experiments import LISTING
from interleave_service.store.keys import KEYS
from interleave_service.worker.archive_place import ARCHIVE_PLACE
from interleave_service.worker.cache_place import cache_beside, cache_of_user
from interleave_service.worker.migrations import remove_facts, upgrade_store
from interleave_service.worker.webhook import check_url

# Seconds: longer than load balancers keep an idle connection. 60 is usual, and some allow 3,600.
KEEP_ALIVE = 3_620


@with_settings()
def serve(settings: Settings) -> None:
    """Run the HTTP service and the dashboard."""
    _check_others(settings)
    with closing(open_store(settings.store)) as store:
        _check_store(store, settings.host, settings.accept_data_loss)
        archive = _prepare(settings)
        cache = _cache_folder(settings.store, store, archive)
        remove_facts(store, Path(cache) if cache else None, None)
    settings.model_copy(update={"archive": archive, "cache": cache}).export()
    host, port, workers = settings.host, settings.port, settings.workers
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {os.strerror(error.errno or 0)}") from None
    print(f"interleave is at http://{address}{settings.root_path}", flush=True)
    with TemporaryDirectory(prefix="interleave-") if workers > 1 else nullcontext() as counters:
        if counters:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        # No access log: addresses hold browser keys and unit ids.
        uvicorn.run(
            "interleave_service.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,
            log_level="warning",
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE,
            timeout_graceful_shutdown=5,
        )


def _check_store(store: Store, host: str, accept_data_loss: bool) -> None:
    LISTING.read(store)
    if not is_loopback(host) and not KEYS.read(store):
        raise InputError(
            f"without keys the service listens on loopback only. To listen on {host}, first run "
            "`interleave keys create admin` with the same --store"
        )
    if not accept_data_loss and (risks := store.risks()):
        raise InputError(f"this Redis may lose the log: {'; '.join(risks)}. --accept-data-loss accepts the risk")


def _check_others(settings: Settings) -> None:
    """Refuse a wrong webhook or Dask address now, and not at its first use."""
    if settings.webhook:
        check_url(settings.webhook)
        webhook_key(settings.webhook_secret)
    if settings.dask:
        from interleave.analysis.cluster import runner

        with runner(settings.dask):
            pass


def _cache_folder(location: str, store: Store, archive: str | None) -> str | None:
    try:
        folder = cache_beside(location) or cache_of_user(store)
    except OSError as error:  # a full store or a read-only home must not keep pages from being mixed
        if archive is None:
            print(f"warning: each report will read the whole log, as the cache has no folder: {error}", file=sys.stderr)
        return None
    return str(folder) if folder else None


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
    with storage_of(settings.store, _prepare(settings), settings.dask) as storage:
        if storage.archive is None:
            raise InputError("this store has no archive yet; name a folder with --archive")
        for name in forget or ():
            print(f"Gave up {housekeeping.forget(storage, storage.archive, name).records:,} records in {name}")
        moved = housekeeping.move_to_archive(storage, after, settings.retention_days)
        print(f"Moved {moved:,} records to {storage.archive.folder}")


def _prepare(settings: Settings) -> str | None:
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
