"""Previews and rollouts over HTTP, in commands and in `apply`."""

import time
import tomllib

import pytest

from interleave import Admin, InputError
from interleave.admin.definitions import as_toml
from tests.calls import RANKINGS, Trial
from tests.commands import run_command
from tests.dashboard.scenes import winning

NEW = {"ranker": "new", "share": 1}


@pytest.fixture
def admin(shared_service):
    with Admin(shared_service.url) as admin:
        yield admin


def test_previews_are_logged_apart_and_can_be_opened(http):
    trial = Trial(http, state="paused", preview={"qa": "mixed"})
    assert trial.mix("other")["reason"] == "paused"
    assert trial.patch(preview={"qa": "mixed", "pm": "new"}).is_success
    assert trial.patch(preview={"pm": "newer"}).status_code == 422
    page, deferred = trial.mix("qa"), trial.mix("pm", defer=True)
    assert (page["reason"], deferred["reason"], deferred["items"]) == ("preview", "preview", RANKINGS["new"])
    trial.patch(preview={}, state="running")
    assert trial.post("impressions", impressions=[deferred["record"]]).json()["accepted"] == 1
    trial.events({"impression": page["impression"], "item": page["items"][1], "position": 2})
    assert http.get(f"{trial.path}/check").json()["counts"]["previews"] == 2
    assert not any(trial.report()["counts"].values())
    seen = http.get(f"{trial.path}/impressions/{page['impression']}").json()
    assert [slot["item"] for slot in seen["slots"] if slot["events"]] == page["items"][1:2]


def test_a_rollout_by_share_to_all_and_back_leaves_the_result(http, shared_service):
    trial, url, began = Trial(http), ("--url", shared_service.url), time.time()
    trial.send(winning(trial.experiment))
    before = trial.report()
    assert before["winner"] == "new"
    assert "50% of units get new" in run_command("rollout", trial.name, "new", "--share", 0.5, *url)
    assert {trial.mix(unit)["reason"] for unit in range(20)} == {"rolled_out", "stopped"}
    trial.patch(rollout={"ranker": "new"})
    assert trial.post("rankers", unit="u").json()["rankers"] == ["new"]
    page = trial.mix(rankings={"new": ["x"]})
    assert (page["items"], page["reason"], page["impression"]) == (["x"], "rolled_out", None)
    assert trial.mix(rankings={"old": ["a"], "new": None})["items"] == ["a"]
    trial.events(*({"search_id": f"rolled out {number}", "item": "x", "position": 1} for number in range(1_000)))
    after = trial.report()
    assert {name for name in before if before[name] != after[name]} <= {"state", "next_step", "counts", "accounting"}
    assert "everyone gets old" in run_command("rollout", trial.name, "--undo", *url)
    assert trial.mix()["items"] == RANKINGS["old"]
    assert trial.mix(rankings={"new": ["x"]})["items"] == ["x"]  # its caller asked for the rankers a moment ago
    changes = http.get(trial.path).json()["rollouts"]
    assert [each["rollout"] for each in changes] == [NEW | {"share": 0.5}, NEW, None]
    assert all(began < each["time"] < time.time() for each in changes)


def test_what_a_rollout_refuses(http):
    trial = Trial(http)
    assert "only a stopped experiment" in trial.patch(rollout=NEW).json()["detail"]
    assert "the rankers are old, new" in trial.patch(state="stopped", rollout={"ranker": "x"}).json()["detail"]
    assert trial.patch(state="stopped", rollout=NEW | {"share": 50}).status_code == 422
    assert http.get(trial.path).json()["state"] == "running"
    answer = trial.patch(state="stopped", rollout=NEW).json()
    assert "take the rollout back first" in trial.patch(state="running").json()["detail"]
    assert trial.patch(**answer).json() == answer == http.post("/v1/experiments", json=trial.fields).json()
    assert trial.patch(state="running", rollout=None).is_success


def test_apply_takes_a_rollout_back_only_where_it_sets_the_state(admin):
    entry = {"name": "applied-rollout", "rankers": ["old", "new"], "preview": {"qa 1": "new"}}
    admin.apply([entry])
    with pytest.raises(InputError, match="only a stopped"):
        admin.apply([entry | {"rollout": NEW}], dry_run=True)
    [outcome] = admin.apply([entry | {"state": "stopped", "rollout": NEW}])
    assert [each.field for each in outcome.differences] == ["state", "rollout"]
    shown = tomllib.loads(as_toml(admin.get(entry["name"])))["experiments"]
    assert [admin.apply(each)[0].action for each in ([entry], shown)] == ["unchanged"] * 2
    admin.apply([entry | {"state": "stopped"}])
    assert admin.get(entry["name"]).rollout is None
