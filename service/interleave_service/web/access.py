"""Who a request comes from, and whether another site's page sent it."""

import asyncio
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import msgspec
from fastapi import Depends, Security, params
from fastapi.security import APIKeyQuery, HTTPBearer
from starlette.requests import Request

from interleave_service.settings import is_loopback
from interleave_service.store import sessions
from interleave_service.store.exceptions import Unauthorized
from interleave_service.store.keys import Role, digest
from interleave_service.web.state import RunningService, Service
from interleave_service.web.statuses import Forbidden
from interleave_service.worker.privacy import without_units

_UNLISTED = "the request comes from another site's page; allow its origin with --cors-origin"
_PROXIED = (
    "without keys the service answers only direct requests, and this one came through a proxy; "
    "see `interleave keys create`"
)
_FORWARDING = (b"forwarded", b"x-forwarded", b"x-original-", b"x-envoy-", b"via", b"cdn-loop")
_VISITORS_ADDRESS = (b"real-ip", b"client-ip", b"connecting-ip")
_BEARER = HTTPBearer(scheme_name="key", auto_error=False)
_IN_ADDRESS = APIKeyQuery(name="key", scheme_name="browser_key", auto_error=False)


def needs(role: Role | None) -> list[params.Depends]:
    """The `dependencies` of a route or router that only holders of such a key may call."""

    async def check(request: Request, service: RunningService) -> None:
        await authorize(request, service, role)

    # The schemes only describe: `authorize` reads the key. A `BusyRoute` calls only the first entry.
    schemes: list[Any] = [] if role is None else [_BEARER, _IN_ADDRESS] if role is Role.BROWSER else [_BEARER]
    return [Depends(check), *(Security(scheme, scopes=[str(role)]) for scheme in schemes)]


async def authorize(request: Request, service: Service, needed: Role | None) -> None:
    """Leaves the caller's role in `request.scope["role"]`. None is for what anybody may have."""
    headers = dict(request.scope["headers"])
    host = headers.get(b"host", b"").decode("latin-1")
    # A site can point its own name at 127.0.0.1, and its page would then pass for one of ours.
    if not service.needs_keys and not _names_loopback(host):
        raise Forbidden("without keys the service answers only as localhost; see `interleave keys create`")
    if not service.needs_keys and _shows_proxy(request.scope["http_version"], headers):
        raise Forbidden(_PROXIED)
    safe = request.scope["method"] in ("GET", "HEAD")
    if needed is None and safe:
        return
    foreign = _is_foreign(headers, host, safe)
    origin = headers.get(b"origin", b"").decode("latin-1")
    unlisted = foreign and origin not in service.settings.cors_origin
    # Firefox hides a beacon's origin under a strict Referrer-Policy. Any site can hide its own, so such a request
    # may do only what the public browser key lets anybody do.
    if unlisted and not (origin == "null" and service.needs_keys and needed is Role.BROWSER):
        raise Forbidden(_UNLISTED)
    if needed is None:
        return
    if service.needs_keys:
        role = await _role(request, service, headers.get(b"authorization", b"").decode("latin-1"), foreign)
    else:
        role = Role.SERVER if foreign else Role.ADMIN
    if unlisted and role is not Role.BROWSER:
        raise Forbidden(_UNLISTED)
    if not role.covers(needed):
        raise Forbidden(f"this needs the rights of {'an' if needed is Role.ADMIN else 'a'} {needed} key")
    request.scope["role"] = role


def is_admin(request: Request) -> bool:
    return request.scope["role"] is Role.ADMIN


async def visible(request: Request, content: object) -> msgspec.Raw:
    """As JSON, and without the ids of units unless an admin asks."""
    whole = msgspec.json.encode(content)
    return msgspec.Raw(whole if is_admin(request) else await asyncio.to_thread(without_units, whole))


async def role_of_key(service: Service, secret: str) -> Role:
    return await _role_of_digest(service, digest(secret))


async def _role_of_digest(service: Service, key_digest: str) -> Role:
    if key_digest not in service.keys:
        await service.refresh_quickly()
    key = service.keys.get(key_digest)
    if key is None or key.revoked:
        raise Unauthorized("the key is unknown or revoked")
    return key.role


async def _role(request: Request, service: Service, authorization: str, foreign: bool) -> Role:
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return await role_of_key(service, secret.strip())
    if "key" in request.query_params:
        # sendBeacon cannot set a header. Proxies log addresses, so only the public kind of key may travel in one.
        if await role_of_key(service, request.query_params["key"]) is not Role.BROWSER:
            raise Forbidden("only a browser key may be sent in the address; use the Authorization header")
        return Role.BROWSER
    if (token := request.cookies.get(sessions.COOKIE)) and not foreign:
        return await _role_of_digest(service, await asyncio.to_thread(sessions.key_digest_of, service.store, token))
    raise Unauthorized("send a key as `Authorization: Bearer KEY`. Commands take it as --key, and Python as `key`")


def _shows_proxy(http_version: str, headers: dict[bytes, bytes]) -> bool:
    """A bare `proxy_pass` of nginx adds no header and names loopback as the host, but it speaks HTTP/1.0."""
    forwarded = (name.startswith(_FORWARDING) or name.endswith(_VISITORS_ADDRESS) for name in headers)
    return http_version == "1.0" or any(forwarded)


def _is_foreign(headers: dict[bytes, bytes], host: str, safe: bool) -> bool:
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site == b"same-origin":
        return False
    if origin is not None:
        return origin.decode("latin-1").partition("://")[2] != host
    follows_link = safe and headers.get(b"sec-fetch-dest") == b"document"
    return site not in (None, b"none") and not follows_link


@lru_cache(maxsize=32)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
