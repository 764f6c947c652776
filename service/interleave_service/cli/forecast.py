"""`interleave forecast`: what past A/B tests say about a new interleaving result."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.readers.past_result_files import read_past_results
from interleave.stats import forecast as forecasting
from interleave_service.cli.options import JsonOption
from interleave_service.cli.output import show


def forecast(
    past: Annotated[Path, typer.Argument(help="CSV or JSON Lines with preference, preference_se, lift and lift_se.")],
    preference: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="A new result's preference, such as 0.525.")
    ] = None,
    se: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Its standard error: about a sixth of a report's interval.")
    ] = None,
    alpha: Annotated[float, typer.Option(metavar="NUMBER", help="The error rate of the intervals.")] = 0.05,
    as_json: JsonOption = False,
) -> None:
    """Show how often interleaving agreed with A/B tests, and forecast a new result's lift."""
    result = forecasting.forecast(read_past_results(past), preference, se, alpha)
    show(result, as_json)
