"""Metrics and guardrails where fewer is better."""

import random

import pyarrow as pa
import pytest
from msgspec.structs import replace

from interleave.analysis import analyze
from interleave.analysis.engine import analysis_of
from interleave.analysis.inspection import inspect
from interleave.analysis.local import local_log, tables_of
from interleave.analysis.plain_tables import plain_tables, unit_credits
from interleave.records.record_types import Event
from tests.traffic import START, event, experiment, impression, traffic

LATER = START + 1e8
HIDE = {"event": "hide", "better": "fewer"}
OLD, NEW = "abc", "xyz"


def visits(exp, chances, searches=1_500, rankings=lambda rng: [OLD, NEW]):
    """`chances` gives each event's chance on an item of the old ranker, and on any other."""
    rng, records = random.Random(0), []
    for n in range(searches):
        page, items = impression(exp, f"u{n}", rankings(rng), n, START + n)
        records.append(page)
        for item in items:
            records += [
                event(page, item, type=type) for type, each in chances.items() if rng.random() < each[item not in OLD]
            ]
    return records


def checks(report):
    return [finding.check for finding in report.health]


def test_the_ranker_with_fewer_hides_wins():
    exp = experiment(metrics=[HIDE])
    report = analyze(exp, visits(exp, {"hide": (0.2, 0.1), "click": (0.2, 0.2)}), as_of=LATER)
    assert (report.winner, report.beaten, checks(report)) == ("new", ["old"], [])
    assert "It has fewer hide events." in report.summary
    assert report.metrics[0].wins > report.metrics[0].losses
    for shown in (str(report), report._repr_html_()):
        assert "Fewer is better for hide" in shown


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"credit": "win"},
        {"method": "probabilistic"},
        {"method": "counterfactual"},
        {"rankers": ["a", "b", "c"]},
        {"rankers": ["a", "b", "c"], "design": "multileave"},
    ],
)
def test_every_credit_is_the_mirror_of_what_it_would_be(fields):

    more, fewer = (experiment(metrics=[{"event": "hide", "better": each}], **fields) for each in ("more", "fewer"))
    clicks = traffic(more, 60, units=20, rankings=lambda rng: [rng.sample("abcdefg", 5) for _ in range(3)])
    records = [replace(each, type="hide") if isinstance(each, Event) else each for each in clicks]
    ids = list({each.impression for each in records if isinstance(each, Event)})[:5]

    def credits(exp):
        report = analyze(exp, records, as_of=LATER)
        found = [each.preference - 0.5 for each in report.pairs]
        if len(exp.rankers) == 2:
            found += [each.preference - 0.5 for each in (*report.days, *report.history, *report.metrics)]
        with local_log(tables_of(exp, records)) as files, analysis_of(exp, files) as analysis:
            found += [credit for id in ids for credit in inspect(analysis, id).credit.values()]
            found += [
                2 * row["credit_for_b"] - row["credit_total"] for row in unit_credits(analysis, as_of=LATER).to_pylist()
            ]
            with plain_tables(exp, files) as tables:
                rows = pa.concat_tables(tables.read("attributed_events")).to_pylist()
        return found + [value for row in rows for name, value in row.items() if name.startswith("credit")]

    assert credits(fewer) == pytest.approx([-each for each in credits(more)])


@pytest.mark.parametrize(
    ("chances", "doubt"),
    [
        ({"click": (0.2, 0.1)}, "also fewer click events"),
        ({}, "too few clicks are logged"),
        ({"click": (0.2, 0.2), "purchase": (0.2, 0.1)}, "also fewer purchase events"),
    ],
)
@pytest.mark.parametrize("winner", ["old", "new"])
def test_a_win_that_lack_of_interest_could_explain_says_so_in_the_headline(chances, doubt, winner):
    exp = experiment(metrics=[{"event": "return", "better": "fewer"}, {"event": "purchase"}])
    chances = {
        type: each[:: 1 if winner == "new" else -1] for type, each in (chances | {"return": (0.15, 0.07)}).items()
    }
    report = analyze(exp, visits(exp, chances), as_of=LATER)
    assert (report.winner, checks(report)) == (winner, ["disengagement"])
    assert doubt in report.summary
    assert f"Do not launch {winner}" in report.next_step


def test_a_ranker_that_often_shows_nothing_does_not_quietly_win():
    exp = experiment(metrics=[HIDE])
    chances = {"hide": (0.2, 0.1), "click": (0.2, 0.2)}
    report = analyze(exp, visits(exp, chances, rankings=lambda rng: [OLD, rng.choice([NEW, ""])]), as_of=LATER)
    assert "new has fewer hide events than old, but also fewer click events" in report.summary


def test_hides_on_slots_that_one_ranker_filled_alone_count_against_it():
    exp, rng = experiment(metrics=[HIDE]), random.Random(0)
    records = visits(exp, {"hide": (0.2, 0.1), "click": (0.2, 0.2)})
    for n in range(3_000):
        page, items = impression(exp, f"v{n}", ["", NEW], n, START + n / 2)
        records += [page, event(page, rng.choice(items), type="hide")]
    report = analyze(exp, records, as_of=LATER)
    assert (report.verdict, report.health[0].check) == ("invalid", "coverage")


@pytest.mark.parametrize(("better", "reading"), [("fewer", "(worse)"), ("more", "(better)")])
def test_a_guardrail_keeps_its_raw_difference_and_is_read_by_its_direction(better, reading):
    exp = experiment(arms={"mixed": 1, "old": 1, "new": 1}, guardrails=[{"event": "hide", "better": better}])
    report = analyze(exp, visits(exp, {"hide": (0.05, 0.3)}))
    [new] = [each for each in report.arms.comparisons if each.guardrail and each.arm == "new"]
    assert (new.better, new.difference) == (better, pytest.approx(0.75, abs=0.1))
    assert reading in report._repr_html_()
    assert ("A guardrail got worse" in report._repr_html_()) == (better == "fewer")


def test_a_lift_stays_one_in_events():
    exp = experiment(method="counterfactual", metrics=[HIDE])
    report = analyze(exp, visits(exp, {"hide": (0.2, 0.1), "click": (0.2, 0.2)}), as_of=LATER)
    assert (report.winner, report.metrics[0].lift.estimate) == ("new", pytest.approx(-0.5, abs=0.1))
    assert "(better)" in report._repr_html_()
