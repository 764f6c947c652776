"""Delivery to a real receiver on loopback, checked by the specification's own library. The clock is moved by hand."""

import asyncio
import base64
import json
import threading
import time
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook

from interleave_service.launch import ServiceProcess, free_port
from interleave_service.store import open_store
from interleave_service.worker import webhook
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.traffic import experiment, traffic

SECRET = "whsec_" + base64.b64encode(b"s" * 32).decode()
HOUR = 3_600


@contextmanager
def receiving():
    """Answers with its `status` and `headers` once `ready` is set. Its `calls` are the headers and bodies."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            server.ready.wait(60)
            with suppress(OSError):
                self.send_response(server.status)
                for header in server.headers.items():
                    self.send_header(*header)
                self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status, server.headers, server.ready = [], 204, {}, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hidden-token"
        server.ready.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.ready.set()
        server.shutdown()


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr(webhook, "time", clock)
    return clock


class Sender:
    """Opens the store anew for each step, as a restarted service would."""

    def __init__(self, path, url):
        self.path, self.url, self.experiments = str(path), url, {}

    def announce(self, winner="new", name="search"):
        report = {"experiment": name, "verdict": "winner" if winner else "undecided", "winner": winner, "health": []}
        report["between"] = ["old", "new"]
        report |= {"simulated": False, "preference": 0.6, "interval": [0.5, 0.7], "summary": "é", "next_step": ""}
        with closing(open_store(self.path)) as store:
            webhook.announce(store, self.experiments.setdefault(name, experiment(name=name)), report)

    def deliver(self):
        """What failed, if anything."""
        with closing(open_store(self.path)) as store:
            try:
                return asyncio.run(webhook.deliver(store, self.url, SECRET))
            except webhook.WebhookError as error:
                assert "hidden-token" not in str(error)
                return str(error)

    def due(self):
        with closing(open_store(self.path)) as store:
            return [message.due for message in webhook.STATE.read(store).waiting.values()]


@pytest.fixture
def sender(tmp_path, receiver):
    return Sender(tmp_path / "store.db", receiver.url)


def winners(receiver):
    return [json.loads(body)["data"]["winner"] for _, body in receiver.calls]


def test_each_change_is_sent_once_signed_and_with_its_time(sender, receiver):
    for winner in (None, "new", "new", "old", None):
        sender.announce(winner)
        assert sender.deliver() is None
    contents = [Webhook(SECRET).verify(body, headers) for headers, body in receiver.calls]
    assert [content["data"]["winner"] for content in contents] == ["new", "old", None]
    assert all(abs(datetime.fromisoformat(each["timestamp"]).timestamp() - time.time()) < 60 for each in contents)
    assert len({headers["webhook-id"] for headers, _ in receiver.calls}) == 3


def test_retries_back_off_over_days_under_one_id_and_then_stop(sender, receiver, clock):
    receiver.status = 500
    sender.announce()
    times = []
    for attempt in range(1, 11):
        times.append(clock.now)
        failure = sender.deliver()
        clock.now = sender.due()[0] - 0.1
        sender.announce()
        sender.deliver()
        assert len(receiver.calls) == attempt
        clock.now += 0.1
    published = [5, 300, 1_800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR]
    chunks = [(later - earlier) / delay for (earlier, later), delay in zip(pairwise(times), published, strict=True)]
    assert (min(chunks) >= 1, max(chunks) <= 1.2, len(set(chunks))) == (True, True, 9)
    assert len({(headers["webhook-id"], body) for headers, body in receiver.calls}) == 1
    assert [int(headers["webhook-timestamp"]) for headers, _ in receiver.calls] == pytest.approx(times, abs=1)
    assert "disabled" in failure


@pytest.mark.parametrize(
    ("status", "header", "quiet"),
    [(503, "7200", 7_200), (429, "date", 7_200), (503, "9" * 400, 24 * HOUR), (429, "soon", 5), (502, None, 5)],
)
def test_an_overloaded_receiver_is_left_alone_by_all_messages(sender, receiver, clock, status, header, quiet):
    header = formatdate(clock.now + quiet, usegmt=True) if header == "date" else header
    receiver.status, receiver.headers = status, {"Retry-After": header} if header else {}
    sender.announce(name="one")
    assert str(status) in sender.deliver()
    receiver.status = 200
    sender.announce(name="two")
    clock.now += quiet - 2
    assert (sender.deliver(), len(receiver.calls)) == (None, 1)
    clock.now += 4
    assert (sender.deliver(), len(receiver.calls), sender.due()) == (None, 3, [])


def test_410_disables_until_the_command_or_a_new_address(sender, receiver, clock, command):
    receiver.status = 410
    for winner in ("new", "old"):
        sender.announce(winner)
        assert "interleave webhook enable" in sender.deliver()
        clock.now += 100 * HOUR
    shown = command("webhook", "status", "--store", sender.path)
    assert (shown.startswith("Disabled"), "410" in shown, "search" in shown) == (True, True, True)
    command("webhook", "enable", "--store", sender.path)
    assert "410" in sender.deliver()
    receiver.status, sender.url = 200, f"{sender.url}/new"
    assert (sender.deliver(), winners(receiver)) == (None, ["new", "old", "old"])


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure(sender, receiver, status):
    with receiving() as other:
        receiver.status, receiver.headers = status, {"Location": other.url}
        sender.announce()
        assert ("not followed" in sender.deliver(), other.calls, len(sender.due())) == (True, [], 1)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_receiver_on_loopback_is_not_reached_through_a_proxy(sender, receiver, monkeypatch, host):
    with receiving() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        sender.url = sender.url.replace("127.0.0.1", host)
        sender.announce()
        assert (sender.deliver(), len(receiver.calls), proxy.calls) == (None, 1, [])


def test_a_dead_or_silent_receiver_is_a_failure(sender, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT", 1)
    receiver.ready.clear()
    sender.announce()
    assert "did not answer" in sender.deliver()
    sender.url = f"http://127.0.0.1:{free_port()}/hidden-token"
    assert ("could not be reached" in sender.deliver(), len(sender.due())) == (True, 1)


@pytest.mark.parametrize("status", [200, 500])
def test_a_change_during_a_slow_call_is_sent_after_it_and_by_one_worker(sender, receiver, clock, status):
    receiver.status = status
    receiver.ready.clear()
    sender.announce("new")
    slow = threading.Thread(target=sender.deliver)
    slow.start()
    wait_until(lambda: receiver.calls)
    sender.announce("old")
    assert (sender.deliver(), winners(receiver)) == (None, ["new"])
    receiver.ready.set()
    slow.join()
    receiver.status = 200
    for _ in range(2):
        sender.deliver()
        clock.now += HOUR
    assert winners(receiver) == ["new", "old"]


def test_a_silent_receiver_delays_no_pause_and_its_messages_outlast_a_restart(receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLEAVE_WEBHOOK_SECRET", SECRET)
    receiver.ready.clear()
    options = ["--webhook", receiver.url, "--watch-interval", "0.3"]
    with ServiceProcess(str(tmp_path / "store.db"), *options) as service, connect(service) as http:
        winning, losing = Trial(http), Trial(http, auto_pause=True)
        winning.send(traffic(winning.experiment, 600, {"f": 0.9}))
        wait_until(lambda: receiver.calls, 60)
        losing.send(traffic(losing.experiment, 600, {"a": 0.9}))
        wait_until(lambda: http.get(losing.path).json()["state"] == "paused", webhook.TIMEOUT - 2)
        service.stop()
        before = len(receiver.calls)
        receiver.ready.set()
        service.start()
        wait_until(lambda: set(winners(receiver)[before:]) == {"new", "old"})
    assert len({headers["webhook-id"] for headers, body in receiver.calls if b'"winner":"new"' in body}) == 1


def test_a_withdrawn_message_is_made_again_from_the_next_report(sender, receiver):
    sender.announce()
    with closing(open_store(sender.path)) as store:
        webhook.withdraw(store)
        assert b"summary" not in store.get("watched")
    sender.announce()
    assert (sender.deliver(), winners(receiver)) == (None, ["new"])


def test_what_the_first_release_announced_is_not_announced_again(sender, receiver):
    sender.announce(None)
    standing = {"verdict": "winner", "winner": "new", "health": [], "auto_paused": False}
    content = {"worker": "w", "until": 1.0, "announced": {sender.experiments["search"].id: [1, standing]}}
    with closing(open_store(sender.path)) as store:
        store.put("watched", json.dumps({"v": 1, "content": content}).encode())
    sender.announce()
    assert (sender.deliver(), receiver.calls) == (None, [])
