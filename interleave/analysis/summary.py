"""What a partition tells of its share of the log. Summaries add, and their total makes a report."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from interleave.stats import Sums
from interleave.stats.lift import LiftSums

HOUR = 3_600


class Times(Struct, frozen=True):
    count: int
    first: float
    last: float

    def __add__(self, other: "Times") -> "Times":
        return Times(self.count + other.count, min(self.first, other.first), max(self.last, other.last))


class Summary(Struct, frozen=True, kw_only=True):
    """Each field maps to values that add. A pair is its index in `Experiment.pairs`.

    Attributes:
        counts: By a name, and what it is counted by.
        hours: When the "impressions" happened, or the "events", by that name and the hour since 1970.
        sums: By reading, metric and pair. The reading "credit" is the experiment's own.
        periods: The first metric's sums, by "hour", "day", "look", "exposure" or "week", then pair and number or stage.
        looks: The times of the impressions in each look's sums, by pair and look.
        lifts: By their field in the report, metric and pair.
        cuts: The totals of `stats.fading`, by "exposure" or "week", and pair.
    """

    counts: dict[tuple[Any, ...], float] = {}
    hours: dict[tuple[str, int], Times] = {}
    sums: dict[tuple[str, int, int], Sums] = {}
    periods: dict[tuple[str, int, int], Sums] = {}
    looks: dict[tuple[int, int], Times] = {}
    lifts: dict[tuple[str, int, int], LiftSums] = {}
    cuts: dict[tuple[str, int], Any] = {}

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(**{name: _added(getattr(self, name), getattr(other, name)) for name in self.__struct_fields__})

    def count(self, *key: Any) -> int:
        return round(self.amount(*key))

    def amount(self, *key: Any) -> float:
        return self.counts.get(key, 0)

    def counted_by(self, name: str) -> dict[tuple[Any, ...], int]:
        """The counts of this name, in order of what they are counted by."""
        return dict(sorted((key[1:], round(count)) for key, count in self.counts.items() if key[0] == name))

    def total(self, reading: str, metric: int, pair: int) -> Sums:
        return rounded(self.sums.get((reading, metric, pair), Sums()))

    def by_period(self, period: str, pair: int) -> dict[int, Sums]:
        """In order of time."""
        found = {key[2]: sums for key, sums in self.periods.items() if key[:2] == (period, pair)}
        return dict(sorted(found.items()))

    def by_hour(self, name: str) -> dict[int, Times]:
        """In order of time."""
        return {key[1]: self.hours[key] for key in sorted(self.hours) if key[0] == name}

    def time_span(self, *names: str) -> tuple[float, float]:
        return usual_span([each for key, each in self.hours.items() if key[0] in names])


def usual_span(hours: Iterable[Times]) -> tuple[float, float]:
    """The first and last time, without the rare ones far outside the rest: a wrong clock must not age the log."""
    if not (hours := sorted(hours, key=lambda each: each.first)):
        return 0.0, 0.0
    so_far = np.cumsum([each.count for each in hours])
    low, high = (hours[at] for at in np.searchsorted(so_far, so_far[-1] * np.array([0.01, 0.99])))
    reach = high.last - low.first
    near = [each for each in hours if each.last >= low.first - reach and each.first <= high.last + reach]
    return near[0].first, max(each.last for each in near)


def times_of(rows: Iterable[tuple[Any, ...]]) -> dict[tuple[str, int], Times]:
    """From rows of a name, an hour and the fields of `Times`."""
    return {(name, hour): Times(*times) for name, hour, *times in rows}


def rounded(sums: Sums) -> Sums:
    """The last digits depend on the order of addition, and so on the number of threads and partitions."""
    return Sums(*(float(f"{getattr(sums, name):.12g}") for name in Sums.__struct_fields__))


def _added(one: Mapping[Any, Any], other: Mapping[Any, Any]) -> dict[Any, Any]:
    return {**one, **other} | {key: one[key] + other[key] for key in one if key in other}
