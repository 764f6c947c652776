"""From rankings to a page: the steps that every method shares, and that keep it fair."""

from collections.abc import Iterable, Mapping
from itertools import chain, zip_longest
from os import urandom
from typing import Any

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.base.ids import Id, as_text
from interleave.mixing.coins import Coins, SeededCoins, every_way
from interleave.mixing.inputs import Rankings, check_ranker_count, check_window, pins_by_position, rereadable, text_ids
from interleave.mixing.method import METHODS, NO_TEAM, PINNED, Draft, Method

MOST_OUTCOMES = 200_000


class Mix(Struct, frozen=True, gc=False):
    """One page. `items`, `teams` and `rivals` have an entry for each slot shown.

    `draft` also holds the slots before `offset`, and `rankings` what each ranker offered, to the depth shown.
    """

    method: str
    rankers: tuple[str, ...]
    rankings: list[list[str] | None]
    draft: Draft
    offset: int
    originals: dict[str, Any]

    @property
    def items(self) -> list[Any]:
        """The ids to show, in order and as they were given."""
        return self._as_given(self.draft.items) if self.originals else self.draft.items[self.offset :]

    @property
    def teams(self) -> list[str | None]:
        """The ranker that placed each item; None for a slot with no team."""
        return [self.rankers[int(team)] if team.isdigit() else None for team in self.draft.teams[self.offset :]]

    @property
    def rivals(self) -> list[Any]:
        """What each slot would hold had the coin fallen the other way."""
        return self._as_given(self.draft.rivals)

    @property
    def shown_by(self) -> str | None:
        """The ranker whose own page this is, under a method of whole pages such as `counterfactual`. Else None."""
        return None if self.draft.shown_by is None else self.rankers[self.draft.shown_by]

    def _as_given(self, ids: list[str]) -> list[Any]:
        shown = ids[self.offset :]
        return list(map(self.originals.get, shown, shown)) if self.originals else shown

    def __repr__(self) -> str:
        return f"Mix(items={self.items}, teams={self.teams}, rivals={self.rivals}, offset={self.offset})"


def mix(
    rankings: Rankings,
    method: str = "team_draft",
    length: int | None = None,
    seed: Id | None = None,
    *,
    offset: int = 0,
    exclude: Iterable[Id] | None = None,
    pinned: Mapping[int, Id] | None = None,
) -> Mix:
    """Mix named rankings into one page.

    Args:
        rankings: By ranker, its ids from rank 1, or None if it failed. The first is A, the control.
        method: The name of a mixing method.
        length: The slots on the page; by default the length of the longest ranking.
        seed: The same seed gives the same draft in any process, and later pages are slices of it.
        offset: The slots on earlier pages.
        exclude: Items to leave out.
        pinned: Items by the position that they must have, from 1.

    Returns:
        The page, with each slot's team and rival.
    """
    if seed is not None:
        coins = SeededCoins((seed if type(seed) is str else as_text(seed, "seed")).encode())
    elif offset:
        raise InputError("a later page needs the seed of the first page")
    else:
        coins = SeededCoins(urandom(16))
    return _mix(rankings, METHODS[method], length, offset, exclude, pinned, coins)


def outcomes(
    rankings: Rankings,
    method: str = "team_draft",
    length: int | None = None,
    *,
    offset: int = 0,
    exclude: Iterable[Id] | None = None,
    pinned: Mapping[int, Id] | None = None,
) -> list[tuple[float, Mix]]:
    """Every distinct result that `mix` can give.

    Args:
        rankings: By ranker, its ids from rank 1, or None if it failed. The first is A, the control.
        method: The name of a mixing method.
        length: The slots on the page; by default the length of the longest ranking.
        offset: The slots on earlier pages.
        exclude: Items to leave out.
        pinned: Items by the position that they must have, from 1.

    Returns:
        (probability, page) for each.
    """
    # Every way reads the arguments again, and an iterator can be read only once.
    if isinstance(rankings, Mapping):
        rankings = {ranker: rereadable(ranking) for ranker, ranking in rankings.items()}
    exclude = rereadable(exclude)
    found: dict[tuple[str, ...], tuple[float, Mix]] = {}
    ways = every_way(lambda coins: _mix(rankings, METHODS[method], length, offset, exclude, pinned, coins))
    for count, (chance, page) in enumerate(ways):
        if count == MOST_OUTCOMES:
            raise InputError(f"the coins can fall in more than {MOST_OUTCOMES:,} ways; ask for a shorter page")
        key = (page.shown_by or "", page.draft.teams, *page.draft.items, *page.draft.rivals)
        found[key] = (chance + found.get(key, (0.0,))[0], page)
    return list(found.values())


def _mix(
    rankings: Rankings,
    method: Method,
    length: int | None,
    offset: int,
    exclude: Iterable[Id] | None,
    pinned: Mapping[int, Id] | None,
    coins: Coins,
) -> Mix:
    if type(rankings) is not dict and not isinstance(rankings, Mapping):
        raise InputError("rankings must map each ranker's name to its list of ids")
    if len(rankings) != 2:
        check_ranker_count(len(rankings), method.name, method.multileaves)
    check_window(length, offset)
    if offset and not method.pages:
        raise InputError(f"{method.name} cannot serve later pages")
    originals: dict[str, Any] = {}
    lists = []
    for ranker, ranking in rankings.items():
        lists.append([] if ranking is None else text_ids(ranking, ranker, originals))
    pins = None if exclude is None and pinned is None else _filter(lists, exclude, pinned, originals)
    depth = max(map(len, lists)) + len(pins or ()) if length is None else offset + length
    cut = None if method.deep else depth
    longest = runner_up = 0
    for at, ids in enumerate(lists):
        lists[at] = ids[:cut]  # a copy, so that the caller may change its own
        size = len(ids)
        if size > runner_up:
            longest, runner_up = (size, longest) if size > longest else (longest, size)

    slots = depth - sum(map(depth.__ge__, pins)) if pins else depth
    if method.whole_pages:
        draft = _whole_page(method, lists, rankings, slots, coins)
    else:
        draft = method.draft(lists, slots, coins) if runner_up and slots else Draft([], "", [])
    draft = _finish(draft, lists, slots, slots if slots < runner_up else runner_up)
    if pins:
        draft = _pin(draft, pins, depth)
    offered: list[Any] = lists if all(lists) else _mark_failed(lists, rankings)
    return Mix(method.name, tuple(rankings), offered, draft, offset, originals)


def _filter(
    lists: list[list[str]], exclude: Iterable[Id] | None, pinned: Mapping[int, Id] | None, originals: dict[str, Any]
) -> dict[int, str]:
    """Take excluded and pinned items out of `lists`, and give the pins.

    Filtering after the draft would leave one ranker's items higher than the other's.
    """
    excluded = set(text_ids(() if exclude is None else exclude, "exclude", {}, ordered=False))
    pins = {at: item for at, item in pins_by_position(pinned or {}, originals).items() if item not in excluded}
    excluded.update(pins.values())
    lists[:] = [[item for item in ranking if item not in excluded] for ranking in lists]
    return pins


def _whole_page(method: Method, lists: list[list[str]], rankings: Rankings, slots: int, coins: Coins) -> Draft:
    """An empty ranking is its ranker's page, and may be shown. One that failed is not."""
    answered = [side for side, given in enumerate(rankings.values()) if given is not None]
    if len(answered) == len(lists):
        return method.draft(lists, slots, coins)
    return Draft(lists[answered[0]], "", [], answered[0]) if answered else Draft([], "", [])


def _mark_failed(lists: list[list[str]], rankings: Rankings) -> list[Any]:
    return [None if given is None else ranking for given, ranking in zip(rankings.values(), lists)]


def _finish(draft: Draft, rankings: list[list[str]], slots: int, fair: int) -> Draft:
    """Cut or fill the draft to `slots`, and leave teams only on the first `fair`, after the shared prefix.

    Past the shorter ranking, who still has items depends on earlier coins, and a list would win for being longer.
    """
    items = draft.items
    a, b = rankings[0], rankings[1]
    if len(items) == len(draft.teams) == len(draft.rivals) == slots == fair and a and b and a[0] != b[0]:
        return draft  # the usual case, with nothing to do
    if len(items) < slots and draft.shown_by is None:
        rest = (item for level in zip_longest(*rankings) for item in level if item is not None)
        items = list(dict.fromkeys(chain(items, rest)))
    items = items[:slots]
    shared = 0
    for level in zip(*filter(None, rankings)):
        if shared == fair or level.count(level[0]) < len(level):
            break
        shared += 1
    teams = (NO_TEAM * shared + draft.teams[shared:fair]).ljust(len(items), NO_TEAM)
    rivals = draft.rivals[:fair]
    rivals += items[len(rivals) :]
    return Draft(items, teams, rivals, draft.shown_by)


def _pin(draft: Draft, pins: dict[int, str], depth: int) -> Draft:
    """A pin past the end of a list that has run out closes up behind it."""
    items, teams, rivals = list(draft.items), list(draft.teams), list(draft.rivals)
    for position, item in pins.items():
        items.insert(position - 1, item)
        teams.insert(position - 1, PINNED)
        rivals.insert(position - 1, item)
    return Draft(items[:depth], "".join(teams[:depth]), rivals[:depth], draft.shown_by)
