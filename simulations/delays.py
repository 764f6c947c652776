"""Wrong winners where purchases come sooner after one ranker's clicks than after the other's.

    python -m simulations.delays

Each search is a new user's, and has one click, on either ranker's item with equal chances.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from interleave.experiment.definition import DAY
from interleave.stats import Sums, boundary
from interleave.stats.units import credit_sides, unit_terms
from simulations.output import print_table
from simulations.watching import Floats, first_call

HOUR = DAY / 24
PER_DAY = 3_000
DAYS = 28
RUNS = 300
POWER = 0.8

Delay = Callable[[int, Generator], Floats]


def exponential(mean: float) -> Delay:
    return lambda count, rng: rng.exponential(mean, count)


def lognormal(median: float) -> Delay:
    return lambda count, rng: median * rng.lognormal(0, 2, count)


def pareto(median: float) -> Delay:
    """Its mean is infinite."""
    return lambda count, rng: median * rng.pareto(1, count)


def late_wave(count: int, rng: Generator) -> Floats:
    """Nothing for days, which looks like the end."""
    return rng.exponential(HOUR, count) + 5 * DAY * (rng.random(count) < 0.3)


@dataclass(frozen=True)
class World:
    """`buys` are the shares of A's and B's clicks that buy within the window. Purchases after it come on top."""

    name: str
    delays: tuple[Delay, Delay]
    buys: tuple[float, float]
    window: float = 7 * DAY

    def ever_buys(self) -> Floats:
        rng = np.random.default_rng(0)
        return np.divide(self.buys, [np.mean(delay(4_000_000, rng) <= self.window) for delay in self.delays])


def purchases(world: World, ever: Floats, searches: int, rng: Generator) -> tuple[Floats, Floats, Floats]:
    """For each purchase: when its page was shown, its delay, and its credit of -1 for A or 1 for B."""
    side = rng.integers(2, size=searches)
    bought = np.flatnonzero(rng.random(searches) < ever[side])
    delay = np.choose(side[bought], [each(len(bought), rng) for each in world.delays])
    return bought * DAY / PER_DAY, delay, 2.0 * side[bought] - 1


def sums_at(looks: Floats, counted_from: Floats, credit: Floats) -> Sums:
    """Each field has an entry for each look."""
    a, b = (np.searchsorted(np.sort(counted_from[side]), looks, "right") for side in (credit < 0, credit > 0))
    terms = unit_terms(*credit_sides(np.array([-1.0, 1.0])))  # of a unit that votes for A, and of one for B
    return Sums(*(a * of_a + b * of_b for of_a, of_b in terms))


def readings(world: World, looks: Floats, shown: Floats, delay: Floats, credit: Floats) -> tuple[Sums, Sums]:
    """Of the settled impressions, as the verdict counts them, and of all purchases so far."""
    inside = delay <= world.window
    settled, so_far = (sums_at(looks, (shown + wait)[inside], credit[inside]) for wait in (world.window, delay))
    return settled, so_far


def study(world: World, rng: Generator, runs: int = RUNS) -> Floats:
    """[reading, run, result]: whether the first winner is wrong, and the days until a right one. A look an hour."""
    looks, ever = np.arange(1, DAYS * 24 + 1) * HOUR, world.ever_buys()
    better, results = np.sign(world.buys[1] - world.buys[0]), np.zeros((2, runs, 2))
    for run in range(runs):
        for reading, sums in enumerate(readings(world, looks, *purchases(world, ever, DAYS * PER_DAY, rng))):
            called = sums.z_squared(0.5) > boundary(np.maximum(sums.units, 1), 0.05)
            look, winner = first_call(np.sign(2 * sums.for_b - sums.total) * called)
            results[reading, run] = winner not in (0, better), looks[look] / DAY if winner == better != 0 else np.inf
    return results


SLOW, QUICK = exponential(2 * DAY), exponential(HOUR)
WORLDS = [
    World("2 days; 1 hour", (SLOW, QUICK), (0.233, 0.2)),
    World("1 hour; 2 days", (QUICK, SLOW), (0.2, 0.233)),
    World("2 days; 1 hour", (SLOW, QUICK), (0.2, 0.2)),
    World("2 days; 1 hour", (SLOW, QUICK), (0.2, 0.233)),
    World("log-normal, 2 hours; 1 day", (lognormal(2 * HOUR), lognormal(DAY)), (0.2, 0.2)),
    World("Pareto, 1 day; 1 hour", (pareto(DAY), pareto(HOUR)), (0.22, 0.2)),
    World("Pareto, 1 hour; 1 day", (pareto(HOUR), pareto(DAY)), (0.2, 0.2)),
    World("1 hour; 30% after 5 days", (QUICK, late_wave), (0.2, 0.22)),
    World("log-normal, 20 minutes; 1 minute", (lognormal(1_200), lognormal(60)), (0.233, 0.2), 2 * HOUR),
]


def rows() -> Iterator[list[str]]:
    for seed, world in enumerate(WORLDS):
        results = study(world, np.random.default_rng(seed))
        days = np.quantile(results[0, :, 1], POWER, method="higher")
        found = "" if world.buys[0] == world.buys[1] else f"{days:.1f}"
        buys = "; ".join(f"{each:.1%}" for each in world.buys)
        yield [
            world.name,
            buys,
            f"{world.window / HOUR:g} h",
            *(f"{each:.1%}" for each in results[:, :, 0].mean(1)),
            found,
        ]


if __name__ == "__main__":
    print_table(["delays of A; B", "clicks that buy", "window", "wrong: settled", "wrong: all so far", "days"], rows())
