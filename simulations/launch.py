"""A site on which an experiment is launched: its searches, its two rankers, its users, and the log that they leave.

A query has 30 items. For each search an item has a click chance of 0.7 u³ for a uniform u, and is looked at with the
chance 1 / position. A ranker sorts by the click chance plus noise. Arrays are [search, item] or [search, slot], and
hold an item as its number within the query.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from interleave.enrolment.assignment import assign
from interleave.experiment.definition import DAY, Experiment, create, define
from interleave.records.record_types import FORMAT, Event, Impression, Record, default_event_id
from interleave.serving.answering import serve
from interleave.serving.search import Search
from simulations.watching import Floats, Ints

Mask = NDArray[np.bool_]

START = 1_767_398_400.0  # a Saturday, at midnight
QUERIES, ITEMS, LENGTH, NOISE = 200, 30, 10, 0.2
EDGE = 0.25  # the share of searches in which the better ranker has no noise
EMPTY = -1
# Item number ITEMS + n is a variant of item n.
NAMES = np.array([[f"{q}-{n % ITEMS}{'v' * (n // ITEMS)}" for n in range(2 * ITEMS)] for q in range(QUERIES)], object)


class Clicks(Struct):
    """For each click: its search, its item, the position at which it was seen, and its time."""

    search: Ints
    item: Ints
    position: Ints
    time: Floats

    def __len__(self) -> int:
        return len(self.search)

    def __getitem__(self, which: Mask) -> "Clicks":
        return Clicks(self.search[which], self.item[which], self.position[which], self.time[which])


class Launch:
    """A mistake works against the `victim` and for the `favoured` ranker. The victim is the better one, if any is."""

    def __init__(self, truth: str, victim: int, seed: int, searches: int, days: float, positions: bool) -> None:
        self.rng, self.seed, self.size, self.positions = np.random.default_rng(seed), seed, searches, positions
        self.equal = truth == "equal"
        self.victim = victim if self.equal else "AB".index(truth)
        self.favoured = 1 - self.victim
        self.define()
        self.time = START + np.sort(self.rng.uniform(0, days * DAY, searches))
        self.user = self.rng.integers(searches // 2, size=searches)
        self.query = self.rng.integers(QUERIES, size=searches)
        self.chance = 0.7 * self.rng.random((searches, ITEMS)) ** 3
        self.noise = self.rng.normal(0, NOISE, (2, searches, ITEMS))
        self.edge = np.full(searches, 0.0 if self.equal else EDGE)  # the victim's; below 0 it is the other's
        self._luck = self.rng.random(searches)
        self.units: list[str] = [f"u{user}" for user in self.user]
        self.pages: list[Impression] = []

    def define(self, **fields: Any) -> None:
        definition = define(**{"name": "search", "rankers": ["A", "B"], "salt": "fixed"} | fields)
        self.experiment = replace(create(definition), created=START)

    def some(self, share: float | Floats, *shape: int) -> Mask:
        """A random share of the searches, or of an array of this shape."""
        return self.rng.random(shape or self.size) < share

    def hide_the_truth_in(self, part: Mask, lean: float = 0.35) -> None:
        """Give the favoured ranker up to this edge outside the part, and keep the mean edge of all searches."""
        mean, share = self.edge.mean(), part.mean()
        inside = min(1.0, (mean + (1 - share) * lean) / share)
        self.edge = np.where(part, inside, (mean - share * inside) / (1 - share))

    def scores(self) -> Floats:
        """[ranker, search, item]. What a ranker gains is in proportion to its edge."""
        scores = self.chance + self.noise
        for ranker, edge in ((self.victim, self.edge), (self.favoured, -self.edge)):
            scores[ranker, self._luck < edge] = self.chance[self._luck < edge]
        return scores

    def mix(self, rankings: Ints | None = None) -> Ints:
        """Log a page for each search, and give its items. A ranking that is all EMPTY has failed."""
        rankings = ranked(self.scores()) if rankings is None else rankings
        pages, shown = _mixed(self.seed, self.query.tobytes(), rankings.tobytes())
        times = self.time.tolist()
        self.pages = [replace(page, unit=unit, time=time) for page, unit, time in zip(pages, self.units, times)]
        return shown

    def browse(self, seen: Ints, first: int = 0) -> Clicks:
        """The clicks on what users see, in the searches from `first` on."""
        chance = np.take_along_axis(self.chance[first : first + len(seen)], seen % ITEMS, axis=1) * (seen != EMPTY)
        search, slot = np.nonzero(self.some(chance / np.arange(1, seen.shape[1] + 1), *seen.shape))
        time = self.time[first + search] + self.rng.uniform(2, 30, len(search))
        return Clicks(first + search, seen[search, slot] % ITEMS, slot + 1, time)

    def on_team(self, ranker: int, clicks: Clicks) -> Mask:
        """Which clicks, on pages seen as logged, were on this ranker's slots."""
        slots = zip(clicks.search.tolist(), clicks.position.tolist())
        return np.array([self.pages[search].teams[position - 1] == str(ranker) for search, position in slots])

    def events(self, clicks: Clicks, positions: bool | None = None) -> list[Event]:
        """Clicks as the client sends them."""
        sent = self.positions if positions is None else positions
        pages = [self.pages[search].id for search in clicks.search.tolist()]
        return [
            Event(
                FORMAT,
                id=default_event_id(page, None, None, time),
                time=time,
                impression=page,
                item=item,
                position=position if sent else None,
            )
            for page, item, position, time in zip(
                pages, self._names(clicks), clicks.position.tolist(), clicks.time.tolist()
            )
        ]

    def orders(self, clicks: Clicks, delays: Floats, values: Floats | None = None) -> list[Event]:
        """A purchase so long after each click. It names its unit and item, and has an id of its own."""
        ids = self.rng.integers(2**62, size=len(clicks)).tolist()
        amounts = [None] * len(clicks) if values is None else values.tolist()
        return [
            Event(FORMAT, id=str(id), time=time, type="purchase", unit=self.units[search], item=item, value=value)
            for id, time, search, item, value in zip(
                ids, (clicks.time + delays).tolist(), clicks.search.tolist(), self._names(clicks), amounts
            )
        ]

    def log(self, clicks: Clicks, *others: Record) -> list[Record]:
        return [*self.pages, *self.events(clicks), *others]

    def _names(self, clicks: Clicks) -> list[str]:
        return list(NAMES[self.query[clicks.search], clicks.item])


def ranked(scores: Floats) -> Ints:
    return np.argsort(-scores, axis=-1)[..., :LENGTH]


def closed_up(shown: Ints, removed: Mask) -> Ints:
    """The pages without the removed slots."""
    return np.take_along_axis(np.where(removed, EMPTY, shown), np.argsort(removed, axis=1, kind="stable"), axis=1)


def served(
    experiment: Experiment, seeds: Sequence[str], queries: Ints, rankings: Ints
) -> tuple[list[Impression], Ints]:
    """Real pages and their items, from rankings[ranker, search, rank]. The caller gives them their units and times."""
    assignment, pages, shown = assign(experiment, "unit"), [], np.full((len(queries), LENGTH), EMPTY)
    assert assignment is not None
    numbers = {name: number for names in NAMES for number, name in enumerate(names)}
    named = NAMES[queries[:, None], rankings].tolist()
    for n, (seed, query, failed) in enumerate(zip(seeds, queries.tolist(), (rankings[..., 0] == EMPTY).T.tolist())):
        lists = {ranker: None if failed[r] else named[r][n] for r, ranker in enumerate(experiment.rankers)}
        page = serve(experiment, assignment, Search("unit", f"q{query}", seed, LENGTH), lists)
        pages.append(page.record(START))
        shown[n] = [numbers[item] for item in page.mix.items]
    return pages, shown


@lru_cache(maxsize=3)
def _mixed(seed: int, queries: bytes, rankings: bytes) -> tuple[list[Impression], Ints]:
    """Most mistakes come after mixing, so the worlds of one seed share their pages."""
    asked = np.frombuffer(queries, np.intp)
    experiment = create(define(name="search", rankers=["A", "B"], salt="fixed"))
    seeds = [f"{seed}-{n}" for n in range(len(asked))]
    return served(experiment, seeds, asked, np.frombuffer(rankings, np.intp).reshape(2, -1, LENGTH))
