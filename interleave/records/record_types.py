"""The records of the log. These types are the stored format, and what in-process clients send."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import count
from secrets import token_hex
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.definition import CLICK, MIXED, Experiment, Label
from interleave.experiment.definition import Text as Text
from interleave.mixing import METHODS, Draft, Mix

FORMAT = 1
PREVIEW = "preview-"  # starts the id of a page that was made for a preview unit

Query = Annotated[str, Meta(max_length=limits.QUERY_LENGTH)]
Time = Annotated[float, Meta(ge=0, le=1e10, description="Seconds since 1970, UTC")]
Position = Annotated[int, Meta(ge=1, le=limits.RANKING_LENGTH)]
Value = Annotated[float, Meta(ge=-1e15, le=1e15)]
Depth = Annotated[int, Meta(ge=0, le=limits.RANKING_LENGTH)]
Ranking = Annotated[list[Text], Meta(max_length=limits.RANKING_LENGTH)]
Indexes = Annotated[list[Annotated[int, Meta(ge=0)]], Meta(max_length=limits.RANKING_LENGTH)]
Context = Annotated[
    dict[Label, Annotated[str, Meta(max_length=limits.ID_LENGTH)]], Meta(max_length=limits.CONTEXT_KEYS)
]

TEAMS = ["p-0123456789"[: 2 + rankings] for rankings in range(limits.RANKERS + 1)]  # by the number of rankings


class Record(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    v: int

    def __post_init__(self) -> None:
        if self.v != FORMAT:
            raise unknown_format(self.v)


R = TypeVar("R", bound=Record)


def unknown_format(version: object) -> InputError:
    return InputError(f"record format version {version} is unknown; this release reads version {FORMAT}")


class Impression(Record, kw_only=True):
    """One page that was shown.

    `page`, `teams` and `rivals` run from position 1, and the page shown starts after `offset`. `page` and `rivals` are
    indexes into the rankings laid end to end, followed by `pinned`. `depth` is the offset + length that was asked
    for, or 0 if the rankings were given whole. Two rankings are those of the rankers with the indexes `baseline` and
    `challenger`. Under a method of whole pages, `shown_by` is the index of the ranking whose page it is.
    `search_id` is the host's own name for the search, which all of its pages share.
    """

    id: Text
    unit: Text
    time: Time
    query: Query = ""
    rankings: Annotated[list[Ranking | None], Meta(min_length=2, max_length=limits.RANKERS)]
    page: Indexes
    teams: str
    rivals: Indexes
    depth: Depth = 0
    offset: Depth = 0
    pinned: Ranking = []
    arm: Label = MIXED
    challenger: int = 1
    context: Context = {}
    baseline: int = 0
    shown_by: Annotated[int, Meta(ge=0, le=1)] | None = None
    search_id: Text | None = None

    @property
    def shown(self) -> list[str]:
        pool = _pool(self.rankings, self.pinned)
        return [pool[at] for at in self.page[self.offset :]]

    def rankers(self, experiment: Experiment) -> tuple[str, ...]:
        names = experiment.rankers
        return tuple(names) if experiment.multileaved else (names[self.baseline], names[self.challenger])

    def kind(self, experiment: Experiment) -> str:
        """Its log. The unit counts too, since the client may not have known it as a preview unit."""
        return "previews" if self.id.startswith(PREVIEW) or experiment.preview_of(self.unit) else "impressions"

    def mix(self, experiment: Experiment) -> Mix:
        pool = _pool(self.rankings, self.pinned)
        draft = Draft([pool[at] for at in self.page], self.teams, [pool[at] for at in self.rivals], self.shown_by)
        return Mix(experiment.method, self.rankers(experiment), self.rankings, draft, self.offset, {})

    def check(self, experiment: Experiment) -> None:
        """Refuse a record from outside that could not have come from this experiment."""
        expected = len(experiment.rankers) if experiment.multileaved else 2
        if len(self.rankings) != expected or not 1 <= self.challenger < len(experiment.rankers):
            raise InputError(f"rankings and challenger must name {expected} of the experiment's rankers")
        if self.baseline and not (experiment.dueling and self.arm == MIXED and 0 < self.baseline < self.challenger):
            raise InputError("baseline must be 0, or in a duel the index of a ranker before the challenger")
        if self.arm not in ([MIXED, *experiment.rankers] if self.id.startswith(PREVIEW) else experiment.logged_arms):
            raise InputError(f"the experiment has no arm {self.arm!r}")
        if not len(self.page) == len(self.teams) == len(self.rivals):
            raise InputError("page, teams and rivals need one entry for each position")
        if self.teams.strip(TEAMS[expected]):
            raise InputError("each character of teams must be a ranking's index, - or p")
        whole = METHODS[experiment.method].whole_pages and self.arm == MIXED and self.rankings != [None, None]
        if whole != (self.shown_by is not None) or (whole and ("0" if self.shown_by else "1") in self.teams):
            raise InputError("shown_by is for counterfactual pages, which need it: the index of the ranking shown")
        size = len(self.pinned)
        for ranking in self.rankings:
            if ranking:
                size += len(ranking)
                if len(set(ranking)) < len(ranking):
                    raise InputError("a ranking lists an item twice")
        if self.page and max(self.page + self.rivals) >= size:
            raise InputError("an index in page or rivals lies past the rankings and pinned")


def as_indexes(mix: Mix, pinned: list[str]) -> tuple[list[int], list[int]]:
    """A mix's page and rivals, as an impression holds them."""
    index = dict(zip(_pool(mix.rankings, pinned), count())).__getitem__
    return list(map(index, mix.draft.items)), list(map(index, mix.draft.rivals))


def _pool(rankings: Sequence[list[str] | None], pinned: list[str]) -> list[str]:
    pool: list[str] = []
    for ranking in (*rankings, pinned):
        pool += ranking or ()
    return pool


class Event(Record, kw_only=True):
    """Something that a unit did. Events with the same `id`, `type` and `item` are one, and the first counts.

    Without an `impression`, a `search_id` gives it to whichever page of that search showed the item.
    """

    id: Text
    time: Time
    type: Label = CLICK
    impression: Text | None = None
    unit: Text | None = None
    item: Text | None = None
    value: Value | None = None
    position: Position | None = None
    search_id: Text | None = None

    def __post_init__(self) -> None:
        Record.__post_init__(self)
        on_page = self.impression is not None or self.search_id is not None
        if not on_page and self.unit is None:
            raise InputError("an event needs an impression or a unit, or the search_id of its page")
        if self.item is None and (on_page or self.type == CLICK):
            raise InputError("an event needs an item, unless it is a guardrail event with only a unit")


def default_event_id(
    impression: str | None, unit: str | None, value: float | None, time: float | None, search_id: str | None = None
) -> str:
    """The id of an event that came without one; `time` is the sender's own, if it gave one.

    Where equal content can only be a repeat, the id comes from the content. Two equal orders may both be real.
    """
    page = [search_id] if impression is None and search_id is not None else impression  # never equal to an impression
    if time is None and (page is None or value is not None):
        return token_hex(12)
    content = (page,) if page is not None and value is None else (page, unit, value, time)
    return blake2b(msgspec.json.encode(content), digest_size=12).hexdigest()


def as_sent(records: Sequence[Record]) -> dict[str, list[dict[str, Any]]]:
    """The impressions and the events among these, as the routes of those names take them. Events go without `v`."""
    impressions = msgspec.to_builtins([record for record in records if isinstance(record, Impression)])
    events = msgspec.to_builtins([record for record in records if isinstance(record, Event)])
    for event in events:
        del event["v"]
    return {"impressions": impressions, "events": events}


class Alias(Record):
    """A guest logged in to an account, so the events of each may follow the clicks of the other."""

    guest: Text
    account: Text
    time: Time


class Drops(Record):
    """Records that a client gave up, or that it or the service refused. `type` is the events', where it is known."""

    id: Text
    time: Time
    impressions: Annotated[int, Meta(ge=0, le=10**12)] = 0
    events: Annotated[int, Meta(ge=0, le=10**12)] = 0
    cause: Label | None = None
    type: Label | None = None


# Site events and aliases belong to no one experiment. Readers take events first: that saves reading impressions twice.
KINDS: dict[str, type[Record]] = {
    "aliases": Alias,
    "site_events": Event,
    "previews": Impression,
    "events": Event,
    "impressions": Impression,
    "drops": Drops,
}
SITE_KINDS = ("aliases", "site_events")


class Versioned(Struct):
    v: int = FORMAT


def decode(raw: bytes | msgspec.Raw, kind: type[R]) -> R:
    try:
        return msgspec.json.decode(raw, type=kind)
    except msgspec.ValidationError as error:
        # Another version may differ in any field, and then the version is the cause to name.
        version = msgspec.json.decode(raw, type=Versioned).v
        raise (InputError(str(error)) if version == FORMAT else unknown_format(version)) from None
