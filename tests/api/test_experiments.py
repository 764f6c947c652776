import msgspec
import pytest

from interleave.enrolment.assignment import assign
from interleave.experiment.definition import Experiment
from tests.calls import Trial, connect
from tests.traffic import traffic


def test_creating_twice_is_harmless_but_another_definition_conflicts(http):
    body = {"name": "twice", "rankers": ["old", "new"], "metrics": [{"event": "click", "window": "1h"}]}
    first, again = http.post("/v1/experiments", json=body), http.post("/v1/experiments", json=body)
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    other = http.post("/v1/experiments", json=body | {"rankers": ["new", "old"]})
    assert (other.status_code, "rankers" in other.text) == (409, True)
    assert first.json() in http.get("/v1/experiments").json()["experiments"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "a/b"}, "$.name"),
        ({"name": "line\n"}, "$.name"),
        ({"rankers": ["one"]}, "$.rankers"),
        ({"rankers": ["same", "same"]}, "distinct"),
        ({"colour": "red"}, "colour"),
        ({"traffic": 2}, "$.traffic"),
        ({"method": "toss"}, "unknown method"),
        ({"credit": "guess"}, "unknown credit rule"),
        ({"offline": ["nDCH@10"]}, "nDCH"),
        ({"metrics": [{"window": "soon"}]}, "window"),
        ({"arms": {"old": 1}}, "mixed"),
        ({"rankers": list("abc"), "method": "balanced", "design": "multileave"}, "mixes 2"),
        ({"method": "pairwise_preference", "credit": "paired"}, "never gives credit"),
        ({"method": "balanced", "credit": "team"}, "A = a b c against B = b c a"),
        ({"method": "balanced", "credit": "classic"}, "The method balanced with the credit rule"),
    ],
)
def test_a_bad_definition_names_its_cause(http, fields, cause):
    response = http.post("/v1/experiments", json={"name": "bad", "rankers": ["old", "new"]} | fields)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text


def test_state_and_traffic_change_but_the_comparison_never_does(http):
    trial = Trial(http)
    assert trial.patch(rankers=["new", "old"]).status_code == trial.patch(credit="paired").status_code == 422
    page = trial.mix()
    for state in ("paused", "stopped"):
        assert trial.patch(state=state).json()["state"] == state
        assert trial.mix(seed="s") == {"items": list("abcdef"), "impression": None, "seed": "s", "reason": state}
    assert trial.events({"impression": page["impression"], "item": "f"})["accepted"] == 1
    assert (trial.report()["preference"], trial.report()["state"]) == (1, "stopped")
    trial.patch(state="running", traffic=0)
    assert trial.mix()["reason"] == "not_enrolled"


@pytest.mark.parametrize(
    ("fields", "days"),
    [
        ({"end": {"days": 7}}, 7),
        ({"end": {"days": 14}, "min_days": 0}, 0),
        ({"end": {"days": 6.5}}, 0),
        ({"end": {"impressions": 100}}, 0),
        ({}, 0),
    ],
)
def test_a_plan_of_a_week_or_more_waits_a_week_and_the_default_never_conflicts(http, fields, days):
    trial = Trial(http, **fields)
    assert trial.experiment.min_days == days
    again = {"name": trial.name, "rankers": trial.experiment.rankers, "end": fields.get("end")}
    assert http.post("/v1/experiments", json=again).status_code == 200
    assert http.post("/v1/experiments", json=again | {"min_days": 2}).status_code == 409


def test_trust_in_positions_may_change(http):
    trial = Trial(http, trust_positions=False)
    assert trial.patch(trust_positions=True).json()["trust_positions"] is True


def test_a_deleted_experiment_leaves_nothing_to_its_successor(http):
    trial = Trial(http)
    trial.send(traffic(trial.experiment, 5))
    assert trial.report()["counts"]["impressions"] == 5
    assert http.delete(trial.path).status_code == 204
    assert http.get(trial.path).status_code == http.get(f"{trial.path}/report").status_code == 404
    successor = Trial(http, name=trial.name)
    assert successor.report()["counts"]["impressions"] == 0
    stale = http.post(f"{trial.path}/impressions", params={"id": trial.experiment.id}, json={"impressions": []})
    assert stale.status_code == 409


def test_experiments_in_a_layer_never_share_a_unit_and_ramping_keeps_everyone(http):
    def enrolled(trial):
        experiment = msgspec.json.decode(http.get(trial.path).content, type=Experiment)
        return {unit for unit in map(str, range(4000)) if assign(experiment, unit)}

    one, two = (Trial(http, layer="surface", traffic=0.2) for _ in range(2))
    before = enrolled(one)
    one.patch(traffic=0.7)
    assert before < enrolled(one)
    assert (len(enrolled(one)), len(enrolled(two))) == pytest.approx((2800, 800), abs=100)
    assert not enrolled(one) & enrolled(two)
    refused = two.patch(traffic=0.5)
    assert (refused.status_code, one.name in refused.text) == (409, True)
    one.patch(state="stopped")
    assert two.patch(traffic=1).status_code == 200
    assert len(enrolled(two)) == 4000


def test_a_rule_from_a_plug_in_works_by_name(plugin, service):
    with connect(service) as http:
        trial = Trial(http, credit="top_three")
        trial.send(traffic(trial.experiment, 600, {"f": 0.9}))
        assert trial.report()["winner"] == "new"
        report = trial.report(credit="win")
    assert (report["credit"], report["exploratory"]["credit"]) == ("top_three", "win")
