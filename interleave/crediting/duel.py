"""A page as a credit rule sees it: between two of its rankers, A and B."""

from functools import cached_property
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from interleave.base.errors import InputError
from interleave.mixing import METHODS, PINNED, Draft, Mix

# The fields of a DetailedSlot, and the word by which a rule asks for each.
DETAILS = {"item": "item", "context": "context", "value": "value", "time": "time", "shown_at": "time"}


class Slot(Struct, frozen=True):
    """`team` is -1 for A, +1 for B and 0 for neither. Ranks are (in A, in B): None where not listed."""

    position: int
    team: int
    contested: bool
    ranks: tuple[int | None, int | None]
    rival_ranks: tuple[int | None, int | None]

    def __getattr__(self, name: str) -> Any:
        if name in DETAILS:
            raise InputError(f"a credit rule reads slot.{name}; register it without sees=[]")
        raise AttributeError(f"a slot has no {name!r}")


class Context(dict[str, str]):
    """A key that the impression lacks has the value "", as in a report's segments."""

    def __missing__(self, key: str) -> str:
        return ""


class DetailedSlot(Slot, frozen=True):
    """A slot for a rule that reads more than ranks.

    `value` is the net value of the slot's events, or 0 if they have none. `time` is that of the first, and `shown_at`
    that of the page, in seconds since 1970.
    """

    item: str
    context: Context
    value: float
    time: float
    shown_at: float

    def __hash__(self) -> int:
        return self.position


class Circumstances(Struct, frozen=True):
    """What a page alone does not tell of its clicks. `values` and `times` go by position."""

    context: dict[str, str] = field(default_factory=dict)
    values: dict[int, float] = {}
    times: dict[int, float] = {}
    shown_at: float = 0.0


class Duel:
    """`a` and `b` are the two rankings, `between` their indexes in `mix`, and `items` the draft from position 1."""

    def __init__(self, mix: Mix, a: int = 0, b: int = 1) -> None:
        self.mix = mix
        self.between = (a, b)
        self.a = mix.rankings[a] or []
        self.b = mix.rankings[b] or []
        self.items = mix.draft.items

    def slot(self, position: int) -> Slot:
        """The slot at this position, from 1."""
        draft = self.mix.draft
        item, rival = draft.items[position - 1], draft.rivals[position - 1]
        taker = draft.teams[position - 1]
        team = (taker == str(self.between[1])) - (taker == str(self.between[0]))
        if len(self.mix.rankings) > 2:
            turn = self._turn(position)
            if turn >= min(len(self.a), len(self.b)) or self.a[: turn + 1] == self.b[: turn + 1]:
                team = 0
            pair_rival = METHODS[self.mix.method].pair_rival
            if team and pair_rival:
                rankings = [ranking or [] for ranking in self.mix.rankings]
                rival = pair_rival(rankings, self._unpinned, turn, *self.between)
        return Slot(position, team, rival != item, self.ranks(item), self.ranks(rival))

    def detailed_slot(self, position: int, given: Circumstances) -> DetailedSlot:
        value, time = given.values.get(position, 0.0), given.times.get(position, given.shown_at)
        plain, item, context = asdict(self.slot(position)), self.items[position - 1], Context(given.context)
        return DetailedSlot(**plain, item=item, context=context, value=value, time=time, shown_at=given.shown_at)

    def ranks(self, item: str) -> tuple[int | None, int | None]:
        """The item's rank in A and in B; None where it is not listed."""
        return (
            self.a.index(item) + 1 if item in self.a else None,
            self.b.index(item) + 1 if item in self.b else None,
        )

    @cached_property
    def drafted(self) -> dict[int, str]:
        """The items by position in the slots that can earn credit: not pinned, and not past the shorter ranking."""
        free = [(at, self.items[at - 1]) for at, team in enumerate(self.mix.draft.teams, 1) if team != PINNED]
        return dict(free[: min(len(self.a), len(self.b))])

    def lone_filler(self, position: int) -> int:
        """-1 or +1 where only A's or only B's list was long enough for this slot and holds its item, else 0."""
        side, longer = (-1, self.a) if len(self.a) > len(self.b) else (1, self.b)
        lone = min(len(self.a), len(self.b)) <= self._turn(position) < len(longer)
        return side if lone and self.items[position - 1] in longer else 0

    def _turn(self, position: int) -> int:
        """The slot's index among those that are not pinned."""
        return position - 1 - self.mix.draft.teams.count(PINNED, 0, position - 1)

    @cached_property
    def _unpinned(self) -> Draft:
        draft = self.mix.draft
        items = [item for item, team in zip(draft.items, draft.teams) if team != PINNED]
        return Draft(items, draft.teams.replace(PINNED, ""), items)
