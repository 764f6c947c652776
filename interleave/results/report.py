"""What a report holds. Preferences are the share of credit that went to the second ranker of `between`."""

from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct

from interleave.base.printing import Printable
from interleave.results.frames import to_frame
from interleave.results.leaderboard import Leaderboard
from interleave.results.learned import PositionBias
from interleave.results.offline_scores import Offline
from interleave.results.progress import Progress
from interleave.results.questions import AppliedExclusion, Filtered, ListedImpression
from interleave.stats.fixed_horizon import SignTest
from interleave.stats.lift import Lift
from interleave.stats.sequential import LookKind

if TYPE_CHECKING:
    import pandas

Verdict = Literal["invalid", "winner", "equivalent", "inconclusive", "undecided"]


class Estimate(Struct, frozen=True, kw_only=True):
    """`units` counts those that gave any credit."""

    preference: float
    interval: tuple[float, float]
    p_value: float
    units: int


class Slice(Estimate, frozen=True, kw_only=True):
    """The preference within one day, segment or query."""

    label: str


class Segment(Slice, frozen=True, kw_only=True):
    """`values` has each key of `by`, with "" where the impressions lack it."""

    values: dict[str, str] = {}


class Look(Estimate, frozen=True, kw_only=True):
    """The preference from all impressions up to a time."""

    time: float


class Provisional(Estimate, frozen=True, kw_only=True):
    """The preference with the `impressions` that have not settled. They will have at the time `settles`."""

    impressions: int
    settles: float


class MetricResult(Estimate, frozen=True, kw_only=True):
    """Wins, losses and ties count the impressions with an event, from the second ranker's side.

    Where `better` is "fewer", an event is credit for the other ranker, so above 0.5 still favours the second. A lift
    is always one in events.

    A metric other than clicks counts only the impressions that are older than its window.

    Counterfactual pages give a `lift` per search: in events, or with a cap in capped value, and then `count_lift` is
    that in events. Where the metric has a transform, `by_value` is the preference without it.
    """

    event: str
    better: Literal["more", "fewer"] = "more"
    wins: int
    losses: int
    ties: int
    look: LookKind = "any"
    provisional: Provisional | None = None
    added: float | None = None  # when, if it was added after the experiment began
    lift: Lift | None = None
    count_lift: Lift | None = None
    by_value: Estimate | None = None
    clipped: float | None = None  # with a cap, the share of the values that lie above it


class Pair(Estimate, frozen=True, kw_only=True):
    """Two rankers on the first metric. The error rate is shared between all pairs, and the p-value is corrected."""

    between: tuple[str, str]
    winner: str | None


class Recredited(Estimate, frozen=True, kw_only=True):
    credit: str
    caveat: str


class Counts(Struct, frozen=True, kw_only=True):
    """Retried duplicates are left out. The `events_` counts are parts of `events` that earned no credit."""

    impressions: int
    units: int
    events: int
    contested_impressions: int
    events_without_impression: int
    events_on_unshown_items: int
    events_without_click: int
    events_past_window: int
    events_without_value: int
    events_without_purchase: int
    events_of_other_types: int
    dropped_impressions: int
    dropped_events: int
    events_below_min_value: int = 0


class Supply(Struct, frozen=True, kw_only=True):
    """Of the mixed impressions that asked a ranker: those where it failed, was empty, or was shorter than another."""

    impressions: int
    failed: int
    empty: int
    short: int
    failure_rate: float


class Uncredited(Struct, frozen=True, kw_only=True):
    cause: str
    events: int


class Refused(Struct, frozen=True, kw_only=True):
    """So many `records`, "impressions" or "events", that a client or the service gave up. `type` is the events'."""

    records: str
    cause: str
    type: str | None
    count: int


class Accounting(Struct, frozen=True, kw_only=True):
    """Every event that was `accepted` is `credited`, or has one cause in `uncredited`. Filters do not change it."""

    accepted: int = 0
    credited: int = 0
    uncredited: list[Uncredited] = []
    refused: list[Refused] = []


class OtherReading(Struct, frozen=True, kw_only=True):
    """The doubt `name` makes `other_preference` of the `preference` between two rankers; None without any credit."""

    name: str
    between: tuple[str, str]
    preference: float
    other_preference: float | None


class Finding(Struct, frozen=True, kw_only=True):
    """A health check that fired, or a `doubt` that holds a result back.

    It may name a `unit`, or a span from `since` to `until` in seconds since 1970.
    """

    check: str
    voids: bool
    evidence: str
    cause: str
    next_step: str
    unit: str | None = None
    since: float | None = None
    until: float | None = None
    doubt: OtherReading | None = None


class Unchecked(Struct, frozen=True, kw_only=True):
    """A health check that could not run, and what would let it."""

    check: str
    cause: str
    next_step: str


class Remaining(Struct, frozen=True, kw_only=True):
    """What a verdict still needs, if the present estimate and rate of traffic hold."""

    impressions: int
    days: float | None


class ArmComparison(Struct, frozen=True, kw_only=True):
    """An arm's mean for each unit, with its difference from the baseline arm's and its relative `lift` over that.

    `rate` is the share of units with the event. A lift is None until the baseline has the event. `better` says
    which way is good; a guardrail may leave that open.
    """

    event: str
    guardrail: bool
    better: Literal["more", "fewer"] | None = None
    arm: str
    baseline: str
    mean: float
    baseline_mean: float
    difference: float
    interval: tuple[float, float]
    lift: Lift | None = None
    rate: float = 0.0
    baseline_rate: float = 0.0
    rate_lift: Lift | None = None


class ArmSegment(Struct, frozen=True, kw_only=True):
    """The units whose first page lies in one segment."""

    label: str
    values: dict[str, str]
    units: dict[str, int]
    comparisons: list[ArmComparison]


class Arms(Struct, frozen=True, kw_only=True):
    units: dict[str, int]
    comparisons: list[ArmComparison]
    segments: list[ArmSegment] = []
    segment_count: int = 0


class WithoutExclusions(Struct, frozen=True, kw_only=True):
    """These fields of the report, had nothing been excluded."""

    verdict: Verdict
    winner: str | None
    summary: str
    between: tuple[str, str]
    preference: float
    interval: tuple[float, float]
    p_value: float
    counts: Counts


class OfflineReport(Offline, frozen=True, kw_only=True):
    """`judged_traffic` is the share of mixed impressions whose query has judgments."""

    judged_traffic: float
    agreement: str


class Report(Struct, Printable, frozen=True, kw_only=True):
    """With more than two rankers, `leaderboard` orders them, and `between` is the control and the winning challenger.
    Without one it is in duels the leader and its closest rival, and else the control and its strongest unbeaten one.

    `queries` lists for each of those two the queries that gave it most net credit: they suggest, and never prove.
    `examples` are the ids and queries of recent impressions, those that earned credit first.
    `segments` are a page of the `segment_count` that there are. `exposures` and `weeks` give the preference on a unit's
    first, second and later pages, and in the first, second and later whole weeks.
    """

    experiment: str
    state: str
    simulated: bool
    rankers: list[str]
    method: str
    credit: str
    alpha: float
    verdict: Verdict
    winner: str | None
    summary: str
    next_step: str
    between: tuple[str, str]
    preference: float
    interval: tuple[float, float]
    p_value: float
    counts: Counts
    contested_share: float
    days_run: float
    remaining: Remaining | None
    health: list[Finding]
    unchecked: list[Unchecked]
    supply: dict[str, Supply]
    metrics: list[MetricResult]
    lift_caveat: str | None = None
    leaderboard: Leaderboard | None = None
    pairs: list[Pair]
    beaten: list[str]
    offline: OfflineReport
    arms: Arms | None
    history: list[Look]
    days: list[Slice]
    context_keys: list[str]
    segmented_by: str | None
    segments: list[Segment]
    segment_metric: str = ""
    segment_count: int = 0
    segment_offset: int = 0
    more_context_keys: bool = False
    exposures: list[Slice] = []
    weeks: list[Slice] = []
    filtered: Filtered | None = None
    exclusions: list[AppliedExclusion] = []
    without_exclusions: WithoutExclusions | None = None
    newest: list[ListedImpression] = []
    queries: dict[str, list[Slice]]
    fixed_horizon: SignTest
    exploratory: Recredited | None
    examples: list[tuple[str, str]]
    look: LookKind = "any"
    end: Progress | None = None
    accounting: Accounting = Accounting()
    days_covered: float = 0.0  # with traffic, and settled; `min_days` counts these
    early_winner: str | None = None  # the winner, were it not for `min_days`
    position_bias: PositionBias | None = None  # where it was asked for

    def to_frame(self, table: str = "metrics") -> "pandas.DataFrame":
        """One of the report's tables as a pandas data frame. It needs pandas.

        Args:
            table: Such as `metrics`, `days`, `segments`, `pairs`, `queries` or `history`. An unknown name is an error
                that lists them all.

        Returns:
            A row for each entry. An interval is the columns `low` and `high`, and times are timestamps in UTC.
        """
        return to_frame(self, table)

    @property
    def standing(self) -> list[str]:
        """The rankers in the leaderboard's order, or without one in the experiment's."""
        return [place.ranker for place in self.leaderboard.places] if self.leaderboard else self.rankers

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(msgspec.json.encode(self)))
