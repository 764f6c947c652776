import runpy
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

import interleave
from interleave.analysis import analyze
from interleave.records.record_types import Impression
from interleave.simulation import Population, click_model, generated_set
from interleave.simulation.moments import credit_moments, over_queries
from interleave.simulation.pages import Pages

QUERIES = generated_set({"old": 2.0, "new": 1.0}, queries=30)
SHOPPERS = Population(searches_per_user=3, query_skew=1, conversion=0.3, per_day=300)


def test_the_ordinary_path_estimates_the_exact_preference():
    exact = over_queries([credit_moments(Pages(query), click_model("dbn", 3)) for query in QUERIES.queries])
    seen = []
    report = interleave.simulate(QUERIES, model="dbn", impressions=4_100, progress=seen.append).report
    assert (report.winner, report.simulated, report.health) == ("new", True, [])
    assert report.preference == pytest.approx(exact.preference, abs=0.025)
    assert report.metrics[0].units / 4_100 == pytest.approx(exact.nonzero, abs=0.02)
    assert seen == sorted(seen) and seen[-1] == report.counts.impressions == 4_100


def test_the_records_give_the_report_and_follow_from_the_seed():
    first, again, other = (
        interleave.simulate(QUERIES, impressions=900, population=SHOPPERS, seed=seed) for seed in (1, 1, 2)
    )
    assert first.report.metrics == again.report.metrics != other.report.metrics
    assert analyze(first.experiment, first.records(), judgments=QUERIES.judgments).metrics == first.report.metrics
    assert [(each.event, each.units > 20) for each in first.report.metrics] == [("click", True), ("purchase", True)]
    assert first.report.counts.events_without_click == 0
    assert first.report.days_run == pytest.approx(3, abs=0.01)


def test_it_can_stop_at_the_verdict():
    result = interleave.simulate(QUERIES, impressions=50_000, until_verdict=True)
    assert result.report.winner == "new"
    assert sum(isinstance(record, Impression) for record in result.records()) == result.searches < 3_000


@pytest.mark.parametrize(("design", "pairs"), [("duels", 3), ("multileave", 3), ("challengers", 2)])
def test_many_rankers(design, pairs):
    queries = generated_set({"a": 3, "b": 3, "best": 0.1}, queries=30)
    report = interleave.simulate(queries, model="perfect", impressions=800, design=design).report
    assert len(report.pairs) == pairs
    assert "positions" not in [each.check for each in report.unchecked]
    assert {pair.winner for pair in report.pairs if "best" in pair.between} == {"best"}


def test_ten_rankers_with_plain_arms_and_part_of_the_traffic():
    queries = generated_set({f"r{number}": 1 for number in range(10)}, queries=5)
    report = interleave.simulate(
        queries, model="blind", impressions=600, traffic=0.5, arms={"mixed": 2, "r0": 1}
    ).report
    assert (len(report.pairs), report.winner) == (45, None)
    assert report.arms.units == pytest.approx({"mixed": 200, "r0": 100}, abs=40)


def test_a_service_gives_the_same_report(shared_service):
    options = {"impressions": 900, "population": SHOPPERS, "name": "simulated-twice"}
    there = interleave.simulate(QUERIES, url=shared_service.url, **options).report
    local = interleave.simulate(QUERIES, **options)
    here = analyze(local.experiment, local.records(), judgments=QUERIES.judgments, as_of=time.time())
    assert (there.counts, there.winner, there.simulated) == (here.counts, "new", True)
    for a, b in zip(there.metrics, here.metrics, strict=True):
        assert a.interval == pytest.approx(b.interval)
    assert replace(there.offline, rankers={}, between={}) == replace(here.offline, rankers={}, between={})
    assert there.offline.rankers["new"] == pytest.approx(here.offline.rankers["new"])
    with pytest.raises(interleave.InputError, match="choose another name"):
        interleave.simulate(QUERIES, url=shared_service.url, model="blind", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"impressions": 0}, "impressions"),
        ({"seed": -1}, "seed"),
        ({"length": 0}, "length"),
        ({"method": "balanced", "credit": "team"}, "biased"),
        ({"desing": "challengers"}, "desing"),
        ({"layer": "search"}, "layer"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(interleave.InputError, match=cause):
        interleave.simulate(QUERIES, **options)


def test_the_outside_simulator(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "outside_simulator.py"))
    assert "by_price is preferred" in capsys.readouterr().out
