"""The export's slots and attributed events, against pages and rules applied one at a time."""

import pyarrow as pa
import pytest

from interleave.analysis.engine import analysis_of
from interleave.analysis.inspection import inspect
from interleave.analysis.local import local_log, tables_of
from interleave.analysis.plain_tables import plain_tables
from interleave.records.export_layout import PLAIN_TABLES
from interleave.records.record_types import Impression
from tests.traffic import START, event, experiment, impression, traffic


def rows_of(exp, files, partitions=None):
    with plain_tables(exp, files, partitions=partitions) as tables:
        return [pa.concat_tables(tables.read(name)).to_pylist() for name in PLAIN_TABLES]


def shuffled(rng):
    return [rng.sample("abcdefgh", rng.randint(3, 6)) for _ in range(3)]


@pytest.mark.parametrize(
    ("fields", "search"),
    [
        ({}, {"pinned": {2: "ad"}}),
        ({"credit": "win"}, {"offset": 2}),
        ({"arms": {"mixed": 1, "new": 1}}, {}),
        ({"method": "probabilistic"}, {}),
        ({"method": "counterfactual"}, {}),
        ({"rankers": ["a", "b", "c"]}, {}),
        ({"rankers": ["a", "b", "c"], "design": "multileave"}, {}),
    ],
)
def test_slots_are_the_pages_shown_and_add_up_to_their_credit(fields, search, monkeypatch):
    monkeypatch.setattr("interleave.analysis.plain_tables.ROWS_AT_ONCE", 40)
    exp = experiment(**fields)
    records = traffic(exp, 25, units=9, rankings=shuffled, **search)
    with local_log(tables_of(exp, records + records[:9])) as files, analysis_of(exp, files) as analysis:
        slots, events = rows_of(exp, files)
        assert [sorted(map(str, rows)) for rows in rows_of(exp, files, 4)] == [
            sorted(map(str, rows)) for rows in (slots, events)
        ]
        pages = [inspect(analysis, each.id) for each in records if isinstance(each, Impression)]
    assert len(slots) == sum(len(page.slots) for page in pages)
    for page in pages:
        own = [row for row in slots if row["impression"] == page.id]
        assert [(row["position"], row["item"], row["team"], row["clicked"]) for row in own] == [
            (slot.position, slot.item, slot.team if page.arm == "mixed" else None, bool(slot.events))
            for slot in page.slots
        ]
        assert {(row["unit"], row["context.device"]) for row in own} <= {(page.unit, page.context["device"])}
        for pair, credit in page.credit.items():
            column = f"credit.{pair.replace(' vs ', '.')}" if exp.multileaved else "credit"
            assert exp.multileaved or all(f"{row['ranker_a']} vs {row['ranker_b']}" == pair for row in own)
            for rows in (own, [row for row in events if row["impression"] == page.id]):
                assert sum(row[column] for row in rows) == pytest.approx(credit)


def test_an_event_by_unit_is_listed_on_its_slot_which_earns_once():
    exp = experiment(credit="team", metrics=[{"event": "order", "cap": 100, "window": "1h"}])
    page, _ = impression(exp, "u", ["ab", "ba"])
    orders = [
        event(None, item, START + delay, type="order", unit="u", value=value)
        for item, delay, value in [("b", 20, 50), ("b", 30, -10), ("a", 40, 5), ("b", 9_000, 7)]
    ]
    with local_log(tables_of(exp, [page, event(page, "b"), *orders])) as files:
        slots, events = rows_of(exp, files)
    assert {row["item"]: (row["team"], row["clicked"], row["credit"]) for row in slots} == {
        "a": ("old", False, 0),
        "b": ("new", True, 1),
    }
    assert [(row["event"], row["item"], row["value"], row["credit"], row["settled"]) for row in events] == [
        ("click", "b", None, 1, True),
        ("order", "b", 50, 0.4, True),
        ("order", "b", -10, 0, True),
    ]


def test_an_empty_log_gives_tables_without_rows():
    with local_log() as files:
        assert rows_of(experiment(), files) == [[], []]
