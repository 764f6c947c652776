"""What every store must do."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from interleave_service.launch import free_port
from interleave_service.store import open_store
from tests.servers import (
    FakeRedis,
    RedisServer,
    SentinelGroup,
    certificates,
    documented_user,
    redis_cluster,
    wait_until,
)


def location_of(kind, folder, stack):
    if kind == "sqlite":
        return str(folder / "store.db")
    if kind == "fakeredis":
        return stack.enter_context(FakeRedis(folder)).url
    if kind == "tls":
        return stack.enter_context(RedisServer(folder, tls=certificates(folder))).url
    if kind == "valkey":
        return stack.enter_context(RedisServer(folder, name="valkey-server")).url
    if kind == "sentinel":
        return stack.enter_context(SentinelGroup(folder, "one", "other", certificates(folder))).url
    servers = stack.enter_context(redis_cluster(folder)) if kind == "cluster" else []
    for server in (servers := servers or [stack.enter_context(RedisServer(folder))]):
        server.client.execute_command("ACL", "SETUSER", *documented_user())
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
    if kind == "cluster":
        return f"redis+cluster://interleave:PASSWORD@127.0.0.1:{free_port()},{hosts}"  # the first node is down
    return f"redis://interleave:PASSWORD@{hosts}/2"


@pytest.fixture(scope="module", params=["sqlite", "fakeredis", "redis", "valkey", "tls", "cluster", "sentinel"])
def store(request, tmp_path_factory):
    """Redis and the cluster allow only the commands that the docs list. Sentinel has TLS and two passwords."""
    with ExitStack() as stack:
        location = location_of(request.param, tmp_path_factory.mktemp(request.param), stack)
        with closing(open_store(location)) as opened:
            yield opened


def test_only_a_store_without_a_disk_has_risks(store, request):
    in_memory = request.node.callspec.params["store"] == "fakeredis"
    assert (bool(store.risks()), bool(store.scrub())) == (in_memory, in_memory)


def batches(store, log, cursor=None):
    return [entry.batch for entry in store.read(log, cursor or {})]


def test_entries_come_back_whole_and_oldest_first(store):
    written = [bytes([n, 0, 255]) for n in range(40)]
    for batch in written:
        store.append("order", batch)
        time.sleep(0.002)
    assert batches(store, "order") == written
    assert all(abs(entry.stored - time.time()) < 60 for entry in store.read("order", {}))
    assert batches(store, "never written") == []


def test_a_cursor_sees_each_entry_once_while_others_write(store):
    seen, cursor = [], {}
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(store.append, "busy", b"%d" % n) for n in range(600)]
        finished = False
        while not finished:
            finished = all(write.done() for write in writes)
            for entry in store.read("busy", dict(cursor)):
                cursor[entry.shard] = entry.place
                seen.append(int(entry.batch))
    assert sorted(seen) == list(range(600)) == sorted(map(int, batches(store, "busy")))


def test_deleting_leaves_cursors_and_other_logs_sound(store):
    for log in ("one", "two"):
        for n in range(20):
            store.append(log, b"%d" % n)
    entries = list(store.read("one", {}))
    store.delete("one", entries[5:])
    store.append("one", b"new")
    assert batches(store, "one", {entry.shard: entry.place for entry in entries}) == [b"new"]
    assert len(batches(store, "one")) == 6
    store.drop("one")
    assert (batches(store, "one"), len(batches(store, "two"))) == ([], 20)


def test_documents(store):
    assert store.get("note") is None
    store.put("note", b"\x00text")
    assert store.get("note") == b"\x00text"
    store.put("note", None)
    assert store.get("note") is None


def test_concurrent_updates_are_not_lost(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store.update("counter", lambda old: b"%d" % (int(old or 0) + 1)), range(60)))
    assert store.get("counter") == b"60"


def test_an_update_that_raises_changes_nothing(store):
    store.put("kept", b"1")
    with pytest.raises(ZeroDivisionError):
        store.update("kept", lambda old: 1 / 0)
    store.update("kept", lambda old: old + b"2")
    assert store.get("kept") == b"12"


def test_rewriting_keeps_places_and_loses_no_concurrent_write(store):
    for n in range(48):
        store.append("edited", b"ab%d" % n)
    places = {entry.batch[2:]: (entry.shard, entry.place) for entry in store.read("edited", {})}
    with ThreadPoolExecutor(3) as pool:
        work = [
            pool.submit(
                store.rewrite, "edited", lambda batch: None if batch.endswith(b"7") else batch.replace(b"a", b"")
            ),
            pool.submit(store.rewrite, "edited", lambda batch: batch.replace(b"b", b"")),
            pool.submit(lambda: [store.append("edited", b"new") for _ in range(100)]),
        ]
        for each in work:
            each.result()
    after = {entry.batch: (entry.shard, entry.place) for entry in store.read("edited", {}) if entry.batch != b"new"}
    assert after == {batch: place for batch, place in places.items() if not batch.endswith(b"7")}
    assert batches(store, "edited").count(b"new") == 100
    store.rewrite("edited", lambda batch: None)
    assert batches(store, "edited") == []


def test_a_mark_changes_with_each_new_entry_of_its_log_alone(store):
    seen = [store.marks(["marked", "quiet"])]
    for _ in range(20):
        store.append("marked", b"")
        seen.append(store.marks(["marked", "quiet"]))
    assert (len({each["marked"] for each in seen}), len({each["quiet"] for each in seen})) == (21, 1)
    assert (store.marks(["marked", "quiet"]), store.marks([])) == (seen[-1], {})


def test_a_lease_has_one_holder_until_it_is_given_up_or_runs_out(store):
    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(lambda holder: store.lease("job", holder, 60), "abcd"))
    assert sum(won) == 1
    holder = "abcd"[won.index(True)]
    assert [store.lease("job", "e", 0), store.lease("job", "e", 60), store.lease("other", "e", 60)] == [0, 0, 1]
    assert [store.lease("job", holder, 60), store.lease("job", holder, 0), store.lease("job", "e", 0.1)] == [1, 1, 1]
    wait_until(lambda: store.lease("job", "f", 60))
    assert not store.lease("job", "e", 60)


def test_the_newest_entries_come_first(store):
    assert list(store.newest("backwards")) == []
    for number in range(70):
        store.append("backwards", b"%d" % number)
    newest = list(store.newest("backwards"))
    assert sorted(newest, key=lambda entry: int(entry.batch)) == sorted(
        store.read("backwards", {}), key=lambda entry: int(entry.batch)
    )
    assert [entry.place for entry in newest] == sorted((entry.place for entry in newest), reverse=True)
