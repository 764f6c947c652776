"""`interleave simulate`: a whole experiment on simulated users."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.records.export_layout import require_empty
from interleave_service.cli import simulated as shared
from interleave_service.cli.evaluate import GradesOption
from interleave_service.cli.options import JsonOption, KeyOption
from interleave_service.cli.output import show


def simulate(
    qrels: shared.Qrels,
    runs: shared.Runs = None,
    features: shared.Features = None,
    grades: GradesOption = None,
    model: Annotated[str, typer.Option(metavar="NAME", help=f"The click model: {shared.MODEL_NAMES}.")] = "position",
    fit_to: shared.FitTo = None,
    impressions: Annotated[
        int | None, typer.Option("--impressions", "-n", metavar="N", help="How many: by default 10,000, or to the end.")
    ] = None,
    end_days: Annotated[float | None, typer.Option(metavar="DAYS", help="Plan an end after this long.")] = None,
    end_impressions: Annotated[int | None, typer.Option(metavar="N", help="Plan an end after this many.")] = None,
    until_verdict: Annotated[bool, typer.Option("--until-verdict", help="Stop early at a verdict.")] = False,
    per_day: shared.PerDay = 10_000,
    searches_per_user: shared.SearchesPerUser = 1,
    query_skew: shared.QuerySkew = 0,
    conversion: Annotated[
        float, typer.Option(metavar="NUMBER", help="The chance that a satisfying click leads to a purchase.")
    ] = 0,
    design: Annotated[
        str, typer.Option(metavar="NAME", help="For more than two rankers: duels, multileave or challengers.")
    ] = "duels",
    retire: Annotated[bool, typer.Option(help="In duels, retire beaten rankers; or keep every pair meeting.")] = True,
    method: shared.Method = "team_draft",
    credit: shared.Credit = "",
    length: shared.Length = 10,
    alpha: shared.Alpha = 0.05,
    margin: shared.Margin = 0.01,
    seed: shared.Seed = 0,
    url: Annotated[str | None, typer.Option(metavar="URL", help="Run it in this service, not in process.")] = None,
    key: KeyOption = None,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="The experiment's name.")] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the log to this new folder, for `analyze`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run an experiment on simulated clicks, and print its report."""
    from interleave.simulation import Population, running

    if export:
        require_empty(export)
    population = Population(
        searches_per_user=searches_per_user, query_skew=query_skew, conversion=conversion, per_day=per_day
    )
    queries = shared.read_queries(qrels, runs, features, grades)
    (user,) = shared.fitted_models([model], fit_to, queries).values() if fit_to else [model]
    end = {name: value for name, value in (("days", end_days), ("impressions", end_impressions)) if value is not None}
    with shared.progress_bar(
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
