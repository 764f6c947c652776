import random

import pytest

from interleave.analysis import analyze
from interleave.experiment.definition import DAY
from tests.dashboard.test_an_analysts_week import START, searches
from tests.traffic import experiment

EXP = experiment(offline=[])


def report_of(chance, days=28):
    """`chance` gives the challenger's by the day. Each unit comes once."""
    times = [n * days / 3_000 for n in range(3_000)]
    visits = [(f"u{n}", START + day * DAY, "phone", chance(day)) for n, day in enumerate(times)]
    return analyze(EXP, searches(EXP, random.Random(0), visits))


@pytest.mark.parametrize(("first", "leader"), [(0.7, "new"), (0.3, "old")])
def test_a_lead_that_lasts_a_week_is_found_for_either_ranker(first, leader):
    report = report_of(lambda day: first if day < 7 else 0.5)
    [found] = [each for each in report.health if each.check == "fading"]
    assert f"for {leader} fades with time" in found.evidence and "in the first week" in found.evidence
    assert [each.label for each in report.weeks] == ["1", "2", "3-4"]
    share = report.weeks[0].preference if leader == "new" else 1 - report.weeks[0].preference
    assert f"{share:.1%}" in str(report)


@pytest.mark.parametrize(
    ("chance", "days"),
    [(lambda day: 0.5 if day < 7 else 0.7, 28), (lambda day: 0.3 if day % 7 < 2 else 0.8, 9)],
    ids=["a lead that grows", "a part of a week"],
)
def test_what_is_no_fade(chance, days):
    assert "fading" not in [each.check for each in report_of(chance, days).health]
