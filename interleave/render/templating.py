"""The templates, with the filters that word numbers. It loads no analysis, so a web worker can use it."""

from functools import cache, partial
from importlib.resources import files
from typing import TYPE_CHECKING

from interleave.render import charts, leaderboard_text, links
from interleave.wording import direction, figures

if TYPE_CHECKING:
    from jinja2 import Environment

_FILTERS = (
    charts.along,
    charts.reach,
    figures.ago,
    figures.counted,
    figures.exact_moment,
    figures.lift_span,
    figures.moment,
    figures.p_value,
    figures.percent,
    figures.progress,
    figures.round_percent,
    figures.signed_percent,
    figures.span,
    figures.thousands,
    leaderboard_text.standing,
)
_GLOBALS = (
    charts.amount_axis,
    charts.plots,
    charts.position_axis,
    charts.share_axis,
    charts.step_axis,
    charts.time_axis,
)


def environment(*packages: str, root: str = "") -> "Environment":
    """The library's templates, and those in the `templates` folders of further packages. Links lie under `root`."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in ("interleave.render", *packages)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update({each.__name__: each for each in _FILTERS})
    made.globals.update({each.__name__: each for each in _GLOBALS})
    made.globals["direction"] = direction
    made.globals["url"] = partial(links.url, root)
    return made


@cache
def report_css() -> str:
    """The styles of a report, for use within an element of the class `interleave`."""
    return files("interleave.render").joinpath("report.css").read_text(encoding="utf-8")
