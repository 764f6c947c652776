"""`interleave list`: a service's experiments."""

from typing import Annotated

import typer

from interleave.admin import Admin
from interleave.experiment.definition import State
from interleave.render.experiment_text import listing_text
from interleave_service.cli.options import JsonOption, KeyOption, UrlOption
from interleave_service.cli.output import show


def list_experiments(
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Only those with this owner.")] = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only those with this tag.")] = None,
    state: Annotated[State | None, typer.Option(help="Only those in this state.")] = None,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the experiments, oldest first."""
    with Admin(url, key) as admin:
        experiments = admin.list(owner=owner, tag=tag, state=state)
    show({"experiments": experiments} if as_json else listing_text(experiments), as_json)
