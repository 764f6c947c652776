import asyncio
import re
import time
import zipfile
from io import BytesIO

import pytest

import interleave
from interleave.experiment.definition import DAY
from interleave_service.launch import ServiceProcess
from tests.analysis.test_planned_end import evenly, votes
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.worker.test_refresh import SECRET, receiver  # noqa: F401


def test_the_clock_ends_an_experiment_and_the_webhook_says_so(receiver, tmp_path, monkeypatch, command):  # noqa: F811
    monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
    receiver.calls.append(("", {"look": "", "state": ""}))  # it fails its first call
    options = ["--webhook", f"http://127.0.0.1:{receiver.server_port}/", "--watch-interval", "0.2"]
    with ServiceProcess(str(tmp_path / "store.db"), *options) as service, connect(service) as http:
        trial = Trial(http, end={"days": 14, "wait": 2}, credit="team")
        trial.report()
        trial.send(votes(trial.experiment, evenly(1_000, since=time.time() + 4 - 14 * DAY), 0.54))
        wait_until(lambda: receiver.calls[-1][1]["look"] == "final")
        told = receiver.calls[-1][1]
        assert (told["state"], told["winner"], told["end"]["over"]) == ("stopped", "new", True)
        assert "planned end" in told["note"]

        wait_until(lambda: trial.mix()["reason"] == "stopped")
        assert trial.patch(state="running").status_code == 409
        assert not trial.patch(end={"days": 21}).is_success
        page = http.get(f"/experiments/{trial.name}").text
        assert "Reached its planned end" in page and "Resume" not in page
        zipfile.ZipFile(BytesIO(http.get(f"{trial.path}/export").content)).extractall(tmp_path / "export")
        assert "This is the final look" in " ".join(command("analyze", tmp_path / "export").split())


@pytest.mark.parametrize("state", ["paused", "stopped"])
def test_one_that_is_halted_before_its_end_must_be_resumed(http, state):
    trial = Trial(http, end={"days": 14, "wait": 0})
    start = time.time() + 2 - 14 * DAY
    trial.patch(state=state).raise_for_status()
    trial.send(votes(trial.experiment, evenly(400, since=start), 0.5))
    time.sleep(max(0, start + 14 * DAY + 0.1 - time.time()))
    report = trial.report()
    assert (report["look"], report["end"]["over"]) == ("early", False) and "Resume it" in report["next_step"]
    trial.patch(state="running").raise_for_status()
    wait_until(lambda: trial.report()["verdict"] == "inconclusive")


def test_the_form_proposes_two_weeks_and_the_list_shows_the_day(http):
    [field] = re.findall(r'<input[^>]* name="end"[^>]*>', http.get("/").text)
    assert 'value="14"' in field
    form = {"name": "planned", "rankers": "a,b", "end": "200000", "end_in": "impressions", "wait": "30m"}
    http.post("/", data=form, headers={"origin": str(http.base_url)})
    assert http.get("/v1/experiments/planned").json()["end"] == {"impressions": 200_000, "wait": 1_800}
    trial = Trial(http, end={"days": 14})
    trial.send(votes(trial.experiment, evenly(100, 8.5, time.time() - 8.5 * DAY), 0.5))
    trial.report()
    assert "Day 9 of 14" in http.get("/").text and "day 9 of 14" in http.get(f"/experiments/{trial.name}").text


def test_both_clients_serve_the_control_after_the_end(http, shared_service):
    trial = Trial(http, end={"impressions": 5, "wait": 0})
    search = {"rankings": {"old": ["a", "b"], "new": ["b", "a"]}, "query": "q"}
    with interleave.Client(shared_service.url) as client:
        assert all(client.mix(trial.name, unit=n, **search).impression for n in range(6)) and client.flush()
    report = trial.report()
    assert (report["state"], report["look"], report["counts"]["impressions"]) == ("stopped", "final", 5)

    async def later():
        async with interleave.AsyncClient(shared_service.url) as client:
            return await client.mix(trial.name, unit="late", **search)

    with interleave.Client(shared_service.url) as client:
        pages = [client.mix(trial.name, unit="late", **search), asyncio.run(later())]
    assert [(page.items, page.reason, page.impression) for page in pages] == [(["a", "b"], "stopped", None)] * 2
