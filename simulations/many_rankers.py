"""Five rankers: false winners, and the traffic that finds the best. python -m simulations.many_rankers FOLDER

Runs draw blocks of searches from a pool, with replacement.
"""

from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from numpy.random import Generator

import interleave
from interleave.analysis.verdict.judging import Outcome, decide, pair_winner
from interleave.experiment.definition import Experiment, create, define
from interleave.simulation import PositionBased, QuerySet, Shown
from interleave.simulation.fast import Sampler
from interleave.simulation.moments import Measure, click_moments, over_queries
from interleave.simulation.pages import Pages
from interleave.simulation.scanning import Scan
from interleave.simulation.sizing import ab_size
from simulations.datasets import LENGTH, folder_argument, load
from simulations.output import print_table
from simulations.pools import BLOCK, as_pool, page_credits, watch
from simulations.watching import Floats

USER = PositionBased()  # clicks more on a better page, so the best ranker is the one with most clicks
FIELDS = {  # the control, then four challengers
    "letor-lightgbm": ["feature 238", "feature 28", "feature 6", "lambdamart + noise 1", "lambdamart 100"],
    "letor-mq2008": ["lambdamart + noise 1", "feature 5", "feature 21", "pairwise 5", "lambdamart 100"],
    "trec-dl-2019": ["bm25", "blend 0.1", "rerank 10", "blend 0.25", "blend 0.4"],
}
LOOKS = np.unique(np.geomspace(100, 1_000_000, 120).astype(int) // BLOCK)
POWER = 0.8


def experiment(rankers: int, design: str = "duels", alpha: float = 0.05) -> Experiment:
    return create(define(name="study", rankers=list("ABCDE"[:rankers]), design=design, alpha=alpha))


def multileaved_credits(queries: QuerySet, size: int, rng: Generator) -> Floats:
    """[search, pair, rule]"""
    rows, design = [], experiment(len(queries.rankers), "multileave")
    for query in queries.queries:
        rankings = {name: ranking[:LENGTH] for name, ranking in query.rankings.items()}
        seeds = rng.integers(2**60, size=size // len(queries.queries)).tolist()
        pages = [interleave.mix(rankings, length=LENGTH, seed=seed) for seed in seeds]
        clicks = Scan.of(USER, Shown.of(query, [page.items for page in pages])).draw(rng, np.arange(len(pages)))
        rows += [page_credits(design, page, (row.nonzero()[0] + 1).tolist()) for page, row in zip(pages, clicks)]
    return rng.permutation(rows)


def pair_credits(queries: QuerySet, a: str, b: str, size: int, rng: Generator) -> Floats:
    pages = [Pages(query, length=LENGTH) for query in queries.only(a, b).queries]
    return Sampler(pages, USER).sample(size, rng).credit


def split_pool(columns: list[Floats]) -> Floats:
    """Each search serves one of the pairs, in turn, and no third ranker takes anything."""
    credits = np.zeros((len(columns[0]), len(columns), len(columns), 2))
    for pair, column in enumerate(columns):
        credits[:, pair, pair, 0] = column
    return as_pool(credits.reshape(-1, len(columns), 2))


def drawn(pool: Floats, blocks: int, rng: Generator) -> Floats:
    return pool[rng.integers(len(pool), size=blocks)]


def run(design: Experiment, pool: Floats, rng: Generator, allow: bool = True) -> tuple[float, Outcome]:
    for seen, preferences in watch(design, drawn(pool, LOOKS[-1], rng), LOOKS, allow, every=True):
        if (outcome := decide(design, preferences)).verdict != "undecided":
            return seen, outcome
    return np.inf, outcome


def knockout(pools: dict[tuple[int, int], Floats], rng: Generator) -> tuple[float, Outcome]:
    """Four experiments, one after another: each challenger meets the winner so far."""
    design, holder, total = experiment(2, alpha=0.05 / 4), 0, 0.0
    for challenger in range(1, 5):
        seen, outcome = run(design, pools[holder, challenger], rng)
        holder, total = challenger if outcome.winner == 1 else holder, total + seen
    return total, Outcome("winner", holder)


def shuffled(credits: Floats, rng: Generator) -> Floats:
    """A multileave's pool with the rankings dealt to the rankers at random, in every way: the rankers become equal."""
    a, b = np.triu_indices(5, 1)
    chosen = credits[:2_000]
    matrix = np.zeros((len(chosen), 5, 5, 2))
    matrix[:, a, b], matrix[:, b, a] = chosen, -chosen
    dealt = [matrix[:, order[a], order[b]] for order in map(np.array, permutations(range(5)))]
    return as_pool(rng.permutation(np.concatenate(dealt)))


def false_winners(design: Experiment, pool: Floats, runs: int, rng: Generator) -> tuple[float, float]:
    """The shares of runs that ever name a winner, and that ever call any pair, in 100 looks over 20,000 impressions."""
    named = called = 0
    at = np.arange(1, 101) * 200 // BLOCK
    for _ in range(runs):
        looks = [preferences for _, preferences in watch(design, drawn(pool, at[-1], rng), at)]
        named += any(decide(design, look).winner is not None for look in looks)
        called += any(pair_winner(*each) is not None for look in looks for each in look.items())
    return named / runs, called / runs


def traffic(results: list[tuple[float, Outcome]], best: int) -> str:
    """The impressions by which 80% of runs have named the best ranker, and the share that name another."""
    needed = np.quantile([seen if end.winner == best else np.inf for seen, end in results], POWER, method="higher")
    wrong = np.mean([end.winner not in (best, None) for _, end in results])
    found = f"{round(needed, -2):,.0f}" if needed < np.inf else "not found"
    return f"{found} ({wrong:.0%} wrong)" if wrong else found


def clicks_of(queries: QuerySet, ranker: str) -> Measure:
    return over_queries([click_moments(query, ranker, USER, LENGTH) for query in queries.queries])


def compare_designs(queries: QuerySet, multileaved: Floats, runs: int, rng: Generator) -> dict[str, str]:
    names, five, challengers = queries.rankers, experiment(5), experiment(5, "challengers")
    clicks = [clicks_of(queries, name) for name in names]
    best = int(np.argmax([each.mean for each in clicks]))
    credits = {(a, b): pair_credits(queries, names[a], names[b], 200_000, rng) for a, b in five.pairs}
    designs = {
        "duels": (five, split_pool(list(credits.values())), True),
        "multileave": (experiment(5, "multileave"), as_pool(multileaved), True),
        "multileave, with no allowance": (experiment(5, "multileave"), as_pool(multileaved), False),
        "one challenger per unit": (challengers, split_pool([credits[pair] for pair in challengers.pairs]), True),
    }
    found = {
        name: traffic([run(design, pool, rng, allow) for _ in range(runs)], best)
        for name, (design, pool, allow) in designs.items()
    }
    pools = {pair: split_pool([each]) for pair, each in credits.items()}
    found["four two-ranker experiments, as a knockout"] = traffic([knockout(pools, rng) for _ in range(runs)], best)
    two_arms = max(
        ab_size(other, clicks[best], POWER, 0.05 / 10).impressions for other in clicks if other != clicks[best]
    )
    return found | {"five-arm A/B test on clicks": f"{round(two_arms * 5 / 2, -2):,.0f}"}


def misordered(queries: QuerySet, rng: Generator) -> list[int]:
    """Every control with two better challengers: how often the lesser challenger leads."""
    order = sorted(queries.rankers, key=lambda name: clicks_of(queries, name).mean)
    pools = {pair: pair_credits(queries, *pair, 200_000, rng) for pair in combinations(order, 2)}
    cases = [[pools[control, lesser], pools[control, better]] for control, lesser, better in combinations(order, 3)]
    return [
        len(cases),
        sum(lesser.sum() / np.abs(lesser).sum() > better.sum() / np.abs(better).sum() for lesser, better in cases),
        sum(lesser.mean() > better.mean() for lesser, better in cases),
    ]


def main(folder: Path) -> None:
    rng, columns = np.random.default_rng(0), {}
    for data in load(folder):
        queries = data.queries.only(*FIELDS[data.name])
        multileaved = multileaved_credits(queries, 40_000, rng)
        columns[data.name] = compare_designs(queries, multileaved, 100, rng)
    print_table(
        ["impressions to find the best of 5", *columns],
        ([design, *(column[design] for column in columns.values())] for design in columns[data.name]),
    )
    # The rest is on the last data set, TREC DL.
    pair = pair_credits(queries, queries.rankers[0], queries.rankers[-1], 100_000, rng)
    even = np.concatenate([pair, -pair])
    equal = {
        "duels": split_pool([rng.permutation(even) for _ in range(10)]),
        "multileave": shuffled(multileaved, rng),
        "challengers": split_pool([rng.permutation(even) for _ in range(4)]),
    }
    print_table(
        ["5 equal rankers", "a winner is named", "any pair is called"],
        (
            [design, *(f"{share:.1%}" for share in false_winners(experiment(5, design), pool, 1_000, rng))]
            for design, pool in equal.items()
        ),
    )
    print_table(
        ["cases", "the lesser has the higher preference", "the higher mean credit"],
        [misordered(data.queries, rng)],
    )


if __name__ == "__main__":
    main(folder_argument(__doc__))
