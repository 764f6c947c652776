"""The routes that mix a page for callers in any language."""

import time
from typing import TypeVar

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.protocol.messages import MixAnswer, MixRequest, RankersAnswer, RankersRequest
from interleave.records import batches
from interleave.records.record_types import Impression
from interleave.records.refusals import in_words
from interleave.serving.answering import (
    ROLLED_OUT,
    Served,
    admit,
    answer_search,
    check_control,
    fall_back,
    keeping_its_pair,
    rankers_needed,
)
from interleave.serving.search import context_text, new_search
from interleave_service.api.declarations import EXPERIMENT, BusyRoute, ExperimentName, contract
from interleave_service.store import StoreError
from interleave_service.store.experiments import log_name
from interleave_service.store.keys import Role
from interleave_service.web import telemetry
from interleave_service.web.bodies import answer, read_json
from interleave_service.web.state import RunningService

T = TypeVar("T")

router = APIRouter(route_class=BusyRoute)


@router.post(f"{EXPERIMENT}/mix", **contract(Role.SERVER, MixAnswer, MixRequest))
async def mix(request: Request, service: RunningService, name: ExperimentName) -> Response:
    """Mix one page and log it.

    Where it cannot be mixed or logged, the answer is the control's page with a reason.
    """
    body = await _read(request, MixRequest)
    search = new_search(body.unit, body.query, body.seed, body.length, body.offset, body.exclude, body.pinned)
    known, preferred, record = "", [], None
    try:
        experiment = await service.experiment(name)
        known, preferred = experiment.name, experiment.rankers
        _check_rankers(experiment, body)
        admission = admit(experiment, search.unit, body.arm)
        search = keeping_its_pair(experiment, admission, search, body.seed, body.rankings)
        result = answer_search(experiment, admission, search, body.rankings, preferred)
        if result.served:
            record = _record(result.served, body)
            if not body.defer:
                await service.writer.write(log_name(experiment, record.kind(experiment)), [batches.line(record)])
    except StoreError:
        result = fall_back(search, body.rankings, preferred, "store_unavailable")
    telemetry.PAGES.labels(known, result.reason).inc()
    impression = result.served.impression if result.served else None
    seed, deferred = _seed(body.seed, result.seed), record if body.defer else None
    return answer(MixAnswer(result.items, impression, seed, result.reason, result.shown_by, deferred, result.failed))


@router.post(f"{EXPERIMENT}/rankers", **contract(Role.SERVER, RankersAnswer, RankersRequest))
async def rankers(request: Request, service: RunningService, name: ExperimentName) -> Response:
    """Learn which rankers a search needs, such as the two of its duel, before calling any. It logs nothing."""
    body = await _read(request, RankersRequest)
    search = new_search(body.unit, body.query, body.seed)
    experiment = await service.experiment(name)
    admission = admit(experiment, search.unit, body.arm)
    search = keeping_its_pair(experiment, admission, search, body.seed)
    needed = rankers_needed(experiment, admission, search)
    if admission != ROLLED_OUT and not experiment.dueling and experiment.rankers[0] not in needed:
        needed = [experiment.rankers[0], *needed]  # `/mix` asks for the control's in every design but duels
    return answer(RankersAnswer(needed, _seed(body.seed, search.given_seed)))


async def _read(request: Request, type_: type[T]) -> T:
    try:
        return await read_json(request, type_)
    except InputError as error:
        error.args = (in_words(error),)  # its class decides the status
        raise


def _seed(given: str | int | None, seed: str) -> str | int:
    """A seed goes back as it came, so that a number stays a number."""
    return given if given is not None and str(given) == seed else seed


def _check_rankers(experiment: Experiment, body: MixRequest) -> None:
    if unknown := body.rankings.keys() - experiment.rankers:
        raise InputError(f"rankings has {min(unknown)!r}, but the rankers are {', '.join(experiment.rankers)}")
    check_control(experiment, body.rankings)


def _record(served: Served, body: MixRequest) -> Impression:
    context = {key: context_text(value) for key, value in (body.context or {}).items() if value is not None}
    return served.record(time.time(), context, None if body.search_id is None else str(body.search_id))
