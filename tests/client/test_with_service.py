import json
from collections import Counter
from datetime import UTC, datetime
from uuid import uuid4

import httpx
import pytest
from msgspec.structs import replace

from interleave import Client
from tests.client.stub import RANKINGS


@pytest.fixture
def http(shared_service):
    with httpx.Client(base_url=f"{shared_service.url}/v1", timeout=30) as http:
        yield http


def test_every_kind_of_record_reaches_the_report(shared_service, http):
    metrics = [{"event": "click"}, {"event": "client-order", "cap": 100}]
    http.post("/experiments", json={"name": "client-kinds", "rankers": list(RANKINGS), "metrics": metrics})
    with Client(shared_service.url, strict=True, start_timeout=10) as client:
        page = client.mix("client-kinds", unit="client-guest", rankings=RANKINGS)
        for _ in range(2):
            client.click("client-kinds", page.impression, "f", position=page.items.index("f") + 1)
        client.alias("client-guest", "client-account")
        client.event("client-order", unit="client-account", item="f", value=59.0, id="order-7")
        assert client.flush()
    report = http.get("/experiments/client-kinds/report").json()
    assert (report["counts"]["impressions"], report["counts"]["events"]) == (1, 2)
    clicks, orders = report["metrics"]
    assert (clicks["wins"], orders["provisional"]["preference"]) == (1, 1)


def test_the_client_and_the_service_write_the_same_record(shared_service, http):
    http.post("/experiments", json={"name": "client-same", "rankers": list(RANKINGS)})
    context = {"member": True, "visits": 3, "region": None, "device": "phone"}
    call = {"unit": 7, "query": 42, "rankings": RANKINGS, "length": 4, "exclude": ["b"], "context": context}
    http.post("/experiments/client-same/mix", json=call | {"seed": "1"}).raise_for_status()
    with Client(shared_service.url, strict=True, start_timeout=10) as client:
        client.mix("client-same", **call, seed="2")
        assert client.flush()
    export = http.get("/experiments/client-same/export?what=impressions&format=jsonl").text
    one, other = (
        [record[field] for field in ("unit", "query", "rankings", "depth", "context")]
        for record in map(json.loads, export.splitlines())
    )
    assert one == other


def test_pages_of_a_deleted_experiment_stay_out_of_its_successor(shared_service, http):
    definition = {"name": "client-again", "rankers": list(RANKINGS)}
    http.post("/experiments", json=definition)
    with Client(shared_service.url, strict=True, start_timeout=10) as client:
        old = client.mix("client-again", unit="u", rankings=RANKINGS, defer=True)
        http.patch("/experiments/client-again", json={"state": "stopped"})
        http.delete("/experiments/client-again").raise_for_status()
        http.post("/experiments", json=definition).raise_for_status()
        assert client.refresh()
        client.shown(old)
        client.mix("client-again", unit="u", rankings=RANKINGS)
        assert not client.flush()
    assert http.get("/experiments/client-again/report").json()["counts"]["impressions"] == 1


def test_ids_and_times_are_read_as_programs_have_them(shared_service, http):
    http.post("/experiments", json={"name": "client-ids", "rankers": list(RANKINGS)})
    unit, order, *items = (uuid4() for _ in range(5))
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    with Client(shared_service.url, strict=True, start_timeout=10) as client:
        rankings = {"bm25": items, "dense": items[::-1]}
        page = client.mix("client-ids", unit=unit, rankings=rankings, exclude=items[1:2], seed=uuid4())
        assert set(page.items) == {items[0], items[2]}
        for number, time in enumerate([noon, noon.isoformat(), 1_772_366_400_000, "1772366400"]):
            client.click("client-ids", page.impression, items[0], id=uuid4() if number else order, time=time)
        assert client.flush()
    events = list(map(json.loads, http.get("/experiments/client-ids/export?what=events&format=jsonl").iter_lines()))
    assert [(event["item"], event["time"]) for event in events] == [(str(items[0]), noon.timestamp())] * 4
    assert str(order) in [event["id"] for event in events]


def test_each_refusal_is_logged_and_counted_once_by_its_cause(shared_service, http, caplog):
    metrics = [{"event": "click"}, {"event": "client-return"}]
    http.post("/experiments", json={"name": "client-refused", "rankers": list(RANKINGS), "metrics": metrics})
    with Client(shared_service.url, start_timeout=10) as client:
        page = client.mix("client-refused", unit="u", rankings=RANKINGS, defer=True)
        client.shown(page, time="noon")
        for mistake in [{"position": 0}, {"position": "2"}, {"time": "noon"}, {"id": 1.5}, {"id": ""}, {"item": ""}]:
            client.click("client-refused", page.impression, **{"item": "a"} | mistake)
        client.event("client-return", unit="u", item="a", value=float("nan"))
        client.event("client-unmeasured", unit=None)
        client.alias(None, "account")
        client.shown(replace(page, deferred=replace(page.deferred, context={"": ""})))  # only the service notices
        assert (client.flush(), client.dropped, client.flush()) == (False, 11, True)
    drops = map(json.loads, http.get("/experiments/client-refused/export?what=drops&format=jsonl").iter_lines())
    assert Counter((each["cause"], each.get("type"), each.get("impressions", 0)) for each in drops) == {
        ("bad time", None, 1): 1,
        ("bad position", "click", 0): 2,
        ("bad time", "click", 0): 1,
        ("bad id", "click", 0): 2,
        ("bad item", "click", 0): 1,
        ("bad value", "client-return", 0): 1,
        ("bad guest", "alias", 0): 1,
        ("bad context", None, 1): 1,
    }
    for field in ("position must be a whole number", "time takes", "id must be", "item must be", "value must be"):
        assert field in caplog.text
