"""A site's own routes for the browser script: the script itself, and the clicks that it sends.

The browser then talks only to the site. It needs no key and no allowed origin, and the site's client keeps the clicks
while the service is down.
"""

import time
from collections.abc import Container
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field, ValidationError

import interleave

SCRIPT = files("interleave_service.api").joinpath("static/interleave.js").read_bytes()
MOST_BYTES = 8_192


class Click(BaseModel):
    """Anybody can post one, so it has no type, unit or value."""

    impression: str = Field(min_length=1, max_length=100)
    item: str = Field(min_length=1, max_length=100)
    position: int = Field(ge=1, le=1_000)
    age: float = Field(ge=0, le=86_400)


class Clicks(BaseModel):
    events: list[Click]


def browser_routes(client: interleave.Client, experiments: Container[str]) -> APIRouter:
    """For pages with <script src="/interleave/interleave.js">, which posts to the folder that it came from."""
    router = APIRouter(prefix="/interleave")

    @router.get("/interleave.js")
    def script() -> Response:
        return Response(SCRIPT, media_type="text/javascript", headers={"Cache-Control": "max-age=3600"})

    @router.post("/v1/experiments/{name}/events")
    async def clicks(name: str, request: Request) -> dict[str, int]:
        if name not in experiments:
            raise HTTPException(404, "no such experiment")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                raise HTTPException(413, "too many clicks at once")
        try:
            events = Clicks.model_validate_json(body).events
        except ValidationError as error:
            raise HTTPException(422, str(error)) from None
        for click in events:
            client.click(name, click.impression, click.item, position=click.position, time=time.time() - click.age)
        return {"accepted": len(events)}

    return router
