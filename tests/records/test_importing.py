"""An export's records come back whole, also through the programs in which people filter them."""

import csv

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interleave import InputError
from interleave.readers import text
from interleave.records import export_reading
from interleave.records.arrow_tables import SCHEMAS, from_records
from interleave.records.export_reading import Export
from interleave.records.export_writing import write_definition, write_tables
from interleave.records.folders import Folder
from interleave.records.record_types import FORMAT, Alias, Event, Impression
from tests.traffic import START, event, experiment, impression, traffic

FORMATS = ["parquet", "csv", "jsonl"]
AWKWARD = ["=cmd|' /C calc'!A0", "-1", " padded ", '"quoted"', "#hash", "two\nlines", "naïve;名", "007", "2.0", "1e+30"]
EXPERIMENT = experiment()


def worded():
    records = traffic(EXPERIMENT, 30, length=4, pinned={2: "ad"})
    for word in AWKWARD:
        page, _ = impression(EXPERIMENT, word, [[word], ["x"]], query=word, context={"device": word, "page": "2"})
        records += [page, event(page, word), event(None, word, START, word, type="order", unit=word, value=-1.5)]
    return records + [impression(EXPERIMENT, "u", lists, query="")[0] for lists in (["", ""], ["ab", None])]


def numbered(context=None):
    """Every id and every `teams` looks like a number, and some columns have gaps."""
    records, rankings = [], [["11", "12", "13", "14"], ["14", "13", "12", "11"]]
    for n in range(12):
        page, items = impression(EXPERIMENT, str(100 + n), rankings, n, START + n / 4, str(n or ""), context, length=2)
        records += [page, event(page, items[0], id=str(n), position=1)]
        records += [event(None, item, START + 9, str(50 + n), type="order", unit=page.unit) for item in (None, "11")]
    return records


def by_kind(records):
    aliases = [] if records[0].context else [Alias(FORMAT, "101", "7", START)]
    impressions, events = ([each for each in records if isinstance(each, kind)] for kind in (Impression, Event))
    return {"impressions": impressions, "events": events, "aliases": aliases}


def exported(path, log, format, of=EXPERIMENT):
    folder = Folder.at(path)
    for kind, records in log.items():
        write_tables(
            folder, kind, format, SCHEMAS[kind], [from_records(kind, records[:7]), from_records(kind, records[7:])]
        )
    write_definition(folder, of, START + 60)


def read(path, kinds=("impressions", "events", "aliases")):
    return {kind: list(Export(path).records(kind)) for kind in kinds}


@pytest.mark.parametrize("format", FORMATS)
def test_records_come_back_a_chunk_at_a_time(format, tmp_path, monkeypatch):
    log, long = by_kind(worded()), [f"{n:0200}" for n in range(1000)]
    log["impressions"].append(impression(EXPERIMENT, "u", [long, long[::-1]])[0])
    exported(tmp_path, log, format)
    monkeypatch.setattr(export_reading, "CHUNK_VALUES", 500)
    monkeypatch.setattr(text, "BLOCK", 1_000)
    assert read(tmp_path) == log
    assert len(list(Export(tmp_path).tables("impressions"))) > 5
    assert (Export(tmp_path).as_of, Export(tmp_path).experiment.salt) == (START + 60, "")


@pytest.mark.parametrize("format", FORMATS)
def test_counterfactual_duels_come_back(format, tmp_path):
    duels = experiment(rankers=["old", "new", "third"], method="counterfactual")
    lists = (["ab", "bc", "ca"], ["ab", None, None])
    log = {"impressions": [impression(duels, f"u{n}", lists[n % 2], n)[0] for n in range(20)]}
    assert {page.shown_by for page in log["impressions"]} == {0, 1, None}
    exported(tmp_path, log, format, duels)
    assert read(tmp_path, ["impressions"]) == log


def with_pandas(source, target, left_out):
    read = {".parquet": pd.read_parquet, ".csv": pd.read_csv, ".jsonl": lambda path: pd.read_json(path, lines=True)}
    frame = read[source.suffix](source)
    frame = frame[frame.time != left_out] if len(frame) else frame
    if target.suffix == ".jsonl":
        frame.to_json(target, orient="records", lines=True)
    else:
        frame.to_parquet(target) if target.suffix == ".parquet" else frame.to_csv(target)


def with_polars(source, target, left_out):
    read, write = (file.suffix[1:].replace("jsonl", "ndjson") for file in (source, target))
    frame = getattr(pl, f"read_{read}")(source, **({} if read == "parquet" else {"infer_schema_length": None}))
    getattr(frame.filter(pl.col("time") != left_out).with_row_index(), f"write_{write}")(target)


def with_duckdb(source, target, left_out):
    format = target.suffix[1:].replace("jsonl", "json")
    duckdb.sql(f"COPY (FROM '{source}' WHERE time != {left_out}) TO '{target}' (FORMAT {format})")


LOGS = {"words": worded(), "numbers": numbered({"page": "2"}), "no context": numbered()}
# Neither pandas nor Polars can write the empty structs that they make of JSON's empty maps.
REWRITES = [(log, *pair) for log in LOGS for pair in [*zip(FORMATS, FORMATS), ("parquet", "jsonl")]]
REWRITES += [(log, "jsonl", "parquet") for log in ("words", "numbers")]


@pytest.mark.parametrize("program", [with_pandas, with_polars, with_duckdb])
@pytest.mark.parametrize(("name", "before", "after"), REWRITES)
def test_an_export_that_was_filtered_and_written_again(name, before, after, program, tmp_path):
    log = {kind: each for kind, each in by_kind(LOGS[name]).items() if each}
    left_out = log["impressions"][2].time
    exported(tmp_path, log, before)
    for kind in log:
        source = (tmp_path / f"{kind}.{before}").rename(tmp_path / f"whole.{before}")
        program(source, tmp_path / f"{kind}.{after}", left_out)
    assert read(tmp_path, log) == {kind: [r for r in each if r.time != left_out] for kind, each in log.items()}


@pytest.mark.parametrize("format", FORMATS)
def test_pandas_may_write_back_a_file_without_records(format, tmp_path):
    exported(tmp_path, {"aliases": []}, format)
    with_pandas(tmp_path / f"aliases.{format}", tmp_path / f"aliases.{format}", 0)
    assert read(tmp_path, ["aliases"]) == {"aliases": []}


@pytest.mark.parametrize("program", [None, with_pandas, with_polars, with_duckdb])
@pytest.mark.parametrize("records", [worded(), numbered()], ids=["context", "none"])
def test_sound_parquet_is_read_without_a_look_at_its_rows(program, records, tmp_path, monkeypatch):
    log = by_kind(records)
    exported(tmp_path, log, "parquet")
    for kind in log if program else ():
        program((tmp_path / f"{kind}.parquet").rename(tmp_path / "whole.parquet"), tmp_path / f"{kind}.parquet", 0)
    monkeypatch.setattr(export_reading, "as_record", None)
    assert read(tmp_path) == log


@pytest.mark.parametrize("format", FORMATS)
def test_times_may_have_become_dates(format, tmp_path):
    log = {"events": by_kind(numbered())["events"]}
    exported(tmp_path, log, "parquet")
    source = (tmp_path / "events.parquet").rename(tmp_path / "whole.parquet")
    dated = f"SELECT * REPLACE (make_timestamp((time * 1e6)::BIGINT) AS time) FROM '{source}'"
    duckdb.sql(f"COPY ({dated}) TO '{tmp_path}/events.{format}' (FORMAT {format.replace('jsonl', 'json')})")
    assert read(tmp_path, log) == log


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("v", 7, "record format version 7 is unknown"),
        ("page", [0, 1, 2, 99], "an index in page or rivals lies past"),
        ("rankings", [list("aabc"), list("abcd")], "a ranking lists an item twice"),
        ("arm", "other", "the experiment has no arm 'other'"),
        ("unit", None, "missing required field `unit`"),
        ("time", 1.7e11, "time: .*milliseconds since 1970"),
    ],
)
def test_a_bad_record_is_refused_with_its_place_and_cause(format, field, value, cause, tmp_path, monkeypatch):
    rows = from_records("impressions", by_kind(worded())["impressions"]).to_pylist()
    rows[24][field] = value
    exported(tmp_path, {}, format)
    schema = SCHEMAS["impressions"]
    write_tables(Folder.at(tmp_path), "impressions", format, schema, [pa.Table.from_pylist(rows, schema)])
    monkeypatch.setattr(export_reading, "CHUNK_VALUES", 200)
    monkeypatch.setattr(text, "BLOCK", 1_000)
    place = {"parquet": "row 25", "csv": "line 26", "jsonl": "line 25"}[format]
    with pytest.raises(InputError, match=f"impressions.{format}, {place}: .*{cause}"):
        read(tmp_path)


@pytest.mark.parametrize("format", FORMATS)
def test_ids_that_were_rounded_are_refused(format, tmp_path):
    exported(tmp_path, {}, format)
    frame = pd.DataFrame({"v": 1, "guest": [1.0, 12345678901234567.0], "account": "a", "time": 1})
    frame.to_parquet(tmp_path / "whole.parquet")
    with_pandas(tmp_path / "whole.parquet", tmp_path / f"aliases.{format}", 0)
    with pytest.raises(InputError, match=r"guest: .* was rounded as a number"):
        read(tmp_path, ["aliases"])


def test_files_that_cannot_be_read_are_named(tmp_path):
    with pytest.raises(InputError, match=r"has no experiment\.json"):
        Export(tmp_path)
    exported(tmp_path, {"impressions": by_kind(worded())["impressions"]}, "parquet")
    with pytest.raises(InputError, match=r"has no events\.parquet"):
        read(tmp_path)
    file = tmp_path / "impressions.parquet"
    whole, table = file.read_bytes(), pq.read_table(file)
    at = pq.read_metadata(file).row_group(0).column(1).data_page_offset - 9  # among the ids
    for damaged in (whole[:-20], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match=r"impressions\.parquet: "):
            read(tmp_path)
    pq.write_table(table.append_column("later", table["id"]), file)
    with pytest.raises(InputError, match="row 1: Object contains unknown field `later`"):
        read(tmp_path)
    table.to_pandas().to_csv(file.with_suffix(".csv"))
    with pytest.raises(InputError, match=r"both impressions\.parquet and impressions\.csv"):
        read(tmp_path)
    file.unlink()
    with pytest.raises(InputError, match=r"line 2: rankings: .* is not JSON"):
        read(tmp_path)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    exported(tmp_path, by_kind(worded()), "csv")
    for kind in ("impressions", "events"):
        with (tmp_path / f"{kind}.csv").open(encoding="utf-8", newline="") as file:
            cells = [cell for row in csv.DictReader(file) for name, cell in row.items() if name != "value"]
        assert any("calc" in cell for cell in cells)
        assert [cell for cell in cells if cell.startswith(("=", "-"))] == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_kind_may_be_a_folder_of_parts(format, tmp_path):
    log = by_kind(numbered())
    exported(tmp_path, log, format)
    (parts := tmp_path / f"events.{format}").unlink()
    for name, events in (("part-0", log["events"][:5]), ("part-1", log["events"][5:])):
        write_tables(Folder.at(parts), name, format, SCHEMAS["events"], [from_records("events", events)])
    (parts / "_SUCCESS").touch()
    assert read(tmp_path) == log


def test_ids_may_have_become_decimals(tmp_path):
    log = by_kind(numbered())
    exported(tmp_path, log, "parquet")
    table = pq.read_table(path := tmp_path / "impressions.parquet")
    pq.write_table(table.set_column(2, "unit", table["unit"].cast(pa.decimal128(38, 0))), path)
    assert read(tmp_path) == log
