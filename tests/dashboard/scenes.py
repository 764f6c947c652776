"""Experiments in each state that a page can show, and ways to put them into a running service."""

import random

import httpx
import msgspec

from interleave.experiment.definition import Experiment
from interleave.records.record_types import Event, as_sent
from tests.traffic import event, impression, traffic

NEW_IS_BETTER = {"f": 0.9, "e": 0.6}
MARKUP = """<img src=x onerror="window.injected=1"></svg><b id="injected">'&amp; $\\x$ {{7*7}}"""


def create(url, name, rankers=("old", "new"), headers=None, **fields):
    definition = {"name": name, "rankers": list(rankers), "salt": "fixed", **fields}
    response = httpx.post(f"{url}/v1/experiments", json=definition, headers=headers, timeout=60)
    return msgspec.json.decode(response.raise_for_status().content, type=Experiment)


def fetch(url, name, headers=None):
    return msgspec.json.decode(httpx.get(f"{url}/v1/experiments/{name}", headers=headers).content, type=Experiment)


def report_of(url, name, **query):
    return httpx.get(f"{url}/v1/experiments/{name}/report", params=query, timeout=60).json()


def send(url, experiment, records, headers=None):
    for kind, rows in as_sent(records).items():
        for start in range(0, len(rows), 5_000):
            address = f"{url}/v1/experiments/{experiment.name}/{kind}"
            response = httpx.post(address, json={kind: rows[start : start + 5_000]}, headers=headers, timeout=60)
            assert response.raise_for_status().json()["rejected"] == []


def winning(experiment, searches=400):
    return traffic(experiment, searches, NEW_IS_BETTER)


def moved(experiment):
    """Clicks that would give a winner, had the page not been reordered after mixing."""
    return [
        msgspec.structs.replace(record, position=record.position + 1) if isinstance(record, Event) else record
        for record in winning(experiment)
    ]


def graded(experiment, searches):
    """Each ranker puts the one attractive item higher than the ranker before it."""
    count = len(experiment.rankers)

    def rankings(rng: random.Random):
        lists = [rng.sample("abcdefghijk", 11) for _ in range(count)]
        return [[*each[: count - n - 1], "z", *each[count - n - 1 :]] for n, each in enumerate(lists)]

    return traffic(experiment, searches, {"z": 1.0}, rankings=rankings)


_GOODS = ["boots", "rain jacket", "tent", "backpack", "headlamp", "wool socks", "sleeping bag", "stove", "gloves"]
_KINDS = ["", "kids ", "lightweight ", "waterproof ", "winter ", "cheap "]
QUERIES = [kind + good for kind in _KINDS for good in _GOODS]
DAY = 86_400


def shop(experiment, searches, skill, start=1_772_409_600.0, days=14, buys=0.0):
    """A simulated outdoor shop. `skill(ranker, device, query)` is how well a ranker knows what shoppers want."""
    rng, records = random.Random(0), []
    for n in range(searches):
        visitor = int(rng.random() ** 1.3 * searches / 3)
        unit, device = f"visitor-{visitor}", ("desktop", "phone", "phone", "desktop", "tablet")[visitor % 5]
        query = QUERIES[int(rng.random() ** 2.5 * len(QUERIES))]
        appeal = {f"{query.split()[-1]}-{100 + 7 * item}": rng.random() ** 2 for item in range(12)}
        rankings = [
            sorted(appeal, key=lambda item: rng.gauss(0, 1) - skill(ranker, device, query) * appeal[item])[:6]
            for ranker in experiment.rankers
        ]
        context = {"device": device, "country": ("DE", "FR", "UK")[visitor % 3]}
        page, items = impression(experiment, unit, rankings, n, start + n * days * DAY / searches, query, context)
        records.append(page)
        for position, item in enumerate(items, 1):
            if rng.random() < appeal[item] / position**0.5:
                records.append(event(page, item, position=position))
                if rng.random() < buys:
                    records.append(event(page, item, page.time + 600, type="purchase"))
    return records


def worse_on_tablets(ranker, device, query):
    return 2.0 if ranker in ("old", "bm25") else 0.0 if device == "tablet" else 4.5
