"""`interleave apply`: experiments as code."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.admin import Admin
from interleave.render.experiment_text import outcomes_text
from interleave_service.cli.options import JsonOption, KeyOption, UrlOption
from interleave_service.cli.output import show


def apply(
    file: Annotated[Path, typer.Argument(help="A TOML file, with an [[experiments]] table for each.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and print the difference, but change nothing.")
    ] = False,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create or update the experiments of a file, all or none, and print the difference."""
    with Admin(url, key) as admin:
        outcomes = admin.apply(file, dry_run=dry_run)
    show({"outcomes": outcomes} if as_json else outcomes_text(outcomes, dry_run), as_json)
