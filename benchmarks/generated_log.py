"""A large made-up log as Arrow tables, made with numpy, since mixing every page in Python would take hours.

Two rankings of 15 from a catalog of a million, five impressions to a unit on average, a million queries of which a few
are common, and 28 days. For 100 impressions there are 37 clicks, 3 purchases by unit, 1 alias and 1 retry.
"""

import random
from collections.abc import Iterator
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interleave.experiment.definition import DAY
from interleave.mixing import mix
from interleave.records.arrow_tables import conform
from interleave.records.record_types import FORMAT, as_indexes

DEFINITION = {"rankers": ["old", "new"], "metrics": [{"event": "click"}, {"event": "purchase", "cap": 500}]}
SPAN = 28 * DAY
CHUNK = 50_000
_DEPTH, _POOL, _CATALOG, _SHAPES = 15, 24, 1_000_000, 10_000
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


def chunks(impressions: int, start: float, seed: int = 0) -> Iterator[dict[str, pa.Table]]:
    """Tables by kind, with the columns that a client would send. Their times run from `start`."""
    for first in range(0, impressions, CHUNK):
        numbers = np.arange(first, min(first + CHUNK, impressions))
        times = (start + numbers * SPAN / impressions).round(6)
        yield _chunk(np.random.default_rng([seed, first]), times, max(1, impressions // 5))


def whole(kind: str, table: pa.Table) -> pa.Table:
    """With every column, as the log's decoder gives it."""
    return conform(kind, table.append_column("v", pa.repeat(FORMAT, len(table))))


def json_lines(table: pa.Table, versioned: bool) -> list[bytes]:
    with duckdb.connect(config={"threads": 1}) as db:
        rows = db.from_arrow(table).select(f"{FORMAT} AS v, *" if versioned else "*").set_alias("record")
        return [line.encode() for (line,) in rows.select("to_json(record)").fetchall()]


@cache
def _shapes() -> tuple[np.ndarray, pa.Array, pa.Array, pa.Array, np.ndarray]:
    """Really mixed pages over the items 0 to 23: rankings, page, teams, rivals, and the first items shown."""
    rng, rows = random.Random(0), []
    for seed in range(_SHAPES):
        other = sorted(range(_POOL), key=lambda item: item + rng.gauss(0, 6))[:_DEPTH]
        page = mix({"old": list(range(_DEPTH)), "new": other}, seed=str(seed))
        shown, rivals = as_indexes(page, [])
        rows.append(([*range(_DEPTH), *other], shown, page.draft.teams, rivals, list(map(int, page.items[:_DEPTH]))))
    rankings, pages, teams, rivals, items = zip(*rows)
    indexes = pa.list_(pa.int32())
    return np.array(rankings), pa.array(pages, indexes), pa.array(teams), pa.array(rivals, indexes), np.array(items)


@cache
def _catalog() -> pa.Array:
    return _named("sku-", np.arange(_CATALOG) + _CATALOG)


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _ids(rng: np.random.Generator, count: int, ending: bytes = b"") -> pa.Array:
    letters = np.hstack(
        [_HEX[rng.integers(16, size=(count, 24))], np.tile(np.frombuffer(ending, np.uint8), (count, 1))]
    )
    return pa.array(letters.view(f"S{letters.shape[1]}").ravel()).cast(pa.string())


def _lists(values: pa.Array, size: int) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, size, dtype=np.int32), values)


def _chunk(rng: np.random.Generator, times: np.ndarray, unit_count: int) -> dict[str, pa.Table]:
    count = len(times)
    rankings, pages, teams, rivals, shown = _shapes()
    shape, unit = rng.integers(_SHAPES, size=count), (rng.random(count) ** 2 * unit_count).astype(np.int64)
    query = (_CATALOG ** rng.random(count)).astype(np.int64)
    ids, units = _ids(rng, count, b"-0"), _named("user-", unit)

    def items(queries: np.ndarray, places: np.ndarray) -> pa.Array:
        return _catalog().take(((queries * 7_919 + places * 104_729) % _CATALOG).ravel())

    devices = pa.array(["phone", "desktop", "tablet"]).take(unit % 3)
    impressions = {
        "id": ids,
        "unit": units,
        "time": times,
        "query": _named("query ", query),
        "rankings": _lists(_lists(items(query[:, None], rankings[shape]), _DEPTH), 2),
        "page": pages.take(shape),
        "teams": teams.take(shape),
        "rivals": rivals.take(shape),
        "context": pa.MapArray.from_arrays(np.arange(count + 1, dtype=np.int32), pa.repeat("device", count), devices),
    }
    seen = 1 / np.arange(1, _DEPTH + 1)
    row, slot = np.nonzero(rng.random((count, _DEPTH)) < 0.37 * seen / seen.sum())
    clicked, click_times = items(query[row], shown[shape[row], slot]), times[row] + rng.exponential(20, len(row))
    clicks = {"id": _ids(rng, len(row)), "time": click_times.round(6), "impression": ids.take(row)}
    clicks |= {"item": clicked, "position": slot + 1}

    # A third of the buyers have logged in by then.
    bought = np.flatnonzero(rng.random(len(row)) < 3 / 37)
    buyers, logged_in = unit[row[bought]], rng.random(len(bought)) < 1 / 3
    guests, accounts = _named("user-", buyers), _named("account-", buyers // 2)
    purchases = {
        "id": _ids(rng, len(bought)),
        "time": (click_times[bought] + rng.exponential(7_200, len(bought))).round(6),
        "type": pa.repeat("purchase", len(bought)),
        "unit": pc.if_else(logged_in, accounts, guests),
        "item": clicked.take(bought),
        "value": rng.lognormal(4, 1, len(bought)).round(2),
    }
    aliases = pa.table({"guest": guests, "account": accounts, "time": click_times[bought]}).filter(logged_in)
    retried = {"impressions": pa.table(impressions), "events": pa.table(clicks)}
    retried = {kind: pa.concat_tables([each, each.slice(0, len(each) // 100)]) for kind, each in retried.items()}
    return retried | {"site_events": pa.table(purchases), "aliases": aliases}
