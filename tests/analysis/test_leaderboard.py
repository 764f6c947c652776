"""Duels on a schedule, from the log alone and with the schedule following each report."""

import random
from itertools import combinations, pairwise

import pytest
from msgspec.structs import replace

from interleave.analysis import analyze
from interleave.experiment.definition import DAY
from interleave.render.html import notebook_html
from tests.traffic import START, event, experiment, impression


def searches(exp, numbers, chance, items=None):
    """Each ranker has one item. `chance(a, b)` is that a user clicks a's, and not b's."""
    records = []
    for n in numbers:
        page, shown = impression(exp, f"u{n}", items or exp.rankers, n, START + n, length=1)
        a, b = (ranking[0] if ranking else None for ranking in page.rankings)
        records.append(page)
        if a and b and random.Random(n).random() < chance(shown[0], b if shown[0] == a else a):
            records.append(event(page, shown[0], position=1))
    return records


def by_strength(**strength):
    return lambda a, b: strength[a] / (strength[a] + strength[b])


def followed(exp, chance, items=None, step=300, most=9_000):
    """The experiment at each look, the last report and the log."""
    records, seen = [], []
    for start in range(0, most, step):
        records += searches(exp, range(start, start + step), chance, items)
        report = analyze(exp, records)
        seen.append(exp := report.leaderboard.followed_by(exp))
        if report.verdict != "undecided":
            break
    return seen, report, records


def test_the_beaten_retire_for_good_and_the_last_one_left_wins():
    seen, report, records = followed(experiment(rankers=list("abcd")), by_strength(a=1, b=10, c=16, d=7))
    assert (report.winner, report.between, report.standing[0]) == ("c", ("a", "c"), "c")
    assert (seen[-1].retired[0], set(seen[-1].retired)) == ("a", set("abd"))
    assert all(later.retired[: len(each.retired)] == each.retired for each, later in pairwise(seen))
    left = next(look for look, each in enumerate(seen, 1) if each.retired) * 300
    assert left < report.counts.impressions
    assert not any(page.baseline == 0 for page in records if hasattr(page, "baseline") and page.time >= START + left)
    control = next(place for place in report.leaderboard.places if place.ranker == "a")
    assert START < control.retired_at < START + left
    assert (report.health, report.supply["a"].failed) == ([], 0)
    assert analyze(replace(seen[-1], retired=[], schedule=[]), records) == report

    after = analyze(seen[-1], records + searches(seen[-1], range(10_000, 10_200), None))
    assert (after.counts.impressions, after.pairs, after.health) == (report.counts.impressions + 200, report.pairs, [])


@pytest.mark.parametrize("retire", [True, False])
def test_the_report_is_about_those_that_still_contend(retire):
    exp = experiment(rankers=list("abcd"), retire=retire)
    report = analyze(exp, searches(exp, range(2_400), by_strength(a=1, b=1, c=9, d=9)), by="query")
    assert (report.verdict, report.between, set(report.standing[:2])) == ("undecided", ("c", "d"), set("cd"))
    assert [place.status for place in report.leaderboard.places] == [
        *("leads", "contends"),
        *["retired" if retire else "beaten"] * 2,
    ]
    assert report.leaderboard.schedule == ([0, 0, 0, 0, 0, 1] if retire else [])
    assert report.preference == report.pairs[-1].preference == report.metrics[0].preference
    assert report.history[-1].units == report.segments[0].units == report.pairs[-1].units
    text = str(report)
    assert text.index("Leaderboard") < text.index("Traffic") < text.index("\nc vs d") < text.index("\na vs b")
    assert notebook_html(report).count("Retired 2023-11-14") == 2 * retire


@pytest.mark.parametrize("strengths", [(0.8, 0.8, 0.8), (0.95, 0.62, 0.8), (0.62, 0.95, 0.8)])
def test_a_circle_has_no_single_best(strengths):
    beats = dict(zip(["ab", "bc", "ca"], strengths)) | dict.fromkeys(["ad", "bd", "cd"], 0.9)
    seen, report, _ = followed(
        experiment(rankers=list("abcd")), lambda a, b: beats[a + b] if a + b in beats else 1 - beats[b + a], step=600
    )
    assert (report.verdict, report.winner, set(report.leaderboard.circle)) == ("inconclusive", None, set("abc"))
    assert "no single best" in report.summary
    assert "b loses to a" in report.summary
    assert set(seen[-1].retired) <= {"d"}


def test_exact_twins_at_the_top_are_equivalent():
    _, report, _ = followed(experiment(rankers=list("abcd")), by_strength(a=1, b=6, d=1), items="abbd", step=600)
    assert (report.verdict, report.between) == ("equivalent", ("b", "c"))
    assert "gave the same rankings" in report.summary
    assert "among b and c" in report.next_step or "among c and b" in report.next_step


def test_rankers_that_all_agree_or_always_fail_are_no_twins():
    exp = experiment(rankers=list("abc"))
    assert analyze(exp, searches(exp, range(3_600), lambda a, b: 0.5, "aaa")).verdict == "undecided"
    assert analyze(exp, searches(exp, range(3_600), by_strength(a=1, b=6), ["a", "b", None])).verdict != "equivalent"


@pytest.mark.parametrize("fields", [{"min_days": 1}, {"metrics": [{"event": "sale", "window": DAY}]}])
def test_nothing_retires_too_early(fields):
    exp = experiment(rankers=list("abc"), **fields)
    records = searches(exp, range(900), by_strength(a=1, b=9, c=9))
    records += [replace(each, type="sale") for each in records if hasattr(each, "type")]
    board = analyze(exp, records).leaderboard
    assert (board.with_status("retired"), board.schedule) == ([], [])
    assert analyze(experiment(rankers=list("abc")), records).leaderboard.with_status("retired") == ["a"]


def test_a_void_report_has_no_leaderboard():
    exp = experiment(rankers=list("abc"))
    records = searches(exp, range(900), by_strength(a=1, b=9, c=9))
    report = analyze(exp, [replace(each, position=2) if hasattr(each, "position") else each for each in records])
    assert (report.verdict, report.leaderboard) == ("invalid", None)


def test_a_ranker_comes_back_when_the_log_no_longer_beats_it():
    exp = replace(experiment(rankers=list("abc")), retired=["a"])
    records = searches(replace(exp, retired=[]), range(300), lambda a, b: 0.5)
    assert analyze(exp, records).leaderboard.followed_by(exp).retired == []


def test_beside_plain_arms_the_last_duel_goes_on():
    exp = experiment(rankers=list("abc"), arms={"mixed": 9, "a": 1})
    report = analyze(exp, searches(exp, range(2_000), by_strength(a=1, b=4, c=20)))
    assert (report.winner, report.leaderboard.with_status("retired")) == ("c", ["a"])
    assert report.leaderboard.schedule == [pair == ("b", "c") for pair in combinations("abc", 2)]


def test_offline_metrics_do_not_need_the_control():
    exp = replace(experiment(rankers=list("abc"), offline=["P@1"]), retired=["a"])
    report = analyze(exp, searches(exp, range(20), lambda a, b: 0.5), judgments={"q": {"b": 1, "c": 0}})
    assert report.offline.rankers == {"a": {}, "b": {"P@1": 1.0}, "c": {"P@1": 0.0}}


def test_the_final_look_keeps_the_retired_and_retires_nobody():
    exp = experiment(rankers=list("abcd"), end={"impressions": 2_400, "wait": 10})
    records = searches(exp, range(2_500), by_strength(a=1, b=1, c=9, d=9))
    report = analyze(replace(exp, retired=["a"]), records)
    assert (report.look, report.verdict, report.between) == ("final", "inconclusive", ("c", "d"))
    assert (report.leaderboard.with_status("retired"), report.leaderboard.with_status("beaten")) == (["a"], ["b"])
    assert list(report.to_frame("leaderboard").ranker) == report.standing


def test_the_traffic_still_needed_does_not_wait_for_pairs_that_have_stopped_meeting():
    exp = replace(experiment(rankers=list("abcd")), schedule=[1, 1, 1, 1, 1, 0])
    chance = by_strength(a=10, b=12, c=1, d=1)
    early = analyze(exp, searches(exp, range(2_500), chance))
    assert (early.verdict, early.pairs[-1].units, len(early.leaderboard.with_status("retired"))) == ("undecided", 0, 2)
    assert 200 < early.remaining.impressions < 50_000
