"""How a route is declared: its path's parameters, who may call it, and its msgspec types for the OpenAPI document."""

import pkgutil
from collections.abc import Callable, Coroutine, Iterable
from typing import Annotated, Any

import msgspec
from fastapi import Path, Request, Response
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor

from interleave.experiment.definition import Name
from interleave.protocol.messages import EXPERIMENTS
from interleave.records.record_types import Text
from interleave_service.store.keys import Role
from interleave_service.web.access import needs

EXPERIMENT = EXPERIMENTS + "/{name}"

# Their bounds only describe: whatever names nothing is a 404.
ExperimentName = Annotated[str, Path(json_schema_extra=msgspec.json.schema(Name))]
PathText = Annotated[str, Path(json_schema_extra=msgspec.json.schema(Text))]


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # ids may hold slashes and line breaks


register_url_convertor("text", _AnyText())


_REFERENCE = "#/components/schemas/{name}"
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

_referred: dict[str, Any] = {}


def content(type_: Any) -> dict[str, Any]:
    """An entry of a route's `responses`. `bytes` is a file; "module:name" is imported only for the document."""
    if type_ is bytes:
        return {"content": _FILE}
    name = type_.rpartition(":")[2] if isinstance(type_, str) else type_.__name__
    _referred[name] = type_
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=name)}}}}


def contract(role: Role | None, answer: Any, body: Any = None, statuses: Iterable[int] = (200,)) -> dict[str, Any]:
    """The options of a route: the least kind of key that it needs, what it answers, and what it takes."""
    return {
        "dependencies": needs(role),
        "responses": {status: content(answer) for status in statuses},
        "openapi_extra": body and {"requestBody": {"required": True, **content(body)}},
    }


def components() -> dict[str, Any]:
    """The schemas of all the types that routes refer to."""
    types = [pkgutil.resolve_name(each) if isinstance(each, str) else each for each in _referred.values()]
    return msgspec.json.schema_components(types, ref_template=_REFERENCE)[1]


class BusyRoute(APIRoute):
    """For what every search and click passes. It spares them FastAPI's solving of dependencies.

    Its function gets the request, the service, and its path and query parameters as unchecked text.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        authorize: Any = self.dependencies[0].dependency
        in_query = [each.name for each in self.dependant.query_params]

        async def handle(request: Request) -> Any:
            service = request.app.state.service
            await authorize(request, service)
            query = {name: request.query_params.get(name) for name in in_query}
            return await self.endpoint(request, service, **request.path_params, **query)

        return handle
