"""The addresses on a served page. All that it shows follows from its own address, so each link is a change to that."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from msgspec import Struct
from msgspec.structs import replace

from interleave.base.times import as_seconds
from interleave.wording.figures import exact_moment

ROWS = 25  # on one page of segments
IMPRESSION_ROWS = 10
# The tables that can be saved.
TABLES_OF_THE_PAIR = ("metrics", "history", "days", "segments", "queries", "exposures", "weeks")
TABLES_OF_SHARES = (*TABLES_OF_THE_PAIR, "leaderboard", "pairs")
TABLES = (*TABLES_OF_SHARES, "arms", "arms_segments", "offline", "supply", "exclusions", "newest")
_NO_TABLE: dict[str, Any] = dict.fromkeys(("by", "search", "sort", "offset", "limit"))
_NO_PLACE: dict[str, Any] = _NO_TABLE | {"older": None}
_NARROWING = ("where", "since", "until", "query", "unit", "exclude_unit", "pair")
_SECONDS = {"hour": 3_600, "day": 86_400, "week": 7 * 86_400}


def url(root: str, path: str, /, **query: object) -> str:
    """`path` under the service's `root` path, with a query string. None and "" are left out, and a list is repeated.

    Every link, form and redirect is written with it. In templates, `url` has its `root` already.
    """
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return root + quote(path) + (f"?{given}" if given else "")


class Chip(Struct, frozen=True):
    """A filter in words, and the address of the page without it."""

    name: str
    value: str
    without: str


class Links(Struct, frozen=True):
    """`path` is the experiment's, under the service's `root`, and `parameters` are those of the page's address.

    Only for one who `manages` the experiment do links lead to units, impressions, exclusions and a rollout. Their forms
    send what is `expected` of it. A link to a part of the page keeps its `point_of_view`.
    """

    root: str
    path: str
    parameters: dict[str, Any]
    manages: bool
    rolled_out: bool = False
    expected: dict[str, str] = {}
    point_of_view: dict[str, Any] = {}

    def about(self, between: tuple[str, str], many: bool) -> "Links":
        """For a page that gives the second ranker's shares against the first."""
        return replace(self, point_of_view={"side": between[1], "pair": list(between) if many else None})

    def bare(self, below: str = "") -> str:
        """With no parameter."""
        return url(self.root, self.path + below)

    def to(self, anchor: str = "", below: str = "", **changes: Any) -> str:
        """This page or one `below` it, with these parameters changed. None takes one away."""
        # In a list, the empty query stays in the address.
        given = {name: [value] if value == "" else value for name, value in (self.parameters | changes).items()}
        return url(self.root, self.path + below, **given) + f"#{anchor}" * bool(anchor)

    def in_api(self, below: str, **changes: Any) -> str:
        """A route of the API, with this page's filters."""
        return replace(self, path=f"/v1{self.path}").to(below=below, older=None, side=None, **changes)

    def narrowed(self, **changes: Any) -> str:
        """To other impressions or another pair, so that its tables start anew."""
        return self.to(**_NO_PLACE | self.point_of_view | changes)

    def only(self, **filters: Any) -> str:
        kept = {name: value for name, value in self.parameters.items() if name in ("pair", "side")}
        return replace(self, parameters=kept).to(**filters)

    def table(self, by: str | list[str] | None, **changes: Any) -> str:
        changes["by"] = by
        return self.to("segments", **_NO_TABLE | changes)

    def fields(self, **changes: Any) -> list[tuple[str, Any]]:
        """The hidden fields of a form that searches this page."""
        given = self.parameters | _NO_PLACE | changes
        lists = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
        return [(name, each) for name, values in lists.items() for each in values if each is not None]

    def impression(self, id: str) -> str:
        """It carries the filters, for the way back."""
        return self.to(below="/impression", id=id)

    def span(self, since: float, until: float) -> str:
        return self.narrowed(**self._within(since, until))

    def without_unit(self, unit: str) -> str:
        return self.narrowed(unit=None, exclude_unit=[*self.parameters.get("exclude_unit", ()), unit])

    def segment(self, values: Mapping[str, str], context_keys: list[str], **changes: Any) -> str | None:
        """The page of one segment. None where no filter picks it out, as for an exposure."""
        where, spans = dict(self._where()), []
        for key, value in values.items():
            if ":" in key or (key == "exposure" and key not in context_keys):
                return None
            if key in context_keys or key not in (*_SECONDS, "query"):
                where[key] = value
            elif key == "query":
                changes["query"] = value
            else:
                spans.append((start := as_seconds(value, key), start + _SECONDS[key]))
        if spans:
            changes |= self._within(max(since for since, _ in spans), min(until for _, until in spans))
        return self.narrowed(where=list(map(":".join, where.items())), **changes)

    def chips(self) -> Iterator[Chip]:
        parameters = self.parameters
        for text in parameters.get("where", ()):
            key, _, value = text.partition(":")
            yield Chip(key, value or "(none)", self._without("where", text))
        for name, label in (("since", "From"), ("until", "Before")):
            if name in parameters:
                yield Chip(label, exact_moment(as_seconds(parameters[name], name)), self._without(name))
        for name in ("query", "unit", "metric"):
            if name in parameters:
                yield Chip(name.capitalize(), parameters[name] or "(none)", self._without(name))
        for unit in parameters.get("exclude_unit", ()):
            yield Chip("Without the unit", unit, self._without("exclude_unit", unit))
        if "pair" in parameters:
            yield Chip("Pair", " and ".join(parameters["pair"]), self._without("pair"))

    def _without(self, name: str, one: str | None = None) -> str:
        rest: Any = None if one is None else [each for each in self.parameters[name] if each != one]
        left = self.parameters | {name: rest or None}
        narrowed = any(left.get(each) is not None for each in _NARROWING)
        return self.to(**{name: rest}, offset=None, older=None, side=left.get("side") if narrowed else None)

    def _where(self) -> Iterator[tuple[str, str]]:
        return (text.partition(":")[::2] for text in self.parameters.get("where", ()))

    def _within(self, since: float, until: float) -> dict[str, Any]:
        """A day that the filters cut short stays so, or its page would not show the figure of its row."""
        since = max(since, as_seconds(self.parameters.get("since", since), "since"))
        until = min(until, as_seconds(self.parameters.get("until", until), "until"))
        return {"since": in_address(since), "until": in_address(until)}


def in_address(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
