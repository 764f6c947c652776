import os
import resource
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from hashlib import blake2b

import pytest
import zstandard

from interleave import Client
from interleave.client import spool as spooling
from tests.client.stub import RANKINGS, Stub, eventually


def leave_undelivered(stub, connect, clients=1):
    """Each client leaves 5 impressions and a click in a file."""
    stub.fail_posts(503)
    started = [connect("hush-hush") for _ in range(clients)]
    for client in started:
        pages = [client.mix("search", unit=unit, rankings=RANKINGS) for unit in range(5)]
        client.click("search", pages[0].impression, "a")
    for client in started:
        client.close(0)
    await_senders()
    stub.heal()


def await_senders():
    """No request may be under way when the service is healed."""
    eventually(lambda: not any(thread.name == "interleave-send" for thread in threading.enumerate()))


def files(spool):
    return sorted(path for path in spool.glob("*/*") if path.stat().st_size)


def test_the_next_client_sends_the_private_spool(stub, connect, spool):
    leave_undelivered(stub, connect)
    assert [stat.S_IMODE(path.stat().st_mode) for path in [*spool.iterdir(), *files(spool)]] == [0o700, 0o600]
    assert not any(b"hush" in path.read_bytes() for path in files(spool))
    assert connect().flush()
    assert (len(stub.stored["impressions"]), len(stub.stored["events"]), files(spool)) == (5, 1, [])


def test_a_spool_of_formats_1_and_2_is_sent(stub, connect, spool):
    folder = spool / f"interleave-spool-{blake2b(f'{os.geteuid()} {stub.url}'.encode(), digest_size=12).hexdigest()}"
    folder.mkdir(0o700, parents=True)
    parcel = (
        b'{"route":{"kind":"events","experiment":"search","experiment_id":"e1"},'
        b'"records":[{"id":"c1","time":1.5,"type":"click","impression":"p","item":"a"}],"faults":0}'
    )
    (folder / "1700000000000000000-0a1b2c3d.0.parcel").write_bytes(zstandard.compress(parcel, 1))
    assert connect().flush()
    assert [post.path for post in stub.posts()] == ["/v1/experiments/search/events?id=e1"]
    assert [event["id"] for event in stub.stored["events"]] == ["c1"]


def test_clients_that_start_together_send_each_file_once(stub, connect, spool):
    leave_undelivered(stub, connect, clients=10)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: connect().flush(), range(4)))
    assert (len(stub.stored["impressions"]), len(stub.stored["events"]), files(spool)) == (50, 10, [])


def test_the_spool_outlasts_a_client_that_cannot_send_it_either(stub, connect):
    leave_undelivered(stub, connect)
    stub.fail_posts(503)
    second = connect()
    assert not second.flush(0.1)
    second.close(0)
    await_senders()
    stub.heal()
    assert connect().flush()
    assert len(stub.stored["impressions"]) == 5


def test_a_request_in_flight_at_close_is_spooled(stub, connect, spool):
    client = connect()
    stub.awake.clear()
    client.mix("search", unit="u", rankings=RANKINGS)
    client.close(0.1)
    assert len(files(spool)) == 1


def test_an_event_after_close_is_spooled(stub, connect):
    client = connect()
    client.close()
    client.event("purchase", unit="u", item="a")
    assert connect().flush()
    assert len(stub.stored["events"]) == 1


def test_another_service_gets_none_of_it(stub, connect, spool):
    leave_undelivered(stub, connect)
    other = Stub()
    with Client(other.url) as client:
        assert client.flush()
    other.stop()
    assert (other.posts(), len(files(spool))) == ([], 1)


def test_damage_costs_only_what_is_damaged_and_is_counted(stub, connect, spool):
    leave_undelivered(stub, connect)
    (left,) = files(spool)
    first, *rest = left.read_bytes().split(b"\n")[1:]
    left.write_bytes(b"\n".join([first[:-9], *rest, bytes(50)]))
    left.with_name("0.0.parcel").write_bytes(b"cut short")
    assert not connect().flush()
    assert (len(stub.stored["impressions"]), [path.suffix for path in files(spool)]) == (4, [".damaged"])
    assert [(drops["cause"], drops["impressions"]) for drops in stub.stored["drops"]] == [("damaged spool", 1)]


def test_the_file_of_a_living_client_is_left_alone(stub, connect):
    stub.fail_posts(503)
    connect().event("purchase", unit="u", item="a")
    assert connect().flush()


def test_what_was_delivered_leaves_the_spool_though_the_rest_must_wait(stub, connect):
    stub.fault = lambda method, kind, records: kind == "events" and 503
    client = connect()
    client.click("search", client.mix("search", unit="u", rankings=RANKINGS).impression, "a")
    client.close(0.3)
    await_senders()
    stub.heal()
    assert connect().flush()
    assert (len(stub.stored["impressions"]), len(stub.stored["events"])) == (1, 1)


@pytest.fixture(params=["no folder", "full disk", "full spool"])
def unwritable(request, spool, monkeypatch):
    """A context in which the spool takes nothing."""

    @contextmanager
    def full_disk():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    if request.param == "no folder":
        spool.write_text("a file is in the way")
    if request.param == "full spool":
        monkeypatch.setattr(spooling, "MOST_BYTES", -1)
    return full_disk if request.param == "full disk" else nullcontext


def test_without_a_spool_pages_are_mixed_and_delivered_and_a_loss_is_counted(stub, connect, unwritable, caplog):
    client = connect()
    assert client.flush()
    with unwritable():
        assert {client.mix("search", unit=unit, rankings=RANKINGS).reason for unit in range(5)} == {"mixed"}
        assert client.flush()
        stub.fail_posts(503)
        for unit in range(3):
            client.mix("search", unit=unit, rankings=RANKINGS)
        client.close(0.1)
    assert (len(stub.stored["impressions"]), client.dropped) == (5, 3)
    assert "3 undelivered records are lost" in caplog.text


def test_a_folder_that_others_can_use_is_neither_read_nor_written(stub, connect, spool, caplog):
    leave_undelivered(stub, connect)
    next(spool.iterdir()).chmod(0o777)
    leave_undelivered(stub, connect)
    assert connect().flush()
    assert (stub.stored["impressions"], len(files(spool))) == ([], 1)
    assert "only this user can use" in caplog.text


def test_an_account_with_no_home_spools_in_the_temporary_folder(stub, connect, spool, monkeypatch):
    monkeypatch.delenv("INTERLEAVE_SPOOL")
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(spool / "missing"))
    monkeypatch.setenv("TMPDIR", str(spool))
    leave_undelivered(stub, connect)
    assert len(files(spool)) == 1
