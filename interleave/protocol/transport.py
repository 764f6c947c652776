"""HTTP to the service, for `Client` and `Admin`. Nothing else holds the key."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from ipaddress import ip_address
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec
import zstandard

from interleave.base.errors import InputError
from interleave.protocol.messages import USER_AGENT, Problem


class RefusedError(InputError):
    """The service refused a request, and changed nothing. The message is its cause, and `status` the HTTP status."""

    def __init__(self, cause: str, status: int = 422) -> None:
        super().__init__(cause)
        self.status = status


class NotFoundError(RefusedError):
    """There is no such experiment."""


class ConflictError(RefusedError):
    """It clashes with what is stored: another definition of that name, or a layer that is full."""


class AccessError(RefusedError):
    """The key is missing, unknown, or of a kind that may not do this."""


class UnavailableError(ConnectionError):
    """The service could not be reached, or could not do the work just now."""


_REFUSALS = {401: AccessError, 403: AccessError, 404: NotFoundError, 409: ConflictError}


class Address:
    def __init__(self, url: str, key: str | None) -> None:
        try:
            parsed = httpx.URL(url)
        except (httpx.InvalidURL, TypeError):
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise InputError("the service's address must be a URL such as http://127.0.0.1:8000")
        if parsed.userinfo or parsed.query or parsed.fragment:
            raise InputError("the service's address must have no password or query; give a key as key= or --key")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("the key has characters that no key has")
        self.url = str(parsed).rstrip("/")
        self.headers = {"User-Agent": USER_AGENT} | ({"Authorization": f"Bearer {key}"} if key else {})
        self.tls = httpx.create_ssl_context() if parsed.scheme == "https" else False  # unused, and slow to load


class Answer(msgspec.Struct, frozen=True):
    """`status` is 0 where the service gave no answer."""

    status: int
    body: bytes

    def __str__(self) -> str:
        text = ascii(self.body[:300].decode(errors="replace"))
        return f"HTTP {self.status} {text}" if self.status else text

    @property
    def is_json(self) -> bool:
        return self.body.startswith(b"{")

    def decode(self, type: Any) -> Any:
        """None unless this is a success of that shape. A proxy's own page with status 200 is not."""
        try:
            return msgspec.json.decode(self.body, type=type) if 200 <= self.status < 300 else None
        except ValueError:
            return None


class Transport:
    """Uses httpx below its Client, which would write a line to the host's log for each request.

    `timeout` is the seconds to wait for each part of an answer. Only a `proxied` one heeds the proxy variables.
    """

    def __init__(self, address: Address, timeout: float = 10, *, proxied: bool = False) -> None:
        self._address = address
        self._timeout = httpx.Timeout(timeout, connect=3).as_dict()
        # The expiry is shorter than any common server's, so that none closes a connection as it is reused.
        self._http = httpx.HTTPTransport(
            verify=address.tls,
            limits=httpx.Limits(keepalive_expiry=4),
            proxy=proxy_for(address.url) if proxied else None,
        )

    def get(self, path: str) -> Answer:
        return self._attempt("GET", path, {}, None)

    def post(self, path: str, body: bytes) -> Answer:
        headers = {"Content-Type": "application/json", "Content-Encoding": "zstd"}
        return self._attempt("POST", path, headers, zstandard.compress(body, 1))

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        """As `stream`, with the body read."""
        with self.stream(method, path, **request) as response:
            response.read()
            return response

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """A successful answer. Unlike `get` and `post` it raises a RefusedError or an UnavailableError."""
        url = self._address.url
        try:
            with closing(self._send(method, path, **request)) as response:
                if not response.is_success:
                    raise _failure(url, Answer(response.status_code, response.read()))
                yield response
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise UnavailableError(
                f"cannot reach the service at {url} ({cause}); is `interleave serve` running?"
            ) from None

    def close(self) -> None:
        self._http.close()

    def _attempt(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> Answer:
        try:
            response = self._send(method, path, headers, content=body)
            return Answer(response.status_code, response.read())
        except (httpx.HTTPError, OSError) as error:
            return Answer(0, f"{type(error).__name__}: {error}".encode())

    def _send(self, method: str, path: str, headers: dict[str, str] | None = None, **request: Any) -> httpx.Response:
        url, headers = self._address.url + path, self._address.headers | (headers or {})
        extensions = {"timeout": self._timeout}
        return self._http.handle_request(httpx.Request(method, url, headers=headers, extensions=extensions, **request))


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for `url`. An address of this machine never has one."""
    parsed, proxies = httpx.URL(url), getproxies()
    proxy = proxies.get(parsed.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parsed.netloc.decode()) or _is_this_machine(parsed.host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_this_machine(host: str) -> bool:
    if f".{host}".removesuffix(".").endswith(".localhost"):
        return True
    try:
        found = [ip_address(each[4][0]) for each in socket.getaddrinfo(host, None)]
    except OSError:
        return False  # behind a proxy, it may be that only the proxy can look names up
    addresses = [getattr(each, "ipv4_mapped", None) or each for each in found]
    return any(each.is_loopback or each.is_unspecified for each in addresses)


def _failure(url: str, answer: Answer) -> Exception:
    try:
        cause = msgspec.json.decode(answer.body, type=Problem).detail
    except ValueError:
        cause = f"{url} answered {answer.status}"
    if answer.status >= 500:
        return UnavailableError(cause)
    return _REFUSALS.get(answer.status, RefusedError)(cause, answer.status)
