"""What `report` and `analyze` share: the question that they ask, and how they show the answer."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from interleave.analysis.question import Question, conditions
from interleave.base.errors import InputError
from interleave_service.cli.option_groups import with_options
from interleave_service.cli.output import show

if TYPE_CHECKING:
    from interleave.analysis import Report

WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only impressions with this context. Repeat it for more.")
]
SinceOption = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Only impressions from this time on: RFC 3339, a date, or seconds since 1970."),
]
UntilOption = Annotated[str | None, typer.Option(metavar="TIME", help="Only impressions before this time.")]
ExcludeOption = Annotated[
    list[str] | None, typer.Option(metavar="UNIT", help="Leave this unit out. Repeat it for more.")
]
QueryOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Only impressions of this query.")]


def _question(
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY", help="Add segments by a context key, hour, day, week, exposure or query. Repeat it for more."
        ),
    ] = None,
    credit: Annotated[
        str | None, typer.Option(metavar="RULE", help="Add the result under another rule, as exploratory.")
    ] = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    exclude_unit: ExcludeOption = None,
    query: QueryOption = None,
    unit: Annotated[str | None, typer.Option("--unit", metavar="UNIT", help="Only impressions of this unit.")] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="EVENT", help="The metric that segments and queries count.")
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only the segments whose label holds this.")
    ] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="ORDER", help="Of the segments: units, label, for_a or for_b.")
    ] = None,
    offset: Annotated[int | None, typer.Option(metavar="N", help="Pass over this many segments.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="The most segments to show.")] = None,
    pair: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="The two rankers to show the figures of.")
    ] = None,
    newest: Annotated[int | None, typer.Option(metavar="N", help="List this many of the newest impressions.")] = None,
    from_clicks: Annotated[
        bool,
        typer.Option("--from-clicks", help="Add the position curve, and without judgments take them from the clicks."),
    ] = False,
) -> Question:
    given: dict[str, Any] = locals() | {"exclude_units": exclude_unit, "where": conditions(where or (), "=")}
    return Question(**{name: given[name] for name in Question.__struct_fields__ if given.get(name) is not None})


with_question = with_options(_question, "question")


def _writable(file: Path | None) -> Path | None:
    """A report may take minutes, so a file that it could not be written to is refused first."""
    if file is None:
        return None
    if file.is_dir():
        raise InputError(f"--html: {file} is a folder; name a file, such as {file / 'report.html'}")
    if not file.parent.is_dir():
        raise InputError(f"--html: there is no folder {file.parent}; create it first")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise InputError(f"--html: there is no permission to write {file}")
    return file


HtmlOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the dashboard's page to this file.", callback=_writable)
]


def show_report(result: "Report", as_json: bool, html: Path | None) -> None:
    if html:
        from interleave_service.dashboard.standalone import standalone_page

        html.write_text(standalone_page(result), encoding="utf-8")
    show(result, as_json, indent=None)
