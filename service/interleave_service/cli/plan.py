"""`interleave plan`: the likely winner and the traffic that a verdict takes."""

from pathlib import Path
from typing import Annotated, Any

import typer

from interleave.base.errors import InputError
from interleave.records.export_layout import EXPERIMENT_FILE
from interleave_service.cli import simulated as shared
from interleave_service.cli.evaluate import GradesOption
from interleave_service.cli.judgments import learned_from
from interleave_service.cli.options import ArchiveOption, JsonOption, KeyOption, StoreOption, UrlOption
from interleave_service.cli.output import show


def plan(
    qrels: Annotated[str, typer.Argument(help="A file of judgments, or a past experiment: its name or its export.")],
    runs: shared.Runs = None,
    features: shared.Features = None,
    grades: GradesOption = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help=f"A click model: {shared.MODEL_NAMES}. Repeat it; by default all but blind."
        ),
    ] = None,
    fit_to: shared.FitTo = None,
    power: Annotated[
        float, typer.Option(metavar="NUMBER", help="The share of experiments that should reach a verdict.")
    ] = 0.8,
    per_day: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Impressions a day: the experiment's, or 10,000.")
    ] = None,
    searches_per_user: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="A user's mean searches: the experiment's, or 1.")
    ] = None,
    query_skew: shared.QuerySkew = 0,
    method: shared.Method = "team_draft",
    credit: shared.Credit = "",
    length: Annotated[int | None, typer.Option(metavar="N", help="Slots on a page; 10 by default.")] = None,
    alpha: shared.Alpha = 0.05,
    margin: shared.Margin = 0.01,
    seed: shared.Seed = 0,
    url: UrlOption = None,
    key: KeyOption = None,
    store: StoreOption = None,
    archive: ArchiveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast the winner, and the impressions and days to a verdict, beside an A/B test's."""
    from interleave.simulation import Population, learned_users, planning

    asked = {"searches_per_user": searches_per_user, "query_skew": query_skew, "per_day": per_day}
    given: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    learned, population = None, Population(**given)
    if _is_experiment(qrels, bool(url or store)):
        if len(runs or ()) < 2 or features or grades:
            raise InputError(f"{qrels} is no file of judgments; as an experiment, it takes two or more run files")
        learned = learned_from(qrels, url, key, store, archive)
        queries, population = (
            learned_users.queries_of(runs or (), learned),
            learned_users.population_of(learned, **given),
        )
    else:
        queries = shared.read_queries(Path(qrels), runs, features, grades)
    fitted = shared.fitted_models(models or ["position", "dbn"], fit_to, queries) if fit_to else None
    with shared.progress_bar("queries", len(queries.queries)) as progress:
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
