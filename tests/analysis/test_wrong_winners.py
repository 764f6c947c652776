"""Two worlds in which a plain count names the worse ranker: look-alikes on one page, and purchases yet to come."""

import numpy as np
import pytest

from interleave.analysis import analyze
from interleave.experiment.definition import DAY
from tests.traffic import START, event, experiment, impression, traffic

COPIES = ["copy1", "copy2", "copy3"]


def shop(exp, scores, searches, seed):
    """Each search has 40 items of its own. `scores` gives each ranker's from their click chances."""
    rng, records = np.random.default_rng(seed), []
    for n in range(searches):
        chances = rng.choice([0.05, 0.25, 0.5, 0.8], 40, p=[0.6, 0.22, 0.12, 0.06])
        rankings = np.argsort(-scores(chances, rng))[:, :10].tolist()
        page, items = impression(exp, f"u{n}", rankings, seed, START + n)
        clicked = np.flatnonzero(rng.random(10) < chances[items] / np.arange(1, 11)).tolist()
        records += [page, *(event(page, str(items[at]), position=at + 1) for at in clicked)]
    return records


def control_and_better_copies(chances, rng):
    shared = chances + rng.normal(0, 0.28, 40)
    return np.array([chances + rng.normal(0, 0.30, 40), *(shared + rng.normal(0, 0.03, (3, 40)))])


@pytest.mark.parametrize("seed", range(3))
def test_the_control_never_beats_better_near_copies_on_one_page(seed):
    exp = experiment(rankers=["old", *COPIES], design="multileave")
    report = analyze(exp, shop(exp, control_and_better_copies, 20_000, seed))
    assert any(pair.interval[1] < 0.5 for pair in report.pairs[:3])  # the count does favour it
    assert (report.verdict, report.winner, report.beaten) == ("undecided", None, [])
    assert {pair.winner for pair in report.pairs} == {None}
    assert [(finding.check, finding.voids) for finding in report.health] == [("crowding", False)]
    assert "resemble copy" in report.summary
    assert "duels" in report.next_step
    assert report.remaining is None


def test_by_default_near_copies_meet_the_control_alone_and_lead():
    exp = experiment(rankers=["old", *COPIES])
    report = analyze(exp, shop(exp, control_and_better_copies, 20_000, 0))
    assert (report.winner, report.health) == (None, [])
    assert "old" not in {pair.winner for pair in report.pairs}
    assert np.mean([pair.preference for pair in report.pairs[:3]]) > 0.5


@pytest.mark.parametrize("design", ["duels", "multileave"])
@pytest.mark.parametrize("best", [0, 2])
def test_the_best_of_unrelated_rankers_wins(design, best):
    exp = experiment(rankers=list("abcd"), design=design)
    noise = np.where(np.arange(4) == best, 0.15, 0.35)[:, None]
    report = analyze(exp, shop(exp, lambda chances, rng: chances + rng.normal(0, noise, (4, 40)), 4_000, 0))
    assert (report.winner, report.health) == ("abcd"[best], [])


@pytest.mark.parametrize(("alike", "verdict", "checks"), [(True, "undecided", ["crowding"]), (False, "equivalent", [])])
def test_look_alikes_could_hide_a_difference_too(alike, verdict, checks):
    def rankings(rng):
        x, y, z = (rng.sample("abcdefghijkl", 6) for _ in range(3))
        return [x, [x[1], x[0], *x[2:]] if alike else y, z]

    exp = experiment(rankers=list("xyz"), design="multileave", margin=0.15)
    report = analyze(exp, traffic(exp, 3_000, rankings=rankings))
    assert (report.verdict, [finding.check for finding in report.health]) == (verdict, checks)


def test_offline_metrics_of_duels_belong_to_the_right_rankers():
    exp = experiment(rankers=list("xyz"), offline=["P@2"])
    records = traffic(exp, 200, rankings=lambda _: ["abcdef", "fedcba", "afbcde"])
    report = analyze(exp, records, judgments={f"q{n}": {"a": 1, "b": 1} for n in range(7)})
    assert {name: each["P@2"] for name, each in report.offline.rankers.items()} == {"x": 1, "y": 0, "z": 0.5}


def test_quicker_purchases_do_not_win():
    """Clicks are equal. 24% of old's buy, after 2 days on average; 20% of new's, after an hour."""
    exp, rng, records = experiment(metrics=[{"event": "purchase"}]), np.random.default_rng(0), []
    for n in range(3_000 * 16):
        page, items = impression(exp, f"u{n}", ["ab", "yz"], time=START + n * DAY / 3_000)
        for item in (item for item in items if rng.random() < 0.5):
            buys, delay = (0.24, 2 * DAY) if item in "ab" else (0.20, 3_600)
            records.append(event(page, item))
            if rng.random() < buys:
                records.append(
                    event(None, item, page.time + 5 + rng.exponential(delay), type="purchase", unit=page.unit)
                )
        records.append(page)

    def on_day(day):
        return analyze(exp, [record for record in records if record.time <= START + day * DAY])

    for report in map(on_day, (0.5, 2, 5)):
        assert (report.verdict, report.beaten) == ("undecided", [])
        assert report.metrics[0].provisional.preference > 0.5
    assert on_day(7.5).winner != "new"
    assert on_day(16).winner == "old"
