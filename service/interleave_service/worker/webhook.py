"""Telling a receiver when an experiment's standing changes, as the Standard Webhooks specification says.

`announce` only queues a message in the store, and `deliver` sends it, so that no report or pause waits for a receiver.
"""

import asyncio
import base64
import hmac
import random
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from hashlib import sha256
from typing import Any

import httpx
import msgspec
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.experiment.definition import DAY, Experiment
from interleave.protocol.transport import proxy_for
from interleave_service.settings import webhook_key
from interleave_service.store import Store
from interleave_service.store.documents import Document
from interleave_service.worker.privacy import without_units

AUTO_PAUSED = "Paused automatically"
TIMEOUT = 15.0  # seconds for a whole attempt
# The specification's example schedule: seconds from each failure to the next attempt.
DELAYS = (5, 300, 1_800, *(3_600 * hours for hours in (2, 5, 10, 14, 20, 24)))
JITTER = 0.2
_OVERLOADED = (429, 502, 504)
_LONGEST_THROTTLE = 300  # seconds, for a receiver that is overloaded and names no time
_FIELDS = (
    "experiment",
    "simulated",
    "verdict",
    "winner",
    "between",
    "preference",
    "interval",
    "summary",
    "next_step",
    "health",
)
_END_FIELDS = ("look", "end")
_FIELDS_OF_EXCLUSIONS = ("exclusions", "without_exclusions")


class WebhookError(OSError):
    """A message was not delivered. The text never holds the address, which may hold a secret."""


class Announced(msgspec.Struct, frozen=True):
    """What must change for the receiver to be told."""

    verdict: str = "undecided"
    winner: str | None = None
    health: tuple[tuple[str, bool], ...] = ()
    auto_paused: bool = False
    ended: bool = False
    final: bool = False
    retired: tuple[str, ...] = ()


class Message(msgspec.Struct):
    id: str
    experiment: str
    body: str
    failures: int = 0
    due: float = 0.0


class Endpoint(msgspec.Struct):
    """What is known of the receiver whose address has this digest."""

    digest: str = ""
    disabled: str | None = None  # why
    last_failure: str | None = None
    not_before: float = 0.0


class WebhookState(msgspec.Struct):
    """By experiment id: how many standings were announced and the last of them, and the message that waits."""

    announced: dict[str, tuple[int, Announced]] = {}
    waiting: dict[str, Message] = {}
    endpoint: Endpoint = msgspec.field(default_factory=Endpoint)


STATE = Document("watched", WebhookState)


def check_url(url: str) -> None:
    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return
    raise InputError("--webhook must be a URL that starts with http:// or https://")


def announce(store: Store, experiment: Experiment, report: Mapping[str, Any]) -> None:
    """Queue a message if the standing has changed. It replaces one that waits, which must not arrive after it."""
    health = tuple(sorted({(finding["check"], finding["voids"]) for finding in report["health"]}))
    standing = Announced(report["verdict"], report["winner"], health, experiment.note.startswith(AUTO_PAUSED))
    standing = replace(standing, ended=experiment.ended is not None, final=report.get("look") == "final")
    standing = replace(standing, retired=tuple(sorted(retired_in(report))))

    def queue(state: WebhookState) -> bool:
        count, before = state.announced.get(experiment.id, (0, Announced()))
        if standing == before:
            return False
        data = {name: report[name] for name in _FIELDS} | {"state": experiment.state, "note": experiment.note}
        data |= {name: report.get(name) for name in _END_FIELDS}
        data |= {name: report[name] for name in _FIELDS_OF_EXCLUSIONS if report.get(name)}
        data["retired"] = standing.retired
        body = msgspec.json.encode({"type": "experiment.changed", "timestamp": _moment(time.time()), "data": data})
        state.announced[experiment.id] = (count + 1, standing)
        state.waiting[experiment.id] = Message(f"msg_{secrets.token_hex(16)}", experiment.name, body.decode())
        return True

    if queue(STATE.read(store)):  # most looks change nothing, and need no write
        STATE.edit(store, queue)


def retired_in(report: Mapping[str, Any]) -> list[str]:
    board = report.get("leaderboard")
    return [place["ranker"] for place in board["places"] if place["status"] == "retired"] if board else []


def withdraw(store: Store) -> None:
    """After an erasure: a waiting message's findings may name the unit. The next report makes the message again."""

    def forget(state: WebhookState) -> None:
        for id in state.waiting:
            state.announced[id] = (state.announced[id][0], Announced(verdict="withdrawn"))
        state.waiting.clear()

    if STATE.read(store).waiting:
        STATE.edit(store, forget)


def status(store: Store, url: str) -> Endpoint:
    return _for_address(STATE.read(store), url).endpoint


def enable(store: Store) -> int:
    """Lift a disabling or a throttle, and make every waiting message due now. Returns their number."""
    return STATE.edit(store, lambda state: _start_over(state, state.endpoint.digest))


async def deliver(store: Store, url: str, secret: str) -> None:
    """Send what is due, one message at a time among all workers. Raises WebhookError at the first that fails."""
    holder = secrets.token_hex(8)
    while await asyncio.to_thread(_next, store, url):
        if not await asyncio.to_thread(store.lease, "webhook", holder, TIMEOUT + 5):
            return
        try:
            # Another worker may have sent it before this one had the lease.
            if message := await asyncio.to_thread(_next, store, url):
                answer = await _post(url, secret, message)
                if failure := await asyncio.to_thread(_record, store, url, message, answer):
                    raise WebhookError(failure)
        finally:
            await asyncio.to_thread(store.lease, "webhook", holder, 0)


def _next(store: Store, url: str) -> Message | None:
    state = _for_address(STATE.read(store), url)
    if state.endpoint.disabled and state.waiting:
        raise WebhookError(_disabled(state.endpoint))
    message = min(state.waiting.values(), key=lambda each: each.due, default=None)
    return message if message and max(message.due, state.endpoint.not_before) <= time.time() else None


async def _post(url: str, secret: str, message: Message) -> httpx.Response | str:
    """The answer without its body, or why there was none."""
    sent, body = str(int(time.time())), without_units(message.body.encode())
    signature = hmac.digest(webhook_key(secret), f"{message.id}.{sent}.".encode() + body, sha256)
    headers = {"content-type": "application/json", "webhook-id": message.id, "webhook-timestamp": sent}
    headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    try:
        async with asyncio.timeout(TIMEOUT):
            # Both the look-up of the name and the loading of certificates block.
            transport = await asyncio.to_thread(lambda: httpx.AsyncHTTPTransport(proxy=proxy_for(url)))
            async with (
                httpx.AsyncClient(transport=transport, timeout=None, follow_redirects=False) as http,
                http.stream("POST", url, content=body, headers=headers) as response,
            ):
                return response
    except TimeoutError:
        return f"did not answer in {TIMEOUT:g} seconds"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"could not be reached ({type(error).__name__}: {error})"


def _record(store: Store, url: str, sent: Message, answer: httpx.Response | str) -> str | None:
    """Store how an attempt went, and say what failed."""

    def record(state: WebhookState) -> str | None:
        endpoint, now = _for_address(state, url).endpoint, time.time()
        if not isinstance(answer, str) and answer.is_success:
            state.waiting = {id: each for id, each in state.waiting.items() if each.id != sent.id}
            endpoint.last_failure = None
            return None
        code, asked = (None, None) if isinstance(answer, str) else (answer.status_code, _retry_after(answer))
        cause = answer if code is None else f"answered {code}" + ", and redirects are not followed" * (code // 100 == 3)
        endpoint.last_failure = f"at {_moment(now)} it {cause}"
        # A newer message may have taken its place meanwhile.
        message = next((each for each in state.waiting.values() if each.id == sent.id), sent)
        if code == 410 or message.failures >= len(DELAYS):
            endpoint.disabled = endpoint.last_failure + ("" if code == 410 else ", after three days of failures")
            return _disabled(endpoint)
        delay = DELAYS[message.failures] * random.uniform(1, 1 + JITTER)
        message.failures, message.due = message.failures + 1, now + max(delay, asked or 0)
        if asked is not None or code in _OVERLOADED:
            endpoint.not_before = now + (min(delay, _LONGEST_THROTTLE) if asked is None else asked)
        return f"the webhook {cause}; the next attempt for {message.experiment} is at {_moment(message.due)}"

    return STATE.edit(store, record)


def _retry_after(response: httpx.Response) -> float | None:
    """In seconds, up to a day. The header holds seconds or a date (RFC 9110)."""
    text = response.headers.get("retry-after", "")
    try:
        seconds = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), DAY)


def _for_address(state: WebhookState, url: str) -> WebhookState:
    """What one address answered says nothing of another."""
    if state.endpoint.digest != (digest := sha256(url.encode()).hexdigest()):
        _start_over(state, digest)
    return state


def _start_over(state: WebhookState, digest: str) -> int:
    state.endpoint = Endpoint(digest)
    for message in state.waiting.values():
        message.failures, message.due = 0, 0.0
    return len(state.waiting)


def _disabled(endpoint: Endpoint) -> str:
    return f"the webhook is disabled: {endpoint.disabled}. `interleave webhook enable` sends what waits"


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
