"""Traffic against an A/B test that randomises users: python -m simulations.randomised_users FOLDER

The cases, the measure and the power are those of `planned_end`, and the users are those of `real_users`. The headline
is the row in which they differ in everything, against the A/B test's better estimator of satisfaction per search.
Both sides count users, and all moments are exact. Interleaving has a planned end and the product's weights.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri
from scipy.stats import binom

from interleave.simulation import Query
from interleave.simulation.moments import satisfaction
from interleave.simulation.pages import Pages
from interleave.simulation.scanning import Scan, stack
from interleave.stats import MOST_IMPRESSIONS
from interleave.stats.sequential import look_limit
from interleave.stats.units import impression_weights
from simulations.datasets import LENGTH, DataSet, folder_argument, load
from simulations.output import print_table
from simulations.planned_end import ALPHA, FIXED, POWER
from simulations.real_users import RATINGS_A_SEARCH, Users, movielens_users
from simulations.traffic import geometric_mean
from simulations.watching import Floats

PLANNED = float(np.sqrt(look_limit(1e6, ALPHA, "final")) + ndtri(POWER)) ** 2  # as FIXED, for a final look
CHANCES = np.linspace(0, 1, 41)  # that a page which is looked at gets a click


def leaning(query: Query, items: list[str]) -> list[int]:
    """+1 for an item that B ranks higher, and -1 for A's. Tastes follow it: the rankers differ by a whole genre."""
    a, b = ({item: at for at, item in enumerate(ranking[:LENGTH])} for ranking in query.rankings.values())
    return [int(np.sign(a.get(item, LENGTH) - b.get(item, LENGTH))) for item in items]


def with_taste(scan: Scan, leans: Floats, taste: float) -> Scan:
    return replace(scan, click=np.minimum(1, scan.click * (1 + taste / 2 * leans)))


def credit_of_page(scan: Scan, values: Floats) -> Floats:
    """[mean, mean square, chance of a click; page]"""
    square = np.einsum("pi,pij,pj->p", values, scan.click_pairs(), values)
    reached = np.cumprod(np.column_stack([np.ones(len(values)), (1 - scan.click) * (1 - scan.leave)])[:, :-1], axis=1)
    return np.array([(values * scan.click_rates()).sum(axis=1), square, (reached * scan.click).sum(axis=1)])


def cases(data: DataSet, taste: float) -> Iterator[tuple[Floats, Floats]]:
    """[taste, moment] of the credit and [taste, arm, moment] of satisfaction, turned so that B is the better ranker.

    The tastes are none, for A and for B.
    """
    for pair, truths in zip(data.pairs, data.truth()):
        queries = data.queries.only(*pair).queries
        pages = [Pages(query, "team_draft", LENGTH) for query in queries]
        chances = np.concatenate([each.chances for each in pages]) / len(pages)
        values = stack([each.slot_values("weighted") for each in pages])
        mixed = [(query, duel.items) for query, each in zip(queries, pages) for duel in each.duels]
        shown = [mixed, *([(query, query.rankings[ranker][:LENGTH]) for query in queries] for ranker in pair)]
        leans = [stack([np.array([leaning(*page)]) for page in each]) for each in shown]
        for user, truth in zip(data.users, truths):
            if not truth:
                continue
            scans = [
                Scan(*(getattr(scan, name)[rows] for name in Scan.__struct_fields__))
                for scan, rows in (Scan.of_pages(user, each) for each in shown)
            ]
            credit, arms = [], []
            for each in (0, -taste, taste):
                together, *alone = (with_taste(scan, lean, each) for scan, lean in zip(scans, leans))
                credit.append(credit_of_page(together, values * truth) @ chances)
                arms.append([np.mean(satisfaction(scan), axis=1) for scan in alone][:: int(truth)])
            if credit[0][0] > 0:
                yield np.array(credit), np.array(arms)


def weight_moments(users: Users) -> Floats:
    """[moment, chance]: over users, the mean of the sum of their weights, of its square, and of the sum of squares."""
    weights = impression_weights(np.zeros(MOST_IMPRESSIONS, dtype=np.intp))
    steps = [weights, np.diff(weights.cumsum() ** 2, prepend=0), weights**2]
    earlier, searches, engagement = np.arange(MOST_IMPRESSIONS), users.searches[:, None], users.engagement[:, None]
    return (
        np.array(steps) @ np.array([binom.sf(earlier, searches, engagement * each).mean(axis=0) for each in CHANCES]).T
    )


def interleaving_users(credit: Floats, weights: Floats) -> float:
    """`credit` is [taste, moment]. It is infinite where the worse ranker would win."""
    mean, square, clicked = credit.T
    mean, square = mean / clicked, square / clicked
    total, total_squared, squares = (np.interp(clicked, CHANCES, each) for each in weights)
    lead = np.mean(mean * total)
    return PLANNED * np.mean((square - mean**2) * squares + mean**2 * total_squared) / lead**2 if lead > 0 else np.inf


def ab_users(arms: Floats, users: Users) -> Floats:
    """By the mean of users' means, by the ratio of totals with the delta method, and by the total for each user."""
    searches, engagement = users.searches[:, None, None], users.engagement[:, None, None]
    mean = engagement * arms[..., 0]  # [user, taste, arm]
    noise = engagement * arms[..., 1] - mean**2
    total, each = searches * mean, (0, 1)
    ratio = total.mean(each) / searches.mean()
    estimators = [
        (mean.mean(each), mean.var(each) + (noise / searches).mean(each)),
        (ratio, ((total - searches * ratio) ** 2 + searches * noise).mean(each) / searches.mean() ** 2),
        (total.mean(each), total.var(each) + (searches * noise).mean(each)),
    ]
    return np.array(
        [FIXED * 2 * variances.sum() / (b - a) ** 2 if b > a else np.inf for (a, b), variances in estimators]
    )


def worlds(users: Users) -> Iterator[tuple[str, Users]]:
    one, alike = np.ones(1), np.full_like(users.engagement, users.engagement.mean())
    yield "One search each, all alike", Users(one, one, 0)
    yield "and some pages are not looked at", Users(one, alike[:1], 0)
    for ratings in RATINGS_A_SEARCH:
        searches = np.ceil(users.searches / ratings)
        yield (
            f"Users differ in how much they search ({searches.mean():.0f} times on average)",
            Users(searches, alike, 0),
        )
        yield "and in how much they click", Users(searches, users.engagement, 0)
        yield "and in taste", Users(searches, users.engagement, users.taste)


def row(name: str, users: Users, by_set: list[list[tuple[Floats, Floats]]]) -> list[str]:
    tastes, weights = slice(1, 3) if users.taste else slice(1), weight_moments(users)
    needed = [
        np.array(
            [[interleaving_users(credit[tastes], weights), *ab_users(arms[tastes], users)] for credit, arms in each]
        )
        for each in by_set
    ]
    needed = [each[np.isfinite(each).all(axis=1)] for each in needed]
    every = np.concatenate(needed)
    gains = [each[:, 1:3].min(axis=1) / each[:, 0] for each in (*needed, every)]
    means = [f"{geometric_mean(each):.1f}" for each in (*gains, every[:, 3] / every[:, 0])]
    return [name, str(len(every)), *means, "{:.1f} to {:.1f}".format(*np.quantile(gains[-1], [0.1, 0.9]))]


def main(folder: Path) -> None:
    users = movielens_users(folder)
    by_set = {data.name: list(cases(data, users.taste)) for data in load(folder)}
    header = ["times less traffic", "cases", *by_set, "all three", "against totals for each user", "middle 80%"]
    print_table(header, (row(*world, list(by_set.values())) for world in worlds(users)))


if __name__ == "__main__":
    main(folder_argument(__doc__))
