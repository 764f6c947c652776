"""`interleave show`: one experiment's state and definition."""

import typer

from interleave.admin import Admin
from interleave.admin.definitions import as_toml
from interleave.render.experiment_text import status_lines
from interleave_service.cli import output
from interleave_service.cli.options import JsonOption, KeyOption, NameArgument, UrlOption


def show(name: NameArgument, url: UrlOption = None, key: KeyOption = None, as_json: JsonOption = False) -> None:
    """Print an experiment's state, and its definition as TOML that `apply` reads."""
    with Admin(url, key) as admin:
        experiment = admin.get(name)
    comments = "".join(f"# {line}\n" for line in status_lines(experiment))
    if as_json:
        output.show(experiment, as_json)
    else:
        typer.echo((comments + as_toml(experiment)).encode())  # TOML is UTF-8 in every locale
