"""`interleave report`, `export` and `judgments`: results from a service, or straight from a store.

What only a store, a folder or a file needs is imported there, so that a report from a service comes quickly.
"""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec.structs import asdict

from interleave.admin import Admin
from interleave.analysis.question import Question, conditions
from interleave.base.errors import InputError
from interleave.records.export_layout import Format, What
from interleave.results.learned import Learned
from interleave.results.report import Report
from interleave_service.cli.options import (
    ArchiveOption,
    DaskOption,
    JsonOption,
    KeyOption,
    NameArgument,
    StoreOption,
    UrlOption,
    with_options,
)
from interleave_service.cli.output import show
from interleave_service.cli.sources import reports_of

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


@with_question
def report(
    question: Question,
    name: NameArgument,
    url: UrlOption = None,
    key: KeyOption = None,
    store: StoreOption = None,
    archive: ArchiveOption = None,
    dask: DaskOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Print an experiment's verdict and what stands behind it."""
    if store and not url:
        with reports_of(store, archive, dask) as reports:
            result = reports.report(name, question)
    else:
        with Admin(url, key) as admin:
            result = admin.report(name, **asdict(question))
    show_report(result, as_json, html)


def export(
    name: NameArgument,
    folder: Annotated[str, typer.Argument(help="A new or empty folder, or an s3:// address.")],
    format: Annotated[Format, typer.Option(help="The format of the files.")] = "parquet",
    what: Annotated[What, typer.Option(help="Everything, or one table or kind of record.")] = "all",
    url: UrlOption = None,
    key: KeyOption = None,
    store: StoreOption = None,
    archive: ArchiveOption = None,
) -> None:
    """Write an experiment's raw records and its credit per unit to files."""
    from interleave.records.export_writing import new_folder, paths_in

    if store and not url:
        target = new_folder(folder)
        with reports_of(store, archive) as reports:
            reports.export(name, target, what, format)
    else:
        with Admin(url, key) as admin:
            admin.export(name, folder, what=what, format=format)
    print(*paths_in(folder), sep="\n")


def judgments(
    source: Annotated[str, typer.Argument(help="An experiment's name, or an export's folder.")],
    out: Annotated[
        Path | None,
        typer.Argument(help="A .csv, .parquet, .qrels or .json file. Without one, only the curve is given."),
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="csv, parquet, qrels or opensearch, whatever the file's ending.")
    ] = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    exclude_unit: ExcludeOption = None,
    query: QueryOption = None,
    url: UrlOption = None,
    key: KeyOption = None,
    store: StoreOption = None,
    archive: ArchiveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write judgments from an experiment's clicks, and print how much users look at each position."""
    from interleave.analysis.judgment_files import format_of, write_judgments

    if out:  # before a long log is read
        format_of(out, format)
        if not out.parent.is_dir():
            raise InputError(f"there is no folder {out.parent}; create it first")
    filters = {"where": conditions(where or (), "="), "since": since, "until": until, "query": query}
    learned = learned_from(source, url, key, store, archive, exclude_units=exclude_unit, **filters)
    if out:
        write_judgments(learned, out, format)
    told = {name: getattr(learned, name) for name in learned.__struct_fields__ if name not in ("rows", "query_counts")}
    show(told | {"queries": len(learned.query_counts), "judgments": len(learned.rows)} if as_json else learned, as_json)


def learned_from(
    source: str, url: str | None, key: str | None, store: str | None, archive: str | None, **filters: Any
) -> "Learned":
    """No experiment's name has a slash."""
    from interleave.records.export_reading import is_export

    if is_export(source) or "/" in source:
        from interleave.analysis.judgments import learn

        return learn(source, **filters)
    if store and not url:
        with reports_of(store, archive) as reports:
            return reports.learn(source, Question(**filters))
    with Admin(url, key) as admin:
        return admin.judgments(source, **filters)
