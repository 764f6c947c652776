"""An experiment's page as one file that needs no server, script or network."""

import time
from base64 import b64encode
from hashlib import sha256

from markupsafe import Markup

from interleave.render.html import results_html
from interleave.render.question_text import question_text
from interleave.results.report import Report
from interleave.results.side import USUAL, View
from interleave_service.dashboard.rendering import render, static


def standalone_page(report: Report, view: View = USUAL) -> str:
    """The whole HTML document for `report`, with its styles and charts inside."""
    style = static("dashboard.css")
    return render(
        "standalone.html",
        report=report,
        results=results_html(report, view=view),
        question=question_text(report, view),
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
        now=time.time(),
    )
