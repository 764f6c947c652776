"""How often the check for a fading preference fires where nothing fades, and where something does.

    python -m simulations.fading

The report's own sums and test are applied every second day, for 28 days.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from interleave.analysis.verdict.fading_check import ALPHA
from interleave.stats.fading import LAST_OF_STAGES, STAGES, cut_totals, fade
from interleave.stats.units import credit_sides, impression_weights, numbers_within
from simulations.output import print_table

DAYS = 28
UNITS = 6_000
CREDITED = 0.4  # of the pages
RUNS = 200


@dataclass(frozen=True)
class World:
    """`preference` gives each page's chance to credit B. With `retries`, a click on A's item brings the user back."""

    preference: Callable[[np.recarray], np.ndarray | float]
    retries: bool = False
    units: int = UNITS


STEADY = {
    "A tie": World(lambda pages: 0.5),
    "A steady 55%": World(lambda pages: 0.55),
    "Users' tastes lie between 25% and 85%": World(lambda pages: 0.25 + 0.6 * pages.taste),
    "Frequent users are indifferent, the others at 60%": World(lambda pages: np.where(pages.frequent, 0.5, 0.6)),
    "Weekdays at 58%, weekends at 46%": World(lambda pages: np.where(pages.day % 7 < 5, 0.58, 0.46)),
    "55%, and users return more after a click on A's item": World(lambda pages: 0.55, retries=True),
    "55%, and two hours at 5%": World(lambda pages: np.where(np.abs(pages.day - 20.5) < 1 / 24, 0.05, 0.55)),
}
FADING = {
    "60% on a unit's first two pages, then 50%": World(lambda pages: np.where(pages.number < 2, 0.6, 0.5)),
    "55% on the first two, then 50%": World(lambda pages: np.where(pages.number < 2, 0.55, 0.5)),
    "The same with 24,000 units": World(lambda pages: np.where(pages.number < 2, 0.55, 0.5), units=4 * UNITS),
    "60% in the first week, then 50%": World(lambda pages: np.where(pages.day < 7, 0.6, 0.5)),
    "From 58% down to 50% over the 28 days": World(lambda pages: 0.58 - 0.08 * pages.day / DAYS),
}


def credits_in(world: World, rng: Generator) -> np.recarray:
    """The pages with credit, by unit and time. A fifth of the units see 12 pages on average, and the others 2."""
    frequent = rng.random(world.units) < 0.2
    sizes = rng.geometric(np.where(frequent, 1 / 12, 1 / 2))
    unit = np.arange(world.units).repeat(sizes)
    number = numbers_within(unit) - 1
    day = np.sort(unit + rng.random(len(unit))) % 1 * DAYS
    columns = [unit, number, day, frequent[unit], rng.random(world.units)[unit], np.zeros(len(unit))]
    pages = np.rec.fromarrays(columns, names="unit,number,day,frequent,taste,credit")
    credit = np.where(rng.random(len(unit)) < world.preference(pages), 1.0, -1.0) * (rng.random(len(unit)) < CREDITED)
    leaves = world.retries & (credit > 0) & (rng.random(len(unit)) < 0.5)
    left_before = leaves.cumsum() - leaves
    pages.credit = credit
    pages = pages[(credit != 0) & (left_before == left_before[sizes.cumsum() - sizes][unit])]
    pages.credit *= impression_weights(pages.unit)
    return pages


def fires(pages: np.recarray) -> bool:
    def found(scale: str, rows: np.recarray, number: np.ndarray) -> bool:
        stage, unit = np.searchsorted(LAST_OF_STAGES, number + 1), np.unique(rows.unit, return_inverse=True)[1]
        sides = np.zeros((2, len(STAGES), unit.max() + 1))
        for side, credit in zip(sides, credit_sides(rows.credit)):
            np.add.at(side, (stage, unit), credit)
        totals = cut_totals(*sides, np.bincount(unit))
        return fade(totals.tolist(), ALPHA / 2, within_units=scale == "exposure") is not None

    so_far = (pages[pages.day < day] for day in range(2, DAYS + 1, 2))
    whole_weeks = (pages[pages.day < day] for day in range(14, DAYS + 1, 7))
    return any(found("exposure", rows, rows.number) for rows in so_far) or any(
        found("week", rows, rows.day.astype(int) // 7) for rows in whole_weeks
    )


def rate(world: World, runs: int, seed: int = 0) -> float:
    rng = np.random.default_rng(seed)
    return sum(fires(credits_in(world, rng)) for _ in range(runs)) / runs


def main() -> None:
    for title, worlds, count in (("False alarms", STEADY, 2 * RUNS), ("Found", FADING, RUNS)):
        print_table(["World", title], ([name, f"{rate(world, count):.2%}"] for name, world in worlds.items()))


if __name__ == "__main__":
    main()
