"""interleave.js in Chromium and Firefox, on a page of another origin than the real service's."""

import json
import threading
import time
from contextlib import closing
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from interleave_service.launch import ServiceProcess
from interleave_service.store import open_store
from interleave_service.store.keys import Role, create_key
from tests.servers import wait_until
from tests.web.test_root_path import Nginx

PAGE = """<!doctype html><meta charset="utf-8">
<script>{prelude}</script>
<script src="{service}/interleave.js" data-key="{key}" async></script>
<ol data-interleave-experiment="search" data-interleave-impression="first" data-interleave-offset="10">
  <li data-interleave-item="a"><a id="leave" href="/other.html"><b>a</b></a></li>
  <li data-interleave-item="b"><a id="stopped" onclick="event.stopPropagation()">b</a>
    <ul data-interleave-experiment="search" data-interleave-impression="nested">
      <li data-interleave-item="x">x</li><li id="nested" data-interleave-item="y">y</li>
    </ul>
  </li>
  <li><a data-interleave-item="é &quot;">image</a> <a id="middle" data-interleave-item="é &quot;">title</a></li>
  <li data-interleave-item="d" id="right">d <button id="ignored" data-interleave-ignore>hide</button></li>
  <li data-interleave-item="e" id="moved">e</li>
</ol>
<ol data-interleave-experiment="search" data-interleave-impression=""><li id="unmixed" data-interleave-item="z">z</ol>
"""

# The visitor's clock is wrong by years. `later` moves it on, also for the next page, and runs the timers that are set.
CLOCK = """
const [now, setTimer, clearTimer, timers] = [Date.now, setTimeout, clearTimeout, new Map()];
Date.now = () => now() - 8e11 + Number(sessionStorage.ahead ?? 0);
window.clearTimeout = id => { timers.delete(id); clearTimer(id) };
window.setTimeout = (run, ms) => {
    const id = setTimer(() => timers.delete(id) && run(), ms);
    return timers.set(id, run) && id;
};
window.later = ms => {
    sessionStorage.ahead = Number(sessionStorage.ahead ?? 0) + ms;
    for (const [id, run] of [...timers]) { clearTimeout(id); run() }
};
"""


class StrictSite(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("Cache-Control", "no-store")
        super().end_headers()


class Shop:
    """A site with PAGE, and a service that takes its clicks.

    `service` is the proxy through which browsers reach it. To them its death is the service's, and it restarts at once.
    """

    def __init__(self, folder, origin, service, key, http):
        self.folder, self.origin, self.service, self.key, self.http = folder, origin, service, key, http
        self.url, self.earlier = f"http://127.0.0.1:{service.port}", 0

    def write(self, prelude=""):
        page = PAGE.format(service=self.url, key=self.key, prelude=prelude)
        (self.folder / "index.html").write_text(page, encoding="utf-8")

    def events(self):
        """Those of this test."""
        export = self.http.get("/v1/experiments/search/export?what=events&format=jsonl").raise_for_status().text
        return [json.loads(line) for line in export.splitlines()][self.earlier :]


@pytest.fixture(scope="module")
def shared_shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(StrictSite, directory=folder))
    threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
    origin, location = f"http://localhost:{site.server_port}", str(folder / "store.db")
    with closing(open_store(location)) as store:
        admin, key = (create_key(store, role)[1] for role in (Role.ADMIN, Role.BROWSER))
    with (
        ServiceProcess(location, "--cors-origin", origin) as service,
        Nginx(tmp_path_factory.mktemp("nginx"), service.url, root="") as proxy,
        httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {admin}"}, timeout=60) as http,
    ):
        http.post("/v1/experiments", json={"name": "search", "rankers": ["old", "new"]}).raise_for_status()
        (folder / "other.html").write_text('<p id="other">Another page')
        yield Shop(folder, origin, proxy, key, http)
    site.shutdown()
    site.server_close()


@pytest.fixture
def shop(shared_shop):
    shared_shop.earlier += len(shared_shop.events())
    shared_shop.write()
    return shared_shop


@pytest.fixture
def visitor(any_page, shop):
    any_page.goto(f"{shop.origin}/other.html")
    any_page.evaluate("localStorage.clear(), sessionStorage.clear()")
    return any_page


def kept(page):
    return page.evaluate("localStorage.length")


def test_clicks_arrive_with_the_positions_that_the_user_saw(visitor, shop):
    page = visitor
    shop.write("onerror = onunhandledrejection = error => sessionStorage.error = error.reason ?? error")
    page.goto(shop.origin)
    for id in ("ignored", "unmixed", "stopped", "nested"):
        page.click(f"#{id}")
    page.click("#middle", button="middle")
    page.click("#right", button="right")
    page.evaluate("interleave.click('search', 'by-hand', 42, 7)")
    page.evaluate("moved.parentNode.prepend(moved)")
    page.click("#moved")
    page.reload()
    page.press("#leave", "Enter")
    page.wait_for_selector("#other")

    def clicks():
        return sorted({(e["impression"], e["item"], e["position"]) for e in shop.events()})

    wait_until(lambda: len(clicks()) >= 6)
    assert clicks() == [
        ("by-hand", "42", 7),
        ("first", "a", 11),
        ("first", "b", 12),
        ("first", "e", 11),
        ("first", 'é "', 13),
        ("nested", "y", 2),
    ]
    assert page.evaluate("sessionStorage.error") is None


def test_a_click_while_the_service_is_down_is_delivered_by_a_later_page_once_and_at_its_own_time(visitor, shop):
    page = visitor
    shop.write(CLOCK)
    page.goto(shop.origin)
    shop.service.kill()
    page.goto(f"{shop.origin}/?next")  # the script now comes from the cache
    page.click("#moved")
    page.click("#moved")
    page.click("#leave")
    page.wait_for_selector("#other")
    assert kept(page) == 2
    page.evaluate("sessionStorage.ahead = 5 * 3600_000")
    shop.service.start()
    page.goto(shop.origin)
    wait_until(lambda: kept(page) == 0)
    events = shop.events()
    assert sorted(event["item"] for event in events) == ["a", "e"]
    assert [seconds(event["time"]) for event in events] == [pytest.approx(time.time() - 5 * 3600, abs=60)] * 2


def test_the_sites_own_copy_keeps_the_click_of_a_new_visitor_while_the_service_is_down(visitor, shop):
    page = visitor
    (shop.folder / "copy.js").write_bytes(shop.http.get("/interleave.js").content)
    index, url = shop.folder / "index.html", shop.url
    index.write_bytes(
        index.read_bytes().replace(f"{url}/interleave.js".encode(), f'/copy.js" data-service="{url}'.encode())
    )
    shop.service.kill()
    page.goto(shop.origin)
    page.evaluate("document.querySelector('[data-interleave-item=a]').style.display = 'none'")
    page.click("#moved")
    shop.service.start()
    page.reload()
    wait_until(lambda: [(event["item"], event["position"]) for event in shop.events()] == [("e", 14)])


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


@pytest.mark.parametrize("storage", ["allowed", "denied"])
def test_an_open_page_tries_again_through_faults_and_gives_up_on_a_refusal(visitor, shop, storage):
    page = visitor
    denied = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied') }});"
    faults = """
        const faults = [[503, '{"detail": "x"}'], [200, "<html>Sign in"], [429, '{"detail": "x"}'], [404, "no route"]];
        const realFetch = fetch;
        var [asked, answered] = [0, 0];
        window.fetch = async (...request) => {
            const [status, body] = faults[asked++] ?? [];
            const response = status ? new Response(body, { status }) : await realFetch(...request);
            answered++;
            return response;
        };"""
    shop.write(CLOCK + denied * (storage == "denied") + faults)

    def answers():
        return page.evaluate("asked === answered && later(30_000), answered")

    page.goto(shop.origin)
    page.click("#moved")
    wait_until(lambda: answers() == 5)
    page.evaluate("interleave.click('deleted', 'first', 'a', 1)")
    wait_until(lambda: answers() == 6)
    assert [answers() for _ in range(10)] == [6] * 10
    assert (page.evaluate("asked"), [event["item"] for event in shop.events()]) == (6, ["e"])


def test_only_the_newest_100_clicks_of_the_last_day_are_kept(visitor, shop):
    page = visitor
    shop.write(CLOCK)
    page.goto(shop.origin)
    shop.service.kill()
    page.evaluate("localStorage.cart = 'not ours'")
    for hours, first, count, expected in [(0, 0, 30, 30), (13, 30, 90, 100), (13, 120, 1, 91)]:
        page.evaluate(f"later({hours} * 3600_000)")
        page.evaluate(
            "ids => ids.forEach(id => interleave.click('search', `p${id}`, 'a', 1))", [*range(first, first + count)]
        )
        assert kept(page) == expected + 1
    shop.service.start()
    wait_until(lambda: page.evaluate("later(5000)") or kept(page) == 1)
    assert sorted(int(event["impression"][1:]) for event in shop.events()) == list(range(30, 121))
