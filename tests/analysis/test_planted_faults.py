"""Each check fires on its own planted fault, and on nothing else."""

import msgspec
import pytest

from interleave.analysis import analyze
from interleave.records.record_types import Event, Impression
from tests.calls import Trial
from tests.traffic import event, experiment, impression, traffic

replace = msgspec.structs.replace


def split(records):
    impressions = [each for each in records if isinstance(each, Impression)]
    return impressions, [each for each in records if isinstance(each, Event)]


def clean(exp):
    return traffic(exp, 800, units=500)


def unfair_coins(exp):
    pages, _ = split(traffic(exp, 1500))
    return [page for n, page in enumerate(pages) if page.teams[2] == "0" or n % 2]


def resorted_page(exp):
    pages, events = split(clean(exp))
    return pages + [replace(each, position=ord(each.item) - 96) for each in events]


def lost_impressions(exp):
    pages, events = split(clean(exp))
    return pages[100:] + events


def misspelled_ids(exp):
    pages, events = split(clean(exp))
    return pages + [replace(each, item=each.item.upper()) if each.item in "def" else each for each in events]


def stray_clicks(exp):
    records = clean(exp)
    return records + [event(page, "advert") for page in split(records)[0][::5]]


def one_seed_for_all(exp):
    return [impression(exp, f"u{n}", rankings)[0] for n in range(100) for rankings in (["ab", "xy"], ["cd", "vw"])]


def failing_ranker(exp):
    return traffic(exp, 800, rankings=lambda rng: ["abc", None if rng.random() < 0.1 else "cba"])


def short_rankings(exp):
    return traffic(exp, 800, rankings=lambda rng: ["abcdef", rng.choice(["", "fe", "fedcba", "fedcba"])])


def longer_where_it_matters(exp):
    return traffic(exp, 1500, {"f": 0.5, "a": 0.3}, rankings=lambda rng: ["abcdef", rng.choice(["", "fedcba"])])


def bot(exp):
    return clean(exp) + traffic(exp, 400, {"f": 1}, units=1, seed=1)


@pytest.mark.parametrize(
    ("fault", "findings"),
    [
        (clean, {}),
        (unfair_coins, {"exposure": True}),
        (resorted_page, {"positions": True}),
        (lost_impressions, {"missing_impressions": False}),
        (misspelled_ids, {"unshown_items": True}),
        (stray_clicks, {"unshown_items": False}),
        (one_seed_for_all, {"differing_pages": True}),
        (failing_ranker, {"ranker_failures": False}),
        (short_rankings, {"short_rankings": False}),
        (longer_where_it_matters, {"coverage": True, "short_rankings": False}),
        (bot, {"dominant_unit": False}),
    ],
)
def test_a_planted_fault(http, fault, findings):
    trial = Trial(http)
    trial.send(fault(trial.experiment))
    report = trial.report()
    assert {each["check"]: each["voids"] for each in report["health"]} == findings
    assert report["verdict"] == ("invalid" if any(findings.values()) else "undecided")


def test_drops_reach_the_report_once(http):
    trial = Trial(http)
    trial.post("drops", drops=[{"v": 1, "id": "d", "time": 1, "events": 3}] * 2)
    report = trial.report()
    assert (report["counts"]["dropped_events"], report["health"][0]["check"]) == (3, "drops")


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "balanced"},
        {"method": "competitive_pairs"},
        {"rankers": list("xyz")},
        {"rankers": list("xyz"), "design": "multileave"},
    ],
)
def test_teams_that_are_uneven_by_design_are_healthy(fields):
    exp = experiment(**fields)
    assert analyze(exp, traffic(exp, 1500, rankings=lambda rng: ["abcd", "bcda", "cabd"], pinned={2: "p"})).health == []


def test_unfair_turns_among_three_rankers():
    exp = experiment(rankers=list("xyz"), design="multileave")
    pages, _ = split(traffic(exp, 900, rankings=lambda rng: ["abc", "def", "ghi"]))
    assert [each.check for each in analyze(exp, [page for page in pages if page.teams[0] != "2"]).health] == [
        "exposure"
    ]
