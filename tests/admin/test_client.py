"""`interleave.Admin` against a real service."""

import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import msgspec
import pandas as pd
import pytest

import interleave
from interleave.admin import AccessError, ConflictError, NotFoundError, RefusedError, UnavailableError
from interleave.analysis import analyze
from interleave.simulation.remote import send_records
from interleave_service.launch import ServiceProcess
from interleave_service.store import open_store
from interleave_service.store.keys import Role, create_key
from tests.traffic import START, event, impression, traffic


def test_an_experiment_from_creation_to_deletion(admin, name):
    created = admin.create(name, ("old", "new"), owner=name, tags=["search", "q3"], traffic=0.5)
    assert (
        admin.get(name) == admin.create(name, ["old", "new"], owner=name, tags=["search", "q3"], traffic=0.5) == created
    )
    assert admin.list(owner=name, tag="q3", state="running") == [created]
    assert admin.list(owner=name, tag="q") == admin.list(owner=name, state="paused") == []
    assert admin.update(name, state="paused", tags=[]) == msgspec.structs.replace(created, state="paused", tags=[])
    with pytest.raises(ConflictError, match="rankers"):
        admin.create(name, ["new", "old"])
    admin.delete(name)
    for call in (admin.get, admin.delete, admin.report, admin.update):
        with pytest.raises(NotFoundError, match=name):
            call(name)


@pytest.mark.parametrize("fields", [{"colour": 1}, {"traffic": float("nan")}, {"tags": "one"}, {"rankers": "ab"}])
def test_a_bad_field_is_named(admin, name, fields):
    admin.create(name, ["old", "new"])
    for call in (admin.create, admin.update):
        with pytest.raises(interleave.InputError, match=next(iter(fields))):
            call(name, **{"rankers": ["old", "new"]} | fields)


def test_keys_and_an_absent_service_have_errors_of_their_own(tmp_path):
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        _, key = create_key(store, Role.SERVER, "")
    with ServiceProcess(str(tmp_path / "store.db")) as service, interleave.Admin(service.url, key) as admin:
        assert admin.list() == []
        with pytest.raises(AccessError) as refused:
            admin.create("search", ["old", "new"])
        assert refused.value.status == 403
    with pytest.raises(UnavailableError, match="cannot reach"), interleave.Admin(service.url) as admin:
        admin.list()


def test_a_filtered_report_is_that_of_the_records_kept(admin, name):
    experiment = admin.create(name, ["old", "new"])
    records = traffic(experiment, 300, {"f": 0.9})  # a page a unit, as a filter keeps the whole report's weights
    send_records(admin, experiment, records)
    since, until = START + 600, START + 9_000
    phones = [each for each in records if getattr(each, "context", {}) == {"device": "phone"}]
    left_out = next(each.unit for each in phones if each.time >= since)
    kept = {each.id for each in phones if since <= each.time < until and each.unit != left_out}
    expected = analyze(experiment, [each for each in records if kept & {each.id, getattr(each, "impression", "")}])
    report = admin.report(name, where={"device": "phone"}, since=since, until=until, exclude_units=[left_out])
    assert (report.counts.impressions, report.preference) == (len(kept), pytest.approx(expected.preference))
    assert [each.label for each in admin.report(name, by="device").segments] in (
        ["phone", "desktop"],
        ["desktop", "phone"],
    )


def test_an_exclusion_holds_for_reports_and_tables_until_it_is_undone(admin, name, tmp_path):
    send_records(admin, experiment := admin.create(name, ["old", "new"]), traffic(experiment, 20))
    bot = admin.exclude(name, "a bot", unit="u19")
    span = admin.exclude(name, "an outage", since=datetime.fromtimestamp(START, UTC), until=START + 300)
    assert admin.get(name).exclusions == [bot, span]
    report, [slots] = admin.report(name), admin.export(name, tmp_path, what="slots")
    assert report.counts.impressions == pd.read_parquet(slots).impression.nunique() == 14
    assert report.to_frame("exclusions").reason.tolist() == ["a bot", "an outage"]
    assert admin.apply([{"name": name, "rankers": ["old", "new"]}])[0].action == "unchanged"
    admin.undo_exclusion(name, span.id)
    assert admin.report(name).counts.impressions == 19
    with pytest.raises(NotFoundError):
        admin.undo_exclusion(name, span.id)


def test_uploads_take_a_path_or_content(admin, name, tmp_path):
    experiment = admin.create(name, ["old", "new"])
    send_records(admin, experiment, traffic(experiment, 14))
    (tmp_path / "judged.csv").write_text("query,item,grade\nq1,f,Good\nq2,a,Bad\n")
    assert admin.upload_judgments(name, tmp_path / "judged.csv", grades="Good=2,Bad=0").entries == 2
    assert admin.upload_catalog(name, b"item,category\na,x\nb,y\nc,y\n").entries == 3
    assert admin.report(name).offline.judged_queries == 2


def test_many_records_go_in_batches_and_a_bad_one_keeps_its_index(admin, name, monkeypatch):
    monkeypatch.setattr("interleave.base.limits.BATCH_RECORDS", 4)
    admin.create(name, ["old", "new"])
    events = [{"impression": "i", "item": n} for n in range(11)]
    receipt = admin.send(name, "events", [*events[:9], {"impression": "i", "item": "a", "position": 0}, *events[9:]])
    assert (receipt.accepted, [each.index for each in receipt.rejected]) == (11, [9])


def test_what_get_returns_can_be_sent_back(admin, http, name):
    admin.create(name, ["a", "b", "c"], layer=name, traffic=0.3, metrics=[{"window": "1h"}])
    admin.update(name, state="paused", metrics=[{"window": "1h"}, {"event": "order"}])
    path = f"/v1/experiments/{name}"
    got = http.get(path).json()
    assert http.post("/v1/experiments", json=got).json() == http.patch(path, json=got).json() == got
    assert http.patch(path, json=got | {"owner": "ann", "created": 0}).json() == got | {"owner": "ann"}
    copy = http.post("/v1/experiments", json=got | {"name": f"{name}-copy"}).json()
    assert (copy["state"], copy["added_metrics"], copy["reserved"]) == ("paused", {}, [[0.3, 0.6]])
    assert http.patch(f"{path}-copy", json={"id": got["id"], "traffic": 0}).status_code == 409


def test_a_later_metric_counts_from_the_start_and_is_marked_everywhere(admin, name, command, shared_service, tmp_path):
    experiment = admin.create(name, ["old", "new"])
    page, _ = impression(experiment, "u", ["ab", "ba"])
    send_records(admin, experiment, [page, event(page, "b"), event(page, "b", type="order")])
    before = admin.report(name)
    added = admin.update(name, metrics=[*experiment.metrics, {"event": "order"}]).added_metrics["order"]
    report = admin.report(name)
    assert [(each.added, each.wins) for each in report.metrics] == [(None, 1), (added, 1)]
    assert report.metrics[0] == before.metrics[0]
    assert abs(report.to_frame("metrics").added[1] - datetime.now(UTC)).total_seconds() < 600
    admin.export(name, tmp_path / "out")
    for shown in (str(report), report._repr_html_(), command("analyze", tmp_path / "out")):
        assert "Added later: order" in shown
    for metrics in ([{}], [{"event": "order"}, {}], [{}, {"event": "order", "cap": 5}]):
        with pytest.raises(RefusedError, match="void the result"):
            admin.update(name, metrics=metrics)
    with pytest.raises(RefusedError, match="distinct"):
        admin.update(name, metrics=[{}, {"event": "order"}, {}])


def test_listing_imports_nothing_heavy(shared_service):
    program = (
        f"import sys, atexit; sys.argv[1:] = ['list', '--url', {shared_service.url!r}]\n"
        "heavy = {'numpy', 'pyarrow', 'duckdb', 'jinja2', 'fastapi'}\n"
        "atexit.register(lambda: print('loaded', *heavy & set(sys.modules)))\n"
        "from interleave_service.cli import main; main()"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "loaded"


def test_the_dashboard_shows_owner_and_tags_as_text(admin, http, name):
    admin.create(name, ["old", "new"], owner=f"<b>{name}", tags=[f"<i>{name}"])
    for path in ("/", f"/experiments/{name}"):
        page = http.get(path).text
        assert f"&lt;b&gt;{name}" in page and f"&lt;i&gt;{name}" in page
