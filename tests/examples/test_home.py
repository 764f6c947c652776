"""The example home page in Chromium."""

import json

import httpx
import pytest

from interleave_service.launch import free_port
from tests.examples.test_shop import answers, running
from tests.servers import wait_until


@pytest.fixture(scope="module")
def site():
    with running("examples.home", "--port", str(free_port())) as process:
        home, service = (process.stdout.readline().split()[1] for _ in range(2))
        wait_until(lambda: answers(f"{home}videos/1"), 60)
        yield home, service
        process.terminate()
        process.wait(30)


class Visit:
    def __init__(self, page, site):
        self.page, (self.home, self.service), self.sightings, self.errors = page, site, [], []
        page.on("request", lambda request: request.url.endswith("/seen") and self.sightings.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.set_viewport_size({"width": 900, "height": 600})

    def rows(self, experiment, what):
        url = f"{self.service}v1/experiments/{experiment}/export?what={what}&format=jsonl"
        return [json.loads(line) for line in httpx.get(url, timeout=30).raise_for_status().text.splitlines()]

    def logged(self, experiment, what="impressions"):
        [unit] = [cookie["value"] for cookie in self.page.context.cookies()]
        return [row for row in self.rows(experiment, what) if row["unit"] == unit]

    def titles(self, experiment="carousels"):
        self.page.wait_for_timeout(50)  # Playwright handles routes only while it is called
        return sorted(row["query"] for row in self.logged(experiment))

    def items(self):
        return self.page.locator("li").evaluate_all("tiles => tiles.map(tile => tile.dataset.interleaveItem)")


@pytest.fixture
def visit(page, site):
    visit = Visit(page, site)
    yield visit
    assert visit.errors == []


def test_only_shelves_that_came_into_view_are_logged_and_back_logs_none_again(page, visit):
    page.goto(visit.home)
    page.wait_for_selector("ul.feed", state="attached")  # prefetched
    wait_until(lambda: visit.titles() == ["Recent", "Top picks"])
    assert (len(visit.sightings), visit.titles("feed")) == (2, [])

    for number in range(3):
        page.locator("ul.feed").nth(number).locator("li").nth(5).scroll_into_view_if_needed()
        wait_until(lambda seen=number: len(visit.titles("feed")) > seen)
    page.locator("ul.carousels").nth(2).scroll_into_view_if_needed()
    wait_until(lambda: len(visit.titles()) == 3 and len(visit.titles("feed")) == len(visit.sightings) - 3 >= 3)
    before, feed = visit.items(), visit.titles("feed")
    assert len(set(before)) == len(before) >= 72

    page.locator("ul.carousels a").nth(11).click()  # scrolls sideways, and changes the personal ranking
    page.wait_for_selector("output")
    page.go_back()
    page.wait_for_selector("ul.feed")
    assert visit.items() == before
    page.locator("ul.carousels button").first.click()
    wait_until(lambda: "hide" in [row["event"] for row in visit.logged("carousels", "attributed_events")])
    assert (len(visit.titles()), visit.titles("feed")) == (3, feed)
    events = visit.logged("carousels", "attributed_events")
    assert {(row["event"], row["position"]) for row in events} == {("click", 12), ("watch", 12), ("hide", 1)}


def test_watch_time_reaches_the_one_experiment_whose_item_was_opened(page, visit):
    page.clock.install()
    page.goto(visit.home)
    page.locator("ul.feed a").nth(2).click()
    page.wait_for_selector("output")
    page.clock.run_for(12_000)
    page.go_back()

    def seconds(experiment):
        return sorted(row["value"] for row in visit.logged(experiment, "attributed_events") if row["event"] == "watch")

    wait_until(lambda: max(seconds("feed"), default=0) >= 12)
    assert (seconds("feed")[:2], seconds("carousels")) == ([5, 10], [])


def test_a_sighting_waits_for_its_tab_to_show_and_for_the_site_to_answer(page, visit):
    page.add_init_script("window.away = true; Object.defineProperty(document, 'hidden', {get: () => away})")
    refusals = iter([True, True])
    page.route("**/seen", lambda route: route.fulfill(status=503) if next(refusals, False) else route.continue_())
    page.goto(visit.home)
    page.wait_for_selector("ul.feed", state="attached")  # so the browser has told the page what is in view
    assert visit.sightings == []
    page.evaluate("away = false; document.dispatchEvent(new Event('visibilitychange'))")
    wait_until(lambda: visit.titles() == ["Recent", "Top picks"])
    assert len(visit.sightings) == 4


def test_the_focus_shows_inside_a_tile_and_moves_on_from_a_hidden_one(page, visit):
    page.goto(visit.home)
    page.locator("p a").last.focus()
    tile = page.locator("li").first
    edge = tile.bounding_box() | {"width": 8, "height": 100}
    before = page.screenshot(clip=edge)
    page.keyboard.press("Tab")
    assert page.screenshot(clip=edge) != before
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert tile.evaluate("tile => tile.inert && tile.nextElementSibling.contains(document.activeElement)")


def test_the_feed_goes_on_after_failed_requests(page, visit):
    faults = [lambda route: route.abort(), lambda route: route.fulfill(status=503)]
    page.route("**/views/*/3", lambda route: faults.pop()(route) if faults else route.continue_())
    page.goto(visit.home)
    page.wait_for_selector("text=could not be loaded")
    page.wait_for_selector("ul.feed", state="attached")
    assert (faults, page.inner_text("footer")) == ([], "")


def test_a_hide_made_offline_arrives_with_its_position(page, visit):
    page.goto(visit.home.replace("127.0.0.1", "localhost"))
    impression = page.get_attribute("ul", "data-interleave-impression")
    page.context.set_offline(True)
    for number in (1, 2):
        with page.expect_event("requestfailed", lambda request, at=number + 1: request.url.endswith(f"position={at}")):
            page.locator("button").nth(number).click()
    page.context.set_offline(False)

    def hides():
        rows = visit.rows("carousels", "events")
        return {(row["type"], row["position"]) for row in rows if row["impression"] == impression}

    wait_until(lambda: hides() == {("hide", 2), ("hide", 3)})


def test_it_works_without_cookies(page, visit):
    def without_cookies(route):
        answer = httpx.request(route.request.method, route.request.url, content=route.request.post_data_buffer)
        route.fulfill(status=answer.status_code, body=answer.content, content_type=answer.headers.get("content-type"))

    page.route("**/*", without_cookies)
    page.goto(visit.home)
    page.reload()
    page.locator("ul.feed a").first.scroll_into_view_if_needed()
    impression = page.get_attribute("ul.feed", "data-interleave-impression")
    page.locator("ul.feed a").first.click()
    page.wait_for_selector("output")

    def clicked():
        page.wait_for_timeout(50)  # Playwright handles routes only while it is called
        return [row["impression"] for row in visit.rows("feed", "attributed_events")]

    wait_until(lambda: impression in clicked())
    assert page.context.cookies() == []
