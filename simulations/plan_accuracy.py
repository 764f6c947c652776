"""The traffic that `plan` predicts, against what experiments on simulated users need.

    python -m simulations.plan_accuracy DATA [--runs 150]

DATA holds trec-dl-2019, letor-mq2008 and letor-lightgbm. Every page is served and logged as in `simulate`, and every
2% of traffic the log is tested. A full report costs too much for each look, so the first runs of each pair check with
one that it gives the same verdict there. Exits with 1 if a plan is more than 25% off.
"""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import interleave
from interleave.analysis import analyze
from interleave.experiment.definition import create
from interleave.records.record_types import Event, Impression, Record
from interleave.simulation import Population, QuerySet, click_model, letor_set, query_set
from interleave.simulation.running import simulated_definition
from interleave.simulation.traffic import traffic
from simulations.output import print_table

POWER = 0.8
TOLERANCE = 0.25
LOOK_GROWTH = 1.02
REPORTED_RUNS = 5


def cases(data: Path) -> Iterator[tuple[str, QuerySet, str, Population]]:
    trec, mq, gbm = data / "trec-dl-2019", data / "letor-mq2008/train.txt", data / "letor-lightgbm/train.qid.txt"
    runs = query_set([trec / "bm25.run", trec / "colbert.run"], trec / "qrels.txt")
    yield "TREC DL, BM25 and ColBERT", runs, "position", Population()
    for title, file, a, b, model, population in [
        ("MQ2008", mq, 25, 40, "position", Population()),
        ("MQ2008", mq, 38, 15, "navigational", Population(searches_per_user=5)),
        ("LightGBM", gbm, 91, 27, "dbn", Population(searches_per_user=3, query_skew=1)),
        ("LightGBM", gbm, 164, 98, "informational", Population()),
    ]:
        yield f"{title}, features {a} and {b}", letor_set(file, {"a": a, "b": b}), model, population


def run(queries: QuerySet, model: str, population: Population, seed: int, most: int) -> tuple[float, str | None]:
    """The impressions until the first winner, and that winner."""
    experiment = create(simulated_definition(queries, seed, name="study"))
    user = click_model(model, queries.top_grade)
    log: list[Record] = []
    units, credits, shown, looked = [], [], 0, 0
    for _, records in traffic(experiment, queries, user, most, population=population, seed=seed):
        clicks = defaultdict(list)
        for event in (record for record in records if isinstance(record, Event)):
            clicks[event.impression].append(event)
        for page in (record for record in records if isinstance(record, Impression)):
            shown += 1
            log += [page, *clicks[page.id]]
            if clicked := [event.item for event in clicks[page.id]]:
                units.append(int(page.unit.removeprefix("user-")))
                credits.append(interleave.credit(page.mix(experiment), clicked, experiment.credit))
            if units and shown >= looked * LOOK_GROWTH:
                looked = shown
                low, high = interleave.preference(np.array(units), credits).interval
                if low > 0.5 or high < 0.5:
                    winner = queries.rankers[low > 0.5]
                    if seed < REPORTED_RUNS and analyze(experiment, log).winner != winner:
                        sys.exit(f"the report disagrees with this study's test at seed {seed}")
                    return shown, winner
    return math.inf, None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=150)
    args = parser.parse_args()
    errors = []

    def rows() -> Iterator[list[object]]:
        for title, queries, model, population in cases(args.data):
            plan = interleave.plan(queries, models=model, population=population, power=POWER)
            sizes, winners = zip(
                *(run(queries, model, population, seed, 5 * plan.impressions) for seed in range(args.runs))
            )
            needed = np.quantile(sizes, POWER, method="inverted_cdf")
            errors.append(plan.impressions / needed - 1)
            figures = [f"{plan.impressions:,}", f"{needed:,.0f}", f"{errors[-1]:+.0%}"]
            users = [f"{population.searches_per_user:g}", f"{population.query_skew:g}"]
            yield [title, model, *users, *figures, f"{winners.count(plan.winner)} of {args.runs}"]

    header = ["rankers", "model", "searches a user", "query skew", "planned", "needed", "error", "planned winner won"]
    print_table(header, rows())
    return int(not all(abs(error) <= TOLERANCE for error in errors))


if __name__ == "__main__":
    sys.exit(main())
