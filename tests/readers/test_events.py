import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interleave import InputError
from interleave.readers.events import EventReader
from interleave.readers.files import files_of
from tests.pipelines import WRITERS, Done, ga4, jsonl, parquet

NOON = 1_772_366_400.25
EVENTS = [
    Done("click", "e1", "u1", NOON, "s1", (("a", 2, 5.0),)),
    Done("page_view", "e2", "u1", NOON),
    Done("purchase", "e3", "u2", NOON + 60, None, (("a", None, 5.0), ("007", None, 7.5))),
    Done("click", "e4", "u2", NOON + 1, "s2", (("b", 1, 5.0),)),
]
TYPES = {"": "click", "click": "click", "select_item": "click", "Product Clicked": "click"}
TYPES |= {"purchase": "purchase", "Order Completed": "purchase"}


def read(source, *roles, **columns):
    tables = EventReader(TYPES, columns).tables(files_of(source))
    return [tuple(row[role] for role in roles) for table in tables for row in table.to_pylist()]


@pytest.mark.parametrize("export", WRITERS)
def test_every_export_gives_the_same_events(export, tmp_path):
    WRITERS[export](tmp_path / "events", EVENTS)
    reader = EventReader(TYPES)
    rows = pa.concat_tables(reader.tables(files_of(tmp_path))).to_pylist()
    roles = ("type", "search_id", "item", "position", "value", "time")
    assert [(row["unit"] or row["guest"], *map(row.get, roles)) for row in rows] == [
        ("u1", "click", "s1", "a", 2, None, NOON),
        ("u2", "purchase", None, "a", None, 5, NOON + 60),
        ("u2", "purchase", None, "007", None, 7.5, NOON + 60),
        ("u2", "click", "s2", "b", 1, None, NOON + 1),
    ]
    assert reader.others == {"page_view": 1}
    assert rows[1]["id"] == (None if export.startswith("ubi") else "e3")


@pytest.mark.parametrize("write", [jsonl, parquet])
def test_a_path_reaches_into_structs_lists_and_parameters(write, tmp_path):
    row = ga4(EVENTS[0]) | {"a": {"b": [{"c": 41.0}]}, "packed": '{"x": {"y": 3}}'}
    write(tmp_path / "events", [row])
    for path in ("event_params.ga_session_id", "event_params.ga_session_id.value.int_value"):
        found = read(tmp_path, "search_id", "item", "position", search_id=path, item="a.b[0].c", position="packed.x.y")
        assert found == [("7", "41", 3)]


def test_maps_and_the_names_of_folders(tmp_path):
    (folder := tmp_path / "event=purchase").mkdir()
    properties = pa.array([[("sku", "a"), ("search_id", "s")]], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"properties": properties}), folder / "part-0")
    assert read(tmp_path, "type", "item", "search_id") == [("purchase", "a", "s")]


def test_a_total_is_shared_by_items_without_prices():
    order = b'{"event": "purchase", "properties": {"revenue": 30, "products": [{"sku": "a"}, {"sku": "b"}]}}'
    assert read(order, "item", "value") == [("a", 15), ("b", 15)]


def test_cells_as_spreadsheets_and_data_frames_save_them():
    saved = b"Events\nSearch ID;properties.product_id;Value\nundefined;42.0;1,5\ns;7.0;NULL\n"
    assert read(saved, "search_id", "item", "value") == [(None, "42", 1.5), ("s", "7", None)]
    [cells] = read(b"item,position,value,time\na,top,1-2,noon\n", "position", "value", "time")
    assert all(map(math.isnan, cells))
    with pytest.raises(InputError, match=r"line 2: .* a spreadsheet rounded"):
        read(b"search_id,item\ns,1.2E+15\n")
    with pytest.raises(InputError, match="thousands marks"):
        read(b"search_id;item\ns;1.001\n")
    assert read(b"type,item\n,a\nclick,b\n", "item") == [("b",)]
    with pytest.raises(InputError, match="needs a header"):
        read(b"s,a,1\n")
