"""The routes that read an experiment's results."""

from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from interleave.analysis.question import Question
from interleave.base.times import as_seconds
from interleave.results.check import Check
from interleave.results.learned import Learned
from interleave_service.api.declarations import EXPERIMENT, ExperimentName, PathText, contract
from interleave_service.store import StoreError
from interleave_service.store.keys import Role
from interleave_service.web import telemetry
from interleave_service.web.access import visible
from interleave_service.web.bodies import answer
from interleave_service.web.export_download import ExportQuery, download
from interleave_service.web.query_strings import ReportQuery
from interleave_service.web.state import RunningService
from interleave_service.worker import jobs, previews

router = APIRouter()


class CheckQuery(BaseModel, extra="forbid"):
    since: str | None = Field(None, description="Only events that arrived from this time on.")


class ClickJudgmentsQuery(ReportQuery):
    format: Literal["json", "csv", "parquet", "qrels", "opensearch"] = Field(
        "json", description="All but json are files."
    )


@router.get(f"{EXPERIMENT}/report", **contract(Role.SERVER, "interleave.analysis:Report"))
async def get_report(
    name: ExperimentName, query: Annotated[ReportQuery, Query()], request: Request, service: RunningService
) -> Response:
    """The report on everything acknowledged so far."""
    question = query.question(request)
    experiment = await service.experiment(name)
    with telemetry.REPORT_SECONDS.time():
        report = await service.pool.run_for(name, jobs.report, question)
    if experiment.retire:
        with suppress(StoreError):
            await service.refresh_quickly()  # the report may have moved the schedule
    return answer(await visible(request, msgspec.Raw(report)))


@router.get(f"{EXPERIMENT}/check", **contract(Role.SERVER, Check))
async def get_check(
    name: ExperimentName, query: Annotated[CheckQuery, Query()], request: Request, service: RunningService
) -> Response:
    """Whether the newest pages and events fit together, previews included, with the last few that do not."""
    since = 0.0 if query.since is None else as_seconds(query.since, "since")
    return answer(await visible(request, await service.check(await service.experiment(name), since)))


@router.get(
    f"{EXPERIMENT}/impressions/{{id:text}}", **contract(Role.ADMIN, "interleave.analysis.inspection:Inspection")
)
async def get_impression(name: ExperimentName, id: PathText, service: RunningService) -> Response:
    """One impression or preview, with its events and their credit."""
    await service.experiment(name)
    return answer(msgspec.Raw(await service.pool.run_for(name, previews.inspection, id)))


@router.get(f"{EXPERIMENT}/export", **contract(Role.ADMIN, bytes))
async def export_experiment(
    name: ExperimentName, query: Annotated[ExportQuery, Query()], service: RunningService
) -> Response:
    """One kind of records, credit per unit, or a zip of all that `interleave analyze` reads."""
    return await download(service, name, query, jobs.export)


@router.get(f"{EXPERIMENT}/click-judgments", **contract(Role.ADMIN, Learned))
async def get_click_judgments(
    name: ExperimentName, query: Annotated[ClickJudgmentsQuery, Query()], request: Request, service: RunningService
) -> Response:
    """The position curve and judgments from clicks. Of a report's parameters it heeds the filters."""
    question = Question(**query.question(request).filters)
    await service.experiment(name)
    found, ending = await service.pool.run_for(name, jobs.click_judgments, question, query.format)
    if query.format == "json":
        return answer(msgspec.Raw(found))
    headers = {"content-disposition": f'attachment; filename="{name}-judgments{ending}"', "cache-control": "no-store"}
    return Response(found, headers=headers, media_type="application/octet-stream")
