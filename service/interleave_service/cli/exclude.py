"""`interleave exclude`: record, list and undo an experiment's exclusions."""

from typing import Annotated

import typer

from interleave.admin import Admin
from interleave.base.errors import InputError
from interleave.render.terminal import table
from interleave.wording.figures import moment
from interleave.wording.left_out import excluded
from interleave_service.cli.options import KeyOption, NameArgument, UrlOption


def exclude(
    name: NameArgument,
    unit: Annotated[str | None, typer.Option("--unit", metavar="UNIT", help="The unit to leave out.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="The span's start: RFC 3339, a date, or seconds since 1970.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="The first time after the span.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. Every report shows it.")] = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Undo the exclusion with this id.")] = None,
    url: UrlOption = None,
    key: KeyOption = None,
) -> None:
    """Leave a span or a unit out of the verdict, or undo that. Then, or with no option, list the exclusions."""
    records = any(each is not None for each in (unit, since, until, reason))
    if records and undo is not None:
        raise InputError("--undo takes no --unit, --since, --until or --reason")
    with Admin(url, key) as admin:
        if records:
            admin.exclude(name, reason or "", unit=unit, since=since, until=until)
        if undo is not None:
            admin.undo_exclusion(name, undo)
        rows = [[each.id, excluded(each), moment(each.recorded), each.reason] for each in admin.get(name).exclusions]
    print(table([["Id", "excluded", "recorded", "reason"], *rows], text=(0, 1, 2, 3)) or f"{name} has no exclusions.")
