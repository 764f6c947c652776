"""`better` and `combine` in the service: the automatic pause and the form."""

import pytest

from interleave import InputError
from interleave_service.dashboard.create_form import definition_of
from interleave_service.launch import ServiceProcess
from tests.analysis.test_fewer import HIDE, visits
from tests.calls import Trial, connect
from tests.client.stub import eventually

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
