"""Wrong winners among rankers that resemble each other, and the traffic that finds the right one.

python -m simulations.lookalikes
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.random import Generator

import interleave
from interleave.analysis.verdict.judging import decide, pair_winner
from interleave.experiment.definition import Experiment, create, define
from simulations import drafting
from simulations.output import print_table
from simulations.pools import BLOCK, as_pool, page_credits, watch
from simulations.watching import Floats, Ints

ITEMS = 40
STEP = 10_000
RUNS = 200
SEARCHES = 100_000
POOL = 300_000
LOOKS = 100
POWER = 0.8


def shop(searches: int, rng: Generator) -> Floats:
    return rng.choice([0.05, 0.25, 0.5, 0.8], (searches, ITEMS), p=[0.6, 0.22, 0.12, 0.06])


def one_answer(searches: int, rng: Generator) -> Floats:
    return np.broadcast_to([0.9, 0.2, *[0.02] * (ITEMS - 2)], (searches, ITEMS))


def by_rank(chances: Floats, rng: Generator) -> np.ndarray:
    return rng.random(chances.shape) < chances / np.arange(1, chances.shape[1] + 1)


def patient(chances: Floats, rng: Generator) -> np.ndarray:
    return rng.random(chances.shape) < chances * 0.9 ** np.arange(chances.shape[1])


def cascade(chances: Floats, rng: Generator) -> np.ndarray:
    """A click satisfies with the item's chance, and a satisfied user leaves."""
    clicks = patient(chances, rng)
    satisfied = clicks & (rng.random(chances.shape) < chances)
    return clicks & (satisfied.cumsum(axis=1) == satisfied)


@dataclass(frozen=True)
class World:
    """A ranker's score is an item's click chance plus normal noise, so the less noise, the better the ranker.

    A cluster is (its rankers, the noise of each, the part of that noise's variance that they share).
    """

    name: str
    clusters: list[tuple[int, float, float]]
    items: Callable[[int, Generator], Floats] = shop
    user: Callable[[Floats, Generator], np.ndarray] = by_rank
    length: int = 10
    method: str = "team_draft"

    @property
    def noise(self) -> list[float]:
        return [noise for size, noise, _ in self.clusters for _ in range(size)]

    def experiment(self, design: str) -> Experiment:
        rankers = [f"r{at}" for at in range(len(self.noise))]
        return create(define(name="study", rankers=rankers, design=design, method=self.method, salt="study"))

    def searches(self, count: int, rng: Generator) -> tuple[Floats, Ints]:
        """Click chances [search, item] and rankings [search, ranker, rank]."""
        chances, errors = self.items(count, rng), []
        for size, noise, shared in self.clusters:
            common, own = np.split(noise * rng.standard_normal((count, 1 + size, ITEMS), np.float32), [1], axis=1)
            errors.append(np.sqrt(shared) * common + np.sqrt(1 - shared) * own)
        scores = chances[:, None] + np.concatenate(errors, axis=1)
        return chances, np.argsort(-scores)[:, :, : self.length]

    def drafted(self, chances: Floats, rankings: Ints, rng: Generator) -> Floats:
        turns = drafting.random_turns(*rankings.shape, rng)
        page = drafting.draft(rankings, turns)
        return drafting.credits(rankings, turns, page, self.user(np.take_along_axis(chances, page, 1), rng))

    def duels(self, chances: Floats, rankings: Ints, rng: Generator) -> Floats:
        pairs, rows = np.array(list(combinations(range(len(self.noise)), 2))), np.arange(len(chances))
        met = rng.integers(len(pairs), size=len(rows))
        credits = np.zeros((len(rows), len(pairs), 2))
        credits[rows, met] = self.drafted(chances, rankings[rows[:, None], pairs[met]], rng)[:, 0]
        return credits

    def multileave(self, chances: Floats, rankings: Ints, rng: Generator) -> Floats:
        if self.method == "team_draft":
            return self.drafted(chances, rankings, rng)
        experiment = self.experiment("multileave")
        pages = [
            interleave.mix(dict(zip(experiment.rankers, lists)), self.method, seed=seed)
            for lists, seed in zip(rankings.tolist(), rng.integers(2**62, size=len(rankings)).tolist())
        ]
        clicks = self.user(np.take_along_axis(chances, np.array([page.items for page in pages]), 1), rng)
        return np.array(
            [page_credits(experiment, page, (row.nonzero()[0] + 1).tolist()) for page, row in zip(pages, clicks)]
        )

    def pools(self, size: int, rng: Generator) -> dict[str, Floats]:
        designs = {"multileave": self.multileave} | ({"duels": self.duels} if self.method == "team_draft" else {})
        parts: dict[str, list[Floats]] = {design: [] for design in designs}
        for start in range(0, size, STEP):
            searches = self.searches(min(STEP, size - start), rng)
            for design, credit in designs.items():
                parts[design].append(as_pool(credit(*searches, rng)))
        return {design: np.concatenate(each) for design, each in parts.items()}


WORLDS = [
    World("1 worse; 3 near-copies", [(1, 0.30, 0), (3, 0.28, 0.99)]),
    World("2 exact copies; 1 equal", [(2, 0.3, 1), (1, 0.3, 0)]),
    World("1 equal; 7 near-copies", [(1, 0.3, 0), (7, 0.3, 0.99)]),
    World("2 worse look-alikes; 4 look-alikes", [(2, 0.31, 0.9), (4, 0.3, 0.9)], user=patient, length=20),
    World("1, 2 and 4 loose look-alikes, equal", [(1, 0.3, 0), (2, 0.3, 0.6), (4, 0.3, 0.6)], one_answer, cascade),
    World("3 faint look-alikes; 1 equal", [(3, 0.3, 0.25), (1, 0.3, 0)], one_answer, patient, 4),
    World("3 loose look-alikes; 1 equal", [(3, 0.3, 0.6), (1, 0.3, 0)], one_answer, method="pairwise_preference"),
    World("3 unrelated; 1 better", [(3, 0.3, 0), (1, 0.24, 0)]),
    World("7 unrelated; 1 better", [(7, 0.3, 0), (1, 0.22, 0)]),
    World("4 unrelated; 1 better", [(4, 0.3, 0), (1, 0.26, 0)], one_answer, cascade, 5),
    World("3 near-copies; 1 better", [(3, 0.3, 0.99), (1, 0.22, 0)]),
    World("2 near-copies; 1 far better", [(2, 0.4, 0.99), (1, 0.2, 0)], one_answer),
]


def outcome(world: World, experiment: Experiment, blocks: Floats, looks: Ints, allow: bool) -> tuple[bool, bool, float]:
    """Whether any look names a wrong winner, or calls a pair wrongly, and the searches until the right winner."""
    noise, wrong_pair = world.noise, False
    for searches, preferences in watch(experiment, blocks, looks, allow):
        calls = [(pair_winner(pair, each), sum(pair)) for pair, each in preferences.items()]
        wrong_pair |= any(noise[won] >= noise[both - won] for won, both in calls if won is not None)
        if (winner := decide(experiment, preferences).winner) is not None:
            right = noise[winner] == min(noise) and noise.count(min(noise)) == 1
            return not right, wrong_pair, searches if right else np.inf
    return False, wrong_pair, np.inf


def study(world: World, rng: Generator, pool: int = POOL, searches: int = SEARCHES, runs: int = RUNS) -> Floats:
    """[reading, run, result of `outcome`], for duels, a multileave, and a multileave with no allowance."""
    pools = world.pools(pool, rng)
    looks = np.linspace(0, searches // BLOCK, LOOKS + 1)[1:].astype(int)
    results = np.full((3, runs, 3), np.nan)
    for reading, (design, allow) in enumerate([("duels", True), ("multileave", True), ("multileave", False)]):
        if design in pools:
            experiment, order = world.experiment(design), np.random.default_rng(0)
            for run in range(runs):
                blocks = pools[design][order.permutation(len(pools[design]))[: looks[-1]]]
                results[reading, run] = outcome(world, experiment, blocks, looks, allow)
    return results


def rows() -> Iterator[list[str]]:
    for seed, world in enumerate(WORLDS):
        # Only team draft has a short cut, so another method gets a smaller pool.
        results = study(world, np.random.default_rng(seed), POOL if world.method == "team_draft" else 120_000)
        wrong = [
            "" if np.isnan(each[0, 0]) else "{:.1%} ({:.1%})".format(*each[:, :2].mean(axis=0)) for each in results
        ]
        needed = np.quantile(results[:, :, 2], POWER, axis=1, method="higher")
        has_best = world.noise.count(min(world.noise)) == 1
        found = [f"{each:,.0f}" if each < np.inf else "not found" if has_best else "" for each in needed]
        setting = f"{world.items.__name__}, {world.user.__name__}, {world.length}, {world.method}"
        yield [world.name, setting, *wrong, *found]


if __name__ == "__main__":
    readings = ["duels", "multileave", "no allowance"]
    print_table(
        ["rankers", "setting", *(f"{what}: {each}" for what in ("wrong", "searches") for each in readings)], rows()
    )
