"""A shop's search with an experiment in its request path. It finds the service through INTERLEAVE_URL."""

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

import interleave
from examples.browser_routes import browser_routes
from examples.shop import catalog, rankers
from interleave.client import Page

SERVICE = os.environ.get("INTERLEAVE_URL", "http://127.0.0.1:8000")
PAGE_LENGTH = 10

products = catalog.generate()
sold_out = {product.id for product in products.values() if not product.in_stock}
keyword, fuzzy = rankers.keyword(products.values()), rankers.fuzzy(products.values())
templates = Jinja2Templates(Path(__file__).parent)

# One client for the application. Workers that are forked from this process may all use it.
client = interleave.Client(SERVICE, key=os.environ.get("INTERLEAVE_KEY"))

Words = Annotated[str, Query(max_length=200)]
Offset = Annotated[int, Query(ge=0, le=900)]
Visitor = Annotated[str | None, Cookie(max_length=64)]


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    yield
    client.close()


app = FastAPI(title="Example shop", lifespan=lifespan)
app.include_router(browser_routes(client, {"shop"}))


def search(visitor: str, query: str, offset: int, seed: str | None) -> Page:
    if offset and not seed:
        raise HTTPException(422, "a later page needs the seed of the first page")
    return client.mix(
        "shop",
        unit=visitor,
        query=query,
        rankings={"keyword": lambda: keyword.search(query), "fuzzy": lambda: fuzzy.search(query)},
        key=lambda product: product.id,
        exclude=sold_out,  # not afterwards, which would favour one ranker
        length=PAGE_LENGTH,
        offset=offset,
        seed=seed or None,
    )


def product_by(id: int) -> catalog.Product:
    if id not in products:
        raise HTTPException(404, "no such product")
    return products[id]


def render(request: Request, visitor: str, **values: Any) -> Response:
    response = templates.TemplateResponse(request, "shop.html", {"service": SERVICE, **values})
    response.set_cookie("visitor", visitor, max_age=365 * 86_400, httponly=True)
    response.headers["Cache-Control"] = "private"  # a shared cache would show one impression to many users
    return response


@app.get("/")
def results(
    request: Request, q: Words = "", offset: Offset = 0, seed: str | None = None, visitor: Visitor = None
) -> Response:
    """The browser script reports the clicks on this page."""
    if q.strip() and not (seed or offset):
        # With the seed in the address, Back and a reload give the same page and the same impression.
        return RedirectResponse(f"/?{urlencode({'q': q, 'seed': token_hex(12)})}", 303)
    visitor = visitor or token_hex(16)
    page = search(visitor, q, offset, seed) if q.strip() else None
    return render(request, visitor, q=q, page=page, offset=offset, length=PAGE_LENGTH)


@app.get("/products/{id}")
def details(request: Request, id: int, visitor: Visitor = None) -> Response:
    return render(request, visitor or token_hex(16), product=product_by(id), order=token_hex(8))


@app.post("/products/{id}")
def buy(request: Request, id: int, order: Words, visitor: Visitor = None) -> Response:
    """The order's id makes a form that is sent twice one purchase."""
    visitor, product = visitor or token_hex(16), product_by(id)
    client.event("purchase", unit=visitor, item=product.id, value=product.price, id=order)
    return render(request, visitor, product=product)


@app.get("/api/search")
def results_for_apps(user: Words, q: Words, offset: Offset = 0, seed: str | None = None) -> dict[str, Any]:
    page = search(user, q, offset, seed)
    return {"products": page.items, "impression": page.impression, "seed": page.seed, "reason": page.reason}


@app.post("/api/clicks", status_code=204)
def click_from_apps(product: int, position: int, impression: str | None = None) -> None:
    client.click("shop", impression, product, position=position)
