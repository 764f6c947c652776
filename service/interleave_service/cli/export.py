"""`interleave export`: an experiment's records as files."""

from typing import Annotated

import typer

from interleave.records.export_layout import Format, What, paths_in, require_empty
from interleave_service.cli.options import ArchiveOption, KeyOption, NameArgument, StoreOption, UrlOption
from interleave_service.cli.sources import reports_of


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
    from interleave.admin import Admin
    from interleave.records.folders import Folder

    if store and not url:
        require_empty(folder)
        with reports_of(store, archive) as reports:
            reports.export(name, Folder.at(folder), what, format)
    else:
        with Admin(url, key) as admin:
            admin.export(name, folder, what=what, format=format)
    print(*paths_in(folder), sep="\n")
