import asyncio
import base64
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace
from standardwebhooks import Webhook

from interleave.records import Event
from interleave_service.launch import ServiceProcess
from interleave_service.settings import Settings
from interleave_service.worker import jobs, reports
from interleave_service.worker.pool import JobPool
from interleave_service.worker.stored_reports import Inputs, StoredReport
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.traffic import event, traffic

SECRET = "whsec_" + base64.b64encode(b"s" * 32).decode()


@pytest.fixture
def receiver():
    """Fails the first call. Its `calls` are the ids and verified contents of all."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.calls.append((self.headers["webhook-id"], Webhook(SECRET).verify(body, dict(self.headers))["data"]))
            self.send_response(500 if len(server.calls) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_changes_are_announced_and_harmful_challengers_paused(receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
    options = ["--webhook", f"http://127.0.0.1:{receiver.server_port}/", "--watch-interval", "0.3"]

    def latest(trial):
        return next((data for _, data in reversed(receiver.calls) if data["experiment"] == trial.name), {})

    with ServiceProcess(str(tmp_path / "store.db"), *options) as service, connect(service) as http:
        winning = Trial(http, auto_pause=True)
        winning.send(traffic(winning.experiment, 600, {"f": 0.9}))
        wait_until(lambda: len(receiver.calls) == 2)
        assert receiver.calls[0] == receiver.calls[1]

        losing, not_opted_in, failing = Trial(http, auto_pause=True), Trial(http), Trial(http, auto_pause=True)
        for trial in (losing, not_opted_in):
            trial.send(traffic(trial.experiment, 600, {"a": 0.9}))
        failing.send(traffic(failing.experiment, 200, rankings=lambda rng: ["ab", rng.choice([None, "ba"])]))
        wait_until(lambda: all(map(latest, (losing, not_opted_in, failing))))
        trials = (winning, losing, not_opted_in, failing)
        # A pause is announced a moment before the serving process reads it.
        wait_until(lambda: [trial.mix()["reason"] for trial in trials] == ["mixed", "paused", "mixed", "paused"])
    assert [latest(trial)["winner"] for trial in trials] == ["new", "old", "old", None]
    assert latest(losing)["note"] == "Paused automatically: users prefer old."
    assert latest(failing)["health"][0]["check"] == "ranker_failures"
    assert len(receiver.calls) == 5


def test_harm_pauses_before_the_week_is_out_but_not_while_it_is_in_doubt(receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
    options = ["--webhook", f"http://127.0.0.1:{receiver.server_port}/", "--watch-interval", "0.3"]
    with ServiceProcess(str(tmp_path / "store.db"), *options) as service, connect(service) as http:
        doubted, early = Trial(http, auto_pause=True), Trial(http, auto_pause=True, min_days=7)
        records = traffic(doubted.experiment, 600, {"a": 0.9})
        doubted.send([replace(each, position=None) if type(each) is Event else each for each in records])
        assert doubted.report()["interval"][1] < 0.5
        early.send(traffic(early.experiment, 600, {"a": 0.9}))
        wait_until(lambda: early.mix()["reason"] == "paused")
        assert (early.report()["verdict"], doubted.mix()["reason"]) == ("undecided", "mixed")
        assert not any(data["winner"] for _, data in receiver.calls)

        http.patch(doubted.path, json={"trust_positions": True}).raise_for_status()
        wait_until(lambda: any(data["winner"] == "old" for _, data in receiver.calls))
        wait_until(lambda: doubted.mix()["reason"] == "paused")


def test_a_webhook_needs_a_secret(command):
    assert "INTERLEAVE_WEBHOOK_SECRET" in command("serve", "--webhook", "http://127.0.0.1:1/", status=2)


def test_a_verdict_is_announced_when_only_time_has_passed(receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
    options = ["--webhook", f"http://127.0.0.1:{receiver.server_port}/", "--watch-interval", "0.3"]
    with ServiceProcess(str(tmp_path / "store.db"), *options) as service, connect(service) as http:
        trial = Trial(http, metrics=[{"event": "purchase", "window": 60}])
        trial.report()
        settles = time.time() + 8
        pages = [
            replace(page, time=settles - 60) for page in traffic(trial.experiment, 300, dict.fromkeys("abcdef", 0))
        ]
        trial.send(pages + [event(page, "f", type=type_) for page in pages for type_ in ("click", "purchase")])
        assert trial.report()["verdict"] == "undecided"
        wait_until(lambda: any(data["winner"] == "new" for _, data in receiver.calls))
        assert time.time() > settles


def test_a_report_is_made_again_only_when_something_has_changed(shop, monkeypatch):
    made, report_on = [], reports.report_with_uploads
    monkeypatch.setattr(
        reports, "report_with_uploads", lambda *given, **options: made.append(1) or report_on(*given, **options)
    )
    settings = Settings(store=shop.location)

    def impressions():
        return reports.Reports(shop.storage).current("search").as_dict()["counts"]["impressions"]

    shop.visit()
    assert (jobs.due(settings, ["search"]), impressions(), impressions(), len(made)) == ([("search", False)], 60, 60, 1)
    assert jobs.due(settings, ["search"]) == []
    shop.visit()
    shop.move()  # the store looks as it did before
    assert (impressions(), impressions(), len(made)) == (120, 120, 2)


@pytest.mark.parametrize(
    ("inputs", "cost", "age", "due"),
    [
        (Inputs(), 0.1, 1e6, False),
        (Inputs(own_logs="new"), 0.1, 0, True),
        (Inputs(own_logs="new"), 10, 39, False),
        (Inputs(own_logs="new"), 10, 41, True),
        (Inputs(site_logs="new"), 0.1, 124, False),
        (Inputs(site_logs="new"), 0.1, 126, True),
        (Inputs(definition="new"), 10, 0, True),
    ],
)
def test_the_pace_fits_the_cost_of_fifty_experiments(inputs, cost, age, due):
    assert StoredReport(time=time.time() - age, cost=cost).is_due(inputs, experiments=50) is due


def wait_for_file(settings, experiment, path):
    wait_until(lambda: os.path.exists(path))


def process_id(settings, experiment):
    return os.getpid()


def test_a_small_experiment_never_waits_for_a_large_one(tmp_path, monkeypatch):
    async def run():
        pool = JobPool(Settings(store=""))
        try:
            large = [asyncio.create_task(pool.run_for("large", wait_for_file, tmp_path / "go")) for _ in range(20)]
            await asyncio.sleep(0)
            small = {await pool.run_for("small", process_id) for _ in range(5)}
            assert (len(small), any(task.done() for task in large)) == (1, False)
            (tmp_path / "go").touch()
            await asyncio.gather(*large)
        finally:
            pool.stop()

    asyncio.run(run())
