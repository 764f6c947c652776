"""A route class for what every search and click passes. It spares them FastAPI's solving of dependencies."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from interleave_service.api.schemas import content, takes
from interleave_service.store.keys import Role
from interleave_service.web.access import needs


class BusyRoute(APIRoute):
    """Its function gets the request, the service, and its path and query parameters as unchecked text."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        authorize: Any = self.dependencies[0].dependency
        in_query = [each.name for each in self.dependant.query_params]

        async def handle(request: Request) -> Any:
            service = request.app.state.service
            await authorize(request, service)
            query = {name: request.query_params.get(name) for name in in_query}
            return await self.endpoint(request, service, **request.path_params, **query)

        return handle


def contract(role: Role, body: Any, answer: Any) -> dict[str, Any]:
    """The options of a busy route: who may call it, with what, and what it answers."""
    return {"dependencies": needs(role), "responses": {200: content(answer)}, "openapi_extra": takes(body)}
