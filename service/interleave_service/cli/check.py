"""`interleave check`: whether the newest pages and events fit together."""

from typing import Annotated

import typer

from interleave.admin import Admin
from interleave_service.cli import output
from interleave_service.cli.options import JsonOption, KeyOption, NameArgument, UrlOption


def check(
    name: NameArgument,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only events that arrived from then on, as after a mend.")
    ] = None,
    url: UrlOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the newest pages and events, previews included. The exit status is 1 unless all is well."""
    with Admin(url, key) as admin:
        found = admin.check(name, since=since)
    output.show(found, as_json)
    if not found.ok:
        raise typer.Exit(1)
