"""Simulated users meet an experiment, and leave the records that real ones would."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from interleave.enrolment.assignment import assign
from interleave.experiment.definition import DAY, Experiment
from interleave.mixing import METHODS
from interleave.records.record_types import FORMAT, Event, Record, default_event_id
from interleave.serving.answering import Served, serve
from interleave.serving.search import Search
from interleave.simulation.population import ONE_TIME_USERS, Population
from interleave.simulation.queries import Query, QuerySet
from interleave.simulation.scanning import ClickModel, Scan

PURCHASE = "purchase"
MEDIAN_ORDER = 40.0
BATCH = 200


def traffic(
    experiment: Experiment,
    queries: QuerySet,
    model: ClickModel,
    searches: int,
    *,
    population: Population = ONE_TIME_USERS,
    length: int = 10,
    seed: int = 0,
    moves: Mapping[int, Experiment] = {},
) -> Iterator[tuple[int, list[Record]]]:
    """Batches of records, each with the number of searches so far. The clock starts at `experiment.created`.

    `moves` gives the experiment on a new schedule, by the number of searches after which it holds.
    """
    arrivals, behaviour = np.random.default_rng(seed).spawn(2)
    coming = enumerate(islice(population.searches(queries, arrivals), searches))
    # A run may be 1,000 deep, and `serve` would check all of it for every page.
    depth = None if METHODS[experiment.method].deep else length
    offered: dict[str, dict[str, list[str]]] = {}
    while batch := list(islice(coming, BATCH)):
        experiment, shown = moves.get(batch[0][0], experiment), []
        for number, (unit, query) in batch:
            if assignment := assign(experiment, unit):
                rankings = offered.get(query.id) or offered.setdefault(query.id, _tops(query, depth))
                page = serve(experiment, assignment, Search(unit, query.id, str(number), length), rankings)
                shown.append((query, page, experiment.created + number * DAY / population.per_day))
        records: list[Record] = [page.record(time) for _, page, time in shown]
        if shown:
            records += _events(shown, model, population.conversion, behaviour)
        yield batch[-1][0] + 1, records


def _tops(query: Query, depth: int | None) -> dict[str, list[str]]:
    return {ranker: list(dict.fromkeys(ranking))[:depth] for ranker, ranking in query.rankings.items()}


def _events(
    shown: list[tuple[Query, Served, float]], model: ClickModel, conversion: float, rng: np.random.Generator
) -> Iterator[Event]:
    scan, rows = Scan.of_pages(model, [(query, page.mix.items) for query, page, _ in shown])
    numbers, slots = np.nonzero(scan.draw(rng, rows))
    buys = rng.random(len(slots)) < conversion * scan.satisfy[rows[numbers], slots]
    times = (np.array([time for _, _, time in shown])[numbers] + 2 * (slots + 1)).round(6)
    last = None
    for number, slot, time, buy in zip(numbers.tolist(), slots.tolist(), times.tolist(), buys.tolist()):
        if number != last:
            last, page = number, shown[number][1]
            click_id = default_event_id(page.impression, None, None, None)
        item = page.mix.draft.items[slot]
        yield Event(FORMAT, id=click_id, time=time, impression=page.impression, item=item, position=slot + 1)
        if buy:
            # As a shop reports it: later, and by unit and item alone.
            value, time = round(MEDIAN_ORDER * rng.lognormal(0, 0.8), 2), round(time + rng.exponential(600), 6)
            yield Event(FORMAT, id=click_id, time=time, type=PURCHASE, unit=page.search.unit, item=item, value=value)
