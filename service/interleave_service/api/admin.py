"""The routes that create, change and delete experiments, their exclusions and their data."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query
from msgspec import Meta, Struct
from msgspec.structs import replace
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from interleave.base import limits
from interleave.experiment.changes import Patch, Wanted
from interleave.experiment.definition import Definition, Experiment
from interleave.experiment.exclusions import Exclusion, Exclusions, NewExclusion
from interleave.protocol.messages import APPLY, EXPERIMENTS, PROTOCOL_2, Applied, Experiments, Uploaded
from interleave_service.api.declarations import EXPERIMENT, ExperimentName, PathText, contract
from interleave_service.store import applying, excluding, experiments
from interleave_service.store.experiments import UploadedFile, UploadKind
from interleave_service.store.keys import Role
from interleave_service.web.access import needs, visible
from interleave_service.web.bodies import answer, json_body, read_bytes
from interleave_service.web.query_strings import QueryText
from interleave_service.web.state import RunningService, Service, let_other_workers_notice
from interleave_service.worker import jobs, scratch

EXCLUSIONS = f"{EXPERIMENT}/exclusions"

router = APIRouter()


class ApplyRequest(Struct, forbid_unknown_fields=True):
    """With `dry_run`, everything is checked and nothing is changed."""

    experiments: Annotated[list[Wanted], Meta(max_length=1_000)]
    dry_run: bool = False


class IdQuery(BaseModel):
    id: QueryText | None = Field(None, description="The experiment's id. A newer one of the same name is refused.")


class UploadQuery(IdQuery):
    file: QueryText | None = Field(None, description="The file's name, for the dashboard to show.")


class JudgmentsQuery(UploadQuery, extra="forbid"):
    grades: QueryText | None = None


class Erased(Struct, omit_defaults=True):
    """`warnings` name files of the store's own that may still hold the records."""

    records: int
    warnings: list[str] = []


def _readable(request: Request, experiment: Experiment) -> Experiment:
    """A client of protocol 2 gives up on an experiment if a metric has a field that it does not know."""
    if request.headers.get("user-agent") != PROTOCOL_2:
        return experiment
    metrics, guardrails = (
        [replace(each, type=each.event, name=None, min_value=None, weights=None) for each in listed]
        for listed in (experiment.metrics, experiment.guardrails)
    )
    return replace(experiment, metrics=metrics, guardrails=guardrails)


@router.get(EXPERIMENTS, **contract(Role.SERVER, Experiments))
async def list_experiments(request: Request, service: RunningService) -> Response:
    """List the experiments. Every client fetches this, so their exclusions are left out."""
    await service.refresh_quickly()
    listed = service.listing.experiments.values()
    return answer(Experiments([_readable(request, replace(each, exclusions=[])) for each in listed]))


@router.post(EXPERIMENTS, **contract(Role.ADMIN, Experiment, Wanted, statuses=(200, 201)))
async def create_experiment(definition: Annotated[Definition, json_body(Wanted)], service: RunningService) -> Response:
    """Create an experiment.

    The answer is 200 if it exists unchanged, and 409 if it differs. A biased method and rule are refused.
    """
    experiment, is_new = await service.edit(experiments.create, definition)
    return answer(experiment, 201 if is_new else 200)


@router.post(APPLY, **contract(Role.ADMIN, Applied, ApplyRequest))
async def apply_definitions(
    body: Annotated[ApplyRequest, json_body(ApplyRequest)], service: RunningService
) -> Response:
    """Create or update several experiments: all of them, or none if one is refused."""
    return answer(Applied(await service.edit(applying.apply, body.experiments, body.dry_run)))


@router.get(EXPERIMENT, **contract(Role.SERVER, Experiment))
async def get_experiment(name: ExperimentName, request: Request, service: RunningService) -> Response:
    """Get one experiment."""
    await service.refresh_quickly()
    return answer(await visible(request, _readable(request, service.listing.find(name))))


@router.patch(EXPERIMENT, **contract(Role.ADMIN, Experiment, Patch))
async def change_experiment(
    name: ExperimentName, change: Annotated[Struct, json_body(Patch)], request: Request, service: RunningService
) -> Response:
    """Pause, resume or stop an experiment, change its traffic, labels or preview units, add a metric, or roll out.

    What defines the comparison never changes: create a new experiment for that.
    """
    return answer(_readable(request, await service.edit(experiments.change, name, change)))


@router.delete(EXPERIMENT, dependencies=needs(Role.ADMIN), status_code=204)
async def delete_experiment(
    name: ExperimentName, query: Annotated[IdQuery, Query()], service: RunningService
) -> Response:
    """Delete an experiment with its log, archive and uploads."""
    await service.delete(name, query.id)
    return Response(status_code=204)


@router.put(f"{EXPERIMENT}/judgments", **contract(Role.ADMIN, Uploaded, bytes))
async def put_judgments(
    name: ExperimentName, query: Annotated[JudgmentsQuery, Query()], request: Request, service: RunningService
) -> Response:
    """Replace the judgments: TREC qrels, CSV or JSON Lines, gzipped or not.

    Where the grades are words, `grades` gives their numbers, as in `Good=2,Bad=0`.
    """
    experiment, content = await _upload(name, query, request, service)
    uploaded = Uploaded(*await service.pool.run(jobs.upload_judgments, experiment, content, query.grades))
    return await _described(service, experiment, "judgments", query, uploaded)


@router.put(f"{EXPERIMENT}/catalog", **contract(Role.ADMIN, Uploaded, bytes))
async def put_catalog(
    name: ExperimentName, query: Annotated[UploadQuery, Query()], request: Request, service: RunningService
) -> Response:
    """Replace the catalog: CSV or JSON Lines, gzipped or not."""
    experiment, content = await _upload(name, query, request, service)
    uploaded = Uploaded(await service.pool.run(jobs.upload_catalog, experiment, content))
    return await _described(service, experiment, "catalog", query, uploaded)


async def _upload(name: str, query: UploadQuery, request: Request, service: Service) -> tuple[Experiment, bytes]:
    await service.refresh_quickly()
    return service.listing.find(name, query.id), await read_bytes(request, limits.UPLOAD_BYTES)


async def _described(
    service: Service, experiment: Experiment, kind: UploadKind, query: UploadQuery, uploaded: Uploaded
) -> Response:
    await service.edit(
        experiments.describe_upload, experiment, kind, UploadedFile(query.file or "", time.time(), uploaded.entries)
    )
    return answer(uploaded)


@router.delete("/v1/units/{unit:text}", **contract(Role.ADMIN, Erased))
async def erase_unit(unit: PathText, service: RunningService) -> Response:
    """Erase a unit, and the guests joined to it, from every log, archive and cache."""
    records, warnings = await service.pool.run(jobs.erase, unit)
    await asyncio.to_thread(scratch.clear_abandoned)
    await let_other_workers_notice()
    return answer(Erased(records, warnings))


@router.get(EXCLUSIONS, **contract(Role.SERVER, Exclusions))
async def list_exclusions(name: ExperimentName, request: Request, service: RunningService) -> Response:
    """List the exclusions, the oldest first."""
    await service.refresh_quickly()
    return answer(await visible(request, Exclusions(service.listing.find(name).exclusions)))


@router.post(EXCLUSIONS, **contract(Role.ADMIN, Exclusion, NewExclusion, statuses=(200, 201)))
async def record_exclusion(
    name: ExperimentName, new: Annotated[NewExclusion, json_body(NewExclusion)], service: RunningService
) -> Response:
    """Leave a span or a unit out of the verdict, the webhook and the automatic pause.

    The answer is 200 if it is excluded already, and 409 if that was for another reason.
    """
    exclusion, is_new = await service.edit(excluding.record, name, new)
    return answer(exclusion, 201 if is_new else 200)


@router.delete(f"{EXCLUSIONS}/{{id}}", dependencies=needs(Role.ADMIN), status_code=204)
async def undo_exclusion(name: ExperimentName, id: PathText, service: RunningService) -> Response:
    """Undo an exclusion."""
    await service.edit(excluding.undo, name, id)
    return Response(status_code=204)
