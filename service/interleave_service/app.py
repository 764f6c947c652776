"""The application: its routes and its background work."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from interleave_service.api.routes import add_api
from interleave_service.dashboard import check_page, experiment_page, list_page, managing, signing_in
from interleave_service.dashboard.responses import error_page
from interleave_service.settings import Settings
from interleave_service.store import open_store
from interleave_service.web import telemetry
from interleave_service.web.root_path import RootPath
from interleave_service.web.state import REFRESH_INTERVAL, Service
from interleave_service.worker import jobs, webhook
from interleave_service.worker.pool import exit_with_parent

logger = logging.getLogger("interleave")


def create_app(settings: Settings | None = None) -> FastAPI:
    create = settings is not None  # a worker that is started again must not put an empty store in a lost one's place
    settings = settings or Settings.inherited()
    service = Service(settings, open_store(settings.store, create=create))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        exit_with_parent()
        gc.freeze()  # what start-up made stays, and looking through it again would pause requests
        tasks = [asyncio.create_task(work) for work in _background(service)]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)  # they give up their leases
        service.pool.stop()
        service.refresher.resign()
        service.store.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.service = service
    add_api(app, error_page)
    app.include_router(list_page.router)
    app.include_router(experiment_page.router)
    app.include_router(check_page.router)
    app.include_router(managing.router)
    app.include_router(signing_in.router)
    if settings.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["authorization", "content-type"],
        )
    if settings.root_path:
        app.add_middleware(RootPath, settings.root_path)
    return app


def _background(service: Service) -> list[Coroutine[Any, Any, None]]:
    settings = service.settings
    work = [
        service.writer.run(),
        _repeat("refresh", REFRESH_INTERVAL, service.refresh),
        _repeat("forget", REFRESH_INTERVAL, service.forget),
        _repeat("purge", 60, service.tidy),
        _repeat("sweep", 600, service.sweep),
        _repeat("watch", settings.watch_interval, lambda: service.refresher.look(service.listing)),
    ]
    if not settings.accept_data_loss:
        work.append(_repeat("check", REFRESH_INTERVAL, service.check_store))
    if settings.webhook:
        deliver = partial(webhook.deliver, service.store, settings.webhook, settings.webhook_secret)
        work.append(_repeat("webhook", 1, deliver))
    if settings.archive:
        interval = max(1.0, min(30.0, settings.archive_after))
        work.append(_repeat("archive", interval, lambda: service.pool.run(jobs.move_to_archive)))
    return work


async def _repeat(task: str, interval: float, step: Callable[[], Awaitable[object]]) -> None:
    failing, failures = False, telemetry.TASK_FAILURES.labels(task)
    while True:
        await asyncio.sleep(interval)
        try:
            await step()
            failing = False
        except Exception as error:
            failures.inc()
            if not failing:
                logger.error("%s failed, and will be tried again: %s", task, error)
            failing = True
