"""Whether the service would take every record of a table, found in columns.

The limits of single fields come from the record types. The rest repeats `Impression.check` and `Event`'s own check,
so that a large export need not become Python objects. A test holds the two equal.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import inspect

from interleave.experiment.definition import CLICK, MIXED, Experiment
from interleave.mixing import METHODS
from interleave.records.record_types import KINDS, PREVIEW, TEAMS, Event, Impression


def all_valid(kind: str, table: pa.Table, experiment: Experiment) -> bool:
    """`table` has the schema of its kind. To learn which record is at fault and why, make records of its rows."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    if not all(_fits(columns[field.name], field.type) for field in _fields(kind)):
        return False
    if KINDS[kind] is Impression:
        return not any(np.any(fault) for fault in _impression_faults(columns, experiment))
    return KINDS[kind] is not Event or not _event_faults(columns).any()


@cache
def _fields(kind: str) -> tuple[inspect.Field, ...]:
    record = inspect.type_info(KINDS[kind])
    assert isinstance(record, inspect.StructType)
    return record.fields


def _fits(values: pa.Array, expected: inspect.Type) -> bool:
    match expected:
        case inspect.Metadata():
            return _fits(values, expected.type)
        case inspect.UnionType(types=(filled, inspect.NoneType())):
            return _fits(values.drop_null() if values.null_count else values, filled)
        case _ if values.null_count:
            return False
        case inspect.IntType() | inspect.FloatType():
            return _within(values.to_numpy(), expected.ge, expected.le)
        case inspect.StrType():
            return _within(pc.utf8_length(values).to_numpy(), expected.min_length, expected.max_length)
        case inspect.ListType():
            sized = _within(_lengths(values), expected.min_length, expected.max_length)
            return sized and _fits(values.flatten(), expected.item_type)
        case inspect.DictType():
            sized = _within(np.diff(values.offsets), expected.min_length, expected.max_length)
            return sized and _fits(values.keys, expected.key_type) and _fits(values.items, expected.value_type)
    raise TypeError(f"no check for {expected}")


def _within(numbers: np.ndarray, least: float | None, most: float | None) -> bool:
    return bool((least is None or (numbers >= least).all()) and (most is None or (numbers <= most).all()))


def _lengths(lists: pa.Array) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def _event_faults(columns: dict[str, pa.Array]) -> np.ndarray:
    lacks = {name: np.asarray(columns[name].is_null()) for name in ("impression", "search_id", "unit", "item")}
    no_page = lacks["impression"] & lacks["search_id"]
    is_click = np.asarray(pc.equal(columns["type"], CLICK))
    return np.asarray((no_page & lacks["unit"]) | (lacks["item"] & (~no_page | is_click)))


def _impression_faults(columns: dict[str, pa.Array], experiment: Experiment) -> Iterator[np.ndarray]:
    """Each step may rely on those before it having found nothing."""
    rankings, page, teams, rivals = (columns[name] for name in ("rankings", "page", "teams", "rivals"))
    baseline, challenger = columns["baseline"].to_numpy(), columns["challenger"].to_numpy()
    expected = len(experiment.rankers) if experiment.multileaved else 2
    yield (_lengths(rankings) != expected) | (challenger < 1) | (challenger >= len(experiment.rankers))
    in_duel = np.asarray(pc.equal(columns["arm"], MIXED)) & experiment.dueling
    yield (baseline != 0) & ~(in_duel & (baseline > 0) & (baseline < challenger))
    previewed = pc.and_(pc.starts_with(columns["id"], PREVIEW), pc.is_in(columns["arm"], pa.array(experiment.rankers)))
    yield ~np.asarray(pc.or_(previewed, pc.is_in(columns["arm"], pa.array(experiment.logged_arms))))
    slots = _lengths(page)
    yield (_lengths(rivals) != slots) | (pc.utf8_length(teams).to_numpy() != slots)
    yield pc.binary_length(pc.ascii_trim(teams, TEAMS[expected])).to_numpy() > 0
    lists = rankings.flatten()
    shown_by, answered = np.asarray(columns["shown_by"].fill_null(-1)), np.asarray(lists.is_valid())
    whole = np.asarray(pc.equal(columns["arm"], MIXED)) & answered.reshape(-1, expected).any(axis=1)
    yield (whole & METHODS[experiment.method].whole_pages) != (shown_by >= 0)
    for side in np.unique(shown_by[shown_by >= 0]):
        yield (shown_by == side) & np.asarray(pc.match_substring(teams, str(1 - side)))
    sizes = _lengths(lists)
    pool = np.repeat(sizes.reshape(-1, expected).sum(axis=1) + _lengths(columns["pinned"]), slots)
    yield (page.flatten().to_numpy() >= pool) | (rivals.flatten().to_numpy() >= pool)
    items = lists.flatten().dictionary_encode().indices.to_numpy()
    listed = np.sort(np.repeat(np.arange(len(lists), dtype=np.int64) << 32, sizes) | items)
    yield listed[1:] == listed[:-1]
