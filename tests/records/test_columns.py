from pathlib import Path

import msgspec
import pyarrow.parquet as pq
import pytest

from interleave import InputError
from interleave.records import arrow_tables, batches
from interleave.records.record_types import FORMAT, Alias, Drops
from tests.traffic import START, event, experiment, impression

EXP = experiment()
PLAIN = impression(EXP, "u", ["ab", None])[0]
FULL = impression(
    EXP, 'é"\n', ["abc", ["😀", "\x00"]], context={"k": "", "": "v"}, length=2, offset=1, pinned={1: "p"}
)[0]
RECORDS = {
    "impressions": [PLAIN, FULL, impression(EXP, "u", ["", ""], query="")[0]],
    "events": [event(PLAIN, "a", position=1), event(unit="u", type="ticket", time=START, value=-0.1)],
    "aliases": [Alias(FORMAT, "g", "a", START)],
    "drops": [Drops(FORMAT, "d", START, 10**12), Drops(FORMAT, "e", START)],
}


@pytest.mark.parametrize("kind", RECORDS)
def test_every_field_survives(kind):
    records = RECORDS[kind]
    table = arrow_tables.decode(kind, [batches.pack(records[:1]), batches.pack([]), batches.pack(records[1:])])
    assert table == arrow_tables.from_records(kind, records)
    assert arrow_tables.to_records(kind, table) == records
    assert arrow_tables.decode(kind, []) == arrow_tables.SCHEMAS[kind].empty_table()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"v": 2}, "format version 2 is unknown"),
        ({"v": 2, "rankings": "in another shape", "novel": 1}, "format version 2 is unknown"),
        ({"novel": 1}, "field 'novel'"),
    ],
)
def test_what_this_release_cannot_hold_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        arrow_tables.decode("impressions", [batches.pack([PLAIN, msgspec.to_builtins(PLAIN) | change])])


def test_a_released_archive_file_gets_todays_columns():
    [file] = (Path(__file__).parents[1] / "store/format-1/sqlite-archive").glob("*-impressions/*.parquet")
    table = arrow_tables.conform("impressions", pq.read_table(file))
    assert table.schema == arrow_tables.SCHEMAS["impressions"]
    assert [each.id for each in arrow_tables.to_records("impressions", table)] == pq.read_table(file)["id"].to_pylist()
