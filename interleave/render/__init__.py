"""Results laid out for a terminal, a notebook, a file and the dashboard, in the words of `wording`.

A new result inherits `base.printing.Printable`, and gets a line in `TEXT`.
"""

from html import escape
from pkgutil import resolve_name

# Printers by the name of the result's class. They are named, so that printing one loads no other's libraries.
TEXT = {
    "Agreement": "forecast_text:agreement_text",
    "Audit": "audit_text:audit_text",
    "Check": "check_text:check_text",
    "Comparison": "comparison_text:comparison_text",
    "Expectation": "audit_text:expectation_text",
    "Forecast": "forecast_text:forecast_text",
    "Learned": "learned_text:learned_text",
    "Plan": "plan_text:plan_text",
    "Preference": "preference_text:preference_text",
    "Report": "report_text:report_text",
}
HTML = {"Report": "html:notebook_html"}


def as_text(result: object) -> str:
    """A result as a terminal shows it."""
    if (text := _printed(result, TEXT)) is None:
        raise TypeError(f"{type(result).__name__} has no printer in interleave.render.TEXT")
    return text


def as_html(result: object) -> str:
    """A result as a notebook shows it. One without HTML of its own shows its text."""
    return _printed(result, HTML) or f"<pre>{escape(as_text(result))}</pre>"


def _printed(result: object, printers: dict[str, str]) -> str | None:
    for kind in type(result).__mro__:
        if kind.__name__ in printers:
            return str(resolve_name(f"{__name__}.{printers[kind.__name__]}")(result))
    return None
