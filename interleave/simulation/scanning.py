"""What a click model is: the chances of a user who scans a page from the top. Clicks and closed forms follow here."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from interleave.base.errors import InputError
from interleave.simulation.queries import Query

Floats = NDArray[np.float64]
Clicks = NDArray[np.bool_]
QueryAndItems = tuple[Query, Sequence[str]]


class Shown(Struct, frozen=True):
    """Pages of equal length for one query. `relevance` has a row for each page, and runs from 0 to 1."""

    query: Query
    items: Sequence[Sequence[str]]
    relevance: Floats

    @classmethod
    def of(cls, query: Query, items: Sequence[Sequence[str]]) -> "Shown":
        return cls(query, items, _relevance([(query, page) for page in items]))

    @property
    def positions(self) -> Floats:
        return np.arange(1.0, self.relevance.shape[1] + 1)


def _relevance(pages: Sequence[QueryAndItems]) -> Floats:
    return np.array([[query.relevance(item) for item in items] for query, items in pages])


class Behaviour(Struct, frozen=True):
    """Chances for a user who has come as far as a slot. Each is a number, a row by position, or one for each slot.

    `stop` is the chance to leave after a click, and `leave` after no click. `satisfy` is the chance that a click
    gives the user what they came for; it moves no click, and only measures a page.
    """

    click: ArrayLike
    stop: ArrayLike = 0.0
    leave: ArrayLike = 0.0
    satisfy: ArrayLike = 0.0


class ClickModel(Protocol):
    """A simulated user. Any object with this method is one.

    One that never reads `shown.query` can set `ignores_query = True`, and is then shown many queries' pages at once.
    """

    def behaviour(self, shown: Shown) -> Behaviour: ...


class Scan(Struct, frozen=True):
    """A checked `Behaviour`, with a row for each page and a column for each slot."""

    click: Floats
    stop: Floats
    leave: Floats
    satisfy: Floats

    @classmethod
    def of(cls, model: ClickModel, shown: Shown) -> "Scan":
        behaviour = model.behaviour(shown)
        chances = np.empty((4, *shown.relevance.shape))
        for row, name in zip(chances, cls.__struct_fields__):
            row[:] = getattr(behaviour, name)
        if chances.size and not 0 <= chances.min() <= chances.max() <= 1:
            raise InputError(f"the click model {type(model).__name__} gave a chance outside 0 to 1")
        return cls(*chances)

    @classmethod
    def joined(cls, scans: Sequence["Scan"]) -> "Scan":
        return cls(*(stack([getattr(scan, name) for scan in scans]) for name in cls.__struct_fields__))

    @classmethod
    def of_pages(cls, model: ClickModel, pages: Sequence[QueryAndItems]) -> tuple["Scan", NDArray[np.intp]]:
        """A scan of pages of any query and length, and the row that each has in it."""
        groups: dict[tuple[str, int], list[int]] = {}
        together = getattr(model, "ignores_query", False)
        for number, (query, items) in enumerate(pages):
            groups.setdefault(("" if together else query.id, len(items)), []).append(number)
        grouped = ([pages[number] for number in group] for group in groups.values())
        shown = (Shown(some[0][0], [items for _, items in some], _relevance(some)) for some in grouped)
        return cls.joined([cls.of(model, each) for each in shown]), np.argsort(np.concatenate(list(groups.values())))

    def draw(self, rng: np.random.Generator, rows: NDArray[np.intp]) -> Clicks:
        """The clicks of one visit to each page in `rows`."""
        clicks = np.empty((self.click.shape[1], len(rows)), dtype=bool)
        reached = np.ones(len(rows), dtype=bool)
        for clicked, click, stop, leave in zip(clicks, self.click.T, self.stop.T, self.leave.T):
            clicked[:] = reached & (rng.random(len(rows)) < click[rows])
            if stop.any() or leave.any():
                reached &= rng.random(len(rows)) >= np.where(clicked, stop[rows], leave[rows])
        return clicks.T

    def click_rates(self) -> Floats:
        """The chance of a click on each slot."""
        return _reach(self._go_on(self.stop)) * self.click

    def click_pairs(self) -> Floats:
        """[page, i, j]: the chance that both slots are clicked. Any slot rule's mean square is a sum over these."""
        rates, go_on = self.click_rates(), self._go_on(self.stop)
        pairs = np.zeros((*rates.shape, rates.shape[1]))
        for slot in range(rates.shape[1]):
            pairs[:, slot, slot] = rates[:, slot]
            stays = rates[:, slot, None] * (1 - self.stop[:, slot, None])
            below = stays * _reach(go_on[:, slot + 1 :]) * self.click[:, slot + 1 :]
            pairs[:, slot, slot + 1 :] = pairs[:, slot + 1 :, slot] = below
        return pairs

    def satisfaction_rates(self) -> Floats:
        """The chance that each slot gets the first click that satisfies."""
        return _reach(self._go_on(np.maximum(self.stop, self.satisfy))) * self.click * self.satisfy

    def patterns(self) -> Floats:
        """[page, pattern]: the chance of each set of clicks. Bit i of a pattern's number stands for slot i."""
        pages, slots = self.click.shape
        stays, ends = np.zeros((2, 2**slots, pages))
        stays[0] = 1
        for slot, (click, stop, leave) in enumerate(zip(self.click.T, self.stop.T, self.leave.T)):
            skipped, clicked = slice(2**slot), slice(2**slot, 2 ** (slot + 1))
            ends[clicked] = stays[skipped] * (click * stop)
            ends[skipped] += stays[skipped] * ((1 - click) * leave)
            stays[clicked] = stays[skipped] * (click * (1 - stop))
            stays[skipped] *= (1 - click) * (1 - leave)
        return np.ascontiguousarray((stays + ends).T)

    def _go_on(self, stop: Floats) -> Floats:
        return self.click * (1 - stop) + (1 - self.click) * (1 - self.leave)


def draw_clicks(model: ClickModel, query: Query, items: Sequence[str], rng: np.random.Generator) -> list[int]:
    """The positions that one user clicks on one page."""
    clicks = Scan.of(model, Shown.of(query, [items])).draw(rng, np.zeros(1, dtype=np.intp))
    return [int(slot) + 1 for slot in np.flatnonzero(clicks)]


def stack(blocks: list[Floats]) -> Floats:
    """Short pages are filled with 0, which nobody clicks. Columns are contiguous, as they are read one by one."""
    stacked = np.zeros((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), order="F")
    start = 0
    for block in blocks:
        stacked[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return stacked


def _reach(go_on: Floats) -> Floats:
    reach = np.ones_like(go_on)
    reach[:, 1:] = np.cumprod(go_on[:, :-1], axis=1)
    return reach
