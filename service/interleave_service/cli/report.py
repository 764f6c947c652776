"""`interleave report`: the report from a service, or straight from a store."""

from msgspec.structs import asdict

from interleave.analysis.question import Question
from interleave_service.cli.options import (
    ArchiveOption,
    DaskOption,
    JsonOption,
    KeyOption,
    NameArgument,
    StoreOption,
    UrlOption,
)
from interleave_service.cli.reporting import HtmlOption, show_report, with_question
from interleave_service.cli.sources import reports_of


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
        from interleave.admin import Admin

        with Admin(url, key) as admin:
            result = admin.report(name, **asdict(question))
    show_report(result, as_json, html)
