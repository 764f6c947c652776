"""The routes that trade a key for a cookie, and back."""

import asyncio

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from interleave_service.dashboard.forms import read_form, sentence
from interleave_service.dashboard.responses import HEADERS, PageResponse, PageRoute, root_of, see
from interleave_service.store import sessions
from interleave_service.store.exceptions import Unauthorized
from interleave_service.store.keys import Role, digest
from interleave_service.web.access import needs, role_of_key
from interleave_service.web.state import RunningService
from interleave_service.web.statuses import Forbidden

router = APIRouter(route_class=PageRoute)


@router.get("/sign-in", dependencies=needs(None))
async def sign_in_page(request: Request, service: RunningService) -> Response:
    if not service.needs_keys:
        return _go_on(request)
    return PageResponse(request, "sign_in.html", faults={}, ended="ended" in request.query_params)


@router.post("/sign-in", dependencies=needs(None))
async def sign_in(request: Request, service: RunningService) -> Response:
    secret = (await read_form(request)).get("key", "")
    try:
        if not secret:
            raise Unauthorized("enter your key")
        if not (await role_of_key(service, secret)).covers(Role.SERVER):
            raise Forbidden("a browser key is public, and cannot sign in; use an admin or server key")
    except (Unauthorized, Forbidden) as error:
        return PageResponse(request, "sign_in.html", 403, faults={"key": sentence(error)}, ended=False)
    token = await asyncio.to_thread(sessions.begin, service.store, digest(secret))
    # Behind a proxy that ends TLS, the browser's Origin still tells.
    https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
    response = _go_on(request)
    response.set_cookie(
        sessions.COOKIE,
        token,
        sessions.LIFETIME,
        path=_cookie_path(request),
        secure=https,
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/sign-out", dependencies=needs(Role.SERVER))
async def sign_out(request: Request, service: RunningService) -> Response:
    await asyncio.to_thread(sessions.end, service.store, request.cookies.get(sessions.COOKIE, ""))
    response = see(request, "/sign-in")
    response.delete_cookie(sessions.COOKIE, _cookie_path(request))
    return response


def _cookie_path(request: Request) -> str:
    """Other applications behind the same proxy do not get the cookie."""
    return root_of(request) or "/"


def _go_on(request: Request) -> Response:
    """Only ever to one of our own pages."""
    wanted = request.query_params.get("next", "")
    ours = wanted.startswith(("/experiments/", "/?"))
    return RedirectResponse(root_of(request) + (wanted if ours else "/"), 303, HEADERS)
