"""What `report` and `analyze` share: the question that they ask, and how they show the answer."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interleave.analysis.question import Question, conditions
from interleave.base.errors import InputError
from interleave_service.cli.output import show

if TYPE_CHECKING:
    from interleave.analysis import Report

ByOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY", help="Add segments by a context key, hour, day, week, exposure or query. Repeat it for more."
    ),
]
CreditOption = Annotated[
    str | None, typer.Option(metavar="RULE", help="Add the result under another rule, as exploratory.")
]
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
UnitOption = Annotated[str | None, typer.Option("--unit", metavar="UNIT", help="Only impressions of this unit.")]
MetricOption = Annotated[str | None, typer.Option(metavar="EVENT", help="The metric that segments and queries count.")]
SearchOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Only the segments whose label holds this.")]
SortOption = Annotated[str | None, typer.Option(metavar="ORDER", help="Of the segments: units, label, for_a or for_b.")]
OffsetOption = Annotated[int | None, typer.Option(metavar="N", help="Pass over this many segments.")]
LimitOption = Annotated[int | None, typer.Option(metavar="N", help="The most segments to show.")]
PairOption = Annotated[
    tuple[str, str] | None, typer.Option(metavar="A B", help="The two rankers to show the figures of.")
]
NewestOption = Annotated[int | None, typer.Option(metavar="N", help="List this many of the newest impressions.")]
FromClicksOption = Annotated[
    bool, typer.Option("--from-clicks", help="Add the position curve, and without judgments take them from the clicks.")
]
HtmlOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the dashboard's page to this file.")]


def question_of(context: typer.Context) -> Question:
    """From those of a command's options that are named as the fields of a question.

    A report may take minutes, so this also refuses an `--html` that it could not be written to.
    """
    if html := context.params["html"]:
        _check_writable(Path(html))
    options = context.params | {"exclude_units": context.params["exclude_unit"]}
    options["where"] = conditions(options["where"] or (), "=")
    return Question(**{name: options[name] for name in Question.__struct_fields__ if options.get(name) is not None})


def _check_writable(file: Path) -> None:
    if file.is_dir():
        raise InputError(f"--html: {file} is a folder; name a file, such as {file / 'report.html'}")
    if not file.parent.is_dir():
        raise InputError(f"--html: there is no folder {file.parent}; create it first")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise InputError(f"--html: there is no permission to write {file}")


def show_report(result: "Report", as_json: bool, html: Path | None) -> None:
    if html:
        from interleave_service.dashboard.standalone import standalone_page

        html.write_text(standalone_page(result), encoding="utf-8")
    show(result, as_json, indent=None)
