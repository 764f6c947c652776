"""A store that stops being safe while the service runs."""

from contextlib import closing

import pytest

from interleave_service.launch import ServiceProcess
from interleave_service.store import StoreError, open_store
from tests.calls import Trial, connect
from tests.servers import wait_until

EVENTS = {"events": [{"unit": "u", "item": "a", "type": "purchase"}]}


def assert_refusing(trial, cause):
    wait_until(lambda: cause in trial.http.get("/readyz").text)
    answers = [trial.http.get("/readyz"), trial.post("events", **EVENTS), trial.http.post("/v1/events", json=EVENTS)]
    assert [(each.status_code, cause in each.text) for each in answers] == [(503, True)] * 3
    assert trial.mix()["reason"] == "store_unavailable"


def assert_recovers(trial):
    wait_until(lambda: trial.http.get("/readyz").is_success)
    assert (trial.mix()["reason"], trial.report()["counts"]["impressions"]) == ("mixed", 1)


@pytest.mark.parametrize(
    ("setting", "unsafe", "safe"), [("maxmemory-policy", "allkeys-lru", "volatile-lru"), ("appendonly", "no", "yes")]
)
def test_records_are_refused_while_redis_may_lose_them(redis_server, setting, unsafe, safe):
    with ServiceProcess(redis_server.url) as service, connect(service) as http:
        trial = Trial(http)
        redis_server.client.config_set(setting, unsafe)
        assert_refusing(trial, setting)
        assert trial.patch(traffic=1, owner="ann").is_success
        redis_server.client.config_set(setting, safe)
        assert_recovers(trial)


def test_records_are_refused_while_the_sqlite_file_is_away(service, tmp_path):
    with connect(service) as http:
        trial = Trial(http)
        away = (tmp_path / "store.db").rename(tmp_path / "away")
        assert trial.post("events", **EVENTS).status_code == 503
        assert_refusing(trial, "removed or replaced")
        assert not http.get(f"{trial.path}/report").is_success and not (tmp_path / "store.db").exists()
        away.rename(tmp_path / "store.db")
        assert_recovers(trial)


@pytest.mark.parametrize("name", ["store.db", "store.db-wal", "store.db-shm"])
@pytest.mark.parametrize("replaced", [False, True])
def test_no_write_to_a_file_without_a_name_is_acknowledged(tmp_path, name, replaced):
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        store.append("log", b"one")
        (tmp_path / name).unlink()
        if replaced:
            (tmp_path / name).touch()
        with pytest.raises(StoreError, match="removed or replaced"):
            store.append("log", b"two")
