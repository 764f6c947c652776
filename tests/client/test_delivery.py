import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

from interleave import Client, InputError
from interleave.client import parcels
from tests.client.stub import RANKINGS, eventually

CONTROL = RANKINGS["bm25"]


def mix(client, unit="u", experiment="search"):
    return client.mix(experiment, unit=unit, rankings=RANKINGS)


def dropped(stub, kind):
    return sum(drops.get(kind, 0) for drops in stub.stored["drops"])


def test_threads_lose_nothing(stub, connect):
    client = connect()

    def visit(unit):
        page = mix(client, unit)
        client.click("search", page.impression, "a")
        return page.impression

    with ThreadPoolExecutor(8) as threads:
        impressions = sorted(threads.map(visit, range(3000)))
    assert client.flush()
    assert sorted(record["id"] for record in stub.stored["impressions"]) == impressions
    assert sorted(event["impression"] for event in stub.stored["events"]) == impressions
    assert len(stub.posts()) < 100


def test_records_leave_without_a_flush_and_may_hold_numpy_ids(stub, connect):
    connect().mix("search", unit=np.int64(1), rankings={"bm25": np.array(["a", "b"]), "dense": np.array([7, 8])})
    eventually(lambda: stub.stored["impressions"])
    assert stub.stored["impressions"][0]["rankings"] == [["a", "b"], ["7", "8"]]


def test_the_calling_thread_never_touches_the_network(connect, monkeypatch):
    client, senders, send = connect(), set(), socket.socket.send
    monkeypatch.setattr(socket.socket, "send", lambda *args: senders.add(threading.current_thread()) or send(*args))
    client.click("search", mix(client).impression, "a")
    mix(client, experiment="unknown")
    assert client.flush()
    assert senders
    assert threading.current_thread() not in senders


@pytest.mark.parametrize(
    "fault", ["hung", 503, 500, 429, 401, 302, (200, b"<html>Sign in</html>"), (404, b"404 page not found")]
)
def test_pages_stay_mixed_through_a_fault_and_arrive_after_it(stub, connect, fault):
    client = connect()
    if fault == "hung":
        stub.awake.clear()
    else:
        stub.fault = lambda *_: fault
    pages = [mix(client, unit) for unit in range(50)]
    assert not client.flush(0.05)
    eventually(stub.posts)
    pages += [mix(client, unit) for unit in range(50)]
    assert {(page.reason, len(page.items)) for page in pages} == {("mixed", 6)}
    stub.heal()
    assert client.flush()
    assert sorted(record["id"] for record in stub.stored["impressions"]) == sorted(page.impression for page in pages)


def test_retries_back_off_and_repeat_the_same_record(stub, connect):
    client, seen = connect(), []
    stub.fault = lambda method, kind, records: method == "POST" and (seen.append(records) or 503)
    client.event("purchase", unit="u", item="a", value=5)
    eventually(lambda: len(seen) >= 4)
    gaps = [later.time - earlier.time for earlier, later in pairwise(stub.posts())]
    assert all(gap >= 0.05 * 2**number for number, gap in enumerate(gaps))
    assert seen[:4] == [seen[0]] * 4
    assert {"id", "time"} <= set(seen[0][0])


def test_a_full_queue_stops_mixing_keeps_room_for_events_and_reports_drops(stub, connect):
    client = connect(queue_size=10)
    stub.fail_posts(503)
    pages = [mix(client, unit) for unit in range(12)]
    assert [page.reason for page in pages] == ["mixed"] * 10 + ["queue_full"] * 2
    assert (pages[-1].items, pages[-1].impression) == (CONTROL, None)
    for item in range(25):
        client.click("search", pages[0].impression, item)
    stub.heal()
    assert not client.flush()
    assert (len(stub.stored["impressions"]), len(stub.stored["events"]), dropped(stub, "events")) == (10, 20, 5)
    assert {(drops["cause"], drops["type"]) for drops in stub.stored["drops"]} == {("queue full", "click")}
    assert mix(client).reason == "mixed"
    assert client.flush()


@pytest.mark.parametrize("status", [400, 413, 422])
def test_one_refused_record_does_not_cost_the_rest(stub, connect, status):
    client = connect()
    stub.fault = lambda method, kind, records: kind == "impressions" and "13" in [r["unit"] for r in records] and status
    for unit in range(40):
        mix(client, unit)
    assert not client.flush()
    assert (len(stub.stored["impressions"]), dropped(stub, "impressions")) == (39, 1)


def test_a_record_that_crashes_the_service_does_not_block_the_rest(stub, connect):
    client = connect()
    stub.fault = lambda method, kind, records: kind == "impressions" and "0" in [r["unit"] for r in records] and 500
    for unit in range(4):
        mix(client, unit)
    eventually(lambda: len(stub.stored["impressions"]) == 3)
    mix(client, "later")
    eventually(lambda: len(stub.stored["impressions"]) == 4)


def test_rejections_are_logged_and_left_to_the_service_to_count(stub, connect, caplog):
    client = connect()
    receipt = {"accepted": 0, "rejected": [{"index": 0, "cause": "from the future"}]}
    stub.fault = lambda method, kind, records: kind == "events" and (200, receipt)
    client.event("purchase", unit="u", item="a")
    assert not client.flush()
    assert stub.stored["drops"] == []
    assert "from the future" in caplog.text


def test_large_records_go_in_small_requests(stub, connect):
    client, ranking = connect(), [f"{number:0200}" for number in range(500)]
    for unit in range(20):
        client.mix("search", unit=unit, rankings=dict.fromkeys(RANKINGS, ranking))
    assert client.flush()
    assert len(stub.stored["impressions"]) == 20
    assert max(request.size for request in stub.posts()) < parcels.MOST_BYTES + 100


def test_a_pause_arrives_in_the_background(stub, connect):
    client = connect(refresh_interval=0.02)
    stub.experiments["search"] = replace(stub.experiments["search"], state="paused")
    eventually(lambda: mix(client).reason == "paused")


def test_a_new_experiment_is_fetched_at_once_but_a_misspelt_one_is_not_fetched_each_time(stub, connect):
    client = connect(refresh_interval=100)
    stub.create("new")
    page = mix(client, experiment="new")
    assert (page.items, page.reason) == (CONTROL, "unknown_experiment")
    eventually(lambda: client.enrolled("new", "u"))
    for _ in range(20):
        mix(client, experiment="serach")
        time.sleep(0.01)
    assert len(stub.requests) <= 3


def test_an_unreadable_experiment_does_not_hide_the_others(stub, connect):
    stub.experiments["newer"] = {"name": "newer", "design": "unheard of"}
    assert mix(connect()).reason == "mixed"


def test_mixing_stops_while_a_pause_could_not_arrive(stub, connect):
    client = connect(refresh_interval=0.02, stale_after=0.3)
    stub.fault = lambda *_: 503
    eventually(lambda: mix(client).reason == "service_unavailable")
    assert not client.refresh()
    stub.heal()
    eventually(lambda: mix(client).reason == "mixed")


def test_a_client_starts_while_the_service_hangs_and_recovers(stub, connect):
    stub.awake.clear()
    client = connect(start_timeout=0.05)
    page = mix(client)
    assert (page.items, page.reason) == (CONTROL, "service_unavailable")
    stub.heal()
    eventually(lambda: mix(client).reason == "mixed")


def test_close_delivers_and_ends_the_threads(stub):
    before = set(threading.enumerate())
    with Client(stub.url, start_timeout=10) as client:
        mix(client)
    assert len(stub.stored["impressions"]) == 1
    assert (mix(client).items, mix(client).reason) == (CONTROL, "closed")
    eventually(lambda: set(threading.enumerate()) <= before)


def test_the_key_goes_to_the_service_and_nowhere_else(stub, connect, caplog, spool):
    caplog.set_level(logging.DEBUG)
    client = connect("hush-hush\n")
    stub.fail_posts(401)
    mix(client)
    client.close(0.1)
    assert {request.key for request in stub.requests} == {"Bearer hush-hush"}
    assert "hush" not in caplog.text + repr(client) + repr(vars(client)) + repr(list(spool.rglob("*")))


@pytest.mark.parametrize(
    ("url", "key"), [("127.0.0.1:8000", None), (None, None), ("http://me:hush@127.0.0.1", None), ("{}", "hush\nx")]
)
def test_a_bad_address_or_key_is_refused_without_quoting_it(stub, url, key):
    with pytest.raises(InputError) as error:
        Client(url and url.format(stub.url), key)
    assert "hush" not in str(error.value)
