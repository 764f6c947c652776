"""`interleave report`: the report from a service, or straight from a store."""

import typer
from msgspec.structs import asdict

from interleave_service.cli.options import (
    ArchiveOption,
    DaskOption,
    JsonOption,
    KeyOption,
    NameArgument,
    StoreOption,
    UrlOption,
)
from interleave_service.cli.reporting import (
    ByOption,
    CreditOption,
    ExcludeOption,
    FromClicksOption,
    HtmlOption,
    LimitOption,
    MetricOption,
    NewestOption,
    OffsetOption,
    PairOption,
    QueryOption,
    SearchOption,
    SinceOption,
    SortOption,
    UnitOption,
    UntilOption,
    WhereOption,
    question_of,
    show_report,
)
from interleave_service.cli.sources import reports_of


def report(
    context: typer.Context,
    name: NameArgument,
    url: UrlOption = None,
    key: KeyOption = None,
    store: StoreOption = None,
    archive: ArchiveOption = None,
    by: ByOption = None,
    credit: CreditOption = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    exclude_unit: ExcludeOption = None,
    query: QueryOption = None,
    unit: UnitOption = None,
    metric: MetricOption = None,
    search: SearchOption = None,
    sort: SortOption = None,
    offset: OffsetOption = None,
    limit: LimitOption = None,
    pair: PairOption = None,
    newest: NewestOption = None,
    from_clicks: FromClicksOption = False,
    dask: DaskOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Print an experiment's verdict and what stands behind it."""

    question = question_of(context)
    if store and not url:
        with reports_of(store, archive, dask) as reports:
            result = reports.report(name, question)
    else:
        from interleave.admin import Admin

        with Admin(url, key) as admin:
            result = admin.report(name, **asdict(question))
    show_report(result, as_json, html)
