"""Tables as warehouses and data frames save them, in every reader."""

import gzip
import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from interleave import InputError
from interleave.analysis import analyze
from interleave.base.times import as_seconds
from interleave.metrics import read_catalog, read_history, read_judgments, read_ratings, read_run
from interleave.readers import text
from interleave.readers.cells import regular_seconds
from interleave.readers.past_result_files import read_past_results
from interleave.readers.ubi import read_ubi

ROWS = pa.table(
    {
        "user": ["7", "7", "8", "8"],
        "impression": ["1", "1", "2", "2"],
        "position": [1, 2, 1, 2],
        "item": ["10", "11", "12", "13"],
        "team": ["A", "B", "B", "A"],
        "clicked": [0, 1, 1, 0],
        "score": [4, 3, 2, 1],
        "popularity": [5, None, 7, 8],
        **{name: [0.5, 0.3, 0.4, 0.45] for name in ("preference", "preference_se", "lift", "lift_se")},
    }
)
HEADER = "unit,impression,position,item,team,clicked"


def read_log(source):
    report = analyze(source, newest=2)
    return report.preference, report.counts, report.newest


READERS = [read_judgments, read_ratings, read_run, read_history, read_catalog, read_past_results, read_log]


def as_csv(table):
    pyarrow.csv.write_csv(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def parts(folder, ending):
    write = pyarrow.csv.write_csv if ending == ".csv" else pq.write_table
    for number, rows in enumerate([ROWS[:1], ROWS[:0], ROWS[1:]]):
        write(rows, folder / f"part-{number}{ending}")
    (folder / "_SUCCESS").write_text("{}")
    (folder / f".part-0{ending}.crc").write_bytes(b"\0\1")
    (folder / f"part-9{ending}").touch()
    (folder / f"part-8{ending}").write_bytes(gzip.compress(b""))
    return folder


def partitioned(folder):
    pq.write_to_dataset(ROWS, folder, partition_cols=["user"])
    return folder


SOURCES = {
    "a folder of Parquet": lambda folder: parts(folder, ".snappy.parquet"),
    "a folder of CSV": lambda folder: parts(folder, ".csv"),
    "no extensions": lambda folder: parts(folder, ""),
    "a glob": lambda folder: f"{parts(folder, '.parquet')}/part-*.parquet",
    "a deep glob": lambda folder: f"{partitioned(folder)}/**",
    "partitions": partitioned,
    "brackets in a name": lambda folder: pq.write_table(ROWS, folder / "log[1]") or folder / "log[1]",
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("read", READERS)
def test_parts_read_as_one_file(read, source, tmp_path):
    assert read(SOURCES[source](tmp_path)) == read(as_csv(ROWS))


@pytest.mark.parametrize("read", [read_run, read_catalog, read_log])
@pytest.mark.parametrize("write", [pq.write_table, pyarrow.csv.write_csv])
def test_an_error_names_its_part(read, write, tmp_path):
    write(ROWS, tmp_path / "part-0")
    write(ROWS[:1].set_column(4, "team", pa.array(["B"])), tmp_path / "part-1")
    with pytest.raises(InputError, match=r"part-1, line [12]: .*(twice|of .*part-0)"):
        read(tmp_path)


def test_sources_without_data_are_refused(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    with pytest.raises(InputError, match="holds no file with data"):
        read_run(tmp_path)
    with pytest.raises(InputError, match="no file with data matches"):
        read_run(tmp_path / "*.csv")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="keeps deleted rows"):
        read_run(parts(tmp_path, ".parquet"))


def test_parquet_is_named_where_it_is_not_read(tmp_path):
    pq.write_table(ROWS, tmp_path / "rows")
    content = (tmp_path / "rows").read_bytes()
    with pytest.raises(InputError, match="is Parquet"):
        read_ubi(content)
    with pytest.raises(InputError, match="cannot read it as Parquet"):
        read_judgments(content[:-20])


def test_an_upload_of_parquet_is_limited_by_its_decoded_size(tmp_path):
    rows = pa.table({"query": ["q" * 200] * 10_000, "item": ["a"] * 10_000, "grade": [1] * 10_000})
    pq.write_table(rows, tmp_path / "rows")
    content = (tmp_path / "rows").read_bytes()
    assert len(content) < 10**4 and read_judgments(content, limit=10**7) == {"q" * 200: {"a": 1}}
    with pytest.raises(InputError, match="larger than the limit"):
        read_judgments(content, limit=10**6)


ID_TYPES = {
    "DECIMAL(38,0)": ("({} || repeat('0', 30))", "DECIMAL(38,0)"),
    "DECIMAL(18,2)": ("{}", "DECIMAL(18,2)"),
    "UUID": ("md5({})::UUID", "UUID"),
    "unmarked text": ("{}", "BLOB"),
}


@pytest.mark.parametrize("kind", ID_TYPES)
@pytest.mark.parametrize("read", [read_judgments, read_run, read_history, read_catalog, read_log])
def test_ids_of_warehouses(read, kind, tmp_path):
    spelled, stored = ID_TYPES[kind]
    for type_ in (stored, "VARCHAR"):
        ids = ", ".join(f"{spelled.format(name)}::{type_} AS {name}" for name in ("user", "impression", "item"))
        duckdb.from_arrow(ROWS).select(f"* REPLACE ({ids})").write_parquet(str(tmp_path / type_))
    assert read(tmp_path / stored) == read(tmp_path / "VARCHAR")


@pytest.mark.parametrize("make", [UUID, lambda int: Decimal(int)])
def test_ids_in_frames(make):
    ids = {name: [make(int=2**120 + int(each)) for each in ROWS[name].to_pylist()] for name in ("user", "item")}
    frame = ROWS.to_pandas().assign(**ids)
    assert read_log(frame) == read_log(frame.astype(dict.fromkeys(ids, str)))
    assert read_log(pl.from_arrow(pa.table(frame))) == read_log(frame)


NOON = datetime(2026, 3, 1, 20, tzinfo=UTC)
TIMES = ["2026-03-01 12:00:00.000 -0800", "2026-03-01 20:00:00.000 Z", "2026/03/01 20:00", "2026-03-01 20:00:00 UTC"]
TIMES += ["2026-03-01T20:00:00Z", "2026-03-01 20:00", *(int(NOON.timestamp()) * 1000**n for n in range(4))]


@pytest.mark.parametrize("time", TIMES)
def test_times_in_logs_and_events(time):
    log = f"{HEADER},time\nu,1,1,a,A,1,{time}\nu,1,2,b,B,0,\\N\nu,1,3,c,,0,NULL\n"
    assert analyze(log.encode(), newest=1).newest[0].time == NOON.timestamp()
    click = {"action_name": "click", "query_id": 1, "event_attributes": {"object": {"object_id": "a"}}}
    assert read_ubi(json.dumps(click | {"timestamp": time}).encode()).events[0]["time"] == NOON.timestamp()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "time",
    [
        *TIMES,
        *(NOON, NOON.date(), NOON.replace(tzinfo=None), pd.Timestamp("2026-03-01 12:00:00.25", tz="Asia/Tokyo")),
        *(0, 1.5, -1, 20260301, 202603011200, 20260301120000, 1e10, 1e11, 1e30, float("inf"), True, "1969-12-31"),
    ],
)
def test_a_column_of_times_follows_the_one_rule(time, as_text):
    time = str(time) if as_text else time
    if (quick := regular_seconds(pa.array([time, None]))) is not None:
        assert quick.to_pylist() == [pytest.approx(as_seconds(time, "time"), abs=1e-6), None]


@pytest.mark.parametrize("null", ["\\N", "NULL", "NA", "NaN", "None"])
@pytest.mark.parametrize("gap", [",", " , "])  # the second is not for pyarrow
def test_words_for_nothing_are_blanks(null, gap):
    def log(blank):
        rows = [HEADER + ",value,country,time", "u,1,1,a,A,1,30", "u,1,2,b,B,{0},{0}", "u,1,3,c,{0},0,{0}"]
        rows[1:] = [row + ",NA,{0}" for row in rows[1:]]
        return analyze("\n".join(rows).format(blank).replace(",", gap).encode(), by="country")

    assert log(null) == log("")
    assert [each.label for each in log(null).segments] == ["NA"]
    catalog = "item,genres,vector,popularity\na,x,1 2,3\nb,{0},{0},{0}"
    assert read_catalog(catalog.format(null).encode()) == read_catalog(catalog.format("").encode())
    if null != "None":
        assert read_judgments(f"query,item,grade\nq,a,1\nq,b,{null}".encode()).unrated == 1


def test_a_null_is_no_id():
    with pytest.raises(InputError, match="line 3: the unit is missing"):
        analyze(f"{HEADER}\nu,1,1,a,A,1\n\\N,1,2,b,B,0\n".encode())


@pytest.mark.parametrize("write", ["to_csv", "to_parquet", "to_json"])
def test_a_blank_column_that_was_chosen_is_named(write, tmp_path):
    rows = ROWS.to_pandas().rename(columns={"user": "client_id"}).assign(user_id=["a", "a", None, None])
    getattr(rows, write)(tmp_path / "log", **({"orient": "records", "lines": True} if write == "to_json" else {}))
    with pytest.raises(InputError, match=r"missing from the column 'user_id', .* over 'client_id'.*--column unit="):
        analyze(tmp_path / "log")
    assert analyze(tmp_path / "log", columns={"unit": "client_id"}).counts.units == 2


def test_accents_match_however_they_are_encoded():
    one, other = "café", "cafe\u0301"
    log = f"{HEADER},{other}\nu,1,1,a,{other},1,x\nu,1,2,b,B,0,x\nv,1,1,a,{one},1,x\nv,1,2,b,B,0,x\n"
    assert analyze(log.encode(), control=other, by=one).rankers == [one, "B"]
    report = analyze(log.replace("x", other, 1).replace("x", one).encode(), by=one, where={one: other})
    assert ([each.label for each in report.segments], report.counts.impressions) == ([one], 2)
    assert read_judgments(f"query,item,grade\nq,a,{other}".encode(), grades={one: 2}) == {"q": {"a": 2}}
    assert set(read_catalog(f"item,genre\na,{one}\nb,{other}".encode()).genres.values()) == {frozenset([one])}


@pytest.mark.parametrize("block", [30, text.BLOCK])
def test_rows_that_end_before_the_grade_are_unrated(block, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", block)
    judgments = read_judgments(b"query,docid,rating\nsofa\nlamp,b\nlamp,a,3\nbed\n")
    assert (judgments, judgments.unrated) == ({"lamp": {"a": 3}}, 3)


@pytest.mark.parametrize(
    "lines",
    ["2 d 2|2 c 1|1 b 2|1 a 1", "1 b 2|2 d 2|1 a 1|2 c 1", "1 b 2|2 c 1|1 a 1|2 d 2", "1 1 a|1 2 b|2 1 c|2 2 d"],
)
def test_ms_marco_out_of_order(lines):
    assert read_run(lines.replace("|", "\n").replace(" ", "\t").encode()) == {"1": ["a", "b"], "2": ["c", "d"]}


@pytest.mark.parametrize("lines", ["1 a 2|1 b 1|2 c 2|2 d 1", "1 1 0.9|1 2 0.5", "1 1 40|1 2 17"])
def test_a_run_that_may_hold_scores_needs_a_header(lines):
    with pytest.raises(InputError, match="add a header"):
        read_run(lines.replace("|", "\n").encode())


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_json_is_valid_in_any_locale(encoding, tmp_path):
    for number, row in enumerate(["u,1,1,a,café,1", "u,1,2,b,茶,0"]):
        (tmp_path / f"{number}.csv").write_text(f"{HEADER}\n{row}", encoding="utf-8")
    command = [sys.executable, "-m", "interleave_service", "analyze", *tmp_path.iterdir(), "--json"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert json.loads(printed.decode(encoding))["rankers"] == ["café", "茶"]


@pytest.mark.parametrize("first", [0, 1])
def test_positions_reach_the_limit(first):
    log = f"{HEADER}\nu,1,{first},a,A,0\nu,1,{first + 999},b,B,1\n"
    assert analyze(log.encode()).preference == 1
    with pytest.raises(InputError, match="1,000"):
        analyze(f"{log}u,1,{first + 1000},c,A,0\n".encode())
