"""A real Redis that is unsafe, down, hung or full."""

import os
import signal
from contextlib import contextmanager

import pytest

from interleave_service.launch import ServiceProcess
from tests.calls import Trial, connect
from tests.servers import RedisServer, redis_cluster, wait_until
from tests.traffic import traffic


@pytest.mark.parametrize(("setting", "value"), [("appendonly", "no"), ("maxmemory-policy", "allkeys-lru")])
def test_a_redis_that_would_lose_the_log_is_refused_even_without_config(command, tmp_path, setting, value):
    with RedisServer(tmp_path, f"--{setting}", value, "--rename-command", "CONFIG", "") as redis:
        refusal = command("serve", "--store", redis.url, status=2)
        assert (setting in refusal, "--accept-data-loss" in refusal) == (True, True)
        with ServiceProcess(redis.url, "--accept-data-loss") as service, connect(service) as http:
            assert http.get("/readyz").status_code == 200


@contextmanager
def down(redis):
    redis.kill()
    yield
    redis.start()


@contextmanager
def hung(redis):
    os.kill(redis.process.pid, signal.SIGSTOP)
    yield
    os.kill(redis.process.pid, signal.SIGCONT)


@contextmanager
def full(redis):
    redis.client.config_set("maxmemory", 1)
    yield
    redis.client.config_set("maxmemory", 0)


@pytest.mark.parametrize("fault", [down, hung, full])
def test_the_control_is_served_while_the_store_fails_and_the_service_recovers(redis_server, fault):
    with ServiceProcess(redis_server.url) as service, connect(service) as http:
        trial = Trial(http)
        click = {"impression": trial.mix()["impression"], "item": "f"}
        with fault(redis_server):
            for _ in range(3):
                page = trial.mix(length=3, exclude=["b"])
                assert (page["items"], page["impression"], page["reason"]) == (list("acd"), None, "store_unavailable")
            refused = trial.post("events", events=[click])
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert (http.get("/healthz").status_code, http.get("/readyz").status_code) == (200, 503)
        wait_until(lambda: trial.mix()["reason"] == "mixed")
        trial.events(click)
        assert (trial.report()["preference"], trial.report()["counts"]["events"]) == (1, 1)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_the_report_is_the_same_after_a_kill_and_a_second_sending(kind, tmp_path, request):
    store = str(tmp_path / "store.db") if kind == "sqlite" else request.getfixturevalue("redis_server").url
    with ServiceProcess(store) as service, connect(service) as http:
        trial = Trial(http)
        records = traffic(trial.experiment, 600, {"f": 0.9})
        trial.send(records)
        before = trial.report()
        service.kill()
        service.start()
        assert trial.report() == before
        trial.send(records[::-1])
        after = trial.report()
        assert after.pop("accounting") != before.pop("accounting")  # it counts the repeats
        assert (after, before["winner"]) == (before, "new")


def test_several_workers_and_hosts_share_one_log_on_a_cluster(tmp_path):
    with redis_cluster(tmp_path) as nodes:
        url = nodes[0].url.replace("redis:", "redis+cluster:")
        with (
            ServiceProcess(url, "--workers", "2") as one,
            ServiceProcess(url) as two,
            connect(one) as first,
            connect(two) as second,
        ):
            first.headers["connection"] = "close"
            mixing = Trial(first)
            pages = [mixing.mix(f"u{n}") for n in range(100)]
            for page in pages:
                click = {"impression": page["impression"], "item": "f", "position": page["items"].index("f") + 1}
                assert second.post(f"{mixing.path}/events", json={"events": [click]}).is_success
            assert second.get(f"{mixing.path}/report").json() == mixing.report()
            assert (mixing.report()["winner"], mixing.report()["counts"]["events"]) == ("new", 100)
            assert 'reason="mixed"} 100.0' in first.get("/metrics").text
            assert all(node.client.dbsize() for node in nodes)


def test_a_launched_service_leaves_the_real_ones_archive_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLEAVE_ARCHIVE", str(tmp_path / "archive"))
    with ServiceProcess(str(tmp_path / "store.db")):
        assert not (tmp_path / "archive").exists()
