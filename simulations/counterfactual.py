"""Counterfactual pages: their traffic, false winners and lift: python -m simulations.counterfactual FOLDER"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.random import Generator

import interleave
from interleave.analysis.steps.summarising import MOST_SEARCHES
from interleave.simulation import generated_set, query_set
from interleave.simulation.fast import Sampler
from interleave.simulation.moments import click_moments, satisfaction_moments
from interleave.simulation.pages import Pages
from interleave.stats import boundary
from interleave.stats.lift import LiftSums, lift_terms
from interleave.stats.units import numbers_within
from simulations.datasets import LENGTH, DataSet, folder_argument, load
from simulations.output import print_table
from simulations.sensitivity import ab_signals
from simulations.traffic import exact_signals, times_less_traffic, wrong_winners
from simulations.watching import Floats, Ints, Log, even_looks, first_call

SEARCHES = 20_000


class Searches(Struct, frozen=True):
    """In time order. A `side` is 1 on B's page, and `value` is what the search gave, as its `credit` weighs it."""

    units: Ints
    side: Ints
    value: Floats
    credit: Floats


# From the number of searches and B's true lift.
World = Callable[[Generator, int, float], Searches]


def _clicked(rng: Generator, units: Ints, side: Ints, chance: Floats, scale: Floats | float = 1.0) -> Searches:
    """A click falls on one of four slots, where the two rankings are each other's reverse."""
    value = (rng.random(len(units)) < chance) * scale
    slot = rng.choice(4, len(units), p=np.array([12, 6, 4, 3]) / 25)
    return Searches(units, side, value, value * _credits_of_four()[3, 2, 1, 0, side, slot])


@cache
def _credits_of_four() -> Floats:
    """Each slot's credit, by B's four items in order and by the side shown."""
    credit = np.zeros((4, 4, 4, 4, 2, 4))
    for order in permutations(range(4)):
        pages = interleave.mixing.outcomes({"A": range(4), "B": order}, "counterfactual")
        credit[order] = [[interleave.credit(page, [item]) for item in page.items] for _, page in pages]
    return credit


def one_off(rng: Generator, count: int, lift: float) -> Searches:
    side = rng.integers(2, size=count)
    return _clicked(rng, np.arange(count), side, 0.4 * (1 + lift * side))


def returning(rng: Generator, count: int, lift: float, users: int, busy: float, taste: float) -> Searches:
    """Users differ in how `busy` they are, in how readily they click, and in their `taste` for one ranker."""
    activity, side = rng.lognormal(0, busy, users), rng.integers(2, size=count)
    units = rng.choice(users, count, p=activity / activity.sum())
    keen, lean = rng.uniform(0.1, 0.45, users), rng.uniform(-taste, taste, users)
    return _clicked(rng, units, side, keen[units] * (1 + lean[units] * (2 * side - 1)) * (1 + lift * side))


def bot(rng: Generator, count: int, lift: float) -> Searches:
    """One unit sends a fifth of the searches, and clicks on all of B's pages and on none of A's."""
    side, is_bot = rng.integers(2, size=count), rng.random(count) < 0.2
    units = np.where(is_bot, count, np.arange(count))
    return _clicked(rng, units, side, np.where(is_bot, side, 0.4 * (1 + lift * side)))


def lopsided_revenue(rng: Generator, count: int, lift: float) -> Searches:
    """A's orders are 50 times as large as B's, and as much rarer."""
    side = rng.integers(2, size=count)
    values = np.minimum(0.4 * rng.lognormal(0, 1, count), 1) / np.where(side, 50, 1)
    return _clicked(rng, np.arange(count), side, np.where(side, 0.8 * (1 + lift), 0.016), values)


def changed_returns(rng: Generator, count: int, lift: float) -> Searches:
    """A user comes back 9 times in 10 after B's page, and 5 in 10 after A's."""
    units, visits = np.arange(count // 2), []
    times = rng.uniform(0, 30, len(units))
    while len(units):
        side = rng.integers(2, size=len(units))
        visits.append((times, units, side))
        back = rng.random(len(units)) < np.where(side, 0.9, 0.5)
        units, times = units[back], times[back] + rng.exponential(1, back.sum())
    times, units, side = map(np.concatenate, zip(*visits))
    first = np.argsort(times)[:count]
    keen = rng.uniform(0.1, 0.7, count)[units[first]]
    return _clicked(rng, units[first], side[first], keen * (1 + lift * side[first]))


def learning_ranker(rng: Generator, count: int, lift: float) -> Searches:
    """Users repeat one search 10 times and click by position alone. B orders by the user's clicks so far."""
    users = count // 10
    scores, times, visits = rng.random((users, 4)), rng.uniform(0, 30, users), []
    for _ in range(10):
        side, slot = rng.integers(2, size=users), rng.choice(4, users, p=np.array([12, 6, 4, 3]) / 25)
        order = np.argsort(-scores)
        value = (rng.random(users) < 0.8 * (1 + lift * side)).astype(float)
        visits.append((times, np.arange(users), side, value, value * _credits_of_four()[*order.T, side, slot]))
        scores[np.arange(users), np.where(side, order[np.arange(users), slot], slot)] += value
        times = times + rng.exponential(1, users)
    times, *columns = map(np.concatenate, zip(*visits))
    return Searches(*(each[np.argsort(times)] for each in columns))


WORLDS: dict[str, World] = {
    "one-off users": one_off,
    "few returning users": partial(returning, users=100, busy=1, taste=0.2),
    "differing tastes": partial(returning, users=SEARCHES // 20, busy=0, taste=0.9),
    "a bot": bot,
    "lopsided revenue": lopsided_revenue,
    "a ranker that learns": learning_ranker,
    "changed return rates": changed_returns,
}


def names_a_winner(searches: Searches) -> bool:
    credited = searches.value > 0
    log = Log(searches.units[credited], even_looks(int(credited.sum())))
    return first_call(log.sequential(searches.credit[credited]))[1] != 0


def lift_sums(searches: Searches) -> LiftSums:
    """With an entry for each of 100 looks."""
    log = Log(searches.units, even_looks(len(searches.units)))
    counted = numbers_within(searches.units) <= MOST_SEARCHES
    sides = [counted & (searches.side == side) for side in (0, 1)]
    columns = (log.so_far(each) for side in sides for each in (searches.value * side, side))
    return LiftSums.from_totals([log.over_units(each) for each in lift_terms(*columns)])


def misses(sums: LiftSums, lift: float) -> Floats:
    """For each look, whether its interval leaves this lift out. There is none before A has a value."""
    return (sums.value_a > 0) & (sums.z_squared(lift) > boundary(np.maximum(sums.units, 1), 0.05))


def world_row(name: str, runs: int) -> list[str]:
    rng, world = np.random.default_rng(4), WORLDS[name]
    equal, better = [], []
    for _ in range(runs):
        searches = world(rng, SEARCHES, 0.0)
        equal.append((names_a_winner(searches), not misses(lift_sums(searches), 0).any()))
        sums = lift_sums(world(rng, SEARCHES, 0.1))
        better.append((not misses(sums, 0.1).any(), misses(sums, 0).any()))
    return [name, *map("{:.1%}".format, [*np.mean(equal, axis=0), *np.mean(better, axis=0)])]


def traffic_row(data: DataSet) -> list[str]:
    truth = data.truth()
    [ours], [mixed] = (
        exact_signals(data, method, lambda _: ["weighted"]) for method in ("counterfactual", "team_draft")
    )
    on_clicks = ab_signals(data, click_moments)
    return [
        data.name,
        f"{times_less_traffic(mixed, ours, truth):.2f}",
        f"{times_less_traffic(ours, ab_signals(data, satisfaction_moments), truth):.1f}",
        f"{times_less_traffic(ours, on_clicks, truth):.1f}",
        f"{wrong_winners(ours, truth)} and {wrong_winners(mixed, truth)} of {np.count_nonzero(truth)}",
        f"{np.mean(list(covered(data))):.1%}",
    ]


def covered(data: DataSet, pairs: int = 6, runs: int = 10) -> Iterator[bool]:
    """Whether each run's interval holds the exact lift in clicks at every look."""
    rng, clicks = np.random.default_rng(5), data.measured(click_moments)
    for a, b in data.pairs[:: max(1, len(data.pairs) // pairs)]:
        pages = [Pages(query, "counterfactual", LENGTH) for query in data.queries.only(a, b).queries]
        for user, of_a, of_b in zip(data.users, clicks[a], clicks[b]):
            sampler = Sampler(pages, user)
            for _ in range(runs):
                drawn = sampler.sample(SEARCHES, rng)  # a query's first page is A's, and its second B's
                searches = Searches(np.arange(SEARCHES), drawn.page, drawn.clicks.sum(axis=1), drawn.credit)
                yield not misses(lift_sums(searches), of_b.mean / of_a.mean - 1).any()


def held_back(folder: Path) -> Iterator[DataSet]:
    """Sets on which no method or rule was chosen."""
    runs = {file.name.split(".")[1]: file for file in sorted((folder / "robust03").glob("input.*"))}
    noise = {f"noise {size}": size for size in (0.5, 0.6, 0.8, 1.2)}
    sets = {"robust03": query_set(runs, folder / "robust03" / "qrels.txt"), "generated": generated_set(noise, 100, 7)}
    for name, queries in sets.items():
        yield DataSet(name, queries, list(combinations(queries.rankers, 2)))


def main(folder: Path, runs: int = 400) -> None:
    header = ["times the traffic of team draft", "times less than A/B on satisfaction", "on clicks"]
    header += ["wrong winners, and team draft's", "lift always covered"]
    print_table(["", *header], map(traffic_row, [*load(folder), *held_back(folder)]))
    header = ["false winners", "lift of 0 always covered", "lift of 10% always covered", "10% told from 0"]
    print_table(["", *header], (world_row(name, runs) for name in WORLDS))


if __name__ == "__main__":
    main(folder_argument(__doc__))
