"""Counterfactual pages through the clients, over HTTP and in an export."""

import asyncio
import json
import subprocess
import sys

import pytest

import interleave
from interleave.client.testing import FakeAsyncClient, FakeClient
from tests.calls import Trial


@pytest.mark.parametrize("kind", [FakeClient, FakeAsyncClient])
def test_a_page_names_its_ranker_and_holds_that_rankers_own_objects(kind):
    client, seen = kind(), set()
    client.create("x", ["list", "grid"], method="counterfactual")
    rankings = {"list": [(1, "row"), (2, "row"), (3, "row")], "grid": [(2, "tile"), (1, "tile")]}
    for seed in range(12):
        page = client.mix("x", unit="u", rankings=rankings, key=lambda item: item[0], seed=seed)
        page = asyncio.run(page) if asyncio.iscoroutine(page) else page
        assert page.items == rankings[page.shown_by]
        assert client.impressions[-1].mix(client.experiments["x"]).shown_by == page.shown_by
        seen.add(page.shown_by)
    assert seen == set(rankings)


def test_over_http_the_report_has_the_lift(http):
    trial, shown = Trial(http, method="counterfactual"), []
    for unit in range(40):
        page = trial.mix(unit, {"old": list("ab"), "new": list("bca") if unit % 5 else []}, seed="s")
        shown.append((page["shown_by"], len(page["items"])))
        if page["items"]:
            trial.events(*({"impression": page["impression"], "item": item} for item in page["items"]))
    of_new = [clicks for ranker, clicks in shown if ranker == "new"]
    assert set(of_new) == {0, 3}
    assert trial.report()["metrics"][0]["lift"]["estimate"] == pytest.approx(sum(of_new) / len(of_new) / 2 - 1)
    assert "shown_by" not in Trial(http).mix()


def test_a_simulation_with_short_and_empty_rankings_agrees_with_its_plan_and_its_export(tmp_path):
    rankers = {"old": {"q": list("abcd"), "r": list("xy")}, "new": {"q": list("cb")}}
    judgments = {"q": {"c": 2, "a": 1}, "r": {"y": 1}}
    run = interleave.simulate(rankers, judgments, method="counterfactual", impressions=3_000)
    planned = interleave.plan(rankers, judgments, method="counterfactual", models="position").forecasts[0]
    assert run.report.interval[0] < planned.preference < run.report.interval[1]
    run.export(tmp_path)
    command = [sys.executable, "-m", "interleave_service", "analyze", tmp_path, "--json"]
    assert json.loads(subprocess.check_output(command))["metrics"] == run.report.to_dict()["metrics"]
