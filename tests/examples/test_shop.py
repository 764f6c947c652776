import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil
import pytest

from interleave_service.launch import ServiceProcess, free_port
from interleave_service.store import open_store
from interleave_service.store.keys import Role, create_key
from tests.servers import wait_until

ROOT = Path(__file__).parents[2]


@contextmanager
def running(*arguments, **environment):
    command = [sys.executable, "-m", *arguments]
    options = {"cwd": ROOT, "env": os.environ | environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, timeout=30).is_success


def test_one_command_starts_a_shop_whose_clicks_and_orders_reach_the_report(page):
    port = free_port()
    with running("examples.shop", "--port", str(port)) as process:
        shop, dashboard = (process.stdout.readline().split()[1] for _ in range(2))
        report = dashboard.replace("/experiments/", "/v1/experiments/") + "/report"
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/api/search?user=u&q=hat"), 60)
        page.goto(shop)
        first = page.locator("ol a").evaluate_all("links => links.map(link => link.href)")
        page.click("text=Next page")
        page.wait_for_load_state()
        second = page.locator("ol a").evaluate_all("links => links.map(link => link.href)")
        assert len({*first, *second}) == 20
        page.locator("ol a").nth(2).click()
        page.click("text=Buy for")
        page.wait_for_selector("text=Thank you")
        wait_until(lambda: httpx.get(report, timeout=30).json()["counts"]["events"] == 2)
        result = httpx.get(report, timeout=30).json()
        assert (result["counts"]["events_without_impression"], result["counts"]["events_without_click"]) == (0, 0)
        assert [finding for finding in result["health"] if finding["voids"]] == []
        process.terminate()
        process.wait(30)
        with pytest.raises(httpx.ConnectError):
            httpx.get(report)


class KeyedShop:
    """The shop, on a service that needs keys."""

    def __init__(self, port, service, http):
        self.port, self.service, self.http = port, service, http

    def events(self, impression):
        export = self.http.get("/v1/experiments/shop/export?what=attributed_events&format=jsonl").raise_for_status()
        rows = map(json.loads, export.text.splitlines())
        return {(row["event"], row["position"]) for row in rows if row["impression"] == impression}

    def report(self, **filters):
        return self.http.get("/v1/experiments/shop/report", params=filters).json()

    def search(self, page, host="127.0.0.1", query="warm+boots"):
        page.goto(f"http://{host}:{self.port}/?q={query}")
        return page.get_attribute("ol", "data-interleave-impression")


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("shop"), free_port()
    with closing(open_store(str(folder / "store.db"))) as store:
        admin, key = (create_key(store, role)[1] for role in (Role.ADMIN, Role.SERVER))
    with (
        ServiceProcess(str(folder / "store.db")) as service,
        httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {admin}"}, timeout=30) as http,
    ):
        http.post("/v1/experiments", content=(ROOT / "examples/shop/experiment.json").read_bytes()).raise_for_status()
        environment = {"INTERLEAVE_URL": service.url, "INTERLEAVE_KEY": key, "INTERLEAVE_SPOOL": str(folder)}
        with running("uvicorn", "examples.shop.app:app", f"--port={port}", "--no-access-log", **environment):
            api = f"http://127.0.0.1:{port}/api/search?user=u&q=hat"
            wait_until(lambda: answers(api) and httpx.get(api).json()["impression"], 60)
            yield KeyedShop(port, service, http)


def buy_third(page):
    """By keyboard."""
    page.locator("ol a").nth(2).press("Enter")
    page.press("text=Buy for", "Enter")
    page.wait_for_selector("text=Thank you")


BOUGHT_THIRD = {("click", 3), ("purchase", 3)}


@pytest.mark.parametrize("host", ["localhost", "shop.localhost"])
def test_it_works_with_keys_under_any_local_name(page, keyed, host):
    impression = keyed.search(page, host)
    buy_third(page)
    wait_until(lambda: keyed.events(impression) == BOUGHT_THIRD)


def test_back_from_a_product_shows_the_same_page_and_logs_no_second_impression(page, keyed):
    impression = keyed.search(page, query="red+hat")
    first = page.inner_html("ol"), impression
    for at in range(3):
        if at:
            page.route("**/?*", lambda route: route.continue_())  # turns the browser's cache off
        page.locator("ol a").nth(at).click()
        page.wait_for_selector("text=Buy for")
        page.go_back()
        assert (page.inner_html("ol"), page.get_attribute("ol", "data-interleave-impression")) == first
    buy_third(page)  # its record follows those of all the pages
    wait_until(lambda: keyed.events(impression) == {("click", 1), ("click", 2), *BOUGHT_THIRD})
    assert keyed.report(query="red hat")["counts"]["impressions"] == 1


def test_a_new_visitor_who_leaves_while_the_service_is_down_loses_no_click(page, keyed):
    keyed.service.kill()
    impression = keyed.search(page)
    buy_third(page)
    page.close()
    keyed.service.start()
    wait_until(lambda: keyed.events(impression) == BOUGHT_THIRD, 60)


def test_a_purchase_follows_its_click_though_the_service_hangs_between_them(page, keyed):
    impression = keyed.search(page)
    os.kill(keyed.service.pid, signal.SIGSTOP)
    try:
        buy_third(page)
        page.close()
        time.sleep(1)  # the length of the outage, in which the client tries to send
    finally:
        os.kill(keyed.service.pid, signal.SIGCONT)
    wait_until(lambda: keyed.events(impression) == BOUGHT_THIRD, 60)


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("other", '{"events": []}', 404),
        ("shop", "{", 422),
        ("shop", '{"events": [{"impression": "i", "item": "1", "position": 0, "age": 0}]}', 422),
        ("shop", " " * 10_000, 413),
    ],
    ids=["experiment", "json", "position", "size"],
)
def test_the_route_for_clicks_refuses_so_that_the_script_gives_up(keyed, name, body, status):
    answer = httpx.post(f"http://127.0.0.1:{keyed.port}/interleave/v1/experiments/{name}/events", content=body)
    assert (answer.status_code, list(answer.json())) == (status, ["detail"])


@pytest.mark.parametrize(("query", "word"), [("boot", "boots"), ("watreproof", "waterproof"), ("xyzzy", "")])
def test_both_rankers_fill_the_page_for_an_inexact_query(page, keyed, query, word):
    keyed.search(page, query=query)
    assert [word in title for title in page.locator("ol a").all_inner_texts()] == [True] * 10

    def supply():
        return keyed.report(query=query).get("supply", {}).values()

    wait_until(lambda: [(each["impressions"], each["empty"], each["short"]) for each in supply()] == [(1, 0, 0)] * 2)


def test_four_preloaded_workers_lose_nothing_while_the_service_is_killed_and_restarted(service, tmp_path):
    experiments = f"{service.url}/v1/experiments"
    httpx.post(experiments, content=(ROOT / "examples/shop/experiment.json").read_bytes()).raise_for_status()
    address, users, shown = f"127.0.0.1:{free_port()}", count(), []
    gunicorn = ["gunicorn", "examples.shop.app:app", "--preload", "--workers=4", f"--bind={address}"]
    gunicorn += ["--worker-class=uvicorn_worker.UvicornWorker", "--no-control-socket"]

    def visit(times):
        with httpx.Client(base_url=f"http://{address}/api", headers={"Connection": "close"}, timeout=30) as shop:
            for _ in range(times):
                page = shop.get("/search", params={"user": next(users), "q": "warm boots"}).json()
                assert len(page["products"]) == 10
                shown.append(page["impression"])
                click = {"impression": page["impression"], "product": page["products"][0]["id"], "position": 1}
                shop.post("/clicks", params=click).raise_for_status()

    def logged(what, field):
        export = httpx.get(f"{experiments}/shop/export?what={what}&format=jsonl", timeout=30).raise_for_status()
        return {json.loads(line)[field] for line in export.text.splitlines()}

    with running(*gunicorn, INTERLEAVE_URL=service.url, INTERLEAVE_SPOOL=str(tmp_path)) as process:
        wait_until(lambda: answers(f"http://{address}/"), 60)
        visit(40)
        service.kill()
        visit(40)
        old_workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGHUP)  # these workers exit with their records undelivered
        wait_until(lambda: not any(each.is_running() for each in old_workers), 60)  # one that is exiting drops requests
        assert any(tmp_path.glob("interleave-spool-*/*"))
        visit(40)
        service.start()
        visit(40)
        assert None not in shown
        wait_until(lambda: logged("events", "impression") == logged("impressions", "id") == set(shown), 60)
    counts = httpx.get(f"{experiments}/shop/report", timeout=30).json()["counts"]
    assert [counts[name] for name in ("impressions", "events", "dropped_impressions", "dropped_events")] == [
        160,
        160,
        0,
        0,
    ]
