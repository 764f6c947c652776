"""A whole experiment on simulated users."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from secrets import token_hex
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interleave.admin import Admin
from interleave.analysis.engine import report_on
from interleave.analysis.exports import export
from interleave.analysis.local import add_tables, as_tables, local_log
from interleave.base import limits
from interleave.base.errors import InputError
from interleave.crediting.fairness import require_unbiased
from interleave.experiment.definition import CLICK, DAY, Definition, Experiment, create, define
from interleave.readers.values import Qrels
from interleave.records.export_writing import new_folder
from interleave.records.record_types import Record
from interleave.results.report import Report
from interleave.simulation.models import click_model
from interleave.simulation.population import ONE_TIME_USERS, Population
from interleave.simulation.queries import File, QuerySet, Rankers, query_set
from interleave.simulation.remote import create_in, send_records
from interleave.simulation.scanning import ClickModel
from interleave.simulation.traffic import MEDIAN_ORDER, PURCHASE, traffic

LOOK_GROWTH = 1.1  # for a verdict or a schedule, each look waits for this much more traffic


class Simulation(Struct, frozen=True):
    """`searches` also counts those of units that took no part."""

    experiment: Experiment
    report: Report
    searches: int
    _queries: QuerySet
    _traffic: Callable[[int], Iterator[tuple[int, list[Record]]]]

    def records(self) -> Iterator[Record]:
        """The log. It is made again from the seed, so a long simulation holds none of it in memory."""
        for _, batch in self._traffic(self.searches):
            yield from batch

    def export(self, folder: File) -> None:
        """Write the log as `interleave export` does."""
        target, uploads = new_folder(folder), {"judgments": self._queries.judgments_file()}
        with local_log(as_tables(self.records())) as log:
            as_of = time.time() if self.report.end and self.report.end.over else None
            export(self.experiment, log, target, as_of=as_of, uploads=uploads)

    def __str__(self) -> str:
        return str(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def __repr__(self) -> str:
        return f"Simulation({self.report.summary!r})"


def simulate(
    rankers: Rankers | QuerySet,
    judgments: Qrels | File | None = None,
    *,
    model: str | ClickModel = "position",
    impressions: int | None = None,
    until_verdict: bool = False,
    population: Population = ONE_TIME_USERS,
    length: int = 10,
    seed: int = 0,
    url: str | None = None,
    key: str | None = None,
    name: str | None = None,
    progress: Callable[[int], object] | None = None,
    **definition: Any,
) -> Simulation:
    """Run an experiment on simulated users.

    Args:
        rankers: By name, a run, a run file or a function from query to ranking; or a list of run files, or a
            `QuerySet`.
        judgments: {query: {item: grade}}, or a file of them. A `QuerySet` has its own.
        model: The click model, or its name.
        impressions: How many searches are made: by default 10,000, or as many as an `end` takes.
        until_verdict: Stop sooner if a verdict comes.
        population: Who searches, how often, and for what.
        length: The slots on a page.
        seed: The same seed gives the same users and clicks.
        url: Run it in the service at this address, rather than in this process.
        key: A key for that service.
        name: The experiment's name.
        progress: Called with the impressions so far.
        **definition: The fields of an experiment, such as `method`, `credit`, `design`, `arms` and `end`.

    Returns:
        The simulated experiment, with its `report`.
    """
    queries = query_set(rankers, judgments)
    user = click_model(model, queries.top_grade)
    if impressions is not None and (type(impressions) is not int or impressions < 1):
        raise InputError(f"impressions must be a whole number from 1, not {impressions!r}")
    if not 1 <= length <= limits.RANKING_LENGTH:
        raise InputError(f"length must be from 1 to {limits.RANKING_LENGTH:,}, not {length}")
    if population.conversion:
        # Simulated purchases come within minutes. With the usual window, none would settle in a short simulation.
        purchase = {"event": PURCHASE, "cap": 10 * MEDIAN_ORDER, "window": "3h"}
        definition.setdefault("metrics", [{"event": "click"}, purchase])
    name = name or (f"simulation-{token_hex(3)}" if url else "simulation")
    wanted = simulated_definition(queries, seed, name=name, **definition)
    planned = searches_to_end(wanted, population.per_day)
    impressions = min(impressions or planned, planned) if planned else impressions or 10_000
    # The clock ends before today, so that no record lies in the future, and a plan's last events are in.
    start = (time.time() // DAY - 1 - math.ceil(impressions / population.per_day + days_after_end(wanted))) * DAY
    if start < 0:
        raise InputError(f"{impressions:,} impressions at {population.per_day:g} a day would take over 50 years")
    population.query_shares(queries)  # bad counts are refused before a service creates anything
    done = 0
    with ExitStack() as stack:
        add: Callable[[Iterator[Record]], None]
        if not url:
            experiment = replace(create(wanted), created=start)
            log = stack.enter_context(local_log())
            add = lambda records: add_tables(log, as_tables(records))  # noqa: E731

            def report() -> Report:
                if done < impressions:
                    # Offline metrics decide nothing, and would take half of each look's time.
                    look = report_on(replace(experiment, offline=[]), log)
                    if not until_verdict or look.verdict == "undecided":
                        return look
                as_of = time.time() if done == planned else None
                return report_on(experiment, log, judgments=queries.judgments, as_of=as_of)

        else:
            admin = stack.enter_context(Admin(url, key))
            experiment = replace(create_in(admin, wanted, queries.judgments_file()), created=start)
            add, report = partial(send_records, admin, experiment), partial(admin.report, name)
        moves: dict[int, Experiment] = {}
        batches = partial(
            traffic, experiment, queries, user, population=population, length=length, seed=seed, moves=moves
        )
        coming = batches(impressions)

        def until_next_look() -> Iterator[Record]:
            nonlocal done
            scheduling = experiment.retire and len(experiment.retired) < len(experiment.rankers) - 1
            look_at = done * LOOK_GROWTH if until_verdict or scheduling else impressions
            for done, records in coming:
                yield from records
                if progress:
                    progress(done)
                if done >= look_at:
                    return

        while done < impressions:
            add(until_next_look())
            latest = report()
            if experiment.retire and latest.leaderboard:
                experiment = moves[done] = latest.leaderboard.followed_by(experiment)
            if until_verdict and latest.verdict != "undecided":
                break
    return Simulation(experiment, latest, done, queries, batches)


def simulated_definition(queries: QuerySet, seed: int, **fields: Any) -> Definition:
    """An experiment that is marked as simulated, and whose coins follow from the seed."""
    if type(seed) is not int or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}")
    definition = define(**{"salt": f"seed-{seed}"} | fields | {"rankers": queries.rankers, "simulated": True})
    if definition.assignment == "host" or definition.layer:
        raise InputError("a simulation takes no layer, whose traffic is for real experiments, and no host's assignment")
    require_unbiased(definition.method, create(definition).credit, definition.multileaved)
    return definition


def searches_to_end(definition: Definition, per_day: float) -> int | None:
    """How long a simulation must run to reach the planned end, or None without one.

    Where only some units take part there are a few to spare, which the report leaves out.
    """
    end, share = definition.end, definition.traffic
    if end is None:
        return None
    if not share:
        raise InputError("an experiment with no traffic never reaches its end")
    wanted = end.impressions or 0
    if share < 1 and wanted:
        wanted = math.ceil(1.05 * wanted + 20 * math.sqrt(wanted))
    return max(math.ceil(wanted / share), math.ceil((end.days or definition.min_days or 0) * per_day))


def days_after_end(definition: Definition) -> float:
    """Until every metric has taken its final look."""
    if definition.end is None:
        return 0.0
    return max([definition.end.seconds, *(each.seconds for each in definition.metrics if each.event != CLICK)]) / DAY
