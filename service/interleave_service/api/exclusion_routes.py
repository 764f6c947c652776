"""The routes that record, list and undo an experiment's exclusions."""

from typing import Annotated

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from interleave.experiment.exclusions import Exclusion, Exclusions, NewExclusion
from interleave_service.api.paths import EXPERIMENT, ExperimentName, PathText
from interleave_service.api.schemas import content, takes
from interleave_service.store import excluding
from interleave_service.store.keys import Role
from interleave_service.web.access import needs, visible
from interleave_service.web.bodies import answer, json_body
from interleave_service.web.state import RunningService

EXCLUSIONS = f"{EXPERIMENT}/exclusions"

router = APIRouter()


@router.get(EXCLUSIONS, dependencies=needs(Role.SERVER), responses={200: content(Exclusions)})
async def list_exclusions(name: ExperimentName, request: Request, service: RunningService) -> Response:
    """List the exclusions, the oldest first."""
    await service.refresh_quickly()
    return answer(await visible(request, Exclusions(service.listing.find(name).exclusions)))


@router.post(
    EXCLUSIONS,
    dependencies=needs(Role.ADMIN),
    responses={200: content(Exclusion), 201: content(Exclusion)},
    openapi_extra=takes(NewExclusion),
)
async def record_exclusion(
    name: ExperimentName, asked: Annotated[NewExclusion, json_body(NewExclusion)], service: RunningService
) -> Response:
    """Leave a span or a unit out of the verdict, the webhook and the automatic pause.

    The answer is 200 if it is excluded already, and 409 if that was for another reason.
    """
    exclusion, is_new = await service.edit(excluding.record, name, asked)
    return answer(exclusion, 201 if is_new else 200)


@router.delete(f"{EXCLUSIONS}/{{id}}", dependencies=needs(Role.ADMIN), status_code=204)
async def undo_exclusion(name: ExperimentName, id: PathText, service: RunningService) -> Response:
    """Undo an exclusion."""
    await service.edit(excluding.undo, name, id)
    return Response(status_code=204)
