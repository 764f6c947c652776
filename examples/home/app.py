"""A home page with three carousels and an endless feed. It finds the service through INTERLEAVE_URL."""

import os
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from threading import Lock
from typing import Annotated, Any

from fastapi import Cookie, FastAPI, HTTPException, Query, Request, Response
from fastapi.templating import Jinja2Templates

import interleave
from examples.browser_routes import browser_routes
from examples.home import catalog
from examples.home.catalog import Video
from interleave.client import Page

SERVICE = os.environ.get("INTERLEAVE_URL", "http://127.0.0.1:8000")
LENGTH = 12

videos = catalog.generate()
CAROUSELS = {
    "Top picks": list(videos.values()),
    "Recent": [video for video in videos.values() if video.year >= 2020],
    "Nature": [video for video in videos.values() if video.genre == "nature"],
}
templates = Jinja2Templates(Path(__file__).parent)
client = interleave.Client(SERVICE, key=os.environ.get("INTERLEAVE_KEY"))

Visitor = Annotated[str | None, Cookie(max_length=64)]


@dataclass
class Shelf:
    """A carousel, or one page of the feed."""

    experiment: str
    title: str
    page: Page
    logged: bool = False


@dataclass
class View:
    """One load of the home page."""

    visitor: str
    shelves: list[Shelf] = field(default_factory=list)
    lock: Lock = field(default_factory=Lock)


# A real site keeps these in a store that its workers share, and lets views expire. A page can be pickled.
views: dict[str, View] = {}
tastes: dict[str, Counter[str]] = defaultdict(Counter)
hidden: dict[str, set[int]] = defaultdict(set)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    yield
    client.close()


app = FastAPI(title="Example home page", lifespan=lifespan)
app.include_router(browser_routes(client, {"carousels", "feed"}))


def add_shelf(view: View, experiment: str, title: str, candidates: Iterable[Video]) -> None:
    """Each shelf is a search of its own: no seed and no offset, so its coins owe nothing to the shelves above."""
    above = {video.id for shelf in view.shelves for video in shelf.page.items}
    page = client.mix(
        experiment,
        unit=view.visitor,
        query=title,
        rankings={
            "popular": lambda: catalog.popular(candidates),
            "personal": lambda: catalog.personal(candidates, tastes[view.visitor]),
        },
        key=lambda video: video.id,
        exclude=above | hidden[view.visitor],
        length=LENGTH,
        defer=True,
    )
    view.shelves.append(Shelf(experiment, title, page))


def shelf_of(view_id: str, number: int) -> Shelf:
    """A view's id cannot be guessed, so it stands in for the cookie, which a browser may refuse."""
    view = views.get(view_id)
    if view is None or not 0 <= number < len(view.shelves):
        raise HTTPException(404, "no such shelf")
    return view.shelves[number]


def video_by(id: int) -> Video:
    if id not in videos:
        raise HTTPException(404, "no such video")
    return videos[id]


def render(request: Request, template: str, **values: Any) -> Response:
    # Back must ask again, to get the feed as far as it had grown.
    return templates.TemplateResponse(
        request, template, {"service": SERVICE, **values}, 200, {"Cache-Control": "no-store"}
    )


@app.get("/")
@app.get("/views/{view_id}")
def home(request: Request, view_id: str = "", visitor: Visitor = None) -> Response:
    """The page takes its view's address, so that Back shows it again. Anybody else who opens that gets a new view."""
    view = views.get(view_id)
    if view is None or view.visitor != visitor:
        view, view_id = View(visitor or token_hex(16)), token_hex(16)
        for title, candidates in CAROUSELS.items():
            add_shelf(view, "carousels", title, candidates)
        views[view_id] = view
    shelves = enumerate(view.shelves)
    response = render(request, "home.html", view_id=view_id, shelves=shelves, hidden=hidden[view.visitor])
    response.set_cookie("visitor", view.visitor, max_age=365 * 86_400, httponly=True)
    return response


@app.get("/views/{view_id}/{number}")
def feed_page(request: Request, view_id: str, number: int) -> Response:
    """A request that is repeated gets the same page."""
    shelf_of(view_id, number - 1)
    view = views[view_id]
    with view.lock:
        if number == len(view.shelves):
            add_shelf(view, "feed", "For you", videos.values())
    shelves = [(number, view.shelves[number])]
    return render(request, "shelves.html", view_id=view_id, shelves=shelves, hidden=hidden[view.visitor])


@app.post("/views/{view_id}/{number}/seen", status_code=204)
def seen(view_id: str, number: int) -> None:
    """The browser script calls this when the shelf comes into view."""
    shelf = shelf_of(view_id, number)
    if not shelf.logged:
        shelf.logged = True
        client.shown(shelf.page)


@app.post("/views/{view_id}/{number}/hide/{id}", status_code=204)
def hide(view_id: str, number: int, id: int, position: int) -> None:
    """No click comes before a hide, so it must name its impression."""
    shelf = shelf_of(view_id, number)
    hidden[views[view_id].visitor].add(video_by(id).id)
    client.event("hide", experiment=shelf.experiment, impression=shelf.page.impression, item=id, position=position)


@app.get("/videos/{id}")
def player(request: Request, id: int, visitor: Visitor = None) -> Response:
    video = video_by(id)
    if visitor:
        tastes[visitor][video.genre] += 1
    return render(request, "home.html", video=video)


@app.post("/videos/{id}/watched", status_code=204)
def watched(id: int, seconds: Annotated[float, Query(ge=0, le=86_400)], visitor: Visitor = None) -> None:
    """Heartbeats and the final total all give the seconds so far. They follow the click, in whichever experiment."""
    if visitor:
        client.event("watch", unit=visitor, item=video_by(id).id, value=seconds)
