"""Pages while a report is slow or fails. Jobs run in this process; the rest is the real application."""

import asyncio
import subprocess
import sys
import time
from contextlib import closing

import httpx
import pytest
from msgspec.structs import replace

from interleave.experiment.changes import Patch
from interleave.experiment.definition import define
from interleave_service.app import create_app
from interleave_service.dashboard import experiment_page, list_page
from interleave_service.settings import Settings
from interleave_service.store import experiments, open_store
from interleave_service.worker import jobs, refresh
from interleave_service.worker.pool import JobPool
from interleave_service.worker.reports import Reports
from interleave_service.worker.stored_reports import report_document


@pytest.fixture
def visit(tmp_path, monkeypatch):
    settings = Settings(store=str(tmp_path / "store.db"), cache=str(tmp_path / "cache"))
    store = open_store(settings.store)
    for name in ("broken", "fine", "large", "slow"):
        experiments.create(store, define(name=name, rankers=["old", "new"]))
    experiments.change(store, "broken", Patch(state="paused"), "Paused automatically: new failed.")
    jobs.refresh(settings, "large")
    large = experiments.LISTING.read(store).find("large")
    report_document(large).update(store, lambda stored: replace(stored, time=time.time() - 600, cost=60, expires=0))
    store.close()
    current = Reports.current

    def report_unless_broken(reports, name):
        if name == "broken":
            raise RuntimeError("a private detail")
        return current(reports, name)

    async def run(pool, job, *arguments):
        if job is jobs.refresh and arguments[0] in ("slow", "large"):
            await asyncio.Event().wait()
        return job(settings, *arguments)

    monkeypatch.setattr(JobPool, "run", run)
    monkeypatch.setattr(Reports, "current", report_unless_broken)
    for module, name in ((refresh, "PATIENCE"), (experiment_page, "PATIENCE"), (list_page, "LIST_PATIENCE")):
        monkeypatch.setattr(module, name, 0.05)

    async def get(*paths):
        transport = httpx.ASGITransport(create_app(settings))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return [(await http.get(path)).raise_for_status().text for path in paths]

    return lambda *paths: asyncio.run(get(*paths))


def test_the_list_outlives_slow_and_failing_reports(visit):
    text = visit(*["/"] * 5)[-1]
    assert "Computed just now" in text and "Computed 10 minutes ago" in text
    assert "Working on the report" in text and "The report failed" in text
    assert "a private detail" not in text and "Paused automatically: new failed." in text


def test_a_large_experiment_shows_its_stored_report_with_its_age(visit):
    [text] = visit("/experiments/large")
    assert "Report computed 10 minutes ago" in text and "Working on the report" not in text


def test_an_experiment_keeps_its_controls_without_a_report(visit):
    slow, broken = visit("/experiments/slow", "/experiments/broken")
    assert "Working on the report" in slow and '"paused">Pause<' in slow
    assert "The report failed" in broken and "Paused automatically: new failed." in broken
    assert '"running">Resume<' in broken


def test_a_worker_starts_without_templates_charts_or_analysis():
    heavy = {"jinja2", "duckdb", "pyarrow", "scipy"}
    code = f"import sys, interleave_service.app; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_narrowed_page_asks_for_one_report_however_slow(visit, monkeypatch):
    asked, report = [], Reports.report

    def counted(reports, name, *question):
        asked.append(question)
        return report(reports, name)

    run = JobPool.run

    async def run_late(pool, job, *arguments):
        await asyncio.sleep(2 * experiment_page.PATIENCE)
        return await run(pool, job, *arguments)

    monkeypatch.setattr(Reports, "report", counted)
    monkeypatch.setattr(JobPool, "run", run_late)
    [text] = visit("/experiments/fine?query=boots&by=day")
    assert len(asked) == 1 and 'id="summary"' in text
    assert '<input type="checkbox" autocomplete="off"> Live' in text


def test_the_list_looks_at_changed_rows_and_at_one_other_in_turn(visit, monkeypatch, tmp_path):
    looked, stored = [], refresh.Refresher.stored

    async def note(refresher, wanted, patience):
        looked.append({each.name for each in wanted})

    async def add_a_record(refresher, wanted):
        if len(looked) == 5:
            with closing(open_store(str(tmp_path / "store.db"))) as store:
                store.append(experiments.log_name(experiments.LISTING.read(store).find("fine"), "events"), b"new")
        return await stored(refresher, wanted)

    monkeypatch.setattr(refresh.Refresher, "renew", note)
    monkeypatch.setattr(refresh.Refresher, "stored", add_a_record)
    visit(*["/"] * 6)
    first, *in_turn, last = looked
    assert len(first) == 4 and sorted(name for [name] in in_turn) == sorted(first)
    assert "fine" in last and len(last) == 2
