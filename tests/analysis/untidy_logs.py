"""Seeded logs with all that goes wrong on a real site, and other ways in which the same log could have arrived."""

import random
from collections import defaultdict

from interleave.experiment.definition import DAY
from interleave.mixing import METHODS
from interleave.records.record_types import FORMAT, KINDS, Alias, Drops, Event
from tests.traffic import START, event, impression

ITEMS = "abcdefghijkl"
JUDGMENTS = {"q1": {"a": 2, "c": 1, "l": 0}, "q2": {"b": 1, "d": 3}, "never asked": {"a": 1}}
CATALOG = b"item,category\n" + "".join(f"{item},{'xyz'[n % 3]}\n" for n, item in enumerate(ITEMS)).encode()
METRICS = [
    {"event": "click", "window": "1h"},
    {"event": "purchase", "window": "2d", "cap": 100},
    {"event": "cart", "window": "1d"},
]
GUARDRAILS = [{"event": "complaint", "window": "1d"}, {"event": "fee", "window": "1d", "cap": 20}]


def untidy_log(exp, seed=0, searches=500, *, broken=False, awkward=False):
    """Each kind's records in the order of arrival. Later rankers are better.

    A `broken` site trips the health checks. An `awkward` one has many records with one time, and refunds of all that
    was paid, of more, and on a metric without a cap.
    """
    site = _Site(exp, random.Random(seed), searches // 3, broken, awkward)
    for number in range(searches):
        site.search(number, START + number * 9 * DAY / searches)
    return site.finish()


class _Site:
    def __init__(self, exp, rng, units, broken, awkward):
        self.exp, self.rng, self.broken, self.awkward = exp, rng, broken, awkward
        self.units = [f"user{n}" for n in range(units)]
        self.log = {kind: [] for kind in KINDS}
        # Guests of one account, chains of accounts, and guests that name a second account too late.
        self.others = {}
        for n, guest in enumerate(self.units[::3]):
            self.others[guest] = account = rng.choice([f"account{n // 2}", rng.choice(self.units[1::3])])
            self.log["aliases"].append(Alias(FORMAT, guest, account, START))
            if n % 4 == 0:
                self.log["aliases"] += [Alias(FORMAT, account, f"family{n}", START), Alias(FORMAT, guest, "x", START)]
                self.others[guest] = f"family{n}"

    def chance(self, share, when_broken=None):
        return self.rng.random() < (when_broken if self.broken and when_broken else share)

    def later(self, time, seconds):
        time += self.rng.expovariate(1 / seconds)
        return time // DAY * DAY if self.awkward else round(time, 3)

    def ranking(self, ranker):
        if self.chance(0.01, 0.1 * ranker):
            return None
        ranked = sorted(ITEMS, key=lambda item: ITEMS.index(item) + self.rng.gauss(0, 12 / (1 + 3 * ranker)))
        return ranked[: self.rng.randrange(5) if self.chance(0.03, 0.2) else None]

    def search(self, number, time):
        rng = self.rng
        unit = "bot" if self.chance(0.01, 0.3) else rng.choice(self.units)
        rankings = [self.ranking(ranker) for ranker in range(len(self.exp.rankers))]
        query = rng.choice(["", "q1", "q2", f"q{rng.randrange(40)}"])
        context = rng.choice([{}, {"device": "phone"}, {"device": "desktop", "country": "se"}])
        pinned, exclude = rng.choice([None, None, {2: "ad"}, {1: "c"}]), rng.choice([None, ["b"]])
        options = {"length": 5, "pinned": pinned, "exclude": exclude}
        if self.chance(0.003):
            time += 900 * DAY  # a wrong clock
        paged = METHODS[self.exp.method].pages and self.chance(0.2)
        for offset in (0, 5) if paged else (0,):
            time = self.later(time, 20)
            page, items = impression(self.exp, unit, rankings, number, time, query, context, offset=offset, **options)
            if self.broken and page.teams.startswith("0") and self.chance(0.7):
                continue
            if not self.chance(0.01, 0.1):  # or else its events are orphans
                self.log["impressions"].append(page)
            if self.chance(0.002, 0.1):
                again = impression(self.exp, unit, rankings[::-1], number, time + 1, query, offset=offset, **options)
                self.log["impressions"].append(again[0])
            for position, item in enumerate(items, offset + 1):
                if self.chance((0.9 if item in "abc" else 0.15) / (position - offset) ** 0.5):
                    self.click(page, item, position)
            if self.chance(0.01, 0.4):
                self.log["events"].append(event(page, rng.choice(["elsewhere", "a"]), self.later(time, 9)))
            if self.chance(0.1):
                self.by_unit(unit, rng.choice(ITEMS), time, "purchase", 30.0)
            if self.chance(0.2):
                self.by_unit(unit, None, time - 3_600, rng.choice(["complaint", "fee"]), rng.choice([None, 5.0, 50.0]))

    def click(self, page, item, position):
        rng, events = self.rng, self.log["events"]
        time = self.later(page.time, 3 * 3_600 if self.chance(0.05) else 30)
        told = rng.choice([None, position, position + self.chance(0.005, 0.5)])
        events.append(event(page, item, time, position=told))
        if self.chance(0.1):  # a second click, under the same id or another
            events.append(event(page, item, self.later(time, 4_000), id=rng.choice([None, f"again{len(events)}"])))
        if self.chance(0.1):
            kind, value = rng.choice([("hover", None), ("cart", None), ("purchase", 20.0), ("fee", 3.0)])
            events.append(event(page, item, self.later(time, DAY), type=kind, value=value))
        if self.chance(0.15):
            self.by_unit(page.unit, item, time, rng.choice(["cart", "cart", "hover"]), None)
        if self.chance(0.3):
            value = rng.choice([None, 19.5, 59.0, 59.0, 250.0])
            bought, buyer = self.by_unit(page.unit, item, time, "purchase", value)
            if value and self.chance(0.3):
                self.refund(buyer, item, bought, value)

    def refund(self, unit, item, time, paid):
        if self.awkward:
            self.by_unit(unit, item, time, self.rng.choice(["purchase", "cart"]), -paid / self.rng.choice([1, 2]))
        else:  # at once, and of a part of the smallest purchase
            self.log["events"].append(event(None, item, time + 1, type="purchase", unit=unit, value=-9.0))

    def by_unit(self, unit, item, time, kind, value):
        """Sent to the experiment, to the site or to both, maybe by another unit of the same person."""
        time, sender = self.later(time, 0.7 * DAY), self.others.get(unit, unit) if self.chance(0.5) else unit
        id = f"{self.rng.getrandbits(64):x}"
        for log in self.rng.choice([["events"], ["site_events"], ["events", "site_events"]]):
            self.log[log].append(event(None, item, time, id, type=kind, unit=sender, value=value))
        return time, sender

    def finish(self):
        log = self.log
        log["site_events"].append(event(None, "a", START + DAY, "other", type="purchase", unit="outsider", value=9.0))
        log["aliases"].append(Alias(FORMAT, "visitor", "outsider", START))
        log["drops"] += [Drops(FORMAT, f"drops{n}", START, n, 2) for n in range(3 * self.broken)]
        return {kind: records + records[::5] for kind, records in log.items()}  # with retries


def rearranged(log, seed):
    """The same log in another order. Of records with one id the first counts, so those keep their order."""
    rng, result = random.Random(seed), {}
    for kind, records in log.items():
        waiting = defaultdict(list)
        for record in reversed(records):
            waiting[_identity(record)].append(record)
        result[kind] = [waiting[_identity(record)].pop() for record in rng.sample(records, len(records))]
    return result


def _identity(record):
    if isinstance(record, Event):
        return record.id, record.type, record.item
    return record.guest if isinstance(record, Alias) else record.id
