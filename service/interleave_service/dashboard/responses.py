"""Pages as HTTP responses, and what their routes share."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from interleave.experiment.definition import Experiment
from interleave.render.links import url
from interleave_service.dashboard.rendering import render
from interleave_service.store.keys import Role
from interleave_service.store.sessions import COOKIE
from interleave_service.web.state import RunningService
from interleave_service.web.statuses import REFUSALS, refuse

HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # with no-referrer, a form would arrive with the origin "null"
    "cache-control": "no-store",
}
_DOWNLOAD = re.compile(r"/experiments/[^/]+/(export|click-judgments|report\.html|tables/.*)$")


async def current(name: str, service: RunningService) -> Experiment:
    """As the store has it now, since another worker may have answered the form before."""
    await service.refresh_quickly()
    return service.listing.find(name)


Current = Annotated[Experiment, Depends(current)]


class PageResponse(Response):
    """Rendered when it is sent, and off the event loop."""

    def __init__(self, request: Request, template: str, status: int = 200, **context: Any) -> None:
        super().__init__(status_code=status)
        role = request.scope.get("role")
        self._template, self._root = template, root_of(request)
        self._context = context | {
            "admin": role is Role.ADMIN,
            "signed_in": role is not None and COOKIE in request.cookies,
            "address": str(request.base_url).removesuffix("/"),
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        html = await asyncio.to_thread(render, self._template, self._root, **self._context)
        await HTMLResponse(html, self.status_code, HEADERS)(scope, receive, send)


def root_of(request: Request) -> str:
    root: str = request.scope.get("root_path", "")
    return root


def see(request: Request, path: str, /, **query: object) -> Response:
    return RedirectResponse(url(root_of(request), path, **query), 303, HEADERS)


class PageRoute(APIRoute):
    """A route whose refusals are pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except REFUSALS as error:
                return error_page(request, *refuse(error))

        return handle


def _to_sign_in(request: Request) -> Response:
    """And from there to the page that was asked for, or to the one that sent a form or asked for a file."""
    asked, came_from = urlsplit(str(request.url)), request.headers.get("referer", "")
    site = request.headers.get("sec-fetch-site")  # browsers send it only over HTTPS or to localhost
    from_a_page = bool(came_from) and (site == "same-origin" or came_from.startswith(str(request.base_url)))
    if from_a_page and (request.method == "POST" or _DOWNLOAD.search(asked.path)):
        with suppress(ValueError):
            asked = urlsplit(came_from)
    here = asked.path.removeprefix(root_of(request)) + f"?{asked.query}" * bool(asked.query)
    ended = from_a_page or COOKIE in request.cookies
    return see(request, "/sign-in", next=None if here == "/" else here, ended=1 if ended else None)


def error_page(request: Request, status: int, detail: str) -> Response:
    if status == 401:
        return _to_sign_in(request)
    name = request.path_params.get("name")
    gone = status == 404 and name is not None and name not in request.app.state.service.listing.experiments
    return PageResponse(
        request, "error.html", status, code=status, detail=detail.replace("`", ""), name=name, gone=gone
    )
