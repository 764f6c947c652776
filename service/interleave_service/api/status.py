"""The routes for operators and browsers that belong to no experiment."""

from importlib.resources import files

from fastapi import APIRouter
from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import PlainTextResponse, Response

from interleave_service.api.declarations import contract
from interleave_service.store import StoreError
from interleave_service.store.keys import Role
from interleave_service.web import telemetry
from interleave_service.web.access import needs
from interleave_service.web.bodies import answer
from interleave_service.web.state import RunningService

router = APIRouter()


class ServiceStatus(Struct):
    status: str = "ok"


@router.get("/healthz", **contract(None, ServiceStatus))
async def healthz() -> Response:
    """Whether the process answers."""
    return answer(ServiceStatus())


@router.get("/readyz", **contract(None, ServiceStatus))
async def readyz(service: RunningService) -> Response:
    """Whether the store answers and takes writes."""
    if service.writer.risk:  # it names no address
        raise StoreError(service.writer.risk)
    try:
        await service.refresh_quickly()
        if service.writer.failure is None:
            return answer(ServiceStatus())
    except StoreError:
        pass
    raise StoreError("the store is unavailable")  # without the cause, since anybody may ask


@router.get("/metrics", dependencies=needs(Role.SERVER), response_class=PlainTextResponse)
async def metrics() -> Response:
    """Metrics in the Prometheus text format."""
    return Response(telemetry.exposition(), media_type=CONTENT_TYPE_LATEST)


@router.get("/interleave.js", dependencies=needs(None), include_in_schema=False)
async def browser_script() -> Response:
    script = files("interleave_service.api").joinpath("static/interleave.js").read_bytes()
    # A browser that has the script runs it while the service is down, and so keeps that time's clicks.
    headers = {"cache-control": "max-age=3600, stale-while-revalidate=2592000"}
    return Response(script, headers=headers, media_type="text/javascript")
