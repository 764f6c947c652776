"""The routes that take batches of records. One bad record never costs its batch the good ones."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query
from msgspec import Raw
from starlette.requests import Request
from starlette.responses import Response

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.definition import CLICK, Experiment
from interleave.protocol.messages import PROTOCOL_2, Receipt, Rejection, SentAlias, SentEvent, batch_of
from interleave.records import batches, record_types
from interleave.records.record_types import FORMAT, Alias, Drops, Event, Impression, Record
from interleave.records.refusals import cause_of, in_words
from interleave_service.api import rejections
from interleave_service.api.declarations import EXPERIMENT, BusyRoute, ExperimentName, contract
from interleave_service.store.exceptions import Conflict
from interleave_service.store.experiments import log_name
from interleave_service.store.keys import Role
from interleave_service.web import telemetry
from interleave_service.web.bodies import answer, decode_json, read_bytes
from interleave_service.web.state import RunningService, Service
from interleave_service.web.statuses import Malformed, TooLarge

router = APIRouter(route_class=BusyRoute)

BROWSER_BYTES = 64 * 2**10

ExperimentId = Annotated[str | None, Query(description="The experiment's id, to keep out an earlier one's records.")]

_EVENTS = batch_of("events", SentEvent)
_decode_event = msgspec.json.Decoder(SentEvent).decode


@router.post(f"{EXPERIMENT}/events", **contract(Role.BROWSER, Receipt, _EVENTS))
async def add_events(
    request: Request, service: RunningService, name: ExperimentName, id: ExperimentId = None
) -> Response:
    """Log clicks and other events, also after the experiment has stopped.

    A browser key may send only clicks on an impression, and the service sets their ids, and their times by their `age`.
    """
    now, rate = time.time(), service.browser_rate
    from_browser = request.scope["role"] is Role.BROWSER
    if from_browser:
        counters = rate.limits_of(request)
        rate.spend(counters, 1)  # before the body is read
    experiment = await _experiment(service, name, id)
    sent = await _read(request, "events", BROWSER_BYTES if from_browser else limits.BODY_BYTES)
    if from_browser and len(sent) > rate.per_second:
        raise TooLarge(f"a browser key may send {rate.per_second} events at once")
    pages: list[str] = []

    def convert(raw: Raw) -> Event:
        event = _decode_event(raw)
        if from_browser:
            if event.type != CLICK or event.impression is None or event.unit is not None or event.value is not None:
                raise InputError("a browser key may send only clicks, with an impression and without a unit or value")
            event.id = event.time = None
            pages.append(event.impression)
        return event.record(now)

    batch = _Batch(sent, convert)
    if from_browser:
        rate.spend(counters, max(0, len(sent) - 1), pages)
    return await _store(request, service, experiment, "events", batch)


@router.post("/v1/events", **contract(Role.SERVER, Receipt, _EVENTS))
async def add_site_events(request: Request, service: RunningService) -> Response:
    """Log events by unit, for whichever experiments saw the unit."""
    now = time.time()

    def convert(raw: Raw) -> Event:
        event = _decode_event(raw)
        if event.impression is not None or event.search_id is not None or event.type == CLICK:
            raise InputError(
                "this route takes typed events by unit; clicks and events on a page go to their experiment"
            )
        return event.record(now)

    return await _store(request, service, None, "site_events", _Batch(await _read(request, "events"), convert))


@router.post("/v1/aliases", **contract(Role.SERVER, Receipt, batch_of("aliases", SentAlias)))
async def add_aliases(request: Request, service: RunningService) -> Response:
    """Join guests to the accounts that they logged in to, for attributing events only."""

    def convert(raw: Raw) -> Alias:
        alias = msgspec.json.decode(raw, type=SentAlias)
        if str(alias.guest) == str(alias.account):
            raise InputError("guest and account are the same unit")
        return Alias(FORMAT, str(alias.guest), str(alias.account), round(time.time(), 6))

    return await _store(request, service, None, "aliases", _Batch(await _read(request, "aliases"), convert))


@router.post(f"{EXPERIMENT}/impressions", **contract(Role.SERVER, Receipt, batch_of("impressions", Impression)))
async def add_impressions(
    request: Request, service: RunningService, name: ExperimentName, id: ExperimentId = None
) -> Response:
    """Log pages that a client mixed in process. Those of preview units are kept apart.

    `id` is the experiment's, and keeps out pages of an earlier experiment with the same name.
    """
    experiment = await _experiment(service, name, id)

    previews: list[bytes] = []

    def convert(raw: Raw) -> Impression | None:
        impression = record_types.decode(raw, Impression)
        impression.check(experiment)
        if impression.kind(experiment) == "impressions":
            return impression
        previews.append(batches.line(impression))
        return None

    batch = _Batch(await _read(request, "impressions"), convert)
    if previews:
        await service.writer.write(log_name(experiment, "previews"), previews)
    return await _store(request, service, experiment, "impressions", batch)


@router.post(f"{EXPERIMENT}/drops", **contract(Role.SERVER, Receipt, batch_of("drops", Drops)))
async def add_drops(
    request: Request, service: RunningService, name: ExperimentName, id: ExperimentId = None
) -> Response:
    """Log how many records a client had to give up."""
    experiment = await _experiment(service, name, id)
    batch = _Batch(await _read(request, "drops"), lambda raw: record_types.decode(raw, Drops))
    return await _store(request, service, experiment, "drops", batch)


@router.post("/v1/drops", **contract(Role.SERVER, Receipt, batch_of("drops", Drops)))
async def add_site_drops(request: Request, service: RunningService) -> Response:
    """Log how many events by unit a client had to give up, for each experiment that measures their type."""
    counted: list[Drops] = []
    batch = _Batch(await _read(request, "drops"), lambda raw: counted.append(record_types.decode(raw, Drops)))
    await _count(service, None, counted)
    return await _store(request, service, None, "drops", batch)


async def _experiment(service: Service, name: str, id: str | None) -> Experiment:
    experiment = await service.experiment(name)
    if id not in (None, experiment.id):
        raise Conflict(f"these records belong to an earlier experiment named {experiment.name!r}")
    return experiment


async def _read(request: Request, field: str, limit: int = limits.BODY_BYTES) -> list[Raw]:
    body = await read_bytes(request, limit)
    try:
        return list(getattr(decode_json(body, batch_of(field, Raw)), field))
    except Malformed as refusal:
        # Encoders do write NaN and half an emoji. Only the records that hold them are to be rejected.
        # No field takes the list that stands for a NaN, so its error names the field.
        try:
            batch = msgspec.convert(json.loads(body, parse_constant=list), batch_of(field, Any))
            return [Raw(json.dumps(record)) for record in getattr(batch, field)]
        except (ValueError, RecursionError):
            raise refusal from None


class _Batch:
    """The lines to store of what was sent, and the rest. `convert` gives None for what needs no line."""

    def __init__(self, sent: list[Raw], convert: Callable[[Raw], Record | None]) -> None:
        self.lines: list[bytes] = []
        self.rejected: rejections.Rejected = []
        explained = []
        for index, raw in enumerate(sent):
            try:
                if (record := convert(raw)) is not None:
                    self.lines.append(batches.line(record))
            except (ValueError, RecursionError) as error:
                explained.append(Rejection(index, in_words(error)[:300]))
                self.rejected.append((raw, cause_of(error)))
        self.receipt = Receipt(len(sent) - len(explained), explained)


async def _store(
    request: Request, service: Service, experiment: Experiment | None, kind: str, batch: _Batch
) -> Response:
    # The counts go first: a retry repeats them harmlessly, which is not so for an event without an id.
    # A client of protocol 2 sends the counts itself.
    if batch.rejected and kind != "drops" and request.headers.get("user-agent") != PROTOCOL_2:
        if experiment and request.scope["role"] is Role.BROWSER:
            await _count(service, experiment, rejections.of_browser(experiment, batch.rejected))
        else:
            await _count(service, experiment, rejections.of_server(kind, batch.rejected))
    if batch.lines:
        await service.writer.write(log_name(experiment, kind), batch.lines)
    telemetry.RECORDS.labels(kind, "accepted").inc(batch.receipt.accepted)
    telemetry.RECORDS.labels(kind, "rejected").inc(len(batch.rejected))
    return answer(batch.receipt)


async def _count(service: Service, experiment: Experiment | None, counted: Iterable[Drops]) -> None:
    if not experiment:
        await service.refresh_quickly()  # another worker may just have made one
    listed = service.listing.experiments.values()
    logs: dict[str, list[bytes]] = defaultdict(list)
    for drops in counted:
        for each in [experiment] if experiment else rejections.concerned(listed, drops.type):
            logs[log_name(each, "drops")].append(batches.line(drops))
    for log, lines in logs.items():
        await service.writer.write(log, lines)
