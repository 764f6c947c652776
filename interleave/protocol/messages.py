"""What goes over HTTP, for the service and for everything that calls it. Stored records are in `records`."""

from functools import cache
from typing import Annotated, Any, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta, Raw, Struct

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.times import live_seconds
from interleave.experiment.changes import Difference
from interleave.experiment.definition import CLICK, DAY, Experiment, Label, State
from interleave.records.record_types import (
    FORMAT,
    Depth,
    Event,
    Impression,
    Position,
    Query,
    Text,
    Value,
    default_event_id,
)

EXPERIMENTS = "/v1/experiments"
APPLY = "/v1/apply"
USER_AGENT = "interleave/3"  # the number is the protocol's
PROTOCOL_2 = "interleave/2"

Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
GivenId = Text | Integer
Seed = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH + 20)] | Integer  # with room for its failures
Ids = Annotated[list[GivenId], Meta(max_length=limits.RANKING_LENGTH)]
ContextValue = Annotated[str, Meta(max_length=limits.ID_LENGTH)] | Integer | float | bool | None


def experiment_path(name: str, route: str = "", experiment_id: str = "") -> str:
    """`experiment_id` keeps records out of a later experiment of the same name."""
    query = f"?id={quote(experiment_id)}" if experiment_id else ""
    return f"{EXPERIMENTS}/{quote(name, safe='')}{route and '/'}{route}{query}"


class Problem(Struct):
    detail: str


class Experiments(Struct):
    experiments: list[Experiment]


class UnreadExperiments(Struct):
    """`Experiments` for a client, which must get by where it cannot read one of them."""

    experiments: list[Raw]


class Outcome(Struct, frozen=True):
    """What applying a definition did. `state` and `note` are the experiment's afterwards."""

    name: str
    action: Literal["created", "updated", "unchanged"]
    differences: list[Difference]
    state: State
    note: str = ""


class Applied(Struct):
    outcomes: list[Outcome]


class Uploaded(Struct, omit_defaults=True):
    """The number of judged queries, or of items in the catalog. `unrated` counts the rows without a grade."""

    entries: int
    unrated: int = 0


class MixRequest(Struct, forbid_unknown_fields=True, gc=False):
    """Rankings run from rank 1; null is a ranker that failed. `pinned` maps a position to an item.

    With `defer` the page is not logged, and the answer has its `record`, to send to `/impressions` once it is seen.
    """

    unit: GivenId
    rankings: Annotated[dict[Label, Ids | None], Meta(min_length=1, max_length=limits.RANKERS)]
    query: Query | Integer | None = None
    length: Position | None = None
    offset: Depth = 0
    seed: Seed | None = None
    exclude: Annotated[list[GivenId], Meta(max_length=limits.BATCH_RECORDS)] | None = None
    pinned: dict[Position, GivenId] | None = None
    context: Annotated[dict[Label, ContextValue], Meta(max_length=limits.CONTEXT_KEYS)] | None = None
    arm: Label | None = None
    defer: bool = False
    search_id: GivenId | None = None


class MixAnswer(Struct, omit_defaults=True, gc=False):
    """`impression` is null where the page was not logged. `reason` is "mixed", or why the page is not.

    `shown_by` comes only with a counterfactual page, and names its ranker. `failed` are the rankers that the page
    lacks, as they failed for it or for an earlier page of its search.
    """

    items: list[str | int]
    impression: str | None
    seed: str | int
    reason: str
    shown_by: str | None = None
    record: Impression | None = None
    failed: list[str] = []


class RankersRequest(Struct, forbid_unknown_fields=True, gc=False):
    """A search, named as it will be to `/mix`."""

    unit: GivenId
    query: Query | Integer | None = None
    seed: Seed | None = None
    arm: Label | None = None


class RankersAnswer(Struct, gc=False):
    """The rankers to call, and the seed to send to `/mix` with their rankings."""

    rankers: list[str]
    seed: str | int


class SentEvent(Struct, forbid_unknown_fields=True, gc=False):
    """It names its impression, the `search_id` that its page was mixed with, or only its unit.

    `time` is RFC 3339, or seconds or milliseconds since 1970, and defaults to now. A sender whose clock may be wrong
    gives `age` in its place: the seconds since the event.
    """

    item: GivenId | None = None
    impression: Text | None = None
    unit: GivenId | None = None
    type: Label = CLICK
    id: GivenId | None = None
    value: Value | None = None
    time: float | Text | None = None
    position: Position | None = None
    age: Annotated[float, Meta(ge=0, le=DAY)] | None = None
    search_id: GivenId | None = None

    def record(self, now: float) -> Event:
        if self.time is not None and self.age is not None:
            raise InputError("an event has a time or an age, not both")
        when = None if self.time is None else live_seconds(self.time, now, sent_here=False)
        unit, item, search_id = (None if each is None else str(each) for each in (self.unit, self.item, self.search_id))
        id = default_event_id(self.impression, unit, self.value, when, search_id) if self.id is None else str(self.id)
        return Event(
            FORMAT,
            id=id,
            time=round(now - (self.age or 0), 6) if when is None else when,
            type=self.type,
            impression=self.impression,
            unit=unit,
            item=item,
            value=self.value,
            position=self.position,
            search_id=search_id,
        )


class SentAlias(Struct, forbid_unknown_fields=True):
    guest: GivenId
    account: GivenId


@cache
def batch_of(field: str, each: Any) -> Any:
    """The type of a body such as {"events": [...]}."""
    entries = Annotated[list[each], Meta(max_length=limits.BATCH_RECORDS)]
    return msgspec.defstruct(f"{field.title()}Batch", [(field, entries)], forbid_unknown_fields=True)


class Rejection(Struct):
    index: int
    cause: str


class Receipt(Struct):
    accepted: int
    rejected: list[Rejection]
