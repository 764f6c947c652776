"""A report as HTML, for the dashboard, a file and a notebook."""

from collections.abc import Sequence
from functools import cache

from markupsafe import Markup

from interleave.base import limits
from interleave.render import lift_view, question_text
from interleave.render.links import IMPRESSION_ROWS, ROWS, Links, in_address
from interleave.render.templating import environment, report_css
from interleave.results.report import Pair, Report
from interleave.results.side import USUAL, View, from_one_side, turned
from interleave.wording import left_out, planned_end, sentences

_templates = cache(environment)


def results_html(report: Report, links: Links | None = None, rules: Sequence[str] = (), view: View = USUAL) -> Markup:
    """The body of a page. One that is served has `links`, among them those to other credit `rules`."""
    wording = {"sentences": sentences, "lift": lift_view, "planned_end": planned_end, "left_out": left_out}
    shown = from_one_side(report, view.side)
    html = (
        _templates()
        .get_template("results/all.html")
        .render(
            wording,
            report=shown,
            answer=question_text.answer(report, view),
            lead=question_text.leading_metric(shown),
            lifted=report.between,
            sorts=dict(zip(report.between, ("for_a", "for_b"))),
            meetings=_meetings(report),
            links=links and links.about(shown.between, many=len(report.rankers) > 2),
            limits=limits,
            in_address=in_address,
            impression_rows=IMPRESSION_ROWS,
            segment_rows=ROWS,
            rules=rules,
        )
    )
    return Markup(html)


def notebook_html(report: Report) -> str:
    """The report with its heading, and with styles that reach nothing outside it."""
    template = _templates().get_template("notebook.html")
    return template.render(report=report, results=results_html(report), style=Markup(report_css()))


def _meetings(report: Report) -> dict[str, dict[str, Pair]]:
    """Each ranker's share of credit against each that it meets."""
    meetings: dict[str, dict[str, Pair]] = {ranker: {} for ranker in report.rankers}
    for pair in report.pairs:
        a, b = pair.between
        meetings[b][a], meetings[a][b] = pair, turned(pair)
    return meetings
