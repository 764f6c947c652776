"""The studies of look-alikes and of delays: their short cuts against the report, and their findings on a sliver."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from interleave.analysis import analyze
from interleave.analysis.verdict.judging import decide, pair_winner
from interleave.experiment.definition import DAY
from interleave.mixing.coins import SeededCoins
from simulations import delays, drafting, lookalikes, pools
from tests.traffic import START, event, experiment, impression


def turns_of(page, rankers, length):
    coins, turns = SeededCoins(page.id.removesuffix("-0").encode()), []
    while len(turns) < length:
        waiting = list(range(rankers))
        if rankers == 2:
            turns += waiting[:: -1 if coins.flip() else 1]
        else:
            turns += [waiting.pop(coins.pick([1] * left)) for left in range(rankers, 0, -1)]
    return turns[:length]


@pytest.mark.parametrize(
    ("design", "method"), [("duels", "team_draft"), ("multileave", "team_draft"), ("multileave", "pairwise_preference")]
)
def test_pools_give_the_reports_figures_and_calls(design, method):
    world = lookalikes.World("", [(2, 0.45, 0.95), (1, 0.3, 0), (1, 0.1, 0)], length=7, method=method)
    exp, rng, searches = world.experiment(design), np.random.default_rng(0), 2_000
    chances, rankings = world.searches(searches, rng)
    served = [impression(exp, f"u{n}", lists) for n, lists in enumerate(rankings.tolist())]
    logged, pages = [each[0] for each in served], np.array([each[1] for each in served])
    clicks = world.user(np.take_along_axis(chances, pages, 1), rng)
    report = analyze(exp, logged + [event(logged[n], str(pages[n, at])) for n, at in zip(*clicks.nonzero())])

    if method == "team_draft":
        met = np.array([(each.baseline, each.challenger) if exp.dueling else range(4) for each in logged])
        rankings = np.take_along_axis(rankings, met[..., None], 1)
        turns = np.array([turns_of(each, met.shape[1], world.length) for each in logged])
        assert (drafting.draft(rankings, turns) == pages).all()
        credits = drafting.credits(rankings, turns, pages, clicks)
        if exp.dueling:
            credits = credits * (met[:, None] == np.array(exp.pairs)).all(axis=2, keepdims=True)
    else:
        positions = [(row.nonzero()[0] + 1).tolist() for row in clicks]
        credits = np.array([pools.page_credits(exp, each.mix(exp), at) for each, at in zip(logged, positions)])

    pool = pools.as_pool(credits)
    (_, plain), (_, allowed) = (next(pools.watch(exp, pool, np.array([len(pool)]), allow)) for allow in (False, True))
    names = dict(enumerate(exp.rankers))
    for pair, found in zip(exp.pairs, report.pairs):
        assert found.interval == pytest.approx(plain[pair].interval)
        assert found.winner == names.get(pair_winner(pair, allowed[pair]))
    assert report.winner == names.get(decide(exp, allowed).winner)
    assert (allowed != plain) == exp.multileaved


def test_look_alikes_lose_only_without_the_allowance_and_the_best_is_found():
    rng, sizes = np.random.default_rng(0), {"pool": 30_000, "searches": 20_000, "runs": 10}
    wrong = lookalikes.study(lookalikes.WORLDS[1], rng, **sizes)[..., 0].mean(axis=1)
    assert wrong.tolist() == [0, 0, pytest.approx(1, abs=0.2)]
    needed = np.median(lookalikes.study(lookalikes.WORLDS[7], rng, **sizes)[..., 2], axis=1)
    assert needed[1] <= 1.25 * needed[2] < 20_000


def test_counting_purchases_gives_the_reports_figures():
    world = replace(delays.WORLDS[5], window=DAY / 2)
    exp = experiment(metrics=[{"event": "purchase", "window": world.window}], credit="paired")
    shown, delay, credit = delays.purchases(world, np.array([0.5, 0.4]), 4_000, np.random.default_rng(0))
    records = []
    for n, (time, wait, side) in enumerate(zip((START + shown).tolist(), delay.tolist(), credit)):
        page, item = impression(exp, f"u{n}", ["ab", "yz"], time=time)[0], "y" if side > 0 else "a"
        records += [page, event(page, item, time), event(None, item, time + wait, type="purchase", unit=page.unit)]
    looks = np.array([0.2501, 0.7501, 1.2501]) * DAY
    readings = delays.readings(world, looks, shown, delay, credit)
    for number, look in enumerate((START + looks).tolist()):
        (metric,) = analyze(exp, [record for record in records if record.time <= look], as_of=look).metrics
        for found, sums in zip((metric, metric.provisional), readings):
            expected = type(sums)(*(field[number] for field in msgspec.structs.astuple(sums))).preference()
            assert (found.units, found.interval) == (expected.units, pytest.approx(expected.interval))


def test_the_quicker_ranker_wins_only_where_unsettled_purchases_count():
    settled, so_far = delays.study(delays.WORLDS[0], np.random.default_rng(0), runs=10)
    assert (settled[:, 0].mean(), so_far[:, 0].mean()) == (0, 1)
    assert 7 < settled[:, 1].max() < 14
