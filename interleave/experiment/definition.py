"""What defines an experiment, and the parts of it that may change while it runs."""

import re
import secrets
import time
from itertools import combinations
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.exclusions import Exclusion
from interleave.mixing import METHODS
from interleave.mixing.inputs import check_ranker_count

MIXED = "mixed"
CLICK = "click"
TESTER = "interleave-preview"  # a preview unit of every experiment, so that a first try needs no setting
DAY = 86_400.0
WEEK_DAYS = 7.0
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": DAY}

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$(?!\n)", max_length=100)]
Label = Annotated[str, Meta(min_length=1, max_length=100)]
Text = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)]
Share = Annotated[float, Meta(ge=0, le=1)]
Description = Annotated[str, Meta(max_length=2_000)]
OfflineNames = Annotated[list[Label], Meta(max_length=30)]
State = Literal["running", "paused", "stopped"]
Design = Literal["duels", "multileave", "challengers"]


def _seconds(given: float | str, name: str) -> float:
    if not isinstance(given, str):
        return given
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd])", given.lower())
    if not match:
        raise InputError(f"{name} must be seconds, or text such as 30m, 12h or 7d, not {given!r}")
    return float(match[1]) * _SECONDS[match[2]]


class End(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A length fixed in advance, in `days` or `impressions`. Clicks count for `wait` after it: seconds, or "1h"."""

    days: Annotated[float, Meta(gt=0, le=366)] | None = None
    impressions: Annotated[int, Meta(ge=1, le=10**12)] | None = None
    wait: float | str = "1h"

    def __post_init__(self) -> None:
        if (self.days is None) == (self.impressions is None):
            raise InputError('an end takes either days or impressions, as in {"days": 14}')
        self.wait = _seconds(self.wait, "wait")
        if not 0 <= self.wait <= 366 * DAY:
            raise InputError("wait must be from 0 to 366 days")

    @property
    def seconds(self) -> float:
        return float(self.wait)


class Metric(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An event type that earns credit within `window` (seconds, or text such as "7d"). A `cap` makes values count.

    With `transform="sqrt"` the preference weighs each capped value by its square root. With `better="fewer"`, as for
    hides, an event counts against its ranker. With `combine="max"` values are running totals, such as the seconds
    watched so far, and a slot's highest counts in place of their sum.

    With `min_value` only events with at least that value count. `weights` takes the place of `event`: a slot's credit
    is scaled by the weights of its event types, each once. `name` is what reports call the metric.
    """

    # An option that is not set is left out of the JSON, since clients refuse null for it. A factory's field never is.
    type: Label | None = msgspec.field(default=None, name="event")  # a click, unless there are weights
    window: float | str = msgspec.field(default_factory=lambda: 7 * DAY)
    cap: Annotated[float, Meta(ge=1e-9, le=1e15)] | None = msgspec.field(default_factory=lambda: None)
    transform: Literal["sqrt"] | None = None
    better: Literal["more", "fewer"] | None = None
    combine: Literal["sum", "max"] | None = None
    min_value: Annotated[float, Meta(ge=-1e15, le=1e15)] | None = None
    name: Label | None = None
    weights: (
        Annotated[dict[Label, Annotated[float, Meta(ge=1e-6, le=1e6)]], Meta(min_length=1, max_length=20)] | None
    ) = None

    def __post_init__(self) -> None:
        if self.weights is None:
            self.type = self.type or CLICK
        elif not self.name or self.type:
            raise InputError("a metric with weights takes a name in place of an event")
        elif self.cap or self.transform or self.combine or self.min_value is not None:
            raise InputError("weights count each event type once, so they take no cap, min_value, transform or combine")
        if self.name == CLICK:
            raise InputError(f"the name {CLICK!r} stands for plain clicks; choose another")
        self.window = _seconds(self.window, "window")
        if not 0 < self.window <= 366 * DAY:
            raise InputError("window must be longer than 0 and at most 366 days")
        if self.transform and not self.cap:
            raise InputError("a transform applies to values, so it needs a cap")
        if self.combine and not self.cap:
            raise InputError("combine applies to values, so it needs a cap")

    @property
    def event(self) -> str:
        """Its label in reports: the name, or else the event type."""
        return self.name or self.type or CLICK

    @property
    def types(self) -> dict[str, float]:
        """The weight of each event type that it counts."""
        return self.weights or {self.type or CLICK: 1.0}

    @property
    def sign(self) -> int:
        """What its credit is multiplied by, so that positive credit always favours B."""
        return -1 if self.better == "fewer" else 1

    @property
    def seconds(self) -> float:
        return float(self.window)


class Rollout(Struct, forbid_unknown_fields=True, frozen=True):
    """The ranker that a `share` of the units get once the experiment has stopped."""

    ranker: Label
    share: Share = 1.0


class RolloutChange(Struct, frozen=True):
    """When a rollout began or changed, or with None was taken back."""

    time: float
    rollout: Rollout | None


class Definition(Struct, forbid_unknown_fields=True, kw_only=True):
    """What a team asks for. The first ranker is the control, and the first metric decides."""

    name: Name
    rankers: Annotated[list[Label], Meta(min_length=2, max_length=limits.RANKERS)]
    description: Description = ""
    owner: Annotated[str, Meta(max_length=100)] = ""
    tags: Annotated[list[Label], Meta(max_length=20)] = []
    method: Label = "team_draft"
    credit: Annotated[str, Meta(max_length=100)] = ""  # the method's own rule, unless given
    design: Design | Literal[""] = ""  # duels, unless given
    retire: bool | None = None  # true for duels, unless given
    metrics: Annotated[list[Metric], Meta(min_length=1, max_length=10)] = msgspec.field(
        default_factory=lambda: [Metric()]
    )
    guardrails: Annotated[list[Metric], Meta(max_length=10)] = []
    offline: OfflineNames = msgspec.field(default_factory=lambda: ["nDCG@10", "Jaccard@10", "RBO@10"])
    alpha: Annotated[float, Meta(ge=1e-6, le=0.2)] = 0.05
    margin: Annotated[float, Meta(ge=0, lt=0.5)] = 0.01
    min_days: Annotated[float, Meta(ge=0, le=366)] | None = None  # `default_min_days`, unless given
    end: End | None = None
    traffic: Share = 1.0
    layer: Name | None = None
    arms: dict[Label, Annotated[float, Meta(ge=1e-6, le=1e6)]] = msgspec.field(default_factory=lambda: {MIXED: 1.0})
    assignment: Literal["hash", "host"] = "hash"
    auto_pause: bool = False
    trust_positions: bool = False  # the team vouches that pages are shown as logged
    preview: Annotated[dict[Text, Label], Meta(max_length=100)] = {}  # by unit, "mixed" or a ranker
    simulated: bool = False
    salt: Annotated[str, Meta(pattern=r"^[ -~]*$", max_length=64)] = ""  # random, unless given

    def __post_init__(self) -> None:
        if len(set(self.rankers)) < len(self.rankers) or MIXED in self.rankers:
            raise InputError(f"rankers need distinct names, none of them {MIXED!r}")
        events = [metric.event for metric in self.metrics + self.guardrails]
        if len(set(events)) < len(events):
            raise InputError("metrics and guardrails need distinct event types, or a name that tells them apart")
        if any(guardrail.weights for guardrail in self.guardrails):
            raise InputError("a guardrail takes no weights, which scale a slot's credit; make it a metric")
        if any(guardrail.transform for guardrail in self.guardrails):
            raise InputError("a guardrail takes no transform, which is for a metric's preference")
        if any(guardrail.combine == "max" for guardrail in self.guardrails):
            raise InputError("a guardrail adds up a unit's values, so combine cannot be max; make it a metric")
        if MIXED not in self.arms or not set(self.arms) <= {MIXED, *self.rankers}:
            raise InputError(f"arms must give a weight to {MIXED!r}, and may give one to each ranker by name")
        if unknown := set(self.preview.values()) - {MIXED, *self.rankers}:
            raise InputError(
                f"a preview unit gets {MIXED!r} or a ranker ({', '.join(self.rankers)}), not {min(unknown)!r}"
            )
        if self.guardrails and len(self.arms) == 1:
            raise InputError("guardrails compare arms, so they need a plain arm beside the mixed one")
        if self.end and self.end.days and (self.min_days or 0) > self.end.days:
            raise InputError(f"min_days ({self.min_days:g}) must not be longer than the end ({self.end.days:g} days)")
        if self.retire and len(self.rankers) > 2 and not self.dueling:
            raise InputError(f"rankers retire only in the design duels, not in {self.design}")
        if self.assignment == "host" and self.layer:
            raise InputError("a layer needs assignment by hash; with assignment by the host, keep units apart there")

    @property
    def default_min_days(self) -> float:
        """A whole week, where the plan has room for one: weekdays and weekends may disagree."""
        return WEEK_DAYS if self.end and (self.end.days or 0) >= WEEK_DAYS else 0.0

    @property
    def multileaved(self) -> bool:
        return self.design == "multileave" and len(self.rankers) > 2

    @property
    def dueling(self) -> bool:
        """Whether a coin picks the two rankers of each search."""
        return self.design in ("", "duels") and len(self.rankers) > 2

    def preview_of(self, unit: str) -> str | None:
        """`MIXED` or a ranker, if this is a preview unit."""
        return self.preview.get(unit, MIXED if unit == TESTER else None)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The indexes of the rankers that meet on a page."""
        every = combinations(range(len(self.rankers)), 2)
        return [(a, b) for a, b in every if a == 0 or self.design != "challengers"]


class Experiment(Definition, forbid_unknown_fields=False, kw_only=True):
    """A definition that was created. `id` tells it from an earlier one of that name; `reserved` is its layer share.

    In duels, `retired` names the rankers that are no longer called. `schedule` is how often each of `pairs` meets, if
    not equally often, and `scheduled` the time of the report that last moved either.
    """

    design: Design = "multileave"
    retire: bool = False
    min_days: float = 0.0
    id: str
    created: float
    state: State = "running"
    started: bool = True  # false while one that was created paused has never run
    rollout: Rollout | None = None
    rollouts: list[RolloutChange] = []
    note: str = ""
    reserved: list[tuple[float, float]] = []
    pauses: list[tuple[float, float | None]] = []  # from when to when it did not run, where it has an end
    ended: float | None = None  # the time of its planned end, once the service has stopped it for that
    added_metrics: dict[str, float] = {}  # by event, when each that came after the start was added
    auto_paused: bool = False  # the service has used `auto_pause`, and turned it off
    exclusions: list[Exclusion] = []
    retired: list[str] = []
    schedule: list[float] = []
    scheduled: float = 0.0

    @property
    def logged_arms(self) -> list[str]:
        """The pages of the last ranker left are logged as a plain arm's."""
        return [MIXED, *self.rankers] if self.retire and len(self.arms) == 1 else list(self.arms)


def define(**fields: Any) -> Definition:
    """Check what a team asks for.

    Args:
        **fields: `name` and `rankers`, and any others of `POST /v1/experiments`.

    Returns:
        The definition, for `create`. A bad field raises `InputError`.
    """
    try:
        return msgspec.convert(msgspec.to_builtins(fields), Definition)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(str(error)) from None


def create(definition: Definition) -> Experiment:
    """Start an experiment in this process. Nothing is stored.

    Args:
        definition: From `define`.

    Returns:
        A running experiment with a new id. Its salt is random, and its credit rule the method's, unless given.
    """
    method = METHODS[definition.method]
    if definition.multileaved:
        check_ranker_count(len(definition.rankers), method.name, method.multileaves)
    fields = {name: getattr(definition, name) for name in Definition.__struct_fields__}
    fields |= {"credit": definition.credit or method.rule, "salt": definition.salt or secrets.token_hex(16)}
    fields["retire"] = definition.dueling and definition.retire is not False
    if definition.min_days is None:
        fields["min_days"] = definition.default_min_days
    fields["design"] = definition.design or "duels"
    return Experiment(**fields, id=secrets.token_hex(8), created=time.time())
