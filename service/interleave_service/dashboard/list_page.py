"""The routes of the list of experiments and of static files."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from interleave.base.errors import InputError
from interleave_service.dashboard import create_form, overview
from interleave_service.dashboard.list_filter import ListFilter
from interleave_service.dashboard.rendering import STATIC, static
from interleave_service.dashboard.responses import HEADERS, PageResponse, PageRoute
from interleave_service.store import StoreError
from interleave_service.store.exceptions import NotFound
from interleave_service.store.keys import Role
from interleave_service.web.access import is_admin, needs
from interleave_service.web.state import RunningService

LIST_PATIENCE = 1.5  # seconds that the list waits for fresh reports; after that it shows the stored ones

router = APIRouter(route_class=PageRoute)


@router.get("/", dependencies=needs(Role.SERVER))
async def index(request: Request, service: RunningService, page: int = 1) -> Response:
    await service.refresh_quickly()
    filter = ListFilter(service.listing.experiments.values(), request.query_params)
    shown = overview.page_of(filter.shown, page)
    listed, failure = shown.experiments, ""
    try:
        await service.refresher.renew_changed(service.listing, listed, LIST_PATIENCE)
    except (InputError, StoreError) as cause:
        failure = str(cause)
    return PageResponse(
        request,
        "index.html",
        rows=overview.rows(listed, await service.refresher.stored(listed), is_admin(request)),
        filter=filter,
        page=shown,
        failure=failure,
        deleted="deleted" in request.query_params,
        form=create_form.new_form(),
        needs_keys=service.needs_keys,
    )


@router.get("/static/{file}", dependencies=needs(None))
async def static_file(file: str) -> Response:
    if file not in STATIC:
        raise NotFound("there is no such file")
    return Response(static(file), headers=HEADERS | {"cache-control": "max-age=86400"}, media_type=STATIC[file])
