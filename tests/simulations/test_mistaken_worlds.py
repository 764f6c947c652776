"""The worlds of the study of mistakes are what they claim to be."""

import numpy as np
import pytest

from interleave.records.record_types import Event, Impression
from simulations.launch import Launch
from simulations.mistaken_worlds import WORLDS, world
from simulations.mistakes import Cell, calibration_log, run, traffic


def share_of_b(records):
    """Of the clicks on a team's slot, counted without the analysis."""
    slots = {
        (page.id, item): team
        for page in records
        if type(page) is Impression
        for item, team in zip(page.shown, page.teams)
    }
    teams = [slots.get((each.impression, each.item)) for each in records if type(each) is Event]
    return teams.count("1") / (teams.count("0") + teams.count("1"))


@pytest.mark.parametrize("name", WORLDS)
def test_a_seed_gives_one_log_that_its_experiment_could_have_made(name):
    experiment, records = world(name, "B", searches=600)
    assert records == world(name, "B", searches=600)[1]
    assert {Impression, Event} <= set(map(type, records))
    for page in records:
        if type(page) is Impression:
            page.check(experiment)


@pytest.mark.parametrize("name", [name for name, each in WORLDS.items() if len(each.positions) == 2])
def test_positions_are_sent_on_request(name):
    def positions(sent):
        return [each.position for each in world(name, "A", None, 0, sent, 600)[1] if type(each) is Event]

    assert None in positions(False)
    assert None not in positions(True)


@pytest.mark.parametrize(("truth", "strength", "low", "high"), [("B", 0, 0.515, 0.56), ("B", 0.4, 0.3, 0.47)])
def test_a_mistake_pulls_away_from_the_truth(truth, strength, low, high):
    assert low < share_of_b(world("sold_out", truth, strength, searches=8_000)[1]) < high


@pytest.mark.parametrize("truth", ["equal", "A"])
@pytest.mark.parametrize("share", [0.02, 0.7])
def test_rankers_that_differ_by_segment_keep_the_truth(truth, share):
    site = Launch(truth, 0, 0, 1_000, 14, True)
    before, part = site.edge.mean(), site.some(share)
    site.hide_the_truth_in(part)
    assert site.edge.mean() == pytest.approx(before)
    assert site.edge[part].min() > site.edge[~part].max()
    assert np.abs(site.edge).max() <= 1


def test_a_run_tells_a_fooled_interval_from_a_wrong_verdict():
    found = run(Cell("cached_page", True, "A", 20), 0)
    assert (found.fooled, found.wrong, found.checks) == (True, False, {"cached_pages"})


def test_the_verdict_comes_no_sooner_than_the_interval():
    plain, doubted = traffic(calibration_log("one-off users", 0))
    assert 500 < plain <= doubted < 8_000
