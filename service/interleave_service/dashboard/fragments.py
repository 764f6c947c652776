"""What the pages ask of the job pool. The answers are plain, so a worker never loads the analysis for them."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from interleave.crediting import RULES
from interleave.records.export_layout import Format, What
from interleave.render.links import Links
from interleave.results.side import View
from interleave_service.dashboard.rendering import render
from interleave_service.worker import jobs
from interleave_service.worker.newest import Newest
from interleave_service.worker.pool import JobSettings
from interleave_service.worker.previews import inspect, newest_previews, titles

if TYPE_CHECKING:
    from interleave.results.report import Report

PREVIEWS = 50  # that a page lists


class Results(Struct, frozen=True):
    """`impressions` is 0 only if none was ever logged."""

    html: str
    impressions: int
    standing: list[str] | None
    decided: bool


def results(settings: JobSettings, report_json: bytes, links: Links, view: View) -> Results:
    from interleave.render.html import results_html

    report = _decoded(report_json)
    left_out = sum(each.impressions for each in report.exclusions) + (
        report.filtered.impressions_left_out if report.filtered else 0
    )
    html = results_html(report, links, list(RULES), view)
    standing = None if report.verdict == "invalid" else report.standing
    return Results(html, report.counts.impressions + left_out, standing, report.verdict not in ("undecided", "invalid"))


def saved_page(settings: JobSettings, report_json: bytes, view: View) -> bytes:
    from interleave_service.dashboard.standalone import standalone_page

    return standalone_page(_decoded(report_json), view).encode()


def saved_table(settings: JobSettings, report_json: bytes, table: str, view: View) -> bytes:
    from interleave.render.spreadsheet import table_csv

    return table_csv(_decoded(report_json), table, view)


def all_events(settings: JobSettings, name: str, folder: Path, what: What, format: Format) -> list[str]:
    """As `jobs.export`: one file of the events that name an impression, and of those that name a unit."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from interleave.records.arrow_tables import SCHEMAS
    from interleave.records.export_writing import write_tables
    from interleave.records.folders import Folder

    parts = folder.with_name("parts")
    kinds: list[What] = ["events", "site_events"]
    files = [parts / jobs.export(settings, name, parts, kind, "parquet")[0] for kind in kinds]
    batches = (batch for file in files for batch in pq.ParquetFile(file).iter_batches())
    tables = (pa.Table.from_batches([batch]).cast(SCHEMAS[what]) for batch in batches)
    return [write_tables(Folder.at(folder), what, format, SCHEMAS[what], tables)]


def inspection(settings: JobSettings, name: str, rankers: list[str], id: str, links: Links) -> str:
    from markupsafe import Markup

    context = {"seen": inspect(settings, name, id), "titles": titles(settings, name)}
    return Markup(render("inspection.html", links.root, rankers=rankers, links=links, **context))


def previews(settings: JobSettings, name: str, rankers: list[str], links: Links) -> str:
    from markupsafe import Markup

    context = {"previews": newest_previews(settings, name, Newest(PREVIEWS)), "titles": titles(settings, name)}
    return (
        Markup(render("previews.html", links.root, rankers=rankers, links=links, **context))
        if context["previews"]
        else ""
    )


def _decoded(report_json: bytes) -> "Report":
    from interleave.results.report import Report

    return msgspec.json.decode(report_json, type=Report)
