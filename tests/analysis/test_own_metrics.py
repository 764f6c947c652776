"""Metrics with a least value or with weights, and events that name a search."""

import random

import pytest
from msgspec.structs import replace

import interleave
from interleave.analysis import analyze
from interleave.experiment.definition import DAY
from tests.traffic import START, event, experiment, impression

WEIGHTS = {"click": 1, "cart": 3, "purchase": 10}
METRICS = [
    {"name": "engagement", "weights": WEIGHTS, "window": "1h"},
    {"event": "dwell", "min_value": 30, "window": "1h"},
    {"event": "click"},
]


def visits(exp, seed, searches):
    """Users who cannot tell the rankers apart. Gives the log, and for each page the scale of its items by metric."""
    rng, records, scales = random.Random(seed), [], []
    for n in range(searches):
        page, items = impression(exp, f"u{n}", [rng.sample("abcdefgh", 5) for _ in "ab"], f"{seed}-{n}", START + n)
        records.append(page)
        scales.append((page, {}, {}, {}))
        for item in (item for at, item in enumerate(items, 1) if rng.random() < 0.6 / at):
            later, dwell = [each for each in ("cart", "purchase") if rng.random() < 0.3], rng.uniform(0, 60)
            records += [event(page, item), event(page, item, type="dwell", value=dwell)]
            records += [event(None, item, page.time + at, type=each, unit=page.unit) for each in later for at in (6, 7)]
            scales[-1][1][item] = sum(WEIGHTS[each] for each in ["click", *later]) / 10
            scales[-1][2].update({item: 1} if dwell >= 30 else {})
            scales[-1][3][item] = 1
    return records, scales


@pytest.mark.parametrize("rule", ["weighted", "win", "classic"])
def test_each_metric_has_the_librarys_preference(rule):
    exp = experiment(metrics=METRICS, credit=rule, method="balanced" if rule == "classic" else "team_draft")
    records, scales = visits(exp, 0, 300)
    report = analyze(exp, records, as_of=START + DAY)
    assert [each.event for each in report.metrics] == ["engagement", "dwell", "click"]
    for number, result in enumerate(report.metrics, 1):
        pages = [(each[0], each[number]) for each in scales if each[number]]
        credits = [interleave.credit(page.mix(exp), scale, rule) for page, scale in pages]
        assert result.interval == pytest.approx(
            interleave.preference([page.unit for page, _ in pages], credits).interval
        )
    assert report.counts.events == len(records) - 300
    assert report.counts.events_below_min_value == sum(len(each[3]) - len(each[2]) for each in scales)


def test_a_search_id_finds_the_page_that_showed_the_item():
    exp = experiment(credit="team")
    first, second = (
        replace(impression(exp, "u", ["abcd", "wxyz"], time=START + at, length=2, offset=at)[0], search_id="s")
        for at in (0, 2)
    )
    named = [event(second, "x"), event(first, "w"), event(first, "nowhere")]
    searched = [replace(each, impression=None, search_id="s") for each in named]
    outside = [replace(searched[0], id=str(n), search_id=f"other-{n}") for n in range(200)]
    expected, report = analyze(exp, [first, second, *named]), analyze(exp, [first, second, *searched, *outside])
    assert (report.metrics, report.health) == (expected.metrics, [])
    assert (report.metrics[0].wins, report.counts.events_on_unshown_items) == (2, 1)
    assert (report.counts.events_without_impression, report.accounting.accepted) == (200, 203)
