"""`interleave export`, `analyze` and `report`, as users run them."""

import json
import time

import duckdb
import msgspec
import pytest

from interleave.analysis import analyze
from interleave.experiment.definition import DAY
from interleave.records.folders import Folder
from interleave.records.record_types import Impression
from tests.calls import Trial, connect
from tests.commands import run_command
from tests.traffic import START, event, impression, traffic
from tests.worker.shop import text_in

AWKWARD = ["=cmd|' /C calc'!A0", "-1", " padded ", '"quoted"', "#hash", "two\nlines", "naïve;名", "007"]


@pytest.fixture(scope="module")
def trial(shared_service):
    with connect(shared_service) as http:
        trial = Trial(http, metrics=[{"event": "click"}, {"event": "order", "cap": 10}])
        records = traffic(trial.experiment, 500, {"f": 0.9}, units=300)
        for text in AWKWARD:
            page, _ = impression(
                trial.experiment, text, [[text], ["x"]], query=text, length=2, context={"device": text}
            )
            records += [page, event(page, text)]
        trial.send(records + records[:50])
        orders = [
            {"type": "order", "unit": unit, "item": "007", "value": 5, "time": START + 99}
            for unit in ("acct", "outsider")
        ]
        http.post("/v1/events", json={"events": orders})
        http.post(
            "/v1/aliases",
            json={"aliases": [{"guest": "007", "account": "acct"}, {"guest": "g", "account": "outsider"}]},
        )
        http.put(f"{trial.path}/judgments", content="q1 0 f 1\n")
        yield trial


@pytest.fixture
def export(trial, shared_service, tmp_path):
    run_command("export", trial.name, tmp_path / "out", "--url", shared_service.url)
    return tmp_path / "out"


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_an_export_gives_the_same_report_without_a_server(trial, shared_service, tmp_path, format):
    source = ["--store", shared_service.store] if format == "parquet" else ["--url", shared_service.url]
    listed = run_command("export", trial.name, tmp_path, "--format", format, *source)
    assert listed.splitlines() == sorted(map(str, tmp_path.iterdir()))
    report = trial.report(by="device")
    assert json.loads(run_command("analyze", tmp_path, "--json", "--by", "device")) == report
    assert report["metrics"][1]["units"] == report["offline"]["judged_queries"] == 1
    units = f"'{tmp_path}/units.{format}'"
    [(preference,)] = duckdb.sql(
        f"SELECT sum(credit_for_b) / sum(credit_total) FROM {units} WHERE metric = 'click'"
    ).fetchall()
    assert preference == pytest.approx(report["preference"])
    text = text_in(Folder.at(tmp_path))
    assert [word in text for word in ("acct", "outsider", "fixed")] == [True, False, False]


def test_an_export_is_analyzed_in_python_too(trial, export):
    report = analyze(export, by="device")
    assert json.loads(msgspec.json.encode(report)) == trial.report(by="device")


def test_an_export_that_lost_a_file_of_the_site_is_refused(export):
    for kind in ("site_events", "aliases"):
        (export / f"{kind}.parquet").unlink()
        assert f"has no {kind}.parquet" in run_command("analyze", export, status=2)


def test_one_file_is_exported_alone_and_only_to_an_empty_folder(trial, shared_service, tmp_path):
    run_command("export", trial.name, tmp_path, "--what", "aliases", "--format", "jsonl", "--url", shared_service.url)
    [file] = tmp_path.iterdir()
    assert (file.name, json.loads(file.read_text())["account"]) == ("aliases.jsonl", "acct")
    assert "not empty" in run_command("export", trial.name, tmp_path, "--url", shared_service.url, status=2)
    assert "not a folder" in run_command("export", trial.name, file, "--url", shared_service.url, status=2)


def test_impressions_settle_by_the_time_of_the_export(export):
    definition = json.loads((export / "experiment.json").read_text())
    assert definition["exported"] == pytest.approx(time.time(), abs=600)
    for exported, settled in [(START + 8 * DAY, 1), (START + DAY, 0), (None, 0)]:
        (export / "experiment.json").write_text(json.dumps(definition | {"exported": exported}))
        assert json.loads(run_command("analyze", export, "--json"))["metrics"][1]["units"] == settled


def test_filters_give_one_report_from_a_service_a_store_and_an_export(trial, export, shared_service):
    span = {"since": START + 400, "until": START + 20_000}
    expected = trial.report(where="device:phone", exclude_unit=["u1", "u2"], **span)
    assert 100 < expected["counts"]["impressions"] < 200
    options = ["--json", "--where", "device=phone", "--exclude-unit", "u1", "--exclude-unit", "u2"]
    options += ["--since", "2023-11-14T23:20+01:00", "--until", span["until"]]
    for source in (["--url", shared_service.url], ["--store", shared_service.store]):
        assert json.loads(run_command("report", trial.name, *source, *options)) == expected
    assert json.loads(run_command("analyze", export, *options)) == expected
    assert "KEY=VALUE" in run_command("analyze", export, "--where", "phone", status=2)
    assert "since takes a time" in run_command("analyze", export, "--since", "14/11/2023", status=2)


def test_the_report_command_prints_the_verdict(trial, shared_service, command):
    assert "new is preferred" in command("report", trial.name, "--url", shared_service.url)
    assert "no experiment named 'absent'" in command("report", "absent", "--url", shared_service.url, status=2)


def test_clicks_from_a_ubi_file_count_as_if_they_had_been_imported(http, shared_service, tmp_path):
    trial, url = Trial(http), ["--url", shared_service.url]
    records = traffic(trial.experiment, 100, {"f": 0.9})
    trial.send([each for each in records if isinstance(each, Impression)])
    run_command("export", trial.name, tmp_path / "before", *url)
    (tmp_path / "before" / "events.parquet").unlink()
    clicks = [each for each in records if not isinstance(each, Impression)]
    with (ubi := tmp_path / "ubi.ndjson").open("w") as file:
        for click in clicks:
            attributes = {"object": {"object_id": click.item}, "position": {"ordinal": click.position}}
            fields = {"query_id": click.impression, "timestamp": click.time, "event_attributes": attributes}
            print(json.dumps({"action_name": "click"} | fields), file=file)
    run_command("import-ubi", trial.name, ubi, *url)
    run_command("export", trial.name, tmp_path / "after", *url)
    expected = trial.report()
    assert expected["counts"]["events"] == len(clicks) > 50
    for folder in ("before", "after"):
        found = json.loads(run_command("analyze", tmp_path / folder, "--ubi", ubi, "--json"))
        assert found | {"accounting": expected["accounting"]} == expected  # the later export has each click twice
    assert "has no click" in run_command("analyze", tmp_path / "after", "--ubi", ubi, "--action", "buy", status=2)


def test_an_export_in_a_bucket_is_analyzed_on_dask(trial, shared_service, command, bucket, dask_with_s3):
    sources = {"parquet": ["--url", shared_service.url], "csv": ["--store", shared_service.store]}
    for format, source in sources.items():
        address = f"{bucket}/exports/{format}"
        listed = run_command("export", trial.name, address, "--format", format, *source).splitlines()
        cluster = ["--dask", dask_with_s3.address] if format == "parquet" else []
        assert json.loads(command("analyze", address, "--json", *cluster)) == trial.report()
        assert [f"{address}/{name}" for name in Folder.at(address).sizes()] == listed
    assert "not empty" in run_command("export", trial.name, address, *source, status=2)
    assert "has no experiment.json" in run_command("analyze", f"{bucket}/elsewhere", status=2)
