"""`interleave serve`: check the settings and the store, and start the workers."""

import os
import socket
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from interleave.base.errors import InputError
from interleave_service.cli.archive import prepare
from interleave_service.cli.flags import with_settings
from interleave_service.settings import Settings, is_loopback, webhook_key
from interleave_service.store import Store, open_store
from interleave_service.store.experiments import LISTING
from interleave_service.store.keys import KEYS
from interleave_service.worker.cache_place import cache_beside, cache_of_user
from interleave_service.worker.migrations import remove_facts

# Seconds: longer than load balancers keep an idle connection. 60 is usual, and some allow 3,600.
KEEP_ALIVE = 3_620


@with_settings()
def serve(settings: Settings) -> None:
    """Run the HTTP service and the dashboard."""
    import uvicorn

    _check_others(settings)
    with closing(open_store(settings.store)) as store:
        _check_store(store, settings.host, settings.accept_data_loss)
        archive = prepare(settings)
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
        from interleave_service.worker.webhook import check_url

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
