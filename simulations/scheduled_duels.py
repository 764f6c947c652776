"""Eight rankers in duels on a schedule: traffic, and wrong results. python -m simulations.scheduled_duels FOLDER

The schedule is the product's own (`interleave.analysis.verdict.contest`). It was tuned on `TUNED_ON` alone.
"""

from collections.abc import Iterator
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import astuple
from numpy.random import Generator

from interleave.analysis.verdict.judging import decide
from interleave.experiment.definition import Experiment, create, define
from interleave.simulation import Query, QuerySet, Shown
from interleave.simulation.scanning import Scan
from interleave.simulation.tournament import Draw, look_at, play
from simulations import drafting, many_rankers, worlds
from simulations.datasets import LENGTH, folder_argument, load
from simulations.lookalikes import STEP, World, cascade, one_answer, patient
from simulations.output import print_table
from simulations.pools import BLOCK, as_pool, watch
from simulations.watching import Floats, Log

RUNS = 100
LOOKS = np.geomspace(1_000, 2_000_000, 80)
POWER = 0.8
SMALL_BLOCK = 10


def ladder(name: str, noises: list[float], **setting: Any) -> World:
    return World(name, [(1, noise, 0) for noise in noises], **setting)


TUNED_ON = [
    ladder("evenly spread", [0.30, 0.22, 0.34, 0.26, 0.42, 0.38, 0.50, 0.46]),
    World("7 unrelated; 1 better", [(7, 0.3, 0), (1, 0.22, 0)]),
]
FRESH = [
    ladder("a close second", [0.3, 0.36, 0.2, 0.42, 0.22, 0.33, 0.5, 0.28]),
    ladder("three close at the top", [0.4, 0.24, 0.35, 0.26, 0.5, 0.27, 0.45, 0.6], user=patient),
    ladder("spread, one answer", [0.35, 0.3, 0.26, 0.4, 0.45, 0.33, 0.5, 0.38], items=one_answer, user=cascade),
    World("7 near-copies; 1 better", [(7, 0.3, 0.99), (1, 0.25, 0)]),
    World("two families; 1 better", [(4, 0.32, 0.8), (3, 0.27, 0.8), (1, 0.23, 0)]),
]
THREE_MORE = {  # beside the five of `many_rankers`
    "letor-lightgbm": ["lambdamart 5", "pairwise 5", "lambdamart + noise 0.5"],
    "letor-mq2008": ["lambdamart 5", "lambdamart + noise 0.5", "pairwise 100"],
    "trec-dl-2019": ["rerank 5", "rerank 20", "colbert"],
}


def experiment(rankers: int = 8, **fields: object) -> Experiment:
    return create(define(name="study", rankers=[f"r{at}" for at in range(rankers)], **fields))


def from_pools(pools: Floats, rng: Generator) -> Draw:
    """Each pair draws whole blocks of searches from its own pool, [pair, block, field of `Sums`]."""
    sums, drawn = np.zeros((len(pools), pools.shape[2])), np.zeros(len(pools), int)

    def draw(searches: Floats) -> Floats:
        blocks = (searches // SMALL_BLOCK).astype(int)
        for pair in np.flatnonzero(blocks > drawn):
            sums[pair] += pools[pair, rng.integers(pools.shape[1], size=blocks[pair] - drawn[pair])].sum(axis=0)
        drawn[:] = blocks
        return sums

    return draw


def pair_pools(credits: list[Floats]) -> Floats:
    return np.array([as_pool(each, SMALL_BLOCK) for each in credits])


def world_pools(world: World, rng: Generator, size: int = 60_000) -> tuple[Floats, Floats]:
    """For each pair of a duel, and three times as many searches for a multileave, which draws all from one pool."""
    pairs, credits = list(combinations(range(len(world.noise)), 2)), []
    for _ in range(size // STEP):
        chances, rankings = world.searches(STEP, rng)
        credits.append([world.drafted(chances, rankings[:, pair], rng)[:, 0, 0] for pair in pairs])
    multileaved = [as_pool(world.drafted(*world.searches(STEP, rng), rng)) for _ in range(3 * size // STEP)]
    return pair_pools(list(np.concatenate(credits, axis=1))), np.concatenate(multileaved)


def data_pools(queries: QuerySet, rng: Generator, size: int = 200_000) -> tuple[Floats, Floats]:
    credits = [many_rankers.pair_credits(queries, *pair, size, rng) for pair in combinations(queries.rankers, 2)]
    each, multileaved = size // len(queries.queries), []
    for query in queries.queries:
        items, numbers = np.unique([query.rankings[name][:LENGTH] for name in queries.rankers], return_inverse=True)
        rankings = np.broadcast_to(numbers.reshape(-1, LENGTH), (each, len(queries.rankers), LENGTH))
        turns = drafting.random_turns(*rankings.shape, rng)
        page = drafting.draft(rankings, turns)
        clicks = Scan.of(many_rankers.USER, Shown.of(query, items[page].tolist())).draw(rng, np.arange(each))
        multileaved.append(drafting.credits(rankings, turns, page, clicks))
    return pair_pools(credits), as_pool(rng.permutation(np.concatenate(multileaved)))


def fills_a_page(query: Query) -> bool:
    """And has few enough items for `drafting`."""
    tops = [ranking[:LENGTH] for ranking in query.rankings.values()]
    return min(map(len, tops)) == LENGTH and len(set().union(*tops)) < 63


def duels(design: Experiment, draw: Draw, best: int) -> tuple[float, bool, bool]:
    """The searches until the best is named, whether another is, and whether the best ever retires."""
    retires = False
    for look in play(design, draw, LOOKS):
        retires |= best in look.retired
        if look.decided:
            right = look.winner == best
            return look.searches if right else np.inf, look.winner is not None and not right, retires
    return np.inf, False, retires


def multileave(pool: Floats, best: int, rng: Generator, allow: bool) -> tuple[float, bool]:
    design, looks = experiment(design="multileave"), (LOOKS // BLOCK).astype(int)
    steps = rng.multinomial(np.diff(looks, prepend=0), np.full(len(pool), 1 / len(pool)))
    for look, preferences in watch(design, np.tensordot(steps, pool, 1), np.arange(1, len(looks) + 1), allow):
        if (outcome := decide(design, preferences)).verdict != "undecided":
            return LOOKS[look // BLOCK - 1] if outcome.winner == best else np.inf, outcome.winner not in (best, None)
    return np.inf, False


def needed(results: Floats) -> str:
    searches, wrong = np.quantile(results[:, 0], POWER, method="higher"), results[:, 1].mean()
    found = f"{float(f'{searches:.2g}'):,.0f}" if searches < np.inf else "not found"
    return f"{found} ({wrong:.0%} wrong)" if wrong else found


def traffic_row(name: str, pools: tuple[Floats, Floats], best: int, rng: Generator, runs: int = RUNS) -> list[str]:
    scheduled, even = (
        np.array([duels(experiment(retire=retire), from_pools(pools[0], rng), best) for _ in range(count)])
        for retire, count in ((True, runs), (False, runs // 4))
    )
    mixed = [np.array([multileave(pools[1], best, rng, allow) for _ in range(runs // 4)]) for allow in (True, False)]
    return [name, *map(needed, (scheduled, even, *mixed)), f"{scheduled[:, 2].mean():.0%}"]


def world_row(number: int) -> list[str]:
    world, rng = (TUNED_ON + FRESH)[number], np.random.default_rng(number)
    return traffic_row(world.name, world_pools(world, rng), int(np.argmin(world.noise)), rng)


def data_rows(folder: Path) -> Iterator[list[str]]:
    for data in load(folder):
        queries = data.queries.only(*many_rankers.FIELDS[data.name], *THREE_MORE[data.name])
        queries, rng = QuerySet(queries.rankers, list(filter(fills_a_page, queries.queries))), np.random.default_rng(0)
        best = np.argmax([many_rankers.clicks_of(queries, name).mean for name in queries.rankers])
        yield traffic_row(data.name, data_pools(queries, rng), int(best), rng)


def from_world(world: worlds.World, edges: list[float], rng: Generator, rows: int = 8_000) -> Draw:
    """Each pair has its own log of that world's traffic, and the schedule says how far it is read."""
    at = np.arange(SMALL_BLOCK - 1, rows, SMALL_BLOCK)
    logs = [world(rng, rows, edge) for edge in edges]
    sums = np.array([np.transpose(astuple(Log(units, at).sums(credits))) for units, credits in logs])
    sums = np.pad(sums, ((0, 0), (1, 0), (0, 0)))
    return lambda searches: sums[np.arange(len(edges)), np.minimum(searches // SMALL_BLOCK, len(at)).astype(int)]


def calibration_row(name: str, runs: int, rng: Generator) -> list[str]:
    """Four equal rankers, and then two equal ones above two that are worse."""
    looks, cells, plain, ending = np.arange(1, 51) * 160, [], experiment(4), experiment(4, end={"days": 14})
    for edges in ([0.0] * 6, [0.0, 0.1, 0.1, 0.1, 0.1, 0.0]):
        results = []
        for _ in range(runs):
            draw = from_world(worlds.WORLDS[name], edges, rng)
            played, early = (list(play(design, draw, looks)) for design in (plain, ending))
            early.append(look_at(ending, early[-1].searches, early[-1].sums, (), (), final=True))
            retires = any(look.retired - ({0, 1} if any(edges) else set()) for look in played)
            results.append([*(any(look.winner is not None for look in each) for each in (played, early)), retires])
        cells += [f"{share:.1%}" for share in np.mean(results, axis=0)]
    return [name, *cells]


if __name__ == "__main__":
    folder = folder_argument(__doc__)
    designs = ["on a schedule", "retire: false", "multileave", "no allowance"]
    print_table(
        ["searches to name the best of 8", *designs, "the best retires"],
        chain(map(world_row, range(len(TUNED_ON + FRESH))), data_rows(folder)),
    )
    print_table(
        [
            "world",
            *(
                f"{field}: {what}"
                for field in ("4 equal", "2 above 2")
                for what in ("a winner", "with an end", "a best retires")
            ),
        ],
        (calibration_row(name, 200, np.random.default_rng(0)) for name in worlds.WORLDS),
    )
