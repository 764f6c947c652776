"""`interleave rollout`: serve one ranker of a stopped experiment."""

from typing import Annotated

import typer

from interleave.admin import Admin
from interleave.base.errors import InputError
from interleave.render.experiment_text import serving
from interleave.render.terminal import printable
from interleave_service.cli.options import KeyOption, NameArgument, UrlOption


def rollout(
    name: NameArgument,
    ranker: Annotated[str | None, typer.Argument(help="The ranker to serve.")] = None,
    share: Annotated[
        float | None, typer.Option("--share", metavar="SHARE", help="The share of units that get it. By default 1.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the rollout back, and serve the control.")] = False,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Stop an experiment and serve one of its rankers. The control stays its fallback."""
    if undo == (ranker is not None) or (undo and share is not None):
        raise InputError("name the ranker to roll out, or give --undo alone")
    if share is not None and not 0 <= share <= 1:
        raise InputError(f"--share must be from 0 to 1, as in 0.1 for 10%, not {share:g}")
    with Admin(url, key) as admin:
        experiment = admin.rollout(name, ranker, share=1.0 if share is None else share)
    outcome = serving(experiment, experiment.rollout) if experiment.state == "stopped" else "It has no rollout."
    print(printable(f"{name} is {experiment.state}. {outcome}"))
