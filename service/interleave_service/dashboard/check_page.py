"""The check as a live checklist, with the newest previews."""

import time
from typing import Any

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from interleave.base.times import as_seconds
from interleave.experiment.definition import Experiment
from interleave.render.links import Links
from interleave_service.dashboard import fragments
from interleave_service.dashboard.responses import Current, PageResponse, PageRoute, root_of, see
from interleave_service.store.keys import Role
from interleave_service.web.access import is_admin, needs
from interleave_service.web.state import RunningService, Service

router = APIRouter(route_class=PageRoute)


@router.get("/experiments/{name}/check", dependencies=needs(Role.SERVER))
async def check_page(experiment: Current, request: Request, service: RunningService, since: str = "0") -> Response:
    if since == "now":
        return see(request, f"/experiments/{experiment.name}/check", since=f"{time.time():.3f}")
    context = await checklist(request, service, experiment, as_seconds(since, "since"))
    return PageResponse(request, "check.html", live=True, experiment=experiment, **context)


async def checklist(request: Request, service: Service, experiment: Experiment, since: float = 0.0) -> dict[str, Any]:
    """What checklist.html needs. Previews are for admins, as impressions are."""
    check, previews = await service.check(experiment, since), ""
    if check.counts.previews and is_admin(request):
        links = Links(root_of(request), f"/experiments/{experiment.name}", {}, True)
        previews = await service.pool.run(fragments.previews, experiment.name, experiment.rankers, links)
    return {"check": check, "previews": previews}
