"""What an experiment's clicks teach: how much each position is looked at, and how attractive each item is."""

from typing import TYPE_CHECKING

from msgspec import Struct

from interleave.base.printing import Printable

if TYPE_CHECKING:
    from interleave.readers.values import RatedJudgments


class PositionBias(Struct, frozen=True, kw_only=True):
    """`position_bias` is how much each position is looked at, against the first, and `intervals` are at 95%.

    Both are None for a position that the log cannot tie to the first. `notes` say so, and what was left out.
    """

    position_bias: list[float | None]
    intervals: list[tuple[float, float] | None]
    notes: list[str]


class Judgment(Struct, frozen=True, gc=False):
    """`attraction` is the chance of a click where the item is looked at as position 1 is, and `grade` runs from 0 to 4.

    `looks` is what its `impressions` are worth in impressions at position 1.
    """

    query: str
    item: str
    grade: int
    attraction: float
    impressions: int
    clicks: int
    looks: float


class Learned(PositionBias, Printable, frozen=True, kw_only=True):
    """The position curve, a judgment in `rows` for each query and item with enough evidence, and the traffic.

    `searches` and `units` are those of people, over so many `days`. `query_counts` has the judged queries' searches.
    """

    experiment: str
    searches: int
    units: int
    days: float
    query_counts: dict[str, int]
    rows: list[Judgment]

    @property
    def curve(self) -> PositionBias:
        """Without the judgments."""
        return PositionBias(position_bias=self.position_bias, intervals=self.intervals, notes=self.notes)

    @property
    def judgments(self) -> "RatedJudgments":
        """{query: {item: grade}}, as `evaluate` takes them."""
        from interleave.readers.values import RatedJudgments  # the readers load pyarrow

        graded = RatedJudgments()
        graded.from_clicks = bool(self.rows)
        for row in self.rows:
            graded.setdefault(row.query, {})[row.item] = float(row.grade)
        return graded
