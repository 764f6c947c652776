"""How well clicks give the position curve and judgments: python -m simulations.judgments_from_clicks FOLDER

A run is a team draft of one pair of rankers. A data set with too few queries repeats them under new names.
"""

from collections.abc import Iterator
from itertools import combinations, cycle, islice
from pathlib import Path

import numpy as np

import interleave
from interleave.analysis.learning import fitted
from interleave.simulation import ClickModel, PositionBased, Query, click_model
from interleave.simulation.pages import Pages
from interleave.simulation.scanning import Scan, stack
from simulations.datasets import LENGTH, DataSet, folder_argument, load
from simulations.output import print_table
from simulations.watching import Floats

SEARCHES, QUERIES, PAIRS = 60_000, 300, 16
USERS = ["position", "steep", "navigational", "informational", "dbn"]
STEEP = PositionBased((0.02, 0.15, 0.4), tuple(np.arange(1.0, LENGTH + 1) ** -1.2))
CLEAR = 0.02  # a difference in true nDCG@10


class Drafts:
    """Every page of one pair, for each query. A slot has the number of its item, or -1 past the end of the page."""

    def __init__(self, queries: list[Query], pair: tuple[str, str]) -> None:
        self.queries, numbers, slots = queries, {}, []
        self.pages = [Pages(Query(q.id, q.grades, {r: q.rankings[r] for r in pair}, q.top_grade)) for q in queries]
        for at, pages in enumerate(self.pages):
            slots.append(
                [[numbers.setdefault((at, item), len(numbers)) for item in duel.items] for duel in pages.duels]
            )
        self.items, self.slots = list(numbers), stack([np.add(each, 1) for each in slots]).astype(int) - 1
        self.chances = np.concatenate([each.chances for each in self.pages]) / len(queries)


def run(drafts: Drafts, user: ClickModel, rng: np.random.Generator) -> tuple[list[float], dict[int, dict[str, float]]]:
    """The curve's worst error, its share of intervals that hold, the error of attraction; and the judgments."""
    scan = Scan.joined([each.scan(user) for each in drafts.pages])
    rows = rng.choice(len(drafts.chances), SEARCHES, p=drafts.chances)
    there = drafts.slots[rows] >= 0
    item, position, clicks = drafts.slots[rows][there], np.nonzero(there)[1], scan.draw(rng, rows)[there]
    curve, found, enough = fitted(item, 0 * item, position + 1, np.ones_like(item), clicks)

    alone = [(drafts.queries[query], [name]) for query, name in drafts.items]
    on_top, order = Scan.of_pages(user, alone)
    truth = on_top.click[order, 0][: len(enough)]
    # A cascade has no one curve. Its nearest is the clicks at a position, over those that its items would get on top.
    looks = (
        drafts.chances
        @ scan.click_rates()
        / (drafts.chances @ (on_top.click[order, 0][drafts.slots] * (drafts.slots >= 0)))
    )
    tied = np.isfinite(curve.looks)
    worst = np.abs(curve.looks / looks - 1).max() if tied.all() else np.inf
    held = ((curve.low <= looks) & (looks <= curve.high))[tied][1:]

    by_position = np.bincount(position, clicks) / np.bincount(position)
    rivals = [
        np.bincount(item, clicks)[enough] / np.bincount(item, each)[enough] for each in (None, by_position[position])
    ]
    scaled, shifted = (min(least_error(each, truth[enough], shift) for each in rivals) for shift in (0, 1))
    error = np.mean((found["attraction"] - truth)[enough] ** 2)
    judgments: dict[int, dict[str, float]] = {}
    for at in np.flatnonzero(enough):
        judgments.setdefault(drafts.items[at][0], {})[drafts.items[at][1]] = float(found["grade"][at])
    return [worst, held.sum(), len(held), error / scaled, error / shifted, enough.mean()], judgments


def least_error(rates: Floats, truth: Floats, shift: int) -> float:
    """Under the factor that suits the rates best, and with `shift` under the best straight line."""
    terms = np.column_stack([rates, np.full_like(rates, shift)])
    return float(np.mean((terms @ np.linalg.lstsq(terms, truth)[0] - truth) ** 2))


def ndcg(queries: list[Query], rankers: list[str], judgments: dict[int, dict[str, float]]) -> Floats:
    runs = ({at: query.rankings[ranker][:LENGTH] for at, query in enumerate(queries)} for ranker in rankers)
    return np.array([interleave.evaluate(each, judgments, ["nDCG@10"])["nDCG@10"] for each in runs])


def runs(data: DataSet) -> Iterator[list[list[float]]]:
    """For each pair, [user, figure]. The rankers that are held out are the other ten."""
    rng, queries = np.random.default_rng(6), list(islice(cycle(data.queries.queries), QUERIES))
    rankers = data.queries.rankers
    true = dict(zip(rankers, ndcg(queries, rankers, dict(enumerate(query.grades for query in queries)))))
    for pair in data.pairs:
        drafts, others, rows = Drafts(queries, pair), [name for name in rankers if name not in pair], []
        gaps = np.array([true[a] - true[b] for a, b in combinations(others, 2)])
        for user in USERS:
            figures, judgments = run(
                drafts, STEEP if user == "steep" else click_model(user, data.queries.top_grade), rng
            )
            right = gaps * [a - b for a, b in combinations(ndcg(queries, others, judgments), 2)] > 0
            rows.append([*figures, right[gaps != 0].mean(), right[np.abs(gaps) >= CLEAR].mean()])
        yield rows


def row(name: str, user: str, found: Floats) -> list[str]:
    worst, held, intervals, scaled, shifted, judged, right, clear = found.T
    curve = [
        f"{np.median(worst):.0%}",
        f"{np.isinf(worst).sum()} of {len(worst)}",
        f"{held.sum() / intervals.sum():.0%}",
    ]
    return [
        user,
        name,
        *curve,
        *(f"{np.median(each):.2f}" for each in (scaled, shifted)),
        *(f"{each.mean():.0%}" for each in (judged, right, clear)),
    ]


def main(folder: Path) -> None:
    by_set = {data.name: np.array(list(runs(data))) for data in load(folder, QUERIES, PAIRS)}
    header = ["users", "data set", "worst error of the curve", "runs with an untied position", "intervals that hold"]
    header += [
        "squared error, against rivals scaled",
        "and shifted",
        "items judged",
        "held-out pairs in order",
        "clear ones",
    ]
    print_table(header, (row(name, user, by_set[name][:, at]) for at, user in enumerate(USERS) for name in by_set))


if __name__ == "__main__":
    main(folder_argument(__doc__))
