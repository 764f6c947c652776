import gzip
import json
import os
import time
from http.client import HTTPConnection

import msgspec
import pytest
import zstandard

from interleave.base import limits
from interleave_service.launch import ServiceProcess
from tests.calls import RANKINGS, Trial
from tests.traffic import impression


def test_pages_of_one_search_are_one_draft_and_a_reload_is_one_impression(http):
    trial = Trial(http)
    first = trial.mix(length=2)
    pages = [trial.mix(length=2, offset=offset, seed=first["seed"]) for offset in (0, 2, 4)]
    assert pages[0] == first
    assert sorted(item for page in pages for item in page["items"]) == list("abcdef")
    assert trial.report()["counts"]["impressions"] == 3
    assert trial.mix()["seed"] != first["seed"]


def test_integer_ids_come_back_as_given_and_match_their_text(http):
    trial = Trial(http)
    page = trial.mix(7, {"old": [1, 2, 3], "new": [4, "x"]}, exclude=["2"], pinned={"1": 99}, context={"member": True})
    assert (page["items"][0], sorted(page["items"][1:], key=str)) == (99, [1, 4])
    trial.events({"impression": page["impression"], "item": "4"}, {"impression": page["impression"], "item": 4})
    report = trial.report(by="member")
    assert (report["preference"], report["counts"]["events"], report["segments"][0]["label"]) == (1, 1, "true")


def test_a_failed_ranker_is_logged_and_the_other_served(http):
    trial = Trial(http)
    page = trial.mix(rankings={"old": None, "new": ["x", "y"]})
    assert (page["items"], page["reason"]) == (["x", "y"], "ranker_failed")
    assert trial.report()["supply"]["old"]["failure_rate"] == 1


def test_the_host_may_choose_the_arm(http):
    trial = Trial(http, assignment="host", arms={"mixed": 1, "new": 1})
    assert [trial.mix(arm=arm)["reason"] for arm in (None, "mixed", "new")] == ["not_enrolled", "mixed", "plain_arm"]
    assert trial.mix(arm="new")["items"] == RANKINGS["new"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"unit": ""}, "unit must be"),
        ({"unit": True}, "unit must be"),
        ({"unit": "u" * 257}, "unit must be"),
        ({"lenght": 3}, "lenght"),
        ({"length": 0}, "length must be"),
        ({"offset": 2}, "seed"),
        ({"offset": 1000, "length": 1, "seed": "s"}, "offset + length"),
        ({"rankings": {"old": ["a"]}}, "'new'"),
        ({"rankings": RANKINGS | {"third": []}}, "'third'"),
        ({"rankings": {"old": [1.5], "new": []}}, "rankings must be"),
        ({"rankings": {"old": list(range(1001)), "new": []}}, "rankings must be"),
        ({"rankings": {"old": [10**300], "new": []}}, "rankings must be"),
        ({"context": {"nested": {"too": "deep"}}}, "context must be"),
        ({"arm": "old"}, "arm"),
    ],
)
def test_a_bad_search_names_its_field(http, fields, cause):
    response = Trial(http, name="refusing").post("mix", **{"unit": "u", "rankings": RANKINGS} | fields)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", {}, 400),
        (b'{"\xff": 1}', {}, 400),
        (b'{"events": [' + b"[" * 100_000, {}, 400),
        (json.dumps({"events": [{}] * (limits.BATCH_RECORDS + 1)}).encode(), {}, 422),
        (b" " * (limits.BODY_BYTES + 1), {}, 413),
        (gzip.compress(b" " * 2**25), {"content-encoding": "gzip"}, 413),
        (zstandard.compress(b" " * 2**25), {"content-encoding": "zstd"}, 413),
        (b"plain", {"content-encoding": "zstd"}, 400),
        (b"{}", {"content-encoding": "br"}, 400),
        (gzip.compress(b'{"events": []}'), {"content-encoding": "gzip"}, 200),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_bodies(http, body, headers, status):
    assert http.post(f"{Trial(http, name='refusing').path}/events", content=body, headers=headers).status_code == status


def test_one_bad_event_does_not_cost_the_good_ones(http):
    trial = Trial(http)
    good = {"impression": trial.mix()["impression"], "item": "f"}
    bad = {
        "item must be": good | {"item": ""},
        "impression or a unit": {"item": "a"},
        "colour": good | {"colour": 1},
        "time takes": good | {"time": 202603011200},
        "needs a zone": good | {"time": "2024-01-01T00:00:00"},
        "position must be": good | {"position": 0},
        "age must be": good | {"age": 86_401},
        "not both": good | {"age": 1, "time": 1},
        "`object`": 7,
        "value must be": good | {"value": float("nan")},
        "truncated": good | {"item": "\ud800"},
    }
    body = json.dumps({"events": [*bad.values(), good | {"time": "2024-01-01T00:00:00+01:00"}]})
    receipt = http.post(f"{trial.path}/events", content=body).json()
    assert [each["index"] for each in receipt["rejected"]] == list(range(len(bad)))
    assert [cause for cause, each in zip(bad, receipt["rejected"]) if cause not in each["cause"]] == []
    assert receipt["accepted"] == trial.report()["counts"]["events"] == 1


def test_impressions_that_could_not_be_real_are_rejected(http):
    trial = Trial(http)
    good = msgspec.to_builtins(impression(trial.experiment, "u", ["ab", "xy"])[0])
    bad = {
        "version 2": {"v": 2, "shape": "new"},
        "past the rankings": {"page": [0, 9]},
        "one entry for each": {"teams": "0"},
        "teams": {"teams": "07"},
        "twice": {"rankings": [["a", "a"], ["x", "y"]]},
        "challenger": {"challenger": 2},
        "no arm": {"arm": "new"},
    }
    receipt = trial.post("impressions", impressions=[good | change for change in bad.values()] + [good]).json()
    assert [cause in each["cause"] for cause, each in zip(bad, receipt["rejected"])] == [True] * len(bad)
    assert receipt["accepted"] == 1


def test_a_purchase_reaches_every_experiment_that_saw_the_unit(http):
    metrics = [{"event": "purchase", "cap": 100}]
    trials = [Trial(http, metrics=metrics) for _ in range(3)]
    for trial, item in zip(trials, "fa"):
        trial.events({"impression": trial.mix("guest-1")["impression"], "item": item})
    orders = [{"type": "purchase", "unit": "account-1", "item": item, "value": 59, "id": "order-7"} for item in "fa"]
    assert http.post("/v1/events", json={"events": orders * 2}).json()["accepted"] == 4
    assert http.post("/v1/aliases", json={"aliases": [{"guest": "guest-1", "account": "account-1"}]}).json()["accepted"]
    reports = [each.report() for each in trials]
    assert [report["counts"]["events"] for report in reports] == [3, 3, 0]
    assert [report["metrics"][0]["provisional"]["preference"] for report in reports[:2]] == [1, 0]


def test_a_late_click_keeps_its_place_before_a_purchase(http):
    trial = Trial(http, metrics=[{"event": "purchase", "window": "30m"}])
    page, _ = impression(trial.experiment, "late", ["ab", "xy"])
    trial.send([msgspec.structs.replace(page, time=time.time() - 7_200)])
    trial.events({"type": "purchase", "unit": "late", "item": "x", "time": time.time() - 6_600})
    for age in (7_100, 7_101):
        assert trial.events({"impression": page.id, "item": "x", "age": age})["accepted"] == 1
    assert trial.report()["preference"] == 1
    assert len(http.get(f"{trial.path}/export?what=events&format=jsonl").text.splitlines()) == 3


def test_uploads_feed_the_offline_metrics_and_a_bad_one_keeps_the_last(http):
    trial = Trial(http, offline=["RR", "ItemCoverage@3"])
    trial.mix(query="shoes")
    assert http.put(f"{trial.path}/judgments", content="shoes 0 a 1\n").json() == {"entries": 1}
    assert trial.report()["offline"]["rankers"]["old"] == {"RR": 1}
    http.put(f"{trial.path}/judgments", content=gzip.compress(b"query,item,grade\nshoes,b,1\n"))
    http.put(f"{trial.path}/catalog", content="item,genres\n" + "".join(f"{item},x\n" for item in "abcdef"))
    refused = http.put(f"{trial.path}/judgments", content="shoes 0 a 1\nshoes 0 b high\n")
    assert (refused.status_code, "line 2" in refused.text) == (422, True)
    assert trial.report()["offline"]["rankers"]["old"] == {"RR": 0.5, "ItemCoverage@3": 0.5}


def test_an_idle_connection_outlasts_a_load_balancers(tmp_path, monkeypatch):
    """The idle timer runs 1,000 times as fast here, so one second is longer than a balancer's 600."""
    (tmp_path / "sitecustomize.py").write_text(
        "import uvicorn\n"
        "load = uvicorn.Config.load\n"
        "def hurried(self):\n"
        "    self.timeout_keep_alive /= 1000\n"
        "    load(self)\n"
        "uvicorn.Config.load = hurried\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with ServiceProcess(str(tmp_path / "store.db")) as service:
        connection = HTTPConnection("127.0.0.1", service.port, timeout=30)
        for pause in (0, 1):
            time.sleep(pause)
            connection.request("GET", "/healthz")
            assert connection.getresponse().read() == b'{"status":"ok"}'
        assert connection.sock.recv(1) == b""  # it is closed in the end
        connection.close()


def test_metrics_count_pages_and_answers_are_not_cached(http):
    trial = Trial(http)
    assert trial.post("mix", unit="u", rankings=RANKINGS).headers["cache-control"] == "no-store"
    assert f'interleave_pages_total{{experiment="{trial.name}",reason="mixed"}} 1.0' in http.get("/metrics").text


def test_a_ranker_outside_the_arm_fills_a_page_that_would_be_empty(http):
    trial = Trial(http, assignment="host", arms={"mixed": 1, "old": 1})
    page = trial.mix(arm="old", rankings={"old": None, "new": ["a", "b"]})
    assert (page["items"], page["impression"], page["reason"]) == (["a", "b"], None, "ranker_failed")
