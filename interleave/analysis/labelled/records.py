"""A labelled log's pages as the tables of records that the engine reads."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interleave.analysis.facts.keys import number_texts
from interleave.analysis.facts.rows import Column, Rows, groups, runs, starts
from interleave.experiment import CLICK
from interleave.log.columns import conform
from interleave.records import FORMAT

VALUE = "value"
_TEAMS = np.frombuffer(b"0-1", np.uint8)  # by side + 1
_UNKNOWN = ["\0item", "\0rival"]  # no id holds a NUL


def tables_of(pages: Rows, slots: Rows, valued: bool) -> Iterator[tuple[str, pa.Table]]:
    """The rankings are not known, so they are empty, and the items stand in `pinned`. Only those with events matter."""
    if "credit" in vars(slots):  # as the rule `logged` reads it
        side = np.where(slots.clicked, np.sign(slots.credit), slots.side).astype(np.int8)
        slots = slots.with_(side=side, value=np.abs(slots.credit))
    named = np.flatnonzero(np.asarray(slots.item.is_valid()))
    events = _with_distinct_items(slots[named])
    yield "impressions", _impressions(pages, slots, named, events)
    yield "events", _events(pages, events[events.clicked], CLICK)
    if valued and "value" in vars(events):
        yield "events", _events(pages, events[events.value > 0], VALUE)


def _with_distinct_items(events: Rows) -> Rows:
    """An event finds its slot by its item, which a page may show twice."""
    group, first = groups(events.page, number_texts(events.item)[0])
    if len(first) == len(events):
        return events
    marked = pc.binary_join_element_wise(events.item, pa.array(events.position).cast(pa.string()), "\0")
    return events.with_(item=pc.if_else(first[group] == np.arange(len(events)), events.item, marked))


def _impressions(pages: Rows, slots: Rows, named: Column, events: Rows) -> pa.Table:
    count = len(pages)
    lengths = np.maximum.reduceat(slots.position, runs(slots.page)[1]).astype(np.intp)
    at = starts(lengths)[slots.page] + slots.position - 1
    teams, items = np.full(lengths.sum(), _TEAMS[1]), np.zeros(lengths.sum(), np.int32)
    teams[at] = _TEAMS[slots.side + 1]
    listed = np.bincount(events.page, minlength=count)
    items[at[named]] = len(_UNKNOWN) + np.arange(len(events)) - starts(listed)[events.page]
    listed += len(_UNKNOWN)
    pool = np.ones(listed.sum(), np.intp)
    pool[starts(listed)] = 0
    pool[starts(listed)[events.page] + items[at[named]]] = len(_UNKNOWN) + np.arange(len(events))
    rankings = _lists(pa.array([], pa.string()), np.zeros(2 * count, np.intp))
    return _table(
        "impressions",
        id=pages.id,
        unit=pages.unit_id,
        time=pages.time,
        query=pages.query,
        context=pages.context,
        baseline=pages.a,
        challenger=pages.b,
        rankings=_lists(rankings, np.full(count, 2)),
        pinned=_lists(pa.concat_arrays([pa.array(_UNKNOWN), events.item]).take(pool), listed),
        page=_lists(items, lengths),
        rivals=_lists(np.where(teams == _TEAMS[1], items, 1), lengths),
        teams=pa.StringArray.from_buffers(count, pa.py_buffer(_offsets(lengths)), pa.py_buffer(teams)),
    )


def _events(pages: Rows, events: Rows, type_: str) -> pa.Table:
    ids, values = pages.id.take(events.page), vars(events).get("value", np.full(len(events), np.nan))
    return _table(
        "events",
        id=ids,
        impression=ids,
        type=pa.repeat(type_, len(events)),
        item=events.item,
        position=events.position,
        time=pages.time[events.page],
        value=pa.array(values, mask=~(values >= 0)),  # below 0 it would take the click back
    )


def _table(kind: str, **columns: Any) -> pa.Table:
    return conform(kind, pa.table(columns | {"v": np.full(len(columns["id"]), FORMAT)}))


def _offsets(sizes: Column) -> Column:
    return np.append(0, sizes.cumsum()).astype(np.int32)


def _lists(values: Any, sizes: Column) -> pa.Array:
    return pa.ListArray.from_arrays(_offsets(sizes), values)
