"""A rule, a health check and a file format each take one new file, here in an installed package."""

import json
import subprocess
import sys

import pytest

from interleave_service.launch import ServiceProcess
from tests.calls import Trial, connect
from tests.commands import run_command
from tests.traffic import traffic

FILES = {
    "rule": """
import interleave

@interleave.slot_rule("contrary")
def contrary(slot):
    return -slot.team * slot.contested
""",
    "check": """
from interleave.analysis.verdict.health import Finding, health_check

@health_check
def too_few(evidence):
    if evidence.counts.impressions < 1000:
        seen = f"only {evidence.counts.impressions} impressions"
        yield Finding(check="too_few", voids=True, evidence=seen, cause="A quiet week.", next_step="Wait.")
""",
    "format": """
from interleave.readers import Fields, file_format

@file_format("arrows", "judgments")
def arrows(head):
    if "<-" in head.start():
        return Fields(("item", "<-", "query", "=", "grade"), ("query", "item", "grade"))
""",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package of one file, as child processes see it."""

    def install(name):
        info = tmp_path / "packages" / "house-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: house\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[interleave.plugins]\nhouse = house\n")
        (info.parent / "house.py").write_text(FILES[name])
        monkeypatch.setenv("PYTHONPATH", str(info.parent))

    return install


@pytest.fixture
def export(http, shared_service, tmp_path):
    trial = Trial(http)
    trial.send(traffic(trial.experiment, 600, {"f": 0.9}))
    run_command("export", trial.name, tmp_path / "export", "--url", shared_service.url)
    return tmp_path / "export"


def test_a_new_rule(install, export, command):
    assert "unknown credit rule" in command("analyze", export, "--credit", "contrary", status=2)
    install("rule")
    report = json.loads(command("analyze", export, "--credit", "contrary", "--json"))
    assert report["exploratory"]["credit"] == "contrary"
    assert report["exploratory"]["preference"] < 0.5 < report["preference"]


def test_a_new_health_check(install, export, command):
    assert json.loads(command("analyze", export, "--json"))["verdict"] == "winner"
    install("check")
    report = json.loads(command("analyze", export, "--json"))
    assert (report["verdict"], [each["evidence"] for each in report["health"]]) == ("invalid", ["only 600 impressions"])


def test_a_new_file_format(install, command, tmp_path):
    (tmp_path / "judgments").write_text("b <- lamp = 1\n")
    (tmp_path / "run").write_text("lamp Q0 a 1 2 t\nlamp Q0 b 2 1 t\n")
    arguments = ("evaluate", tmp_path / "judgments", tmp_path / "run", "--metric", "RR")
    command(*arguments, status=2)
    install("format")
    assert "0.5000" in command(*arguments)


PLAIN_FILE = """
import interleave

@interleave.slot_rule("contrary")
def contrary(slot):
    return -slot.team * slot.contested * (slot.context["device"] != "tv")

@interleave.slot_rule("eighth")
def eighth(slot):
    return slot.team + (slot.position == 8)
"""

METRIC = """
from interleave.metrics import Judged, metric

@metric("FirstHit")
def first_hit(judged: Judged, k: int | None) -> float:
    return min(judged.hits_at(k))
"""


@pytest.fixture
def plain_file(tmp_path):
    (tmp_path / "house rules.py").write_text(PLAIN_FILE)
    return tmp_path / "house rules.py"


def test_a_plain_file(plain_file, export, command):
    report = json.loads(command("analyze", export, "--credit", "contrary", "--plugin", plain_file, "--json"))
    assert report["exploratory"]["preference"] < 0.5 < report["preference"]
    assert "clicks position 8" in command("audit", "team_draft", "eighth", "--plugin", plain_file, status=1)


def test_a_module_by_its_name(command, tmp_path, monkeypatch):
    (tmp_path / "house.py").write_text(FILES["rule"])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "no bias" in command("audit", "team_draft", "contrary", "--plugin", "house")


def test_a_plugin_that_fails_is_named_with_its_line(command, tmp_path):
    (tmp_path / "bad.py").write_text("x = 1\n1 / 0\n")
    assert "bad.py, line 2: ZeroDivisionError" in command("audit", "--plugin", tmp_path / "bad.py", status=2)
    assert "no plug-in file" in command("audit", "--plugin", tmp_path / "none.py", status=2)


def test_a_plain_file_reaches_job_processes_and_dask(plain_file, dask, command, tmp_path):
    store = str(tmp_path / "store.db")
    with (
        ServiceProcess(store, "--plugin", str(plain_file), "--dask", dask.address) as service,
        connect(service) as http,
    ):
        assert (
            "is biased"
            in http.post("/v1/experiments", json={"name": "x", "rankers": ["a", "b"], "credit": "eighth"}).text
        )
        trial = Trial(http, credit="contrary")
        trial.send(traffic(trial.experiment, 600, {"f": 0.9}))
        assert trial.report()["winner"] == "old"
    assert (
        json.loads(command("report", trial.name, "--store", store, "--plugin", plain_file, "--json"))["winner"] == "old"
    )


def test_dask_workers_are_sent_the_file(plain_file, dask):
    script = f"""
from pathlib import Path
from interleave.analysis.cluster import runner
from interleave.base.plugins import load_plugin

def name_of(rule):
    from interleave.crediting import RULES
    return RULES[rule].name

file = Path({str(plain_file)!r}).with_name("gone.py")
file.write_text("import interleave; interleave.slot_rule('sent')(lambda slot: slot.team)")
load_plugin(str(file))
file.unlink()
with runner({dask.address!r}) as run:
    print(*run(name_of, ["sent"] * 4))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "sent sent sent sent\n"


def test_a_metric_from_a_plain_file(command, tmp_path):
    (tmp_path / "own.py").write_text(METRIC)
    (tmp_path / "judgments").write_text("lamp 0 b 1\n")
    (tmp_path / "run").write_text("lamp Q0 a 1 2 t\nlamp Q0 b 2 1 t\n")
    files = (tmp_path / "judgments", tmp_path / "run")
    assert "2.0000" in command("evaluate", *files, "--metric", "FirstHit", "--plugin", tmp_path / "own.py")
