import pytest

from interleave.analysis import analyze
from interleave.analysis.verdict.judging import decide
from interleave.records.record_types import Event, Impression
from interleave.stats import Preference
from tests.traffic import START, event, experiment, impression, traffic

LIKES_NEW = {"f": 0.8, "e": 0.6}


def report_of(searches, attraction=None, fields=None, by=None, judgments=None, **options):
    exp = experiment(**fields or {})
    return analyze(exp, traffic(exp, searches, attraction, **options), by=by, judgments=judgments)


def test_an_empty_log_is_undecided():
    report = report_of(0)
    assert (report.verdict, report.preference, report.interval, report.p_value, report.health) == (
        "undecided",
        0.5,
        (0, 1),
        1,
        [],
    )
    assert "no impressions yet" in str(report)


@pytest.mark.parametrize(("attraction", "winner"), [(LIKES_NEW, "new"), ({"a": 0.8}, "old")])
def test_the_preferred_ranker_wins(attraction, winner):
    report = report_of(600, attraction)
    assert (report.verdict, report.winner, report.health, report.contested_share) == ("winner", winner, [], 1)
    assert report.summary.startswith(f"{winner} is preferred: ")
    assert (len(report.queries[winner]), report.beaten) == (5, list({"old", "new"} - {winner}))


def test_blind_clicks_end_as_equivalent_within_the_margin():
    assert report_of(4000).verdict == "undecided"
    assert report_of(4000, fields={"margin": 0.06}).verdict == "equivalent"


def test_no_verdict_before_min_days():
    early = report_of(600, LIKES_NEW, {"min_days": 7})
    assert (early.verdict, early.winner, early.beaten, early.pairs[0].winner) == ("undecided", None, [], None)
    assert early.remaining.days == pytest.approx(7 - 599 / 1440)
    assert report_of(600, LIKES_NEW, {"min_days": 7}, spacing=1100).winner == "new"


def test_the_traffic_still_needed_is_about_what_a_verdict_then_takes():
    early = report_of(150, {"f": 0.6, "a": 0.4})
    total = 150 + early.remaining.impressions
    assert early.verdict == "undecided"
    assert early.remaining.days == pytest.approx(early.remaining.impressions / 1440, rel=0.05)
    assert report_of(2 * total, {"f": 0.6, "a": 0.4}).winner == "new"


def test_segments_and_days_share_the_error_rate():
    exp = experiment()
    records = traffic(exp, 3000, {"f": 0.5, "a": 0.3})
    report = analyze(exp, records, by="device")
    phones = [each for each in records if isinstance(each, Event) or each.context["device"] == "phone"]
    alone = analyze(experiment(alpha=0.025), phones)
    assert {each.label: each.interval for each in report.segments}["phone"] == pytest.approx(alone.interval)
    assert [day.label for day in report.days] == ["2023-11-14", "2023-11-15", "2023-11-16", "2023-11-17"]
    assert report.context_keys == ["device"]


def test_a_ranker_that_fails_on_hard_queries_does_not_win():
    """The rankers are equally good on average: the new one is a little better wherever it answers at all."""
    report = report_of(
        3000, {"f": 0.5, "a": 0.35}, rankings=lambda rng: ["abcdef", None if rng.random() < 0.3 else "fedcba"]
    )
    assert report.interval[0] > 0.5
    assert (report.verdict, report.winner, report.beaten) == ("invalid", None, [])
    assert [(each.check, each.voids) for each in report.health] == [("coverage", True), ("ranker_failures", False)]
    assert report.supply["new"].failure_rate == pytest.approx(0.3, abs=0.03)


def test_a_clear_win_survives_a_few_failures():
    report = report_of(1500, LIKES_NEW, rankings=lambda rng: ["abcdef", None if rng.random() < 0.03 else "fedcba"])
    assert (report.winner, [each.check for each in report.health]) == ("new", ["ranker_failures"])


def test_a_ranker_that_is_often_empty_is_not_equivalent():
    report = report_of(
        6000, fields={"margin": 0.06}, rankings=lambda rng: ["abcdef", "" if rng.random() < 0.3 else "fedcba"]
    )
    assert report.verdict == "invalid"
    assert report.supply["new"].empty == pytest.approx(1800, abs=120)


@pytest.mark.parametrize("design", ["multileave", "challengers"])
def test_many_rankers_have_a_winner_only_once_one_beats_all(design):
    fields = {"rankers": ["a", "b", "c", "d"], "design": design}
    clear = report_of(3000, LIKES_NEW, fields, rankings=lambda rng: ["aebfcd", "abcdef", "fedcba", "cbadef"])
    twins = report_of(3000, LIKES_NEW, fields, rankings=lambda rng: ["abcdef", "fedcba", "fedcba", "cbadef"])
    assert (clear.winner, clear.between) == ("c", ("a", "c"))
    assert (twins.verdict, twins.beaten) == ("undecided", ["a", "d"] if design == "multileave" else ["a"])
    assert "Already beaten: a" in str(twins)


def test_plain_arms_compare_metrics_and_guardrails():
    exp = experiment(arms={"mixed": 2, "old": 1, "new": 1}, guardrails=[{"event": "complaint"}])
    records = traffic(exp, 4000, LIKES_NEW)
    pages = [each for each in records if isinstance(each, Impression)]
    records += [event(unit=page.unit, type="complaint", time=page.time + 1) for page in pages if page.arm == "new"][::2]
    records += [event(unit=page.unit, type="complaint", time=START - 1) for page in pages[:500]]
    report = analyze(exp, records)
    found = {(each.event, each.arm): each for each in report.arms.comparisons}
    lift = sum(LIKES_NEW.get(item, 0.1) * (1 / (6 - n) - 1 / (n + 1)) for n, item in enumerate("abcdef"))
    assert found["click", "new"].interval[0] < lift < found["click", "new"].interval[1]
    assert found["click", "new"].interval[0] > 0
    assert (found["complaint", "new"].mean, found["complaint", "mixed"].mean) == (pytest.approx(0.5, abs=0.01), 0)
    assert (report.health, report.winner) == ([], "new")
    assert report.metrics[0].units < report.arms.units["mixed"]

    lossy = analyze(exp, [page for page in pages if page.arm != "old"])
    assert ([each.check for each in lossy.health], lossy.arms.comparisons) == (["sample_ratio"], [])


def test_offline_metrics_come_from_the_logged_rankings():
    judgments = {"q1": {"f": 1}, "q2": {"f": 1}, "never asked": {"a": 1}}
    offline = report_of(700, LIKES_NEW, {"offline": ["RR", "Jaccard@3"]}, judgments=judgments).offline
    assert offline.rankers == {"old": {"RR": pytest.approx(1 / 6)}, "new": {"RR": 1}}
    assert (offline.between, offline.judged_queries) == ({"new": {"Jaccard@3": 0}}, 2)
    assert offline.judged_traffic == pytest.approx(2 / 7)
    assert offline.agreement.startswith("Offline and online agree")
    assert "disagree" in report_of(700, LIKES_NEW, judgments={"q1": {"a": 1}}).offline.agreement


def test_a_cutoff_deeper_than_was_logged_is_not_scored():
    offline = report_of(50, fields={"offline": ["P@3", "P@5"]}, judgments={"q1": {"f": 1}}, length=3).offline
    assert list(offline.rankers["new"]) == ["P@3"]
    assert "P@5 has no value" in offline.notes[0]


def test_users_text_cannot_steer_a_terminal():
    assert "\x1b" not in str(report_of(20, fields={"rankers": ["\x1b[2Jold", "new"]}))


def test_one_wrong_clock_does_not_age_an_experiment():
    exp = experiment(min_days=7)
    report = analyze(exp, [*traffic(exp, 600, LIKES_NEW), impression(exp, "lost in time", ["a", "b"], time=0)[0]])
    assert (report.verdict, report.days_run) == ("undecided", pytest.approx(599 / 1440))


def test_plug_in_methods_are_counted_as_they_are_shown():
    deep = report_of(100, fields={"method": "probabilistic"}, rankings=lambda rng: ["abcdef", "fedc"], length=3)
    many = report_of(
        20, fields={"method": "pairwise_preference", "rankers": list("xyz")}, rankings=lambda rng: ["abc", "bca", "cab"]
    )
    assert (deep.supply["new"].short, many.contested_share > 0.5) == (0, True)


def test_challengers_that_both_beat_the_control_are_not_ordered():
    """The small change always helps, and so gets the higher share; the large one earns far more."""
    fields = {"rankers": ["old", "small", "large"], "design": "challengers"}
    attraction = {"a": 0, "b": 0.6, "c": 0.3, "e": 0.9, "f": 1}
    report = report_of(5000, attraction, fields, rankings=lambda rng: ["abcdef", "bacdef", "fecbda"])
    small, large = report.pairs
    assert small.interval[0] > large.interval[1] > large.interval[0] > 0.5
    assert (report.verdict, report.remaining) == ("undecided", None)
    assert "small and large are each preferred to old" in report.summary


def test_challengers_that_all_win_within_the_margin_are_equivalent():
    exp = experiment(rankers=list("abc"), design="challengers")
    preferences = {(0, 1): Preference(0.503, (0.501, 0.505), 0, 1), (0, 2): Preference(0.507, (0.505, 0.509), 0, 1)}
    assert decide(exp, preferences).verdict == "equivalent"


def test_the_offline_leader_is_the_best_of_all_challengers():
    fields = {"rankers": ["a", "b", "c"], "design": "challengers"}
    rankings = ["abcdef", "fedcba", "cbadef"]
    report = report_of(600, LIKES_NEW, fields, judgments={"q1": {"c": 1}}, rankings=lambda rng: rankings)
    assert (report.between, report.offline.leaders["nDCG@10"]) == (("a", "b"), "c")
