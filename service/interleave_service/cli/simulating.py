"""`interleave simulate` and `plan`: an experiment on simulated users, and the traffic that one will take."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from interleave.base.errors import InputError
from interleave.metrics import read_judgments
from interleave.records.export_layout import EXPERIMENT_FILE
from interleave.records.export_writing import new_folder
from interleave.simulation import (
    ClickModel,
    Population,
    QuerySet,
    fit_dbn,
    fit_position_based,
    learned_users,
    letor_set,
    planning,
    query_set,
    read_click_log,
    running,
)
from interleave_service.cli.evaluate import GradesOption
from interleave_service.cli.options import ArchiveOption, JsonOption, KeyOption, StoreOption, UrlOption
from interleave_service.cli.output import show
from interleave_service.cli.reporting import learned_from

Runs = Annotated[list[Path] | None, typer.Argument(help="A run file for each ranker, the control first.")]
Features = Annotated[
    list[str] | None,
    typer.Option(
        "--feature",
        metavar="FEATURES",
        help="In place of runs, a ranker by LETOR features: 25, or 25:1,40:0.5. Repeat it.",
    ),
]
Method = Annotated[str, typer.Option(metavar="NAME", help="The mixing method.")]
Credit = Annotated[
    str, typer.Option(metavar="RULE", help="The credit rule; by default the method's own.", show_default=False)
]
Alpha = Annotated[float, typer.Option(metavar="NUMBER", help="The error rate.")]
Margin = Annotated[float, typer.Option(metavar="NUMBER", help="Rankers are equivalent within 0.5 ± this.")]
QuerySkew = Annotated[
    float, typer.Option(metavar="NUMBER", help="The n-th judged query has a frequency of n to minus this power.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
FitTo = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE|FOLDER", help="Fit the model to a click log: an exported folder, or a file in the Yandex format."
    ),
]

MODEL_NAMES = "position, perfect, navigational, informational, dbn or blind"


def _read_queries(qrels: Path, runs: list[Path] | None, features: list[str] | None, grades: str | None) -> "QuerySet":
    if (runs and features) or len(runs or features or ()) < 2:
        raise InputError("give two or more run files, or else --feature two or more times")
    if runs:
        judgments = read_judgments(qrels, grades=grades)
        for note in judgments.notes:
            typer.echo(note, err=True)
        return query_set(runs, judgments)
    if grades:
        raise InputError("--grades goes with run files; the grades of a LETOR file are numbers")
    rankers = {f"feature {spelled}": _weights(spelled) for spelled in features or ()}
    if len(rankers) < len(features or ()):
        raise InputError("the same --feature is given twice")
    return letor_set(qrels, rankers)


def _fitted_models(names: list[str], log: Path, queries: "QuerySet") -> "dict[str, ClickModel]":
    fits: dict[str, Callable[..., ClickModel]] = {"position": fit_position_based, "dbn": fit_dbn}
    if unknown := [name for name in names if name not in fits]:
        raise InputError(f"only position and dbn can be fitted, not {unknown[0]!r}")
    pages = read_click_log(log)
    return {f"fitted {name}": fits[name](pages, queries.judgments) for name in names}


@contextmanager
def _progress_bar(unit: str, total: int) -> Iterator[Callable[[int], None]]:
    """On standard error, and only on a terminal."""
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not (sys.stderr.isatty() and console.is_terminal)
    ) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda done: bar.update(task, completed=done)


def _weights(spelled: str) -> dict[int, float]:
    terms = [re.fullmatch(r"([0-9]+)(?::([-+]?[0-9]*\.?[0-9]+))?", term.strip()) for term in spelled.split(",")]
    weights = {int(term[1]): float(term[2] or 1) for term in terms if term}
    if len(weights) < len(terms):
        raise InputError(f"--feature takes a number, or distinct features with weights as in 25:1,40:0.5: {spelled!r}")
    return weights


def simulate(
    qrels: Annotated[Path, typer.Argument(help="Judgments: a table, TREC, LETOR, RankLib or OpenSearch.")],
    runs: Runs = None,
    features: Features = None,
    grades: GradesOption = None,
    model: Annotated[str, typer.Option(metavar="NAME", help=f"The click model: {MODEL_NAMES}.")] = "position",
    fit_to: FitTo = None,
    impressions: Annotated[
        int | None, typer.Option("--impressions", "-n", metavar="N", help="How many: by default 10,000, or to the end.")
    ] = None,
    end_days: Annotated[float | None, typer.Option(metavar="DAYS", help="Plan an end after this long.")] = None,
    end_impressions: Annotated[int | None, typer.Option(metavar="N", help="Plan an end after this many.")] = None,
    until_verdict: Annotated[bool, typer.Option("--until-verdict", help="Stop early at a verdict.")] = False,
    per_day: Annotated[float, typer.Option(metavar="NUMBER", help="Impressions a day.")] = 10_000,
    searches_per_user: Annotated[
        float, typer.Option(metavar="NUMBER", help="The mean number of searches that a user makes.")
    ] = 1,
    query_skew: QuerySkew = 0,
    conversion: Annotated[
        float, typer.Option(metavar="NUMBER", help="The chance that a satisfying click leads to a purchase.")
    ] = 0,
    design: Annotated[
        str, typer.Option(metavar="NAME", help="For more than two rankers: duels, multileave or challengers.")
    ] = "duels",
    retire: Annotated[bool, typer.Option(help="In duels, retire beaten rankers; or keep every pair meeting.")] = True,
    method: Method = "team_draft",
    credit: Credit = "",
    length: Annotated[int, typer.Option(metavar="N", help="Slots on a page.")] = 10,
    alpha: Alpha = 0.05,
    margin: Margin = 0.01,
    seed: Seed = 0,
    url: Annotated[str | None, typer.Option(metavar="URL", help="Run it in this service, not in process.")] = None,
    key: KeyOption = None,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="The experiment's name.")] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the log to this new folder, for `analyze`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run an experiment on simulated clicks, and print its report."""
    if export:
        new_folder(export)  # a full one is refused before the simulation
    population = Population(
        searches_per_user=searches_per_user, query_skew=query_skew, conversion=conversion, per_day=per_day
    )
    queries = _read_queries(qrels, runs, features, grades)
    (user,) = _fitted_models([model], fit_to, queries).values() if fit_to else [model]
    end = {name: value for name, value in (("days", end_days), ("impressions", end_impressions)) if value is not None}
    with _progress_bar(
        "impressions", impressions or end_impressions or round((end_days or 0) * per_day) or 10_000
    ) as progress:
        result = running.simulate(
            queries,
            model=user,
            impressions=impressions,
            until_verdict=until_verdict,
            population=population,
            length=length,
            seed=seed,
            url=url,
            key=key,
            progress=progress,
            name=name,
            design=design,
            retire=None if retire else False,
            method=method,
            credit=credit,
            alpha=alpha,
            margin=margin,
            end=end or None,
        )
    show(result.report, as_json)
    if export:
        result.export(export)


def plan(
    qrels: Annotated[str, typer.Argument(help="A file of judgments, or a past experiment: its name or its export.")],
    runs: Runs = None,
    features: Features = None,
    grades: GradesOption = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help=f"A click model: {MODEL_NAMES}. Repeat it; by default all but blind."
        ),
    ] = None,
    fit_to: FitTo = None,
    power: Annotated[
        float, typer.Option(metavar="NUMBER", help="The share of experiments that should reach a verdict.")
    ] = 0.8,
    per_day: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Impressions a day: the experiment's, or 10,000.")
    ] = None,
    searches_per_user: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="A user's mean searches: the experiment's, or 1.")
    ] = None,
    query_skew: QuerySkew = 0,
    method: Method = "team_draft",
    credit: Credit = "",
    length: Annotated[int | None, typer.Option(metavar="N", help="Slots on a page; 10 by default.")] = None,
    alpha: Alpha = 0.05,
    margin: Margin = 0.01,
    seed: Seed = 0,
    url: UrlOption = None,
    key: KeyOption = None,
    store: StoreOption = None,
    archive: ArchiveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast the winner, and the impressions and days to a verdict, beside an A/B test's."""
    options = {"searches_per_user": searches_per_user, "query_skew": query_skew, "per_day": per_day}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    learned, population = None, Population(**given)
    if _is_experiment(qrels, bool(url or store)):
        if len(runs or ()) < 2 or features or grades:
            raise InputError(f"{qrels} is no file of judgments; as an experiment, it takes two or more run files")
        learned = learned_from(qrels, url, key, store, archive)
        queries = learned_users.queries_of(runs or (), learned)
        population = learned_users.population_of(learned, **given)
    else:
        queries = _read_queries(Path(qrels), runs, features, grades)
    fitted = _fitted_models(models or ["position", "dbn"], fit_to, queries) if fit_to else None
    with _progress_bar("queries", len(queries.queries)) as progress:
        result = planning.plan(
            queries,
            learned,
            models=fitted or models or None,
            population=population,
            power=power,
            length=length,
            method=method,
            credit=credit,
            alpha=alpha,
            margin=margin,
            seed=seed,
            progress=progress,
        )
    show(result, as_json)


def _is_experiment(source: str, has_service: bool) -> bool:
    """What looks like a file's name is one, unless a service is named and there is no such file."""
    path = Path(source)
    if "://" in source or (path / EXPERIMENT_FILE).exists():
        return True
    return not path.exists() and path.name == source and (has_service or not path.suffix)
