"""What the check finds in an experiment's newest traffic."""

from typing import Literal

from msgspec import Struct

from interleave.base.printing import Printable

StepName = Literal["pages", "clicks", "positions", "conversions", "refusals"]


class CheckCounts(Struct, frozen=True, kw_only=True):
    """`pages` includes the `previews`. A conversion is an event other than a click that a metric counts."""

    pages: int
    previews: int
    clicks: int
    clicks_joined: int
    positions_matched: int
    conversions: int
    conversions_attributed: int
    refused: int


class Step(Struct, frozen=True):
    """A line of the checklist. One that is `optional` has had nothing to check, and a verdict can do without it."""

    name: StepName
    state: Literal["ok", "wrong", "waiting", "optional"]
    text: str


class Wrong(Struct, frozen=True, kw_only=True):
    """A record that does not fit. `id` is its own, and `impression` and `unit` are its page's if it `has_page`."""

    step: StepName
    cause: str
    id: str
    time: float
    logged: str
    sent: str
    has_page: bool
    impression: str | None = None
    search_id: str | None = None
    unit: str | None = None


class Check(Struct, Printable, frozen=True, kw_only=True):
    """`ok` means that no step is wrong or waiting. `wrong` has the last few records of each cause, newest first."""

    ok: bool
    experiment: str
    counts: CheckCounts
    steps: list[Step]
    wrong: list[Wrong]
    since: float | None = None
