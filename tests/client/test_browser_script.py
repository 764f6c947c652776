"""interleave.js in Chromium, on a page of another origin than the real service's."""

import json
import subprocess
import sys
import threading
import time
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from interleave_service.launch import ServiceProcess
from tests.client.stub import eventually

PAGE = """<!doctype html><meta charset="utf-8">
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


class Shop:
    """A site with PAGE, and a service that takes its clicks."""

    def __init__(self, origin, service, http):
        self.origin, self.service, self.http = origin, service, http

    def events(self):
        export = self.http.get("/v1/experiments/search/export?what=events&format=jsonl").raise_for_status().text
        return [json.loads(line) for line in export.splitlines()]


class StrictSite(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Referrer-Policy", "no-referrer")
        super().end_headers()


@pytest.fixture
def shop(tmp_path):
    site = ThreadingHTTPServer(("127.0.0.1", 0), partial(StrictSite, directory=tmp_path))
    threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
    origin, store = f"http://localhost:{site.server_port}", str(tmp_path / "store.db")
    create_key = [sys.executable, "-m", "interleave_service", "keys", "create", "--store", store]
    admin, key = (subprocess.check_output([*create_key, role], text=True).strip() for role in ("admin", "browser"))
    with (
        ServiceProcess(store, "--cors-origin", origin) as service,
        httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {admin}"}, timeout=30) as http,
    ):
        http.post("/v1/experiments", json={"name": "search", "rankers": ["old", "new"]}).raise_for_status()
        (tmp_path / "index.html").write_text(PAGE.format(service=service.url, key=key), encoding="utf-8")
        (tmp_path / "other.html").touch()
        yield Shop(origin, service, http)
    site.shutdown()
    site.server_close()


def kept(page):
    return page.evaluate("localStorage.length")


def test_clicks_arrive_with_the_positions_that_the_user_saw(page, shop):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(shop.origin)
    for id in ("ignored", "unmixed", "stopped", "nested"):
        page.click(f"#{id}")
    page.click("#right", button="right")
    page.click("#middle", button="middle")
    page.evaluate("interleave.click('search', 'by-hand', 42, 7)")
    page.evaluate("moved.parentNode.prepend(moved)")
    page.click("#moved")
    page.reload()
    page.press("#leave", "Enter")
    page.wait_for_url("**/other.html")

    def clicks():
        return sorted({(e["impression"], e["item"], e["position"]) for e in shop.events()})

    eventually(lambda: len(clicks()) >= 6, 30)
    assert clicks() == [
        ("by-hand", "42", 7),
        ("first", "a", 11),
        ("first", "b", 12),
        ("first", "e", 11),
        ("first", 'é "', 13),
        ("nested", "y", 2),
    ]
    assert errors == []


def test_a_click_while_the_service_is_down_is_delivered_by_a_later_page_once_and_at_its_own_time(page, shop):
    page.clock.install(time=datetime(2001, 1, 1))  # the visitor's clock is wrong
    page.goto(shop.origin)
    shop.service.kill()
    page.reload()  # the script now comes from the cache
    page.click("#moved")
    page.click("#moved")
    page.click("#leave")
    page.wait_for_url("**/other.html")
    assert kept(page) == 2
    page.clock.fast_forward("05:00:00")
    shop.service.start()
    page.goto(shop.origin)
    eventually(lambda: kept(page) == 0)
    events = shop.events()
    assert sorted(event["item"] for event in events) == ["a", "e"]
    assert [seconds(event["time"]) for event in events] == [pytest.approx(time.time() - 5 * 3600, abs=60)] * 2


def test_the_sites_own_copy_keeps_the_click_of_a_new_visitor_while_the_service_is_down(page, shop, tmp_path):
    (tmp_path / "copy.js").write_bytes(shop.http.get("/interleave.js").content)
    index, url = tmp_path / "index.html", shop.service.url
    index.write_bytes(
        index.read_bytes().replace(f"{url}/interleave.js".encode(), f'/copy.js" data-service="{url}'.encode())
    )
    shop.service.kill()
    page.goto(shop.origin)
    page.add_style_tag(content="[data-interleave-item=a] { display: none }")
    page.click("#moved")
    shop.service.start()
    page.reload()
    eventually(lambda: [(event["item"], event["position"]) for event in shop.events()] == [("e", 14)], 30)


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


@pytest.mark.parametrize("storage", ["allowed", "denied"])
def test_an_open_page_tries_again_through_faults_and_gives_up_on_a_refusal(page, shop, storage):
    if storage == "denied":
        page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied') }})")
    faults = [(503, '{"detail": "x"}'), (200, "<html>Sign in"), (429, '{"detail": "x"}'), (404, "no route")]
    asked = []

    def answer(route):
        asked.append(route.request.url)
        if faults:
            status, body = faults.pop()
            route.fulfill(status=status, body=body, headers={"access-control-allow-origin": shop.origin})
        else:
            route.continue_()

    def wait(turns):
        for _ in range(turns):
            page.clock.fast_forward(30_000)
            page.wait_for_timeout(50)

    page.clock.install()
    page.route("**/events?*", answer)
    page.add_init_script("AbortSignal.timeout = undefined")  # the clock would run past it
    page.goto(shop.origin)
    page.click("#moved")
    eventually(lambda: wait(1) or len(asked) == 5)
    page.evaluate("interleave.click('deleted', 'first', 'a', 1)")
    wait(10)
    assert (len(asked), [event["item"] for event in shop.events()]) == (6, ["e"])


def test_only_the_newest_100_clicks_of_the_last_day_are_kept(page, shop):
    page.clock.install()
    page.goto(shop.origin)
    shop.service.kill()
    page.evaluate("localStorage.cart = 'not ours'")
    for hours, first, count, expected in [(0, 0, 30, 30), (13, 30, 90, 100), (13, 120, 1, 91)]:
        page.clock.fast_forward(hours * 3_600_000)
        page.evaluate(f"for (let n = 0; n < {count}; n++) interleave.click('search', 'p' + ({first} + n), 'a', 1)")
        assert kept(page) == expected + 1
    shop.service.start()
    eventually(lambda: page.clock.fast_forward(5_000) or kept(page) == 1, 30)
    assert sorted(int(event["impression"][1:]) for event in shop.events()) == list(range(30, 121))
