"""`interleave judgments`: position bias and judgments, from an experiment's clicks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from interleave.analysis.question import Question, conditions
from interleave.base.errors import InputError
from interleave_service.cli.options import ArchiveOption, JsonOption, KeyOption, StoreOption, UrlOption
from interleave_service.cli.output import show
from interleave_service.cli.reporting import ExcludeOption, QueryOption, SinceOption, UntilOption, WhereOption
from interleave_service.cli.sources import reports_of

if TYPE_CHECKING:
    from interleave.results.learned import Learned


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
    from interleave.admin import Admin

    with Admin(url, key) as admin:
        return admin.judgments(source, **filters)
