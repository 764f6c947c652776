"""Real servers that fail part-way, deny commands, or are named wrongly."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest

from interleave import InputError
from interleave_service.launch import ServiceProcess, free_port
from interleave_service.store import StoreError, open_store
from tests.calls import Trial, connect
from tests.servers import RedisServer, SentinelGroup, documented_user, wait_until

KILLED_IN_A_REWRITE = """
import itertools, os, sys
from interleave_service.store import open_store
calls = itertools.count()
open_store(sys.argv[1]).rewrite("log", lambda batch: batch if next(calls) < 130 else os.kill(os.getpid(), 9))
"""


@pytest.fixture
def store(redis_server):
    with closing(open_store(redis_server.url)) as opened:
        yield opened


@pytest.fixture
def long_shard(redis_server):
    """More entries in one stream than a rewrite copies in one step."""
    batches = [b"%010000d" % n for n in range(300)]
    for batch in batches:
        redis_server.client.xadd("interleave:log:{log:0}", {"batch": batch})
    return batches


def copies(server):
    return server.client.keys("*:copy:*")


def batches(store, log="log"):
    return [entry.batch for entry in store.read(log, {})]


@pytest.mark.parametrize("fault", ["full", "error"])
def test_a_rewrite_that_fails_leaves_no_copy_and_can_be_repeated(store, redis_server, long_shard, fault):
    def change(batch):
        if batch == long_shard[200]:
            assert copies(redis_server)
            if fault == "error":
                raise OSError("the archive is away")
            redis_server.client.config_set("maxmemory", 1)
        return batch

    with pytest.raises(OSError, match="maxmemory" if fault == "full" else "away") as failure:
        store.rewrite("log", change)
    assert "interleave:" not in str(failure.value)
    assert (redis_server.client.keys(), batches(store)) == ([b"interleave:log:{log:0}"], long_shard)
    redis_server.client.config_set("maxmemory", 0)
    store.rewrite("log", lambda batch: None if batch == long_shard[0] else batch)
    assert batches(store) == long_shard[1:]


@pytest.mark.parametrize(("step", "arguments"), [("rewrite", [bytes]), ("delete", [[]]), ("drop", [])])
def test_the_next_removal_from_any_log_removes_a_killed_rewrites_copy(store, redis_server, long_shard, step, arguments):
    assert subprocess.run([sys.executable, "-c", KILLED_IN_A_REWRITE, redis_server.url]).returncode == -signal.SIGKILL
    assert copies(redis_server)
    redis_server.client.config_set("maxmemory", 1)
    getattr(store, step)("another", *arguments)
    assert (copies(redis_server), batches(store)) == ([], long_shard)


def test_a_rewrite_whose_copy_another_removed_loses_nothing(store, long_shard):
    interruptions = [long_shard[200]]

    def change(batch):
        if batch in interruptions:
            interruptions.clear()
            store.rewrite("another", lambda batch: batch)
        return batch + b"!"

    store.rewrite("log", change)
    assert batches(store) == [batch + b"!" for batch in long_shard]


@pytest.mark.parametrize("erased", [{b"last"}, {b"first", b"last"}])
def test_no_place_comes_twice_after_a_rewrite_under_a_clock_that_went_back(store, redis_server, erased):
    for place, batch in [("9000000000000-0", "first"), ("9000000000001-0", "last")]:
        redis_server.client.xadd("interleave:log:{log:0}", {"batch": batch}, place)
    store.rewrite("log", lambda batch: None if batch in erased else batch)
    store.append("log", b"new")
    assert [entry.batch for entry in store.read("log", {0: (9000000000001, 0)})] == [b"new"]


def test_a_full_server_grants_leases_and_deletes(store, redis_server):
    store.append("log", b"old")
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        store.append("log", b"new")
    assert store.lease("archive", "me", 5)
    store.delete("log", list(store.read("log", {})))
    assert batches(store) == []


@pytest.mark.parametrize("policy", ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"])
def test_a_full_server_evicts_neither_a_lease_nor_a_copy(store, redis_server, long_shard, policy):
    def fill(batch):
        if batch == long_shard[200]:
            redis_server.client.config_set("maxmemory", 1)
        return batch

    redis_server.client.config_set("maxmemory-policy", policy)
    assert store.lease("archive", "one", 60)
    with pytest.raises(StoreError, match="maxmemory"):
        store.rewrite("log", fill)
    assert [store.lease("archive", holder, 60) for holder in ("two", "one", "two")] == [False, True, False]
    assert redis_server.client.info("stats")["evicted_keys"] == 0


def files(server):
    return b"".join(path.read_bytes() for path in server.folder.rglob("appendonly*.*") if path.is_file())


def test_scrubbing_empties_the_files_of_primary_and_replica(tmp_path):
    with SentinelGroup(tmp_path, "password") as group, closing(open_store(group.url)) as store:
        store.append("log", b"erase-me")
        wait_until(lambda: all(b"erase-me" in files(server) for server in group.servers))
        store.rewrite("log", lambda batch: None)
        assert store.scrub() == []
        wait_until(lambda: not any(b"erase-me" in files(server) for server in group.servers), 5)
        with closing(open_store(group.primary.url)) as direct:
            assert ["replica" in warning for warning in direct.scrub()] == [True]


@pytest.mark.parametrize(("appendonly", "saved"), [("yes", True), ("no", True), ("no", False)])
def test_scrubbing_reaches_a_snapshot_and_starts_none_on_a_server_without_files(tmp_path, appendonly, saved):
    with (
        RedisServer(tmp_path, "--appendonly", appendonly, "--rdbcompression", "no") as server,
        closing(open_store(server.url)) as store,
    ):
        store.append("log", b"erase-me")
        if saved:
            server.client.save()
            assert b"erase-me" in (tmp_path / "dump.rdb").read_bytes()
        store.rewrite("log", lambda batch: None)
        assert store.scrub() == []
        assert [b"erase-me" in path.read_bytes() for path in tmp_path.glob("*.rdb")] == [False] * saved


@pytest.mark.parametrize("denied", ["BGREWRITEAOF", "BGSAVE", "INFO"])
@pytest.mark.parametrize("how", ["acl", "renamed"])
def test_a_denied_command_is_named(tmp_path, denied, how):
    denial = ["--user", *f"default on nopass ~* +@all -{denied}".split()]
    with (
        RedisServer(tmp_path, *(denial if how == "acl" else ["--rename-command", denied, ""])) as server,
        closing(open_store(server.url)) as store,
    ):
        store.append("log", b"one")
        assert [denied in warning for warning in store.scrub()] == [True]
        assert ["denies INFO" in risk and "appendonly" not in risk for risk in store.risks()] == [True] * (
            denied == "INFO"
        )


def test_the_service_runs_as_the_documented_user_and_says_what_else_is_denied(redis_server, command):
    redis_server.client.execute_command("ACL", "SETUSER", *documented_user())
    url = redis_server.url.replace("//", "//interleave:PASSWORD@")
    with ServiceProcess(url) as service, connect(service) as http:
        trial = Trial(http)
        for unit in ("ann", "bob", "cy"):
            trial.mix(unit)
        assert "warnings" not in http.delete("/v1/units/ann").raise_for_status().json()
        assert redis_server.client.acl_log() == []
        redis_server.client.execute_command("ACL", "SETUSER", "interleave", "-bgrewriteaof")
        assert "BGREWRITEAOF" in http.delete("/v1/units/bob").json()["warnings"][0]
        assert trial.report()["counts"]["units"] == 1
    redis_server.client.execute_command("ACL", "SETUSER", "interleave", "-info")
    refusal = command("serve", "--store", url, status=2)
    assert ("denies INFO" in refusal, "appendonly" in refusal) == (True, False)


def test_a_sentinel_user_needs_only_the_documented_commands(sentinel):
    for each in sentinel.sentinels:
        each.client.execute_command("ACL SETUSER", "asker", "on", ">p@ss", "+sentinel|masters", "+sentinel|slaves")
    for each in sentinel.servers:
        each.client.execute_command("ACL", "SETUSER", *documented_user())
    sentinel.sentinels[0].kill()
    url = sentinel.url.replace("//", "//interleave:PASSWORD@") + "/3?sentinel_username=asker&sentinel_password=p%40ss"
    with closing(open_store(url)) as store:
        store.append("log", b"one")
        assert (batches(store), store.risks(), store.scrub()) == ([b"one"], [], [])
    assert list(sentinel.replica.client.info("keyspace")) == ["db3"]


def test_a_command_denied_inside_a_script_points_to_the_list(store, redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-xadd")
    with pytest.raises(StoreError, match="lists the commands"):
        store.append("log", b"one")


def test_a_denied_wait_is_a_risk_and_stops_no_write(sentinel):
    sentinel.primary.client.execute_command("ACL", "SETUSER", "default", "-wait")
    with closing(open_store(sentinel.url)) as store:
        store.append("log", b"one")
        assert (["denies WAIT" in risk for risk in store.risks()], batches(store)) == ([True], [b"one"])


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://:hunter2@127.0.0.1:{port}", "service's name"),
        ("redis+sentinel://:hunter2@127.0.0.1:{port}/main?sentinel_password=hunter2", "No master found for 'main'"),
        ("redis+cluster://:hunter2@127.0.0.1:{port},127.0.0.1:{port}", "cannot be connected"),
        ("redis+cluster://:hunter2@127.0.0.1:{port}/1", "db"),
        ("redis://:hunter2@127.0.0.1:{port},127.0.0.1:{port}", "several hosts"),
        ("redis+cluster://:hunter2@127.0.0.1:{port},", "empty host"),
        ("redis://:hunter2/x@127.0.0.1:{port}", "percent-encode"),
        ("redis://:hunter2@127.0.0.1:{port}?pasword=x", "options"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(url, cause):
    with pytest.raises((InputError, StoreError), match=cause) as failure:
        open_store(url.format(port=free_port())).probe()
    assert "hunter2" not in str(failure.value)
