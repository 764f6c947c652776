"""Where values lie in a picture. `templates/charts.html` draws them as SVG, and the style sheet gives them their looks.

A chart is `plots(x, y)` and a template that puts marks on them, as `results/history.html` does.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct

from interleave.wording.figures import round_percent

TIE = 0.5
# Text in an SVG shrinks with it, so a phone gets a drawing of its own. Width, height and most ticks along x.
SIZES = {
    "full": {"wide": (960, 280, 8), "narrow": (340, 230, 4)},
    "half": {"wide": (470, 200, 8), "narrow": (340, 200, 5)},
}
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 20, 10, 28  # room for the labels
_REACHES = (0.01, 0.02, 0.04, 0.06, 0.1, 0.2, 0.3, 0.4)
_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
_SHORTEST_SECONDS = 10
_STEPS_IN_SECONDS = (
    *(count * unit for unit in (1, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 4, 7, 14)),
)
_STEPS_IN_MONTHS = (1, 2, 3, 6, *(12 * count * 10**power for power in range(4) for count in (1, 2, 5)))

Ticks = dict[float, str]


class Axis(Struct, frozen=True):
    """A range of values. `ticks(most)` labels at most that many of them."""

    low: float
    high: float
    ticks: Callable[[int], Ticks]

    def fraction(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Plot(Struct, frozen=True):
    """Two axes on an area of one size, in pixels from its top left corner."""

    size: str
    width: int
    height: int
    x_axis: Axis
    y_axis: Axis
    x_ticks: Ticks
    y_ticks: Ticks

    @property
    def view_box(self) -> str:
        return f"{-_LEFT} {-_TOP} {_LEFT + self.width + _RIGHT} {_TOP + self.height + _BOTTOM}"

    def x(self, value: float) -> float:
        return round(self.width * self.x_axis.fraction(value), 2)

    def y(self, value: float) -> float:
        return round(self.height * (1 - self.y_axis.fraction(value)), 2)

    def points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in zip(xs, ys, strict=True))


def plots(x: Axis, y: Axis, room: str = "full") -> list[Plot]:
    """The same axes in each size, for the full width of a page or for half of it."""
    return [
        Plot(size, width - _LEFT - _RIGHT, height - _TOP - _BOTTOM, x, y, x.ticks(most), y.ticks(5))
        for size, (width, height, most) in SIZES[room].items()
    ]


def reach(intervals: Iterable[tuple[float, float]], room: float = 1.1) -> float:
    """How far a scale must go on each side of the tie to hold the intervals, as a round number."""
    farthest = max((abs(edge - TIE) for interval in intervals for edge in interval), default=TIE)
    return next((each for each in _REACHES if each >= farthest * room), TIE)


def along(share: float, reach: float) -> str:
    """Where a share lies on a bar with the tie in its middle."""
    return f"{share_axis(reach).fraction(share):.2%}"


def share_axis(reach: float, middle: float = TIE) -> Axis:
    """Percentages on both sides of a middle: the tie for a preference, 0 for a lift."""

    def ticks(most: int) -> Ticks:
        steps = (-1, -0.5, 0, 0.5, 1) if most >= 5 else (-1, 0, 1)
        return {middle + reach * step: round_percent(middle + reach * step) for step in steps}

    return Axis(middle - reach, middle + reach, ticks)


def step_axis(labels: Sequence[str]) -> Axis:
    """A few steps in order, at 0, 1, 2 and so on."""
    return Axis(-0.5, len(labels) - 0.5, lambda _: dict(enumerate(labels)))


def position_axis(count: int) -> Axis:
    """The positions on a page, from 1."""
    return Axis(0.5, count + 0.5, lambda most: {at: str(at) for at in range(1, count + 1, math.ceil(count / most / 2))})


def amount_axis(highest: float) -> Axis:
    """Percentages from 0, to a whole multiple of 100%."""
    top = math.ceil(highest)
    return Axis(0, top, lambda _: {top * step / 4: round_percent(top * step / 4) for step in range(5)})


def time_axis(first: float, last: float) -> Axis:
    """Seconds since 1970, labelled in UTC."""
    last = max(last, first + _SHORTEST_SECONDS)
    return Axis(first, last, partial(_time_ticks, first, last))


def _time_ticks(first: float, last: float, most: int) -> Ticks:
    times, pattern = next(each for each in _round_times(first, last, most) if len(each[0]) <= most)
    return {time: f"{_utc(time):{'%b %d' if '%H' in pattern and not time % _DAY else pattern}}" for time in times}


def _round_times(first: float, last: float, most: int) -> Iterator[tuple[Sequence[float], str]]:
    """Ever coarser series of round times within a span, each with the pattern of its labels."""
    for step in _STEPS_IN_SECONDS:
        pattern = "%H:%M:%S" if step < _MINUTE else "%H:%M" if step < _DAY else "%b %d"
        yield _multiples(step, first, last), pattern
    after, until = (12 * each.year + each.month - 1 for each in (_utc(first), _utc(last)))
    for step in _STEPS_IN_MONTHS:
        months = _multiples(step, after + 1, until)[: most + 1]
        starts = [datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp() for month in months]
        yield starts, "%b %Y" if step < 12 else "%Y"


def _multiples(step: int, low: float, high: float) -> range:
    return range(math.ceil(low / step) * step, math.floor(high) + 1, step)


def _utc(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
