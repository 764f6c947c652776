import json

import pytest
from msgspec.structs import replace

from interleave_service.launch import ServiceProcess
from tests.calls import Trial, connect
from tests.commands import run_command
from tests.servers import wait_until
from tests.traffic import START, impression, traffic
from tests.worker.test_webhook import SECRET, receiving


def test_recording_again_changes_nothing_and_clients_never_see_the_unit(http):
    trial = Trial(http)
    first, again = (trial.post("exclusions", unit="crawler-7", reason="A crawler") for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert trial.post("exclusions", unit="crawler-7", reason="Another").status_code == 409
    assert "crawler-7" not in http.get("/v1/experiments").text
    assert trial.patch(**http.get(trial.path).json() | {"exclusions": []}).json()["exclusions"] == [first.json()]
    assert [http.delete(f"{trial.path}/exclusions/{first.json()['id']}").status_code for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"unit": "u", "reason": " "}, "reason"),
        ({"unit": "u", "since": 1, "until": 2}, "either a unit"),
        ({"since": 1}, "both since and until"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "since must come before"),
        ({"since": 1, "until": "Tuesday"}, "until takes a time"),
        ({"units": ["u"]}, "units"),
    ],
)
def test_a_bad_exclusion_is_refused_by_name(http, body, named):
    trial = Trial(http)
    answer = trial.post("exclusions", **{"reason": "r"} | body)
    assert (answer.status_code, named in answer.json()["detail"]) == (422, True)
    assert http.get(f"{trial.path}/exclusions").json() == {"exclusions": []}


def test_erasing_an_account_reaches_the_exclusion_of_its_guest(service, tmp_path):
    with connect(service) as http:
        trial = Trial(http)
        trial.send([impression(trial.experiment, "guest-91", ["ab", "ba"])[0]])
        http.post("/v1/aliases", json={"aliases": [{"guest": "guest-91", "account": "ann"}]}).raise_for_status()
        for unit in ("guest-91", "other"):
            trial.post("exclusions", unit=unit, reason=f"{unit} is staff").raise_for_status()
        trial.report()
        http.delete("/v1/units/ann").raise_for_status()
        assert [each["unit"] for each in trial.report()["exclusions"]] == ["other"]
    assert not any(b"guest-91" in file.read_bytes() for file in tmp_path.glob("store.db*") if file.is_file())


def test_the_webhook_and_the_pause_follow_exclusions(tmp_path, monkeypatch):
    def last_call():
        return json.loads(receiver.calls[-1][1])["data"] if receiver.calls else {}

    with receiving() as receiver:
        monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
        options = ("--webhook", receiver.url, "--watch-interval", "0.1")
        with ServiceProcess(str(tmp_path / "store.db"), *options) as service, connect(service) as http:
            trial = Trial(http, auto_pause=True)
            outage = trial.post("exclusions", since=START, until=START + 1_500, reason="Outage").json()
            trial.send(traffic(trial.experiment, 1_500, {"a": 0.9, "b": 0.6}, spacing=1))
            later = traffic(trial.experiment, 400, {"f": 0.9, "e": 0.6}, seed=1, spacing=1)
            trial.send([replace(each, time=each.time + 1_500) for each in later])
            wait_until(lambda: last_call().get("winner") == "new")
            assert (last_call()["without_exclusions"]["winner"], last_call()["state"]) == ("old", "running")
            http.delete(f"{trial.path}/exclusions/{outage['id']}")
            wait_until(lambda: (last_call()["winner"], last_call()["state"]) == ("old", "paused"))


def test_the_commands(http, shared_service):
    trial, url = Trial(http), ("--url", shared_service.url)
    trial.send(traffic(trial.experiment, 70))
    span = ("--since", "2023-11-14 22:00", "--until", "2023-11-14T23:30+01:00")
    listed = run_command("exclude", trial.name, *span, "--reason", "Outage", *url)
    assert "2023-11-14 22:00 UTC to 2023-11-14 22:30 UTC" in listed
    asked = ("--by", "query", "--by", "device", "--where", "device=phone", "--limit", "2", "--pair", "new", "old")
    report = json.loads(run_command("report", trial.name, *asked, "--exclude-unit", "u30", "--json", *url))
    assert report == trial.report(by="query,device", where="device:phone", limit=2, exclude_unit="u30")
    assert (len(report["segments"]), report["filtered"]["exclude_units"]) == (2, ["u30"])
    assert "no exclusions" in run_command("exclude", trial.name, "--undo", report["exclusions"][0]["id"], *url)
