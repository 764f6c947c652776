"""The checks that name a span or a unit, and those that cannot run."""

import random

import msgspec
import numpy as np
import pytest

from interleave.analysis import analyze
from interleave.records.record_types import Event
from interleave.stats import unit_sums
from interleave.stats.spans import departure
from tests.traffic import event, experiment, impression, traffic

MIDNIGHT, HOUR = 1_700_006_400, 3_600
OUTAGE = (MIDNIGHT + 300 * HOUR, MIDNIGHT + 302 * HOUR)


def four_weeks(exp, outage, rush=1):
    """The challenger swaps two items for the better. In the outage it is reversed, and `rush` times as many come."""
    rng, records = random.Random(1), []
    chance = dict(zip("abcdefgh", [0.7, 0.45, 0.5, 0.3, 0.1, 0.05, 0.02, 0.02]))
    for hour in range(28 * 24):
        broken = outage and OUTAGE[0] <= MIDNIGHT + hour * HOUR < OUTAGE[1]
        for n in range(12 * (rush if broken else 1)):
            unit = "crawler" if outage and rng.random() < 0.15 else f"u{hour}-{n}"
            time = MIDNIGHT + (hour + rng.random()) * HOUR
            page, items = impression(exp, unit, ["abcdefgh", "hgfedcba" if broken else "acbdefgh"], f"{hour}-{n}", time)
            clicked = [(at, item) for at, item in enumerate(items, 1) if rng.random() < chance[item] / at]
            records += [page, *(event(page, item, position=at) for at, item in clicked)]
    return records


def test_a_bad_span_and_a_bot_are_named_and_decide_nothing():
    exp = experiment()
    report = analyze(exp, four_weeks(exp, outage=True, rush=40))
    unit, span = sorted(report.health, key=lambda finding: finding.check)
    assert (unit.unit, span.since, span.until) == ("crawler", *OUTAGE)
    assert "'crawler'" in unit.evidence
    assert "From 2023-11-27 12:00 UTC to 2023-11-27 14:00 UTC" in span.evidence
    assert (report.interval[1] < 0.5, report.verdict, report.beaten) == (True, "undecided", [])
    assert span.evidence in report.summary


def test_four_quiet_weeks_pass_every_check():
    exp = experiment()
    report = analyze(exp, four_weeks(exp, outage=False))
    assert (report.health, report.unchecked) == ([], [])
    assert "Health: no check fired." in str(report)


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_no_span_departs_by_chance(share):
    rng = np.random.default_rng(0)
    for _ in range(40):
        sizes = rng.poisson(rng.choice([2, 30]), 150) + 1
        credits = [np.where(rng.random(n) < share, 1, -1) * rng.lognormal(-1, 1, n) for n in sizes]
        assert (
            departure({hour: unit_sums(np.arange(len(each)), each) for hour, each in enumerate(credits)}, 0.001) is None
        )


def test_a_check_that_could_not_run_says_what_to_send():
    exp = experiment()
    records = traffic(exp, 600, {"f": 0.8})
    bare = [msgspec.structs.replace(each, position=None) if isinstance(each, Event) else each for each in records]
    report = analyze(exp, bare)
    assert (analyze(exp, records).unchecked, [each.check for each in report.unchecked]) == ([], ["positions"])
    assert "no check fired" not in str(report).lower()
    assert "Send each click with its position" in " ".join(str(report).split())


def test_a_method_without_teams_cannot_have_its_coins_checked():
    exp = experiment(method="probabilistic")
    assert [each.check for each in analyze(exp, traffic(exp, 30)).unchecked] == ["exposure", "time_span"]
