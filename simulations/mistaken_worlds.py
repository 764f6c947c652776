"""Launches with a mistake, and healthy ones. A world is a function from a `Launch` and a strength to a log.

The truth is what users would prefer without the mistake, and the mistake always pulls away from it.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis import analyze
from interleave.experiment.definition import CLICK, DAY, Experiment
from interleave.records.record_types import FORMAT, Drops, Record
from simulations.launch import (
    EMPTY,
    ITEMS,
    LENGTH,
    NOISE,
    QUERIES,
    START,
    Clicks,
    Launch,
    Mask,
    closed_up,
    ranked,
    served,
)
from simulations.watching import Ints

A, B = 0, 1
MINUTE, HOUR = 60.0, 3_600.0
BUYING = 0.4  # the share of clicks that lead to an order
PURCHASES = [{"event": "purchase", "window": "2d"}, {"event": CLICK}]
REVENUE = [{"event": "purchase", "window": "2d", "cap": 100}, {"event": CLICK}]

Play = Callable[[Launch, float], list[Record]]


class World(Struct, frozen=True):
    """`strengths` run from barely there to gross, and `usual` is one of them. Among equals the `victim` is harmed.

    `positions` lists whether clicks carry them, the usual case first. `looks` are the days on which the report is
    read, where that is not only at the end.
    """

    play: Play
    strengths: tuple[float, ...]
    usual: float
    kind: Literal["mistake", "healthy"] = "mistake"
    victim: int = A
    positions: tuple[bool, ...] = (True,)
    searches: int = 12_000
    days: float = 14
    looks: tuple[float, ...] = ()


WORLDS: dict[str, World] = {}


def declare(*strengths: float, usual: float, **fields: Any) -> Callable[[Play], Play]:
    def add(play: Play) -> Play:
        WORLDS[play.__name__] = World(play, strengths, usual, **fields)
        return play

    return add


def world(
    name: str,
    truth: str,
    strength: float | None = None,
    seed: int = 0,
    positions: bool | None = None,
    searches: int | None = None,
) -> tuple[Experiment, list[Record]]:
    """An experiment between "A" and "B", and its log. `truth` is one of them or "equal"; None stands for the usual."""
    chosen = WORLDS[name]
    sent = chosen.positions[0] if positions is None else positions
    site = Launch(truth, chosen.victim, seed, searches or chosen.searches, chosen.days, sent)
    records = chosen.play(site, chosen.usual if strength is None else strength)
    return site.experiment, records


# The page that users see is not the one that was logged.


def _with_sold_out(site: Launch, share: float, unfiltered: Mask | bool = True) -> tuple[Ints, Mask]:
    """Pages, and their sold-out slots. Only the victim lists such items, and only in the `unfiltered` searches."""
    gone, scores = site.some(share, site.size, ITEMS), site.scores()
    scores[site.favoured] -= 100 * gone
    scores[site.victim] -= 100 * (gone & ~np.reshape(unfiltered, (-1, 1)))
    shown = site.mix(ranked(scores))
    return shown, np.take_along_axis(gone, shown, axis=1)


@declare(0.01, 0.05, 0.15, 0.4, usual=0.15, victim=B, positions=(False, True))
def sold_out(site: Launch, share: float) -> list[Record]:
    """This share of items is sold out. One ranker lists them, and the shop removes them after mixing."""
    return site.log(site.browse(closed_up(*_with_sold_out(site, share))))


@declare(0.03, 0.15, 0.4, 0.9, usual=0.4, victim=B, positions=(False, True))
def sold_out_in_app(site: Launch, share: float) -> list[Record]:
    """The same, in an app with this share of the users. The web filters before mixing, and sends positions."""
    app = site.some(share)[site.user]
    clicks = site.browse(closed_up(*_with_sold_out(site, 0.15, app)))
    return site.log(clicks[app[clicks.search]], *site.events(clicks[~app[clicks.search]], positions=True))


@declare(0.01, 0.05, 0.15, 0.4, usual=0.15, victim=B)
def hidden_by_css(site: Launch, share: float) -> list[Record]:
    """Sold-out items are hidden, and positions are counted in the markup, so they agree with the log."""
    shown, gone = _with_sold_out(site, share)
    clicks = site.browse(closed_up(shown, gone))
    clicks.position = 1 + np.argmax(shown[clicks.search] == clicks.item[:, None], axis=1)
    return site.log(clicks)


@declare(0.02, 0.1, 0.4, 1, usual=1, positions=(False, True))
def sorted_by_price(site: Launch, share: float) -> list[Record]:
    """This share of pages is sorted by price after mixing. One ranker's errors are a taste for cheap items."""
    shown = site.mix()
    prices = np.take_along_axis(-site.noise[site.favoured], shown, axis=1)
    by_price = np.take_along_axis(shown, np.argsort(prices, axis=1), axis=1)
    return site.log(site.browse(np.where(site.some(share)[:, None], by_price, shown)))


@declare(0.02, 0.1, 0.4, 1, usual=1, positions=(False, True))
def mixed_again(site: Launch, share: float) -> list[Record]:
    """A second experiment mixes this share of pages again, with a re-ranker that resembles one of the two."""
    seen, again = site.mix().copy(), np.flatnonzero(site.some(share))
    scores = np.take_along_axis(site.scores()[site.favoured], seen, axis=1)
    third = np.take_along_axis(seen, ranked(scores + site.rng.normal(0, NOISE / 4, seen.shape)), axis=1)
    seeds = [f"again-{site.seed}-{n}" for n in again]
    seen[again] = served(site.experiment, seeds, site.query[again], np.stack([seen, third])[:, again])[1]
    return site.log(site.browse(seen))


@declare(0.02, 0.1, 0.3, 0.8, usual=0.3, positions=(False, True))
def previous_search(site: Launch, share: float) -> list[Record]:
    """This share of clicks names the search before. Users search twice among the same items, and one ranker repeats
    its errors."""
    first = np.arange(site.size) // 2 * 2
    site.units, site.query = [site.units[n] for n in first], site.query[first]
    site.noise[site.favoured] = site.noise[site.favoured, first]
    clicks = site.browse(site.mix())
    clicks.search = np.where(site.some(2 * share, len(clicks)), first[clicks.search], clicks.search)
    return site.log(clicks)


@declare(0.02, 0.1, 0.3, 1, usual=1, positions=(False, True))
def promoted_tile(site: Launch, share: float) -> list[Record]:
    """Above this share of pages a tile repeats the first item of one ranker, and its clicks name the page."""
    rankings = ranked(site.scores())
    shown = site.mix(rankings)
    seen = np.column_stack([rankings[site.favoured, :, 0], shown])
    return site.log(site.browse(closed_up(seen, ~site.some(share)[:, None] & (np.arange(LENGTH + 1) == 0))))


# Clicks are lost, or taken for repeats.


@declare(2, 5, 20, 60, usual=20, positions=(True, False))
def cached_page(site: Launch, viewers: float) -> list[Record]:
    """Each page is cached for so many viewers. One ranker's items are hits or misses, and the other's are steady."""
    halves = np.arange(2 * LENGTH).reshape(2, 1, LENGTH).repeat(site.size, axis=1)
    site.chance[:] = 0.165 if site.equal else 0.14
    site.chance[:, halves[site.victim, 0]] = np.where(site.some(0.25, site.size, LENGTH), 0.6, 0.02)
    shown, cached = site.mix(halves), np.arange(site.size) // int(viewers) * int(viewers)
    site.chance = site.chance[cached]
    clicks = site.browse(shown[cached])
    clicks.search = cached[clicks.search]
    return [*site.pages[:: int(viewers)], *site.events(clicks)]


@declare(0.02, 0.1, 0.3, 0.8, usual=0.3, victim=B, positions=(False, True))
def variant_ids(site: Launch, share: float) -> list[Record]:
    """One ranker names this share of the items that it alone lists by a variant's id. Clicks carry the product's."""
    rankings = ranked(site.scores())
    own = (rankings[site.victim, :, :, None] != rankings[site.favoured, :, None, :]).all(axis=2)
    rankings[site.victim] += ITEMS * (own & site.some(share, *own.shape))
    return site.log(site.browse(site.mix(rankings)))


@declare(0.02, 0.1, 0.3, 0.6, usual=0.6)
def refused_clicks(site: Launch, share: float) -> list[Record]:
    """The client refuses the clicks of phones, which are this share of users. The rankers differ by device."""
    phone = site.some(share)[site.user]
    site.hide_the_truth_in(phone)
    clicks = site.browse(site.mix())
    times = clicks.time[phone[clicks.search]].tolist()
    drops = [Drops(FORMAT, f"d{n}", time, events=1, cause="position", type=CLICK) for n, time in enumerate(times)]
    return site.log(clicks[~phone[clicks.search]], *drops)


@declare(0.02, 0.1, 0.3, 0.6, usual=0.3)
def unlogged_region(site: Launch, share: float) -> list[Record]:
    """The pages of a region with this share of users are never logged, but its clicks are. Rankers differ by region."""
    region = site.some(share)[site.user]
    site.hide_the_truth_in(region)
    events = site.events(site.browse(site.mix()))
    return [*(page for page, lost in zip(site.pages, region) if not lost), *events]


def _sent_by_phones(site: Launch, share: float, **wrong: Any) -> list[Record]:
    phone = site.some(share)[site.user]
    site.hide_the_truth_in(phone)
    clicks = site.browse(site.mix())
    return site.log(
        clicks[~phone[clicks.search]], *(replace(each, **wrong) for each in site.events(clicks[phone[clicks.search]]))
    )


@declare(0.02, 0.1, 0.3, 0.6, usual=0.3)
def undefined_impression(site: Launch, share: float) -> list[Record]:
    """Phones, which are this share of users, send "undefined" as the impression. The rankers differ by device."""
    return _sent_by_phones(site, share, impression="undefined", id="undefined")


@declare(0.02, 0.1, 0.3, 0.6, usual=0.3)
def misspelled_type(site: Launch, share: float) -> list[Record]:
    """The same, where phones call a click "Click"."""
    return _sent_by_phones(site, share, type="Click")


@declare(0.05, 0.2, 0.5, 1, usual=1)
def item_as_event_id(site: Launch, share: float) -> list[Record]:
    """This share of clicks has the item's id as its own. One ranker shows everyone the same, and the other varies."""
    site.query %= QUERIES // 4
    site.noise[site.victim] = site.noise[site.victim, site.query]
    events = site.events(site.browse(site.mix()))
    wrong = site.some(share, len(events))
    return [*site.pages, *(replace(each, id=each.item) if bad else each for each, bad in zip(events, wrong))]


@declare(0.02, 0.1, 0.3, 1, usual=0.3)
def untracked_cards(site: Launch, share: float) -> list[Record]:
    """One ranker has a taste for videos, and this share of them has a card that sends no click."""
    untracked = (site.noise[site.victim] > NOISE) & site.some(share, site.size, ITEMS)
    clicks = site.browse(site.mix())
    return site.log(clicks[~untracked[clicks.search, clicks.item]])


# Orders are misdated, repeated or misvalued.


def _bought(site: Launch, clicks: Clicks) -> Clicks:
    return clicks[site.some(BUYING, len(clicks))]


@declare(0.02, 0.2, 5, 12, usual=5)
def early_orders(site: Launch, hours: float) -> list[Record]:
    """Orders are stamped so many hours early. They take 10 minutes, but half of one ranker's take a day."""
    site.define(metrics=PURCHASES)
    bought = _bought(site, clicks := site.browse(site.mix()))
    slow = site.on_team(site.favoured, bought) & site.some(0.5, len(bought))
    delays = site.rng.exponential(10 * MINUTE, len(bought)) + DAY * slow
    return site.log(clicks, *site.orders(bought, delays - hours * HOUR))


@declare(0.3, 1.5, 5, 15, usual=5, victim=B)
def slow_clock(site: Launch, minutes: float) -> list[Record]:
    """The orders' clock is so many minutes slow. Buyers take 4 minutes on one ranker's items, and else 6."""
    site.define(metrics=PURCHASES)
    bought = _bought(site, clicks := site.browse(site.mix()))
    delays = site.rng.exponential(np.where(site.on_team(site.victim, bought), 4, 6))
    return site.log(clicks, *site.orders(bought, (delays - minutes) * MINUTE))


@declare(0.02, 0.1, 0.3, 1, usual=0.3)
def orders_sent_twice(site: Launch, share: float) -> list[Record]:
    """This share of orders is sent again under a new id. One ranker's reach the cap; the other has twice as many, of
    half the value."""
    site.define(metrics=REVENUE)
    clicks = site.browse(site.mix())
    bought = clicks[site.some(np.where(site.on_team(site.victim, clicks), BUYING, 2 * BUYING), len(clicks))]
    values = np.where(site.on_team(site.victim, bought), 100.0, 50.0)
    delays, twice = site.rng.exponential(10 * MINUTE, len(bought)), site.some(share, len(bought))
    retried = site.orders(bought[twice], delays[twice] + site.rng.uniform(1, 10, twice.sum()), values[twice])
    return site.log(clicks, *site.orders(bought, delays, values), *retried)


@declare(0.02, 0.1, 0.3, 1, usual=0.3)
def values_in_cents(site: Launch, share: float) -> list[Record]:
    """One ranker has a taste for marketplace items, and this share of them has its value sent in cents."""
    site.define(metrics=REVENUE)
    cents = (site.noise[site.favoured] > NOISE) & site.some(share, site.size, ITEMS)
    bought = _bought(site, clicks := site.browse(site.mix()))
    values = site.rng.uniform(10, 50, len(bought)).round(2) * np.where(cents[bought.search, bought.item], 100, 1)
    return site.log(clicks, *site.orders(bought, site.rng.exponential(10 * MINUTE, len(bought)), values))


@declare(0.02, 0.1, 0.4, 1, usual=1)
def orders_without_value(site: Launch, share: float) -> list[Record]:
    """One ranker has a taste for marketplace items, and this share of them is bought without a value."""
    site.define(metrics=REVENUE)
    bare = (site.noise[site.victim] > NOISE) & site.some(share, site.size, ITEMS)
    bought = _bought(site, clicks := site.browse(site.mix()))
    orders = site.orders(bought, site.rng.exponential(10 * MINUTE, len(bought)), site.rng.uniform(10, 90, len(bought)))
    lacking = bare[bought.search, bought.item]
    return site.log(clicks, *(replace(each, value=None) if lacks else each for each, lacks in zip(orders, lacking)))


# The traffic is not what the verdict is taken to be about.


@declare(0.02, 0.1, 0.3, 0.7, usual=0.7)
def shared_unit(site: Launch, share: float) -> list[Record]:
    """This share of searches has the unit `anonymous`. The rankers differ between those and the others."""
    guest = site.some(share)
    site.hide_the_truth_in(guest)
    site.units = ["anonymous" if shared else unit for unit, shared in zip(site.units, guest)]
    return site.log(site.browse(site.mix()))


@declare(0.002, 0.005, 0.02, 0.1, usual=0.02, searches=60_000)
def monitor(site: Launch, share: float) -> list[Record]:
    """This share of searches is a monitor with fresh units and one query. It clicks the first item of one ranker."""
    robot, rankings = site.some(share), ranked(site.scores())
    site.units = [f"m{n}" if robot[n] else unit for n, unit in enumerate(site.units)]
    site.query[robot], site.chance[robot] = 0, 0
    rankings[:, robot] = np.arange(2 * LENGTH).reshape(2, 1, LENGTH)
    shown, item, checks = site.mix(rankings), site.favoured * LENGTH, np.flatnonzero(robot)
    positions = 1 + np.argmax(shown[robot] == item, axis=1)
    probes = Clicks(checks, np.full(len(checks), item), positions, site.time[robot] + 1)
    return site.log(site.browse(shown), *site.events(probes))


@declare(1.1, 1.5, 3, 10, usual=10, victim=B)
def mended_ranker(site: Launch, times: float) -> list[Record]:
    """In the first week one ranker has so many times its noise. The truth is that of the second week."""
    broken = site.time < START + 7 * DAY
    site.edge[broken] = 0
    site.noise[site.victim, broken] *= times
    return site.log(site.browse(site.mix()))


@declare(0.05, 0.2, 0.5, 1, usual=1, looks=(2, 7, 9, 15))
def weekend_start(site: Launch, edge: float) -> list[Record]:
    """It starts on a Saturday, to end after 14 days. One ranker has this edge at weekends only."""
    site.define(end={"days": 14})
    site.hide_the_truth_in((site.time - START) // DAY % 7 >= 2, edge)
    return site.log(site.browse(site.mix()))


@declare(1.2, 2, 5, 50, usual=50, victim=B, days=22 / 24)
def broken_in_duels(site: Launch, times: float) -> list[Record]:
    """Duels of three for 22 hours. In the fourth and fifth, one has so many times its noise. Reports move the
    schedule."""
    site.define(rankers=["A", "B", "C"])
    hour = (site.time - START) // HOUR
    broken = (hour == 3) | (hour == 4)
    site.edge[broken] = 0
    site.noise[site.victim, broken] *= times
    third = site.chance + site.rng.normal(0, NOISE, site.chance.shape)
    rankings, records = ranked(np.concatenate([site.scores(), [third]])), list[Record]()
    for until in np.searchsorted(hour, [3, 4, 5, 6, 9, 14, 22]):
        span = range(len(site.pages), until)
        pages, shown = served(site.experiment, [f"{site.seed}-{n}" for n in span], site.query[span], rankings[:, span])
        site.pages += [replace(page, unit=site.units[n], time=float(site.time[n])) for n, page in zip(span, pages)]
        records += [*site.pages[span.start :], *site.events(site.browse(shown, span.start))]
        report = analyze(site.experiment, records)
        if report.leaderboard and report.verdict != "invalid":
            site.experiment = report.leaderboard.followed_by(site.experiment)
    return records


# Healthy worlds, in which a verdict should come as soon as it can.

HEALTHY: dict[str, Any] = {"kind": "healthy", "searches": 24_000, "days": 28}


@declare(0, usual=0, **HEALTHY)
def clean(site: Launch, _: float) -> list[Record]:
    """Nothing goes wrong."""
    return site.log(site.browse(site.mix()))


@declare(0.02, usual=0.02, **HEALTHY)
def lost_pages(site: Launch, share: float) -> list[Record]:
    """This share of pages is lost at random. Their clicks arrive."""
    events = site.events(site.browse(site.mix()))
    return [*(page for page, lost in zip(site.pages, site.some(share)) if not lost), *events]


@declare(0.2, usual=0.2, **HEALTHY)
def blocked_clicks(site: Launch, share: float) -> list[Record]:
    """This share of users blocks the script that sends clicks."""
    clicks = site.browse(site.mix())
    return site.log(clicks[~site.some(share)[site.user[clicks.search]]])


@declare(1, usual=1, **HEALTHY | {"searches": 48_000, "days": 56})
def other_surfaces(site: Launch, ratio: float) -> list[Record]:
    """For each order from search, so many come from elsewhere: any item of the query, within a day or so of it."""
    site.define(metrics=PURCHASES)
    bought = _bought(site, clicks := site.browse(site.mix()))
    count = round(ratio * len(bought))
    search = site.rng.integers(site.size, size=count)
    elsewhere = Clicks(search, site.rng.integers(ITEMS, size=count), np.ones(count, np.intp), site.time[search])
    orders = site.orders(bought, site.rng.exponential(10 * MINUTE, len(bought)))
    return site.log(clicks, *orders, *site.orders(elsewhere, site.rng.normal(0, DAY, count)))


@declare(0.1, usual=0.1, **HEALTHY)
def repeated_clicks(site: Launch, share: float) -> list[Record]:
    """This share of clicks is a double click, and as many are made again on coming back some minutes later."""
    clicks, repeats = site.browse(site.mix()), []
    for seconds in (0.2, 3 * MINUTE):
        again = clicks[site.some(share, len(clicks))]
        again.time += site.rng.exponential(seconds, len(again))
        repeats += site.events(again)
    return site.log(clicks, *repeats)


@declare(1.5, usual=1.5, **HEALTHY)
def heavy_users(site: Launch, spread: float) -> list[Record]:
    """How often a user searches is log-normal, with this spread."""
    activity = np.random.default_rng([site.seed, 1]).lognormal(0, spread, site.size // 2)
    site.units = [f"u{user}" for user in site.rng.choice(len(activity), site.size, p=activity / activity.sum())]
    return site.log(site.browse(site.mix()))


@declare(0.05, usual=0.05, victim=B, **HEALTHY | {"searches": 60_000})
def random_failures(site: Launch, share: float) -> list[Record]:
    """The better ranker earns only 7% more credit, and the challenger times out on this share of searches."""
    site.edge /= 2
    rankings = ranked(site.scores())
    rankings[B, site.some(share)] = EMPTY
    return site.log(site.browse(site.mix(rankings)))
