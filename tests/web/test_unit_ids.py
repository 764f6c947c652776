"""A unit's id reaches only admins."""

import json
from contextlib import closing

import msgspec
import pytest

from interleave.experiment.definition import Experiment
from interleave.results.report import Report
from interleave_service.launch import ServiceProcess
from interleave_service.store import open_store
from interleave_service.store.keys import Role, create_key
from interleave_service.worker.privacy import without_units
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.worker.test_refresh import SECRET, receiver  # noqa: F401


def hidden(content):
    return json.loads(without_units(json.dumps(content).encode()))


@pytest.mark.parametrize("unit", ["7", "ann@shop.example", "o'neil", "a\"b'c\\", "ü\n.*(", "a" * 500])
def test_an_id_goes_from_its_field_and_from_every_sentence(unit):
    def report(field, said):
        evidence = f"{said} holds 7% of 1,700 pages."
        return {"summary": f"Undecided: {evidence}", "health": [{"check": "c", "unit": field, "evidence": evidence}]}

    assert hidden(report(unit, repr(unit))) == report(None, "(hidden)")
    assert hidden({"summary": f"The unit {unit!r} is no finding's."}) == {
        "summary": "The unit (hidden) is no finding's."
    }
    assert hidden({"unit": unit, "reason": f"{unit} is a bot"}) == {"unit": "(hidden)", "reason": "(hidden) is a bot"}


def test_an_id_without_quotes_goes_from_sentences_and_a_query_stays():
    finding = {"check": "c", "unit": "guest", "evidence": "guest outdoes all guests."}
    assert hidden({"health": [finding], "label": "guest room"}) == {
        "health": [{"check": "c", "unit": None, "evidence": "(hidden) outdoes all guests."}],
        "label": "guest room",
    }


def test_neither_a_server_key_nor_the_webhook_gets_one(tmp_path, receiver, monkeypatch):  # noqa: F811
    monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
    with closing(open_store(location := str(tmp_path / "store.db"))) as store:
        keys = {role: create_key(store, role)[1] for role in Role}
    options = ("--webhook", f"http://127.0.0.1:{receiver.server_port}/", "--watch-interval", "0.3")
    with (
        ServiceProcess(location, *options) as service,
        connect(service, keys[Role.ADMIN]) as admin,
        connect(service, keys[Role.SERVER]) as server,
    ):
        trial = Trial(admin)
        trial.post("exclusions", unit="secret-tester", reason="secret-tester is ours").raise_for_status()
        for n, unit in enumerate([*map(str, range(50)), *["secret-bot"] * 150, "secret-tester"]):
            trial.mix(unit, seed=n)
        trial.report()
        page = f"/experiments/{trial.name}"
        paths = [trial.path + end for end in ("", "/report", "/report?by=day", "/exclusions")]
        paths += [page + end for end in ("", "?by=day", "/report.html", "/tables/exclusions.csv")]
        for path in paths:
            assert ["secret-" in each.get(path).raise_for_status().text for each in (admin, server)] == [True, False]
        assert "secret-" not in server.get("/").raise_for_status().text
        report = msgspec.json.decode(server.get(f"{trial.path}/report").content, type=Report)
        assert "dominant_unit" in [finding.check for finding in report.health]
        assert len(msgspec.json.decode(server.get(trial.path).content, type=Experiment).exclusions) == 1
        wait_until(lambda: "dominant_unit" in str(receiver.calls))
    assert "secret-" not in str(receiver.calls)
