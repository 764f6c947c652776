"""The check, from a tester's first click to a long log that was archived."""

import json
import random
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from interleave.analysis import analyze
from interleave.analysis.steps import credited
from interleave.records import batches
from interleave.records.record_types import Event, Impression
from interleave_service.store import experiments, open_store
from interleave_service.store.experiments import log_name
from interleave_service.worker import checking, housekeeping
from interleave_service.worker.archive import start_archive
from interleave_service.worker.storage import Storage
from tests.calls import Trial
from tests.commands import run_command
from tests.traffic import event, experiment, traffic

BUYING = [{}, {"event": "purchase", "cap": 100}]


def check(trial, **query):
    return trial.http.get(f"{trial.path}/check", params=query).raise_for_status().json()


def states(trial):
    return {step["name"]: step["state"] for step in check(trial)["steps"]}


def click(page, at=1, **fields):
    return {"impression": page["impression"], "item": page["items"][at - 1], "position": at} | fields


def test_from_nothing_to_ok(http, shared_service):
    trial = Trial(http, state="paused", preview={"qa": "mixed"}, metrics=BUYING)
    assert "waiting for traffic" in run_command("check", trial.name, "--url", shared_service.url, status=1)
    page = trial.mix("qa", search_id="s")
    assert (states(trial)["pages"], check(trial)["ok"]) == ("ok", False)
    trial.events(click(page, 2, impression=None, search_id="s"), {"search_id": "not enrolled", "item": "a"})
    assert (states(trial)["conversions"], check(trial)["ok"]) == ("optional", True)
    http.post("/v1/aliases", json={"aliases": [{"guest": "qa", "account": trial.name}]})
    order = {"type": "purchase", "unit": trial.name, "item": page["items"][1], "value": 5}
    http.post("/v1/events", json={"events": [order]})
    found = json.loads(run_command("check", trial.name, "--json", "--url", shared_service.url))
    assert (found["ok"], found["counts"]["conversions_attributed"], found["wrong"]) == (True, 1, [])


@pytest.mark.parametrize(
    ("mistake", "step", "logged", "sent"),
    [
        ({"position": 3}, "positions", "'b' at position 2", "click on 'b' at position 3"),
        ({"position": None}, "positions", "'b' at position 2", "click on 'b' without a position"),
        ({"item": "B"}, "clicks", "'b' at position 2", "click on 'B' at position 2"),
        ({"impression": "undefined"}, "clicks", "no such page", "click on 'b' at position 2"),
        ({"impression": None, "search_id": "t"}, "clicks", "no such page", "click on 'b' at position 2"),
        ({"position": 0}, "refusals", "nothing", "1 click event"),
        ({"type": "purchase"}, "conversions", "its page", "purchase on 'b' at position 2"),
        (
            {"type": "purchase", "impression": None, "unit": "qa", "position": None},
            "conversions",
            "clicks on 'a'",
            "purchase on 'b'",
        ),
    ],
)
def test_the_first_wrong_event_shows_among_right_ones(http, mistake, step, logged, sent):
    trial = Trial(http, preview={"qa": "old"}, metrics=BUYING)
    page = trial.mix("qa")
    trial.events(click(page), click(page, 2, id="mine", **mistake))
    found = check(trial)
    [wrong] = [each for each in found["wrong"] if each["id"] == "mine" or each["step"] == "refusals"]
    assert (found["ok"], wrong["step"], wrong["logged"], wrong["sent"]) == (False, step, logged, sent)
    mended = time.time()
    trial.events(click(trial.mix("qa")))
    assert check(trial, since=mended)["ok"]


def test_strangers_purchases_are_no_fault_but_one_under_another_id_is(http):
    trial = Trial(http, metrics=BUYING)
    trial.events(click(trial.mix(rankings={"old": ["just clicked"], "new": []})))
    for item, state in [("another", "optional"), ("just clicked", "wrong")]:
        http.post("/v1/events", json={"events": [{"type": "purchase", "unit": "stranger", "item": item, "value": 1}]})
        assert states(trial)["conversions"] == state


def test_a_rare_fault_shows_beside_a_common_one(http):
    trial = Trial(http, trust_positions=True)
    pages = [record for record in traffic(trial.experiment, 1_127) if isinstance(record, Impression)]
    wrong_items = [event(page, "variant", position=1) for page in pages[:16]]
    trial.send([*pages, *wrong_items, *(event(page, page.shown[0], position=4) for page in pages[16:])])
    found = check(trial)
    assert [each["step"] for each in found["wrong"]] == ["positions"] * 3 + ["clicks"] * 3
    assert [found["counts"][name] for name in ("clicks", "clicks_joined", "positions_matched")] == [1_127, 1_111, 0]


def test_a_ranker_that_always_fails_and_an_item_as_the_clicks_id(http):
    trial = Trial(http)
    trial.events(*(click(trial.mix(rankings={"old": ["a"], "new": None}), id="a") for _ in range(2)))
    assert [states(trial)[name] for name in ("pages", "clicks")] == ["wrong", "wrong"]


def stored(store, fields, records, size):
    made = experiments.create(store, experiment(**fields))[0]
    for kind, type in (("impressions", Impression), ("events", Event)):
        own = [each for each in records if isinstance(each, type)]
        for start in range(0, len(own), size):
            store.append(log_name(made, kind), batches.pack(own[start : start + size]))
    return made


def test_its_counts_are_the_reports(tmp_path):
    fields, rng = {"metrics": [{}, {"event": "purchase", "window": "1h"}]}, random.Random(1)
    records = traffic(experiment(**fields), 300)
    pages = {each.id: each for each in records if isinstance(each, Impression)}
    for number, clicked in enumerate([each for each in records if isinstance(each, Event)]):
        page, item, later = pages[clicked.impression], rng.choice([clicked.item, "z"]), rng.choice([-9, -2, 60, 4_000])
        order = event(None, item, clicked.time + later, f"order{number}", unit=page.unit, type="purchase")
        records += [
            order,
            clicked,
            replace(clicked, id=f"stray{number}", **rng.choice([{"item": "z"}, {"impression": "x"}])),
        ]
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        made = stored(store, fields, records, 50)
        counts = checking.check(store, None, made).counts
    accounting = analyze(made, records=records, as_of=2e9).accounting
    assert counts.clicks_joined + counts.conversions_attributed == accounting.credited
    assert 0 < counts.conversions_attributed < counts.conversions
    assert checking.CLICK_DELAY == credited.CLICK_DELAY


def test_it_reads_only_the_newest_and_the_same_after_archiving(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "PAGES", 250)
    monkeypatch.setattr(checking, "EVENTS", 400)
    records = traffic(experiment(), 600)
    records.append(
        replace(records[-1], id="last", position=99)
        if isinstance(records[-1], Event)
        else event(records[-1], "a", id="last", position=99)
    )
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        made = stored(store, {}, records, 70)
        before = checking.check(store, None, made)
        start_archive(store, str(tmp_path / "archive"))
        assert housekeeping.move_to_archive(Storage(store, None, None)) == len(records)
        assert checking.check(store, None, made) == before
    assert (before.counts.pages, before.counts.clicks, [each.id for each in before.wrong]) == (250, 400, ["last"])
    assert 300 < before.counts.clicks_joined < 400  # the others' pages are older, which is no fault
