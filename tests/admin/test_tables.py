"""An export's plain tables go through pandas, Polars and DuckDB, and back into `analyze`."""

import duckdb
import pandas as pd
import polars as pl
import pytest

import interleave
from interleave.analysis import analyze
from interleave.simulation.remote import send_records
from tests.traffic import traffic


@pytest.fixture(scope="module")
def admin(shared_service):
    with interleave.Admin(shared_service.url) as admin:
        yield admin


@pytest.fixture(scope="module", autouse=True)
def records(admin):
    experiment = admin.create("tabled", ["old", "new"], arms={"mixed": 9, "old": 1})
    records = traffic(experiment, 400, {"f": 0.9}, units=90, rankings=lambda rng: [rng.sample("abcdef", 6), "fedcba"])
    send_records(admin, experiment, records + records[:40])
    return records


@pytest.fixture(scope="module")
def on_phones(admin, records):
    """Not `report(where=...)`, which keeps the weights of the whole report, as no filtered table can."""
    kept = {each.id for each in records if getattr(each, "context", {}) == {"device": "phone"}}
    return analyze(admin.get("tabled"), [each for each in records if getattr(each, "impression", each.id) in kept])


def with_pandas(file, format):
    frame = pd.read_json(file, lines=True) if format == "jsonl" else getattr(pd, f"read_{format}")(file)
    return frame[frame["context.device"] == "phone"]


def with_polars(file, format):
    frame = getattr(pl, f"read_{format.replace('jsonl', 'ndjson')}")(file)
    return frame.filter(pl.col("context.device") == "phone")


def with_duckdb(file, format):
    duckdb.sql(f"""COPY (FROM '{file}' WHERE "context.device" = 'phone') TO '{file}.parquet'""")
    return f"{file}.parquet"


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("phones", [with_pandas, with_polars, with_duckdb])
def test_filtered_slots_give_the_report_on_the_pages_kept(admin, on_phones, tmp_path, format, phones):
    [file] = admin.export("tabled", tmp_path, what="slots", format=format)
    ours = analyze(phones(file, format))
    assert ours.between == on_phones.between
    assert (ours.preference, *ours.interval) == pytest.approx((on_phones.preference, *on_phones.interval))


def test_a_whole_export_has_a_row_for_each_counted_event(admin, tmp_path):
    assert f"{tmp_path}/slots.parquet" in admin.export("tabled", tmp_path)
    counts, events = admin.report("tabled").counts, pd.read_parquet(tmp_path / "attributed_events.parquet")
    slots = pd.read_parquet(tmp_path / "slots.parquet")
    assert (len(events), slots.clicked.sum(), slots.impression.nunique()) == (counts.events, counts.events, 400)
    assert events.credit.sum() == pytest.approx(slots.credit.sum())
