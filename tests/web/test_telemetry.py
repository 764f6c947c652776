import pytest
from prometheus_client.parser import text_string_to_metric_families

from interleave_service.launch import ServiceProcess
from tests.calls import RANKINGS, Trial, connect


def counters(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [each for family in families for each in family.samples if each.name.startswith("interleave_")]
    return {(each.name, *sorted(each.labels.values())): each.value for each in samples if each.name.endswith("_total")}


@pytest.mark.parametrize("workers", ["1", "2"])
def test_every_counter_shows_zero_before_it_rises(tmp_path, workers):
    with ServiceProcess(str(tmp_path / "store.db"), "--workers", workers) as service, connect(service) as http:
        trial = Trial(http)
        before = counters(http)
        trial.events({"impression": trial.mix()["impression"], "item": "a"}, {"item": 1.5})
        trial.mix(rankings=RANKINGS | {"new": None})
        trial.patch(state="paused")
        trial.mix()
        http.get("/v1/experiments/absent")
        after = counters(http)
    assert (set(before.values()), before.keys(), sum(after.values())) == ({0}, after.keys(), 6)
    assert ("interleave_task_failures_total", "watch") in before
