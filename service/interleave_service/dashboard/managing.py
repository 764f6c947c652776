"""The routes of the forms that create, copy, change and delete experiments."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter
from msgspec import Struct
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response

from interleave.base.errors import InputError
from interleave.experiment import changes
from interleave.experiment.definition import Experiment
from interleave_service.dashboard import change_forms, create_form
from interleave_service.dashboard.forms import Form, FormError, read_form, sentence
from interleave_service.dashboard.responses import Current, PageResponse, PageRoute, current, see
from interleave_service.store import StoreError, excluding, experiments
from interleave_service.store.exceptions import LayerFull, NameTaken, NotFound
from interleave_service.store.experiments import UploadKind
from interleave_service.store.keys import Role
from interleave_service.web.access import needs
from interleave_service.web.state import RunningService, Service
from interleave_service.web.statuses import refuse

DOUBLE_CLICK = 5.0  # seconds within which the same form again leads to the experiment that it has just made

router = APIRouter(route_class=PageRoute, dependencies=needs(Role.ADMIN))


def form_page(request: Request, template: str, form: Form, error: Exception | None = None, **context: Any) -> Response:
    """A form with what was typed, and the error's sentences beside the fields that they are about."""
    status, found = (refuse(error)[0], _faults(error)) if error else (200, {})
    faults = {name: found[name] for name in (*form, *found) if name in found}  # the first gets the focus
    return PageResponse(request, template, status, form=form, faults=faults, **context)


def _faults(error: Exception) -> dict[str, str]:
    match error:
        case FormError():
            return error.faults
        case NameTaken():
            return {"name": create_form.NAME_TAKEN}
        case LayerFull():
            return {"traffic": f"The layer has room for {100 * error.room:.4g}%. Stop {error.holders} to make more."}
    return {"": sentence(error)}


@router.post("/")
async def create(request: Request, service: RunningService) -> Response:
    return await _create(request, service, None)


@router.get("/experiments/{name}/copy")
async def copy_page(source: Current, request: Request) -> Response:
    form = create_form.form_of(source) | {"name": f"{source.name}-copy"}
    return form_page(request, "new.html", form, experiment=source)


@router.post("/experiments/{name}/copy")
async def copy(source: Current, request: Request, service: RunningService) -> Response:
    return await _create(request, service, source)


async def _create(request: Request, service: Service, source: Experiment | None) -> Response:
    form = await read_form(request)
    older = {name for name, each in service.listing.experiments.items() if each.created < time.time() - DOUBLE_CLICK}
    try:
        if source:
            service.listing.find(source.name, form.get("id"))
        taken = older | {source.name} if source else older
        definition = await asyncio.to_thread(create_form.definition_of, form, source, taken)
        wanted = changes.wanted_from(asdict(definition) | {"state": form.get("state", "running")})
        await service.edit(experiments.create, wanted)
    except (InputError, StoreError) as error:
        return form_page(request, "new.html", form, error, experiment=source)
    return see(request, f"/experiments/{definition.name}")


@router.get("/experiments/{name}/edit")
async def edit_page(experiment: Current, request: Request) -> Response:
    return form_page(request, "edit.html", change_forms.edit_form(experiment), experiment=experiment)


@router.post("/experiments/{name}/edit")
async def edit(experiment: Current, request: Request, service: RunningService) -> Response:
    read = partial(change_forms.edit_of, experiment=experiment)
    return await _change(request, service, experiment, read, "edit.html")


@router.post("/experiments/{name}")
async def change(experiment: Current, request: Request, service: RunningService) -> Response:
    return await _change(request, service, experiment, change_forms.change_of, "traffic.html")


@router.get("/experiments/{name}/rollout")
async def rollout_page(experiment: Current, request: Request, ranker: str | None = None) -> Response:
    return form_page(request, "rollout.html", change_forms.rollout_form(experiment, ranker), experiment=experiment)


@router.post("/experiments/{name}/rollout")
async def roll_out(experiment: Current, request: Request, service: RunningService) -> Response:
    return await _change(request, service, experiment, change_forms.rollout_of, "rollout.html")


async def _change(
    request: Request, service: Service, experiment: Experiment, read: Callable[[Form], Struct], template: str
) -> Response:
    """Applies the patch that `read` makes of the form. A refused form comes back on the `template`."""
    form = await read_form(request)
    try:
        patch = await asyncio.to_thread(read, form)
        await service.edit(experiments.change, experiment.name, patch, "", form.get("seen"))
    except (InputError, StoreError) as error:
        if "state" in form or "undo" in form:
            raise  # a button has no field to mark
        return form_page(request, template, form, error, experiment=experiment)
    return see(request, f"/experiments/{experiment.name}")


@router.get("/experiments/{name}/exclusions")
async def exclusion_page(experiment: Current, request: Request) -> Response:
    return form_page(request, "exclusion.html", dict(request.query_params), experiment=experiment)


@router.post("/experiments/{name}/exclusions")
async def exclude(experiment: Current, request: Request, service: RunningService) -> Response:
    form = await read_form(request)
    if "undo" in form:
        with suppress(NotFound):  # undone already
            await service.edit(excluding.undo, experiment.name, form["undo"])
    else:
        try:
            await service.edit(excluding.record, experiment.name, change_forms.exclusion_of(form), form.get("id"))
        except (InputError, StoreError) as error:
            return form_page(request, "exclusion.html", form, error, experiment=experiment)
    return see(request, f"/experiments/{experiment.name}")


@router.post("/experiments/{name}/uploads/{kind}")
async def remove_upload(name: str, kind: UploadKind, request: Request, service: RunningService) -> Response:
    form = await read_form(request)
    await service.edit(experiments.remove_upload, name, kind, form.get("id"), form.get("file"))
    return see(request, f"/experiments/{name}")


@router.get("/experiments/{name}/delete")
async def delete_page(experiment: Current, request: Request) -> Response:
    return form_page(request, "delete.html", {}, experiment=experiment)


@router.post("/experiments/{name}/delete")
async def delete(name: str, request: Request, service: RunningService) -> Response:
    form = await read_form(request)
    with suppress(NotFound):  # deleted already
        experiment = await current(name, service)
        try:
            change_forms.confirm_deletion(form, experiment)
        except InputError as error:
            return form_page(request, "delete.html", form, error, experiment=experiment)
        await service.delete(name, form.get("id"))
    return see(request, "/", deleted=1)
