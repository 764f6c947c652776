"""A film search on OpenSearch, with an experiment in its request path. It needs INTERLEAVE_URL and OPENSEARCH_URL."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from secrets import token_hex
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Cookie, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates
from opensearchpy import NotFoundError, OpenSearch

import interleave
from examples.browser_routes import browser_routes
from examples.opensearch.engine import INDEX
from interleave import engines

SERVICE = os.environ["INTERLEAVE_URL"]
PAGE_LENGTH = 10
DEADLINE = 1.0  # longer than usual, as the engine shares this machine

engine = OpenSearch(os.environ["OPENSEARCH_URL"], timeout=5, pool_maxsize=80)  # two searches for each of 40 threads
client = interleave.Client(SERVICE, key=os.environ.get("INTERLEAVE_KEY"))
templates = Jinja2Templates(Path(__file__).parent)

Words = Annotated[str, Query(max_length=200)]
Offset = Annotated[int, Query(ge=0, le=990)]
Visitor = Annotated[str | None, Cookie(max_length=64)]


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    for body in bodies("warm up", "").values():  # a new engine's first searches would miss the deadline
        engine.search(index=INDEX, body=body)
    yield
    client.close()


app = FastAPI(title="Example film search", lifespan=lifespan)
app.include_router(browser_routes(client, {"films"}))


def bodies(query: str, genre: str) -> dict[str, dict[str, Any]]:
    """The control matches titles. The challenger also favours the films that many have rated."""
    title = {"bool": {"must": {"match": {"title": query}}, "filter": [{"term": {"genres": genre}}] if genre else []}}
    popular = {"function_score": {"query": title, "field_value_factor": {"field": "ratings", "modifier": "log2p"}}}
    genres = {"genres": {"terms": {"field": "genres"}}}
    return {"title": {"query": title, "aggs": genres}, "popular": {"query": popular, "aggs": genres}}


def search(visitor: str, query: str, genre: str, offset: int, seed: str | None) -> engines.EnginePage:
    if offset and not seed:
        raise HTTPException(422, "a later page needs the seed of the first page")
    rankings = {name: engines.opensearch(engine, body, index=INDEX) for name, body in bodies(query, genre).items()}
    return engines.mix(
        client,
        "films",
        unit=visitor,
        query=query,
        rankings=rankings,
        length=PAGE_LENGTH,
        offset=offset,
        seed=seed,
        deadline=DEADLINE,
    )


def for_visitor(response: Response, visitor: str) -> Response:
    response.set_cookie("visitor", visitor, max_age=365 * 86_400, httponly=True)
    response.headers["Cache-Control"] = "private"  # a shared cache would show one impression to many users
    return response


@app.get("/")
def results(
    request: Request,
    q: Words = "",
    genre: Words = "",
    offset: Offset = 0,
    seed: str | None = None,
    visitor: Visitor = None,
) -> Response:
    """The browser script reports the clicks on this page."""
    if q.strip() and not (seed or offset):
        # With the seed in the address, Back and a reload give the same page and the same impression.
        return RedirectResponse(f"/?{urlencode({'q': q, 'genre': genre, 'seed': token_hex(12)})}", 303)
    visitor = visitor or token_hex(16)
    page = search(visitor, q, genre, offset, seed) if q.strip() else None
    values = {"service": SERVICE, "q": q, "genre": genre, "page": page, "offset": offset, "length": PAGE_LENGTH}
    return for_visitor(templates.TemplateResponse(request, "films.html", values), visitor)


@app.get("/as/{visitor}")
def become(visitor: str) -> Response:
    """Stands in for a login, so that a browser can be one of the experiment's preview units."""
    return for_visitor(RedirectResponse("/?q=night", 303), visitor[:64])


@app.get("/films/{id}")
def details(request: Request, id: str) -> Response:
    try:
        film = engine.get(index=INDEX, id=id)["_source"]
    except NotFoundError:
        raise HTTPException(404, "no such film") from None
    return templates.TemplateResponse(request, "films.html", {"service": SERVICE, "film": film})


@app.get("/api/search")
def results_for_apps(
    user: Words, q: Words, genre: Words = "", offset: Offset = 0, seed: str | None = None
) -> dict[str, Any]:
    page = search(user, q, genre, offset, seed)
    found = {"films": [{"id": hit.id, **hit.fields} for hit in page.items], "total": page.total, "facets": page.facets}
    return found | {"impression": page.impression, "seed": page.seed, "reason": page.reason}


@app.post("/api/clicks", status_code=204)
def click_from_apps(film: str, position: int, impression: str | None = None) -> None:
    client.click("films", impression, film, position=position)
