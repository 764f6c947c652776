"""The whole API: its routes, the form of its errors and its OpenAPI document."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from interleave.protocol.messages import Problem
from interleave_service.api import admin, declarations, ingest, mixing, report_routes, status
from interleave_service.web.access import needs
from interleave_service.web.bodies import answer
from interleave_service.web.statuses import REFUSALS, STATUSES, refuse

ErrorPage = Callable[[Request, int, str], Response]

# The busiest come first.
_ROUTERS = [each.router for each in (mixing, ingest, admin, report_routes, status)]
_ERROR_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}


def add_api(app: FastAPI, error_page: ErrorPage) -> None:
    """A person who follows a link to the API, as for a download, gets a refusal as an `error_page`."""
    for router in _ROUTERS:
        app.include_router(router)
    app.add_api_route("/openapi.json", _openapi, dependencies=needs(None))
    for refusal in REFUSALS:
        app.add_exception_handler(refusal, partial(_problem, error_page))


@cache
def openapi_document() -> dict[str, Any]:
    api = APIRouter(
        responses={code: declarations.content(Problem) for code in STATUSES.values()},
        generate_unique_id_function=lambda route: route.name,
        default_response_class=Response,
    )
    for router in _ROUTERS:
        api.include_router(router)
    document = get_openapi(
        title="interleave",
        version=version("interleave-experiments"),
        description="Each operation names the least kind of key that it needs. A service without keys needs none.",
        routes=api.routes,
    )
    document["components"].setdefault("schemas", {}).update(declarations.components())
    return document


async def _openapi(request: Request) -> Response:
    document = await asyncio.to_thread(openapi_document)  # the first call imports the report's types
    root = request.scope.get("root_path")
    return answer(document | {"servers": [{"url": root}]} if root else document)


async def _problem(error_page: ErrorPage, request: Request, error: Exception) -> Response:
    code, cause = refuse(error)
    if "upgrade-insecure-requests" in request.headers:  # browsers send it when they load a page, and only then
        return error_page(request, code, cause)
    return answer(Problem(cause), code, _ERROR_HEADERS.get(code))
