"""The route that learns position bias and judgments from an experiment's clicks."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query
from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from interleave.analysis import Question
from interleave_service.api.paths import EXPERIMENT, ExperimentName
from interleave_service.api.schemas import content
from interleave_service.store.keys import Role
from interleave_service.web.access import needs
from interleave_service.web.bodies import answer
from interleave_service.web.query_strings import ReportQuery
from interleave_service.web.state import RunningService
from interleave_service.worker import jobs

router = APIRouter()


class JudgmentsQuery(ReportQuery):
    format: Literal["json", "csv", "parquet", "qrels", "opensearch"] = Field(
        "json", description="All but json are files."
    )


@router.get(
    f"{EXPERIMENT}/click-judgments",
    dependencies=needs(Role.ADMIN),
    responses={200: content("interleave.results.learned:Learned")},
)
async def get_click_judgments(
    name: ExperimentName, query: Annotated[JudgmentsQuery, Query()], request: Request, service: RunningService
) -> Response:
    """The position curve and judgments from clicks. Of a report's parameters it heeds the filters."""
    question = Question(**query.question(request).filters)
    await service.experiment(name)
    found, ending = await service.pool.run_for(name, jobs.click_judgments, question, query.format)
    if query.format == "json":
        return answer(msgspec.Raw(found))
    headers = {"content-disposition": f'attachment; filename="{name}-judgments{ending}"', "cache-control": "no-store"}
    return Response(found, headers=headers, media_type="application/octet-stream")
