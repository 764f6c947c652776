"""The routes of an experiment's page, its downloads and the inspector."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query
from msgspec import Raw
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from interleave.analysis import Question
from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.render.links import TABLES
from interleave_service.dashboard import fragments
from interleave_service.dashboard.check_page import checklist
from interleave_service.dashboard.page_query import ImpressionQuery, PageQuery
from interleave_service.dashboard.responses import HEADERS, Current, PageResponse, PageRoute
from interleave_service.store import StoreError
from interleave_service.store.exceptions import NotFound
from interleave_service.store.experiments import situation
from interleave_service.store.keys import Role
from interleave_service.web.access import needs, visible
from interleave_service.web.export_download import ExportQuery, download
from interleave_service.web.state import RunningService, Service
from interleave_service.web.statuses import status_of
from interleave_service.worker import jobs
from interleave_service.worker.stored_reports import StoredReport

NEW = 1_000  # impressions up to which the page leads with the check
PATIENCE = 5.0  # seconds that a page waits for a stored report; after that it comes with its controls alone

router = APIRouter(route_class=PageRoute)


@router.get("/experiments/{name}", dependencies=needs(Role.SERVER))
async def experiment_page(
    experiment: Current, query: Annotated[PageQuery, Query()], request: Request, service: RunningService
) -> Response:
    expected = {"id": experiment.id, "seen": situation(experiment)}
    links = replace(query.links(request, experiment.name), rolled_out=experiment.rollout is not None, expected=expected)
    results, age, failure, live, status = None, 0.0, "", False, 200
    try:
        question = query.for_page(request)
        live = question == Question()  # any other costs a report each time
        with suppress(TimeoutError):
            content, age = await _report(service, experiment, question)
            content = bytes(await visible(request, Raw(content)))
            results = await service.pool.run(fragments.results, content, links, query.view())
    except Exception as error:
        failure = jobs.cause_of(error, experiment.name)
        status = status_of(error) if isinstance(error, InputError) else 200
    checked: dict[str, Any] = {"check": None}
    most = 1 if experiment.state == "stopped" else NEW
    if live and results and results.impressions < most and not results.decided:
        with suppress(StoreError):  # the report is still worth showing
            checked = await checklist(request, service, experiment)
    return PageResponse(
        request,
        "experiment.html",
        status,
        links=links,
        live=live,
        experiment=experiment,
        results=results,
        age=age,
        failure=failure,
        uploads=service.listing.uploads.get(experiment.id, {}),
        files=service.listing.files_of(experiment),
        needs_keys=service.needs_keys,
        **checked,
    )


@router.get("/experiments/{name}/report.html", dependencies=needs(Role.SERVER))
async def saved_page(
    experiment: Current, query: Annotated[PageQuery, Query()], request: Request, service: RunningService
) -> Response:
    """It travels further than the page, so it lists impressions only if `newest` asks for them."""
    content = await _awaited(request, service, experiment, query.question(request))
    saved = await service.pool.run(fragments.saved_page, content, query.view())
    return _download(saved, "text/html", f"{experiment.name}.html")


@router.get("/experiments/{name}/tables/{table}.csv", dependencies=needs(Role.SERVER))
async def saved_table(
    experiment: Current, table: str, query: Annotated[PageQuery, Query()], request: Request, service: RunningService
) -> Response:
    if table not in TABLES:
        raise NotFound(f"there is no table {table[:100]!r}; there are {', '.join(TABLES)}")
    content = await _awaited(request, service, experiment, query.for_table(request, table))
    saved = await service.pool.run(fragments.saved_table, content, table, query.view())
    return _download(saved, "text/csv", f"{experiment.name}-{table}.csv")


@router.get("/experiments/{name}/export", dependencies=needs(Role.ADMIN))
async def export(name: str, query: Annotated[ExportQuery, Query()], service: RunningService) -> Response:
    """As the API's, but its events include those that were sent by unit."""
    return await download(service, name, query, fragments.all_events if query.what == "events" else jobs.export)


def _download(content: bytes, media_type: str, file: str) -> Response:
    disposition = {"content-disposition": f'attachment; filename="{file}"'}
    return Response(content, headers=HEADERS | disposition, media_type=media_type)


async def _awaited(request: Request, service: Service, experiment: Experiment, question: Question) -> bytes:
    """The report that the page shows, or a new one where it has none yet."""
    try:
        content, _ = await _report(service, experiment, question)
    except TimeoutError:
        content = await service.pool.run_for(experiment.name, jobs.report, question)
    return bytes(await visible(request, Raw(content)))


async def _report(service: Service, experiment: Experiment, question: Question) -> tuple[bytes, float]:
    """The report as JSON, and its age. Raises TimeoutError while the plain one is not stored yet.

    Any other starts from that one. It is awaited: it is kept nowhere, so to give up on it would cost a second one.
    """
    [stored] = await service.refresher.stored([experiment])
    await service.refresher.renew([experiment], 0 if _will_do(stored, experiment) and stored.slow else PATIENCE)
    [stored] = await service.refresher.stored([experiment])
    if question != Question():
        content = await service.pool.run_for(experiment.name, jobs.answer, question, stored)
        return content, stored.age if _will_do(stored, experiment) else 0.0
    if stored.failure:
        raise StoreError(stored.failure)
    if not _will_do(stored, experiment):
        raise TimeoutError
    return bytes(stored.report), stored.age


def _will_do(stored: StoredReport, experiment: Experiment) -> bool:
    """An older report will, but not one from before an exclusion was recorded or undone."""
    return stored.ready and stored.has_exclusions_of(experiment)


@router.get("/experiments/{name}/impression", dependencies=needs(Role.ADMIN))
async def inspector(
    experiment: Current, query: Annotated[ImpressionQuery, Query()], request: Request, service: RunningService
) -> Response:
    """The id travels in the query, since a browser would rewrite a path that held an id such as `..`."""
    links = query.links(request, experiment.name)
    body = await service.pool.run_for(experiment.name, fragments.inspection, experiment.rankers, query.id, links)
    return PageResponse(request, "inspector.html", experiment=experiment, body=body, links=links)
