"""Templates and static files."""

from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from interleave.base import limits
from interleave.crediting import RULES
from interleave.experiment.definition import TESTER
from interleave.mixing import METHODS
from interleave.render.experiment_text import definition, serving
from interleave.render.links import url
from interleave.render.templating import environment, report_css
from interleave_service.store.experiments import situation

if TYPE_CHECKING:
    from jinja2 import Environment

STATIC = {"dashboard.css": "text/css", "dashboard.js": "text/javascript", "icon.svg": "image/svg+xml"}
TIME_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def render(template: str, root: str = "", /, **context: Any) -> str:
    return _environment(root).get_template(template).render(context)


@cache
def static(name: str) -> str:
    own = files("interleave_service.dashboard").joinpath("static", name).read_text(encoding="utf-8")
    return f"{report_css()}\n{own}" if name == "dashboard.css" else own


def _static_url(root: str, name: str) -> str:
    """The address changes with the content, so that a browser may keep the file."""
    return url(root, f"/static/{name}", v=sha256(static(name).encode()).hexdigest()[:8])


@cache
def _environment(root: str) -> "Environment":
    templates = environment("interleave_service.dashboard", root=root)
    templates.filters["literal"] = repr
    templates.globals["static_url"] = partial(_static_url, root)
    templates.globals.update(all_methods=METHODS, all_rules=RULES, most_rankers=limits.RANKERS, time_units=TIME_UNITS)
    templates.globals.update(tester=TESTER, serving=serving, definition=definition, situation=situation)
    return templates
