"""A metric's options in the service: the definition, the automatic pause and the forms."""

import tomllib

import pytest

from interleave import InputError
from interleave.admin.definitions import as_toml, checked
from interleave_service.api.rejections import concerned
from interleave_service.dashboard.change_forms import edit_form, edit_of
from interleave_service.dashboard.create_form import definition_of, form_of
from interleave_service.launch import ServiceProcess
from tests.analysis.test_fewer import HIDE, visits
from tests.calls import Trial, connect
from tests.client.stub import eventually
from tests.traffic import experiment

ARMS = {"mixed": 1, "old": 1, "new": 1}


def test_more_hides_pause_a_challenger_and_fewer_do_not(tmp_path):
    with ServiceProcess(str(tmp_path / "store.db"), "--watch-interval", "0.3") as service, connect(service) as http:
        trials = []
        for hides in [(0.3, 0.05), (0.05, 0.3)]:
            for fields in ({"metrics": [HIDE]}, {"arms": ARMS, "guardrails": [HIDE]}):
                trials.append(trial := Trial(http, auto_pause=True, salt="fixed", **fields))
                trial.send(visits(trial.experiment, {"hide": hides}, 600))
        eventually(lambda: all(http.get(each.path).json()["state"] == "paused" for each in trials[2:]), 60)
        assert "the guardrail hide is worse" in http.get(trials[3].path).json()["note"]
        assert [http.get(each.path).json()["state"] for each in trials[:2]] == ["running"] * 2


def test_the_form_offers_both():
    form = {"name": "n", "rankers": "a, b", "event": "watch", "cap": "600", "combine": "max", "metrics": "hide, like"}
    form |= {"plain": "all", "plain_share": "20", "guardrails": "return", "fewer": "hide, return"}
    made = definition_of(form)
    assert ([each.sign for each in made.metrics + made.guardrails], made.metrics[0].combine) == ([1, -1, 1, -1], "max")
    with pytest.raises(InputError, match="'hides', but that is none of the events"):
        definition_of(form | {"fewer": "hides"})


LONG = {"event": "dwell", "min_value": 30, "name": "long"}
WEIGHTED = {"name": "engagement", "weights": {"click": 1, "cart": 3}}


def test_a_metric_has_a_label_and_event_types():
    made = experiment(metrics=[{}, {"event": "dwell", "min_value": 0}, LONG, WEIGHTED])
    assert [(each.event, each.types) for each in made.metrics] == [
        ("click", {"click": 1}),
        ("dwell", {"dwell": 1}),
        ("long", {"dwell": 1}),
        ("engagement", {"click": 1, "cart": 3}),
    ]
    assert checked(tomllib.loads(as_toml(made))["experiments"])[0].metrics == made.metrics
    assert [concerned([made], type) for type in ("cart", "dwell", "long")] == [[made], [made], []]


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [
        ([{"weights": {"cart": 1}}], "takes a name"),
        ([WEIGHTED | {"event": "cart"}], "in place of an event"),
        ([WEIGHTED | {"min_value": 0}], "no cap, min_value"),
        ([WEIGHTED | {"cap": 5}], "no cap"),
        ([WEIGHTED | {"weights": {"cart": 0}}], "weights"),
        ([WEIGHTED | {"weights": {}}], "weights"),
        ([WEIGHTED | {"name": "click"}], "plain clicks"),
        ([{"event": "long"}, LONG], "distinct"),
    ],
)
def test_a_metric_that_makes_no_sense_is_refused(metrics, cause):
    with pytest.raises(InputError, match=cause):
        experiment(metrics=metrics)


@pytest.mark.parametrize("first", [LONG, WEIGHTED])
def test_the_forms_copy_and_add_them(first):
    source = experiment(metrics=[first, {"name": "both", "weights": {"a": 1, "b": 2}, "better": "fewer"}])
    form = form_of(source)
    assert definition_of(form, source).metrics == source.metrics
    plain = experiment()
    typed = {name: form[name] for name in ("event", "metric_name", "min_value", "weights")}
    assert edit_of(edit_form(plain) | typed, plain).metrics[1:] == source.metrics[:1]
    with pytest.raises(InputError, match="above 0"):
        definition_of(form | {"weights": "cart=-1"})
